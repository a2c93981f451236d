"""Creation of a student from a trained post-editor."""

import copy
import logging
import math
from typing import Any

from accelerate.utils import send_to_device
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from ...data.preprocessing import encode_corpus
from ...errors import InputError
from ...models import CopyAPEConfig, CopyAPEForConditionalGeneration
from ..callbacks.evaluation_schedule import sample_by_length
from ..data_loader import Collator
from ..model_presets import collect_characters, merge_characters
from ..model_settings import validate_settings
from .pruning import prune_feed_forward_blocks, prune_layers

logger = logging.getLogger(__name__)

_PRUNED_FIELDS = ("ffn_dim", "encoder_layers", "decoder_layers")
_SAMPLE_ROW_COUNT = 256  # for ranking the neurons
_BATCH_ROW_COUNT = 16
_LAYER_BATCH_STRIDE = 5  # the layers are ranked on fewer batches, since each candidate needs its own pass
_FFN_DIM_MULTIPLE = 16


def _get_student_shape(config: CopyAPEConfig, student_size: float) -> dict[str, int]:
    """Return the pruned fields of `config`. Removing a layer costs more quality, so the depth shrinks more slowly."""
    if not 0 < student_size <= 1:
        raise InputError(f"student_size must be above 0 and at most 1, not {student_size}")
    ffn_dim = math.ceil(student_size * config.ffn_dim / _FFN_DIM_MULTIPLE) * _FFN_DIM_MULTIPLE
    layer_count = round(math.sqrt(student_size) * config.decoder_layers)
    return {"ffn_dim": min(ffn_dim, config.ffn_dim), "decoder_layers": max(1, layer_count)}


def new_student(
    corpus: Dataset,
    teacher: CopyAPEForConditionalGeneration,
    tokenizer: PreTrainedTokenizerBase,
    student_size: float,
    **settings: Any,
) -> CopyAPEForConditionalGeneration:
    """Create a pruned copy of a post-editor, to train with `EvalMTTrainer(student, teacher_model=teacher)`.

    Args:
        corpus: The training corpus. A sample of it decides which neurons and layers are kept.
        teacher: The trained post-editor, which is not modified.
        tokenizer: Its tokenizer, which the student shares.
        student_size: The fraction of the feed-forward neurons to keep. Its square root is that of the decoder layers.
        **settings: Fields of `CopyAPEConfig`. `ffn_dim`, `encoder_layers` and `decoder_layers` override `student_size`.

    Returns:
        The student, uncalibrated and on the CPU.
    """
    validate_settings(settings, CopyAPEConfig, None, None)
    fields = teacher.config.to_dict() | {"warm_started": True, "calibration": None}
    config = CopyAPEConfig.from_dict(fields | _get_student_shape(teacher.config, student_size) | settings)
    config.known_characters = merge_characters(collect_characters(corpus), config.known_characters or "")
    for name in _PRUNED_FIELDS:
        if not 0 < getattr(config, name) <= fields[name]:
            raise InputError(f"{name} must be from 1 to the teacher's {fields[name]}, not {getattr(config, name)}")

    sample = corpus.shuffle(0, keep_in_memory=True).take(min(len(corpus), _SAMPLE_ROW_COUNT))
    sample = encode_corpus(sample, tokenizer, teacher.config, "the pruning sample")
    rows = sample_by_length(sample, len(sample)).select_columns(["input_ids", "labels"]).to_list()
    collate = Collator(config.pad_token_id)
    batches = [collate(rows[start : start + _BATCH_ROW_COUNT]) for start in range(0, len(rows), _BATCH_ROW_COUNT)]
    batches = send_to_device(batches, teacher.device)
    layer_batches = batches[min(len(batches), _LAYER_BATCH_STRIDE) // 2 :: _LAYER_BATCH_STRIDE]

    logger.info("Pruning the teacher: " + ", ".join(f"{name} {getattr(config, name)}" for name in _PRUNED_FIELDS))
    pruned = copy.deepcopy(teacher).eval().requires_grad_()
    prune_feed_forward_blocks(pruned, config.ffn_dim, batches)
    for stack in filter(None, (pruned.encoder.stack, pruned.encoder.mt_stack)):
        prune_layers(pruned, stack, config.encoder_layers, layer_batches)
    prune_layers(pruned, pruned.decoder, config.decoder_layers, layer_batches)

    student = CopyAPEForConditionalGeneration(config)
    weights = pruned.state_dict()
    if "gate_bias" in settings:
        weights.pop("copy_head.gate.bias", None)
    initial_weights = student.state_dict()  # a part that `settings` adds keeps these
    for name, initial_weight in initial_weights.items():
        if weights.setdefault(name, initial_weight).shape != initial_weight.shape:
            raise InputError(f"a student can differ in shape from its teacher only in {', '.join(_PRUNED_FIELDS)}")
    student.load_state_dict({name: weights[name] for name in initial_weights})
    student.generation_config = copy.deepcopy(teacher.generation_config)
    student.generation_config.conservativeness = None
    student.backbone_name = teacher.backbone_name or teacher.config.name_or_path
    return student
