"""The training task of a student."""

from functools import partial
from typing import Any

from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ...errors import InputError
from ...models import CopyAPEConfig
from ..arguments import EvalMTTrainingArguments
from ..post_editing.task import PostEditingTask
from .objective import compute_distillation_loss


class DistillationTask(PostEditingTask):
    """Trains a post-editor on the outputs of `teacher`, which is moved to the training device."""

    min_fine_tuning_epochs = 1

    def __init__(
        self,
        config: PreTrainedConfig,
        args: EvalMTTrainingArguments,
        tokenizer: PreTrainedTokenizerBase | None,
        teacher: PreTrainedModel,
    ) -> None:
        super().__init__(config, args, tokenizer)
        self.teacher = teacher.to(args.device).eval()

    def validate_arguments(self) -> None:
        super().validate_arguments()
        if not all(isinstance(config, CopyAPEConfig) for config in (self.config, self.teacher.config)):
            raise InputError("with teacher_model, both models must be post-editors")
        for name in ("vocab_size", "hidden_size"):
            if getattr(self.config, name) != getattr(self.teacher.config, name):
                raise InputError(f"the student and teacher_model differ in {name}; create the student with new_student")
        if self.args.n_gpu > 1:
            raise InputError("distillation needs one process for each GPU: use accelerate launch, or one visible GPU")

    @property
    def trains_hints(self) -> bool:
        """A teacher without hints would give wrong targets for the rows that have one."""
        return super().trains_hints and bool(self.teacher.config.hint_scale)

    def get_forward_arguments(
        self, model: PreTrainedModel, input_ids: Tensor, is_first_phase: bool, progress: Tensor | float
    ) -> dict[str, Any]:
        return {"objective": partial(compute_distillation_loss, model, self.teacher, input_ids)}
