"""The part of `EvalMTTrainer` that runs an optimizer step: batching, loss normalization and CUDA graphs."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import PreTrainedModel, Seq2SeqTrainer
from transformers.utils import ModelOutput

from .acceleration.cuda_graphs import CudaGraphRunner, create_static_batch, find_unsupported_feature
from .acceleration.patches import override_attributes
from .arguments import EvalMTTrainingArguments
from .callbacks.phase_schedule import PhaseScheduleCallback
from .callbacks.reporting import LossMonitorCallback
from .data_loader import Batch, create_token_budget_loader, get_row_lengths
from .optimization.parameter_groups import LEARNING_RATE_FACTOR_KEY, scale_parameter_groups
from .task import TrainingTask

logger = logging.getLogger(__name__)


class StepTrainer(Seq2SeqTrainer):
    """The base class of `EvalMTTrainer`, which assigns `task` and the callbacks."""

    loss_is_scaled_for_ga = True
    model: PreTrainedModel
    args: EvalMTTrainingArguments
    task: TrainingTask
    _phases: PhaseScheduleCallback
    _loss_monitor: LossMonitorCallback

    def _reset_step_state(self) -> None:
        self.graph_runner: CudaGraphRunner | None = None
        self._is_graph_support_checked = False
        self._step_inputs: dict[str, Tensor | float] = {}  # the token counts and the progress of the current step
        self._phases.is_first_phase = False

    @property
    def runs_on_cuda(self) -> bool:
        """Whether kernels run asynchronously on CUDA, where reading a tensor's value stalls the host."""
        return self.args.device.type == "cuda"

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        """Return the optimizer. One that is created here gets parameter groups for `relative_learning_rate`."""
        is_new = self.optimizer is None
        optimizer = super().create_optimizer(model)
        if is_new and self.args.relative_learning_rate and self.args.learning_rate:
            scale_parameter_groups(optimizer, model or self.model, self.args.relative_learning_rate)
        return optimizer

    def get_train_dataloader(self) -> DataLoader:
        """Return a loader that batches by `max_tokens`, or by row count if that is 0."""
        dataset = self.task.augmented_dataset or self.train_dataset
        if not self.args.max_tokens:
            with override_attributes(self, train_dataset=dataset):
                return super().get_train_dataloader()
        row_lengths = get_row_lengths(self.train_dataset)
        return create_token_budget_loader(dataset, row_lengths, self.data_collator, self.model, self.args)

    def get_batch_samples(
        self, epoch_iterator: Iterator[Batch], num_batches: int, device: object
    ) -> tuple[list[Batch], Tensor]:
        """Return the batches of one optimizer step and their target token count; none if training has stopped."""
        batches = [] if self.control.should_training_stop else list(islice(epoch_iterator, num_batches))
        if batches:
            self._step_inputs = self._compute_loss_normalizers(batches)
            self._step_inputs["progress"] = self.state.global_step / max(1, self.state.max_steps)
        return batches, torch.as_tensor(self._step_inputs.get("num_items_in_batch", 0.0))

    def _compute_loss_normalizers(self, batches: list[Batch]) -> dict[str, Tensor | float]:
        """Return divisors of the loss terms that make the gradient independent of the split into batches and ranks."""
        args = self.args
        batch_counts = [self.task.count_loss_tokens(self.model, batch) for batch in batches]
        totals = torch.stack([torch.stack(list(counts.values())) for counts in batch_counts]).sum(0)
        device_count = max(1, args.n_gpu)
        if args.average_tokens_across_devices and args.world_size > 1:
            totals = self.accelerator.reduce(totals.to(args.device, non_blocking=self.runs_on_cuda), "sum")
            device_count *= args.world_size
        means = totals / device_count  # gradients are averaged over devices
        is_data_parallel = args.n_gpu > 1  # `DataParallel` cannot scatter a scalar tensor
        return dict(zip(batch_counts[0], means.tolist() if is_data_parallel else means.unbind(), strict=True))

    def _run_training_forward(self, model: nn.Module, progress: Tensor | float, **inputs: Any) -> ModelOutput:
        """On CUDA the pass computes on padding too, which costs less than a synchronization for each shape."""
        is_first_phase = self._phases.is_first_phase
        inputs |= self.task.get_forward_arguments(self.model, inputs["input_ids"], is_first_phase, progress)
        is_static = self.runs_on_cuda and self.task.supports_static_shapes(is_first_phase)
        return model(**inputs, first_phase=is_first_phase, static=is_static)

    @property
    def _evaluates_first_phase(self) -> bool:
        return self.task.evaluates_in_training_phase and self._phases.is_first_phase

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: object = None
    ) -> Tensor | tuple[Tensor, ModelOutput]:
        """Return the loss. In training it is normalized by the token counts of the entire optimizer step."""
        if model.training and self._step_inputs:
            outputs = self._run_training_forward(model, **inputs, **self._step_inputs)
            self._loss_monitor.add_terms(outputs.loss_terms)
        else:
            outputs = model(**inputs, first_phase=self._evaluates_first_phase)
        return (outputs.loss, outputs) if return_outputs else outputs.loss

    def _create_graph_runner(self, model: nn.Module, batch: Batch) -> CudaGraphRunner | None:
        """Return a runner for the wrapped `model`, or log why graphs would not give the same result."""
        if not (self.args.cuda_graphs and self.runs_on_cuda):
            return None
        feature = find_unsupported_feature(model, batch, self.args)
        if type(self).compute_loss is not StepTrainer.compute_loss:
            feature = "an overridden compute_loss"
        if feature is not None:
            logger.warning(f"cuda_graphs has no effect with {feature}; cuda_graphs false hides this warning")
            return None
        return CudaGraphRunner(self.model)

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: object = None) -> Tensor:
        """Run the forward and backward pass, as a CUDA graph where possible, and return the loss."""
        if not self._is_graph_support_checked:
            self.graph_runner = self._create_graph_runner(model, inputs)
            self._is_graph_support_checked = True
        is_first_phase = self._phases.is_first_phase
        if self.graph_runner is None or not self.task.supports_static_shapes(is_first_phase):
            if self.runs_on_cuda:
                inputs = send_to_device(inputs, self.args.device, non_blocking=True)
            return super().training_step(model, inputs, num_items_in_batch)

        def compute_losses(forward: nn.Module, **tensors: Tensor) -> dict[str, Tensor]:
            outputs = self._run_training_forward(forward, **tensors)
            return {"loss": outputs.loss, **outputs.loss_terms}

        if not (model.training and self.model.training):
            model.train()
        batch = dict(inputs) | self.task.precompute_static_inputs(inputs)
        static_batch = create_static_batch(batch, self._step_inputs, self.model.config)
        loss_terms = self.graph_runner.run_step(compute_losses, static_batch, is_first_phase)
        if self.args.world_size > 1 and self.accelerator.sync_gradients:
            self.graph_runner.gradients.average_across_processes()
        loss = loss_terms.pop("loss")
        self._loss_monitor.add_terms(loss_terms)
        return loss

    def floating_point_ops(self, inputs: Batch) -> int:
        """Return 0: the estimate of `Trainer` iterates over all parameters at every step."""
        return 0

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        """Log `logs`, adding the loss terms and the phase to a training entry."""
        if "loss" in logs:
            logs |= self._loss_monitor.pop_means() | {"phase": 1 if self._phases.is_first_phase else 2}
        if "learning_rate" in logs:  # `Trainer` reports the first parameter group's, which may be scaled
            logs["learning_rate"] /= self.optimizer.param_groups[0].get(LEARNING_RATE_FACTOR_KEY, 1.0)
        super().log(logs, start_time)
