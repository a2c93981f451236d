"""The trainer of both models. It extends `Seq2SeqTrainer` through public methods and callbacks only."""

import tempfile
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import send_to_device
from huggingface_hub import CommitInfo, upload_folder
from torch import Tensor, nn
from torch.nn.attention import sdpa_kernel
from transformers import IntervalStrategy, PreTrainedModel, PrinterCallback, ProgressCallback
from transformers.trainer_utils import EvalLoopOutput, PredictionOutput, TrainOutput

from ..data.preprocessing import count_segments
from ..engines.translation.teacher_forcing import SDPA_BACKENDS
from ..errors import InputError
from ..hub.model_card import RunSummary, render_model_card, write_model_card
from ..metrics.corpus_scores import METRIC_NAMES
from ..metrics.generation import GenerationMetrics
from ..models import CopyAPEConfig
from ..models.packing import pad_rows
from .acceleration.fsdp import OptimizerStateInitCallback, UnshardedModel, configure_fsdp_wrapping
from .acceleration.patches import disable_transformers_progress_bars, override_attributes
from .argument_checks import has_custom_optimizer, validate_arguments, warn_about_unused_arguments
from .arguments import DefaultFloat, EvalMTTrainingArguments
from .callbacks.checkpointing import (
    AtomicCheckpointCallback,
    get_checkpoint_step,
    list_checkpoints,
    load_step_intervals,
    resolve_resume_checkpoint,
)
from .callbacks.evaluation_schedule import EvaluationScheduleCallback
from .callbacks.phase_schedule import PhaseScheduleCallback
from .callbacks.reporting import HubUploadCallback, LossMonitorCallback, ProgressLoggingCallback
from .checkpoint_selection import Scores, get_logged_scores, ignore_missing_tied_weights, load_best_weights
from .data_loader import Batch, Collator
from .distillation.task import DistillationTask
from .optimization.muon import Muon, find_hidden_matrices
from .post_editing.task import PostEditingTask
from .step_trainer import StepTrainer
from .text_datasets import encode_text_dataset
from .translation.task import TranslationTask


class EvalMTTrainer(StepTrainer):
    """A `Seq2SeqTrainer` for a translator or a post-editor. It ends with the weights that score best on dev.

    Args:
        model: An `EvalMTForConditionalGeneration` or a `CopyAPEForConditionalGeneration`, optionally with adapters.
        args: The training arguments. Fields that are None are set in place, from the model and the data.
        teacher_model: A trained post-editor to distill into `model`, which comes from `new_student`.
        **kwargs: The other arguments of `Seq2SeqTrainer`, usually `train_dataset`, `eval_dataset` and
            `processing_class`. A dataset has the columns `input_ids` and `labels`, or text that `encode_corpus`
            accepts. `data_collator` and `compute_metrics` have defaults.
    """

    is_fsdp_enabled: bool

    def __init__(
        self,
        model: PreTrainedModel,
        args: EvalMTTrainingArguments | None = None,
        *,
        teacher_model: PreTrainedModel | None = None,
        **kwargs: Any,
    ) -> None:
        args = args or EvalMTTrainingArguments()
        if not isinstance(args, EvalMTTrainingArguments):
            raise TypeError(f"args must be an EvalMTTrainingArguments, not a {type(args).__name__}")
        tokenizer = kwargs.get("processing_class")
        if teacher_model is None:
            task_class = PostEditingTask if isinstance(model.config, CopyAPEConfig) else TranslationTask
            self.task = task_class(model.config, args, tokenizer)
        else:
            self.task = DistillationTask(model.config, args, tokenizer, teacher_model)
        validate_arguments(args, kwargs)
        self.task.validate_arguments()
        if args.remove_unused_columns or kwargs.get("data_collator") is None:  # otherwise the collator reads the text
            with args.main_process_first():
                for name in ("train_dataset", "eval_dataset"):
                    kwargs[name] = encode_text_dataset(kwargs.get(name), tokenizer, model.config, name)
        self._resolve_arguments(model, args, kwargs)
        self.task.prepare_training(model, kwargs.get("train_dataset"))
        if args.dataloader_persistent_workers and self.task.augmented_dataset is not None:
            raise InputError("dataloader_persistent_workers would repeat the augmentation of the first epoch; unset it")
        super().__init__(model=model, args=args, **kwargs)

        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        args.muon = not has_custom_optimizer(kwargs) and self.task.should_use_muon(is_sharded)
        if args.muon:
            muon_kwargs = {
                "matrices": find_hidden_matrices(model),
                "bf16": args.bf16,
                "lr": args.learning_rate,
                "betas": (args.adam_beta1, args.adam_beta2),
                "eps": args.adam_epsilon,
            }
            self.optimizer_cls_and_kwargs = Muon, muon_kwargs
        self.label_names = ["labels"]
        self.summary = RunSummary(is_distilled=teacher_model is not None)
        self._unsharded_model: UnshardedModel | None = None
        self._num_beams = 1
        self._max_length: int | None = None
        self._add_callbacks()
        self._reset_step_state()
        if self.is_fsdp_enabled:
            self.task.validate_fsdp_support()
            self._unsharded_model = UnshardedModel(model)
            configure_fsdp_wrapping(model, self.accelerator)
            self.add_callback(OptimizerStateInitCallback())

    def _resolve_arguments(self, model: PreTrainedModel, args: EvalMTTrainingArguments, kwargs: dict[str, Any]) -> None:
        """Set the defaults in `args` and `kwargs`, and warn about the user's values that have no effect."""
        tokenizer = kwargs.get("processing_class")
        generates = args.predict_with_generate and not args.prediction_loss_only
        has_generation_metrics = generates and tokenizer is not None and kwargs.get("compute_metrics") is None
        self.task.resolve_defaults(kwargs.get("train_dataset"), has_generation_metrics)
        if args.is_explicit("label_smoothing_factor"):  # `Trainer` would remove `labels`, and with them our losses
            model.config.label_smoothing = args.label_smoothing_factor
            args.label_smoothing_factor = DefaultFloat(0)
        if kwargs.get("eval_dataset") is None and args.is_evaluation_optional:
            args.eval_strategy = IntervalStrategy.NO
        kwargs["data_collator"] = kwargs.get("data_collator") or self.task.create_collator()
        if has_generation_metrics:
            metrics = ("bleu", "ter" if args.metric_for_best_model.endswith("ter") else "chrf")
            kwargs["compute_metrics"] = GenerationMetrics(tokenizer, model.config.target_lang, args.tokenized, metrics)
        warn_about_unused_arguments(args, kwargs, self.task.name, self.task.unused_fields)

    def _add_callbacks(self) -> None:
        self._phases = PhaseScheduleCallback(self.args, self.task.requires_second_phase)
        self._checkpoints = AtomicCheckpointCallback(self.accelerator.wait_for_everyone, self._phases.find_best_step)
        self._evaluations = EvaluationScheduleCallback(self.evaluate)
        self._loss_monitor = LossMonitorCallback(self.accelerator.reduce)
        self._progress = ProgressLoggingCallback()
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        # After `DefaultFlowCallback`, which sets the control flags, and before the user's callbacks, which therefore
        # see complete checkpoints.
        callbacks = [self._phases, self._checkpoints, self._evaluations, self._loss_monitor, self._progress]
        self.callback_handler.callbacks[1:1] = callbacks
        for callback in self.task.create_callbacks():
            self.add_callback(callback)
        if self.args.push_to_hub and self.args.hub_strategy == "every_save":
            self.add_callback(HubUploadCallback(self.push_to_hub))

    # Evaluation

    def _configure_generation(self, generation_kwargs: dict[str, Any]) -> None:
        """Set the beam count and the length limit of one evaluation, which is greedy by default."""
        if unsupported_names := sorted(generation_kwargs.keys() - {"num_beams", "max_length"}):
            raise InputError(f"evaluate and predict take num_beams and max_length, not {', '.join(unsupported_names)}")
        configured_beams = self.args.generation_config and self.model.generation_config.num_beams
        self._num_beams = generation_kwargs.get("num_beams") or self.args.generation_num_beams or configured_beams or 1
        self._max_length = generation_kwargs.get("max_length") or self.args.generation_max_length

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval", **kwargs: Any
    ) -> dict[str, float]:
        """Run `Seq2SeqTrainer.evaluate` on rows of ids or of text. `kwargs` are `num_beams` and `max_length`."""
        self._configure_generation(kwargs)
        dataset = self._encode_dataset(eval_dataset, "eval_dataset")
        return super().evaluate(dataset, ignore_keys, metric_key_prefix, **kwargs)

    def predict(
        self, test_dataset: Any, ignore_keys: Any = None, metric_key_prefix: str = "test", **kwargs: Any
    ) -> PredictionOutput:
        """Run `Seq2SeqTrainer.predict` on rows of ids or of text. `kwargs` are `num_beams` and `max_length`."""
        self._configure_generation(kwargs)
        dataset = self._encode_dataset(test_dataset, "test_dataset")
        return super().predict(dataset, ignore_keys, metric_key_prefix, **kwargs)

    def _encode_dataset(self, dataset: Any, name: str) -> Any:
        if not (self.args.remove_unused_columns or isinstance(self.data_collator, Collator)):
            return dataset
        return encode_text_dataset(dataset, self.processing_class, self.model.config, name)

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> EvalLoopOutput:
        """Evaluate on unsharded weights. The random state is restored, so that resumption is exact."""
        self.gather_function = self.accelerator.gather_for_metrics  # drops the rows that pad the last batch
        with torch.random.fork_rng(devices=[]), self._use_unsharded_model():
            return super().evaluation_loop(*args, **kwargs)

    def _use_unsharded_model(self) -> AbstractContextManager[None]:
        if self._unsharded_model is None:
            return nullcontext()
        model = self._unsharded_model.gather_weights(self.model, self.args.device)
        return override_attributes(self, model=model, is_fsdp_enabled=False)

    def prediction_step(
        self, model: nn.Module, inputs: Batch, prediction_loss_only: bool, ignore_keys: object = None, **_: object
    ) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        """Return the loss, predictions and labels. Outputs have the length limits of inference by default."""
        if prediction_loss_only or not self.args.predict_with_generate:
            return super().prediction_step(model, inputs, prediction_loss_only, ignore_keys)
        inputs = send_to_device(inputs, self.args.device)
        is_first_phase = self._evaluates_first_phase
        loss = None
        with torch.no_grad(), self.accelerator.autocast():
            if "labels" in inputs:
                loss = model(**inputs, first_phase=is_first_phase, return_logits=False).loss.mean()
            predictions = self.task.generate_predictions(self.model, inputs, self._num_beams, is_first_phase)
        if self._max_length:  # as in `generate()`, it counts the start token
            predictions = [row[: max(1, self._max_length - 1)] for row in predictions]
        return loss, pad_rows(predictions, self.model.config.pad_token_id, self.args.device), inputs.get("labels")

    # Training runs

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """Train, load the weights that score best on dev, and calibrate a post-editor.

        Args:
            resume_from_checkpoint: A checkpoint directory, or True for the last complete checkpoint in `output_dir`.
            *args, **kwargs: Passed to `Trainer.train`.

        Returns:
            The final step, the mean training loss and the speed metrics.
        """
        checkpoint = resolve_resume_checkpoint(self.args.output_dir, resume_from_checkpoint)
        protected_checkpoint = None if resume_from_checkpoint is True else checkpoint
        eval_dataset = self.eval_dataset
        if isinstance(self.compute_metrics, GenerationMetrics):  # other metrics may depend on the rows and their order
            evaluates_initial_model = self.task.evaluates_initial_model and not self.summary.start_scores
            scores_final_weights = self.task.scores_final_weights(eval_dataset)
            eval_dataset = self._evaluations.configure_schedule(
                self.args, eval_dataset, evaluates_initial_model, scores_final_weights
            )
        with ExitStack() as stack:
            stack.callback(self._reset_step_state)
            stack.enter_context(sdpa_kernel(SDPA_BACKENDS))
            stack.enter_context(ignore_missing_tied_weights(self.model))
            stack.enter_context(override_attributes(self, eval_dataset=eval_dataset))
            stack.enter_context(override_attributes(self.args, push_to_hub=False))  # `Trainer` uploads all `output_dir`
            stack.enter_context(override_attributes(self.args, **load_step_intervals(checkpoint, self.args)))
            stack.enter_context(self.task.override_generation_config(self.model))
            with self._checkpoints.manage_checkpoints(self.args, protected_checkpoint):
                output = super().train(None if checkpoint is None else str(checkpoint), *args, **kwargs)
            self._reset_step_state()
            self._restore_best_weights()
        self.task.finalize_training(self.model, self.eval_dataset, self.summary, self.state)
        return output

    def _reset_step_state(self) -> None:
        super()._reset_step_state()
        self._progress.close()

    def _restore_best_weights(self) -> None:
        """Load the best checkpoint, or the average of the last ones, and record its scores in `summary`."""
        if self._unsharded_model is not None:
            self.model = self.model_wrapped = self._unsharded_model.gather_weights(self.model, self.args.device)
            self._unsharded_model = None
            self.is_fsdp_enabled = False
        state = self.state
        first_step = self._phases.get_first_eligible_step(state)
        keeps_last_weights = self.is_deepspeed_enabled or self.args.load_best_model_at_end is False
        checkpoints = [] if keeps_last_weights else list_checkpoints(self.args.output_dir)
        checkpoints = [path for path in checkpoints if first_step <= get_checkpoint_step(path) <= state.global_step]
        to_average = self._evaluations.select_checkpoints_to_average(checkpoints, self.args.average_checkpoints, state)
        scores = load_best_weights(self.model, state, self._phases, checkpoints, to_average, self.evaluate)
        if not keeps_last_weights and "loss" in scores:
            initial_scores = get_logged_scores(state, "start", 0)
            scores = self.task.adjust_best_weights(
                self.model, initial_scores, scores, self._evaluate_interpolated_weights, self._get_dev_score
            )
        self.summary.scores = {name: scores[name] for name in METRIC_NAMES if name in scores}
        self.summary.start_scores = get_logged_scores(state, "start", 0) or self.summary.start_scores
        self.summary.signatures = getattr(self.compute_metrics, "signatures", {})
        self.summary.sampled_row_count = self._evaluations.sampled_row_count

    def _evaluate_interpolated_weights(self) -> Scores:
        metrics = self.evaluate(metric_key_prefix="interpolated")
        return {name.removeprefix("interpolated_"): value for name, value in metrics.items()}

    def _get_dev_score(self, scores: Scores) -> float:
        """Return the value of `metric_for_best_model` in `scores`, negated if lower is better."""
        score = scores[self.args.metric_for_best_model.removeprefix("eval_")]
        return score if self.args.greater_is_better else -score

    # Saving and publishing

    def _write_model_card(self, directory: Path) -> None:
        name = self.hub_model_id or Path(self.args.output_dir).resolve().name
        row_counts = map(count_segments, (self.train_dataset, self.eval_dataset))
        card = render_model_card(name, self.model, self.args, self.summary, self.state.global_step, *row_counts)
        write_model_card(directory, card)

    def create_model_card(self, **_: object) -> None:
        """Write the model card to `output_dir`."""
        if self.is_world_process_zero():
            self._write_model_card(Path(self.args.output_dir))

    def save_files(self, directory: Path) -> None:
        """Save the model, tokenizer and model card, but not `training_args.bin`, which holds paths and tokens."""
        with (
            override_attributes(self.args, push_to_hub=False),
            self._use_unsharded_model(),
            disable_transformers_progress_bars(),
        ):
            super().save_model(str(directory))
        if self.args.should_save:
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "training_args.bin").unlink(missing_ok=True)
            self._write_model_card(directory)

    def save_model(self, output_dir: str | None = None, *_: object, **__: object) -> None:
        """Save the model, tokenizer and model card, and upload them if `args.push_to_hub` is set.

        Args:
            output_dir: The destination directory; by default `args.output_dir`.
        """
        directory = Path(output_dir or self.args.output_dir)
        # `Trainer` starts each checkpoint by calling this method.
        if self.is_in_train and directory.name == f"checkpoint-{self.state.global_step}":
            self._checkpoints.start_checkpoint(self.args, directory)
        self.save_files(directory)
        if self.args.push_to_hub:
            self.push_to_hub("Model save")

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **_: object,
    ) -> CommitInfo | None:
        """Upload the model, tokenizer and model card, and nothing else from `output_dir`.

        Args:
            commit_message: The message of the commit.
            blocking: Ignored; the upload always blocks.
            token: The access token; by default `args.hub_token`.
            revision: The branch; by default `args.hub_revision`.
            private: Whether a new repository is private; by default `args.hub_private_repo`.

        Returns:
            The commit on the main process, and None on the others.
        """
        args = self.args
        token = token or args.hub_token
        if self.hub_model_id is None:
            with override_attributes(args, hub_private_repo=args.hub_private_repo if private is None else private):
                self.init_hf_repo(token=token)
        with tempfile.TemporaryDirectory() as directory:
            self.save_files(Path(directory))
            if not self.is_world_process_zero():
                return None
            return upload_folder(
                repo_id=self.hub_model_id,
                folder_path=directory,
                commit_message=commit_message,
                token=token,
                revision=revision or args.hub_revision,
            )
