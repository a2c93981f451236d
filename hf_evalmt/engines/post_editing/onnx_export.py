"""Exports a post-editor as the directory that `OnnxEngine` runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir
import torch
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from ...models import CopyAPEForConditionalGeneration
from ...models.packing import Packing
from ...models.positions import RelativePositionBias
from ...models.teacher_forcing import shift_right
from .batch_decoder import DecoderConfig
from .graph_format import (
    DECODER_FILE,
    ENCODER_FILE,
    TOKENIZER_FILE,
    ExportConfig,
    to_stored_tensor_name,
    write_export_config,
)
from .graph_modules import DecoderGraph, EncoderGraph, TensorDict, get_decoder_config, get_post_editor_info
from .onnx_quantization import FloatArray, quantize_linear_layers
from .onnx_tracing.tracer import trace_to_onnx
from .query_inputs import RECENT_TOKEN_COUNT
from .shortlist import FREQUENT_TOKEN_COUNT, Shortlist

MIN_QUANTIZED_HIDDEN_SIZE = 256  # below this, quantizing the activations costs as much as int8 products save
MIN_SHORTLIST_VOCAB_SIZE = 4 * FREQUENT_TOKEN_COUNT
_PROBE_ROW_COUNT = 32
_PROBE_SEGMENT_LENGTH = 16


class _AxisSizes(NamedTuple):
    """Example sizes of the graphs' dynamic axes."""

    row_count: int
    width: int
    mt_length: int
    input_length: int
    query_count: int
    slot_count: int


# The tracer identifies an axis by its two sizes, so no pair may equal another, or a sum or product of others.
_EXAMPLE_SIZES = _AxisSizes(2, 3, 5, 7, 11, 13), _AxisSizes(3, 7, 4, 13, 5, 16)


@torch.no_grad()
def export_onnx(
    model: CopyAPEForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, output_directory: Path
) -> None:
    """Write the encoder and decoder graphs, the tokenizer and the config. Modifies `model`, which is fp32 on a CPU."""
    input_rms_by_weight: dict[str, FloatArray] = {}
    shortlist = None
    if model.config.hidden_size >= MIN_QUANTIZED_HIDDEN_SIZE:
        input_rms_by_weight, mean_hidden_state = _probe_activations(model.eval())
        if model.config.vocab_size >= MIN_SHORTLIST_VOCAB_SIZE:
            shortlist = Shortlist(model.lm_head, mean_hidden_state)
            input_rms_by_weight["shortlist.head.weight"] = input_rms_by_weight["model.lm_head.weight"]
    model.lm_head.weight = nn.Parameter(model.lm_head.weight.clone())  # untied, so that it has its own name
    _precompute_position_biases(model)

    decoder_config = get_decoder_config(model)
    encoder = EncoderGraph(model, shortlist).eval()
    decoder = DecoderGraph(model, shortlist).eval()
    encoder_inputs = [_create_encoder_inputs(sizes) for sizes in _EXAMPLE_SIZES]
    decoder_inputs = [_create_decoder_inputs(encoder, decoder_config, sizes) for sizes in _EXAMPLE_SIZES]
    _export_graph(encoder, encoder_inputs, input_rms_by_weight, output_directory / ENCODER_FILE)
    _export_graph(decoder, decoder_inputs, input_rms_by_weight, output_directory / DECODER_FILE)
    tokenizer.backend_tokenizer.save(str(output_directory / TOKENIZER_FILE))
    config = ExportConfig(get_post_editor_info(model), decoder_config, tokenizer.unk_token_id)
    write_export_config(config, output_directory)


def _probe_activations(model: CopyAPEForConditionalGeneration) -> tuple[dict[str, FloatArray], Tensor]:
    """Return the RMS of each linear layer's input channels, by weight name, and the mean input of `lm_head`.

    These depend on the weights more than on the text, so random tokens suffice as calibration data.
    """
    config = model.config
    input_rms_by_weight: dict[str, FloatArray] = {}

    def record_input_rms(module_name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        input_rms_by_weight[f"model.{module_name}.weight"] = inputs[0].square().mean(0).sqrt().numpy()

    hooks = [
        module.register_forward_pre_hook(partial(record_input_rms, module_name))
        for module_name, module in model.named_modules()
        if isinstance(module, nn.Linear) and module.out_features > 1
    ]
    shape = 2, _PROBE_ROW_COUNT, min(_PROBE_SEGMENT_LENGTH, config.max_segment_tokens)
    token_ids = torch.randint(config.vocab_size, shape, generator=torch.Generator().manual_seed(0))
    token_ids[..., -1] = config.eos_token_id
    source_ids, mt_ids = token_ids
    input_ids = torch.cat([source_ids, mt_ids], 1)
    encoder_state = model.encoder(input_ids, torch.ones_like(input_ids)).encoder_state
    hidden_states, _ = model.decode(
        shift_right(mt_ids, config.decoder_start_token_id, config.pad_token_id),
        Packing(torch.ones_like(mt_ids, dtype=torch.bool)),
        model.project_encoder_state(encoder_state),
    )
    record_input_rms("lm_head", model.lm_head, (hidden_states,))  # its output is expensive and not needed
    for hook in hooks:
        hook.remove()
    return input_rms_by_weight, hidden_states.mean(0)


class _PositionBiasTable(nn.Module):
    """A `RelativePositionBias` as a lookup table, because another runtime's logarithm could round to another bucket."""

    def __init__(self, position_bias: RelativePositionBias) -> None:
        super().__init__()
        self.max_distance = position_bias.max_distance
        distances = torch.arange(-self.max_distance, self.max_distance + 1)[None, None]
        self.table = nn.Embedding.from_pretrained(position_bias(distances)[0, :, 0].T.contiguous())

    def forward(self, distances: Tensor) -> Tensor:
        """Map `[rows, queries, keys]` to `[rows, heads, queries, keys]`."""
        indices = distances.clamp(-self.max_distance, self.max_distance) + self.max_distance
        return self.table(indices).permute(0, 3, 1, 2)


def _precompute_position_biases(model: nn.Module) -> None:
    for module in list(model.modules()):
        for child_name, child in module.named_children():
            if isinstance(child, RelativePositionBias):
                setattr(module, child_name, _PositionBiasTable(child))


def _create_indices(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.long)


def _create_encoder_inputs(sizes: _AxisSizes) -> TensorDict:
    return {
        "input_ids": _create_indices(1, sizes.input_length),
        "mt_indices": torch.arange(sizes.input_length - sizes.mt_length, sizes.input_length),
    }


def _create_decoder_inputs(encoder: EncoderGraph, config: DecoderConfig, sizes: _AxisSizes) -> TensorDict:
    inputs = {
        name: torch.cat([tensor] * sizes.row_count)
        for name, tensor in encoder(_create_encoder_inputs(sizes)).items()
        if name not in ("copy_scores", "similarity_matrix")
    }
    kv_cache = torch.zeros(config.get_cache_shape(sizes.row_count, sizes.slot_count))
    inputs |= {f"kv_cache_{index}": tensor for index, tensor in enumerate(kv_cache)}
    return inputs | {
        "flat_indices": _create_indices(sizes.query_count),
        "query_indices": _create_indices(sizes.row_count, sizes.width),
        "draft_positions": _create_indices(sizes.query_count),
        "positions": _create_indices(sizes.row_count, sizes.width),
        "distances": _create_indices(sizes.row_count, sizes.width, sizes.slot_count + sizes.width),
        "recent_token_ids": _create_indices(sizes.row_count, sizes.width, RECENT_TOKEN_COUNT),
    }


def _export_graph(
    module: nn.Module,
    example_inputs: Sequence[TensorDict],
    input_rms_by_weight: dict[str, FloatArray],
    graph_path: Path,
) -> None:
    onnx_model = trace_to_onnx(module, example_inputs, to_stored_tensor_name)
    RemoveUnusedNodesPass()(onnx_model)  # the quantizer counts the consumers of each value
    quantize_linear_layers(onnx_model, input_rms_by_weight)
    RemoveUnusedNodesPass()(onnx_model)  # drops the fp32 weights
    NameFixPass()(onnx_model)
    ir.save(onnx_model, graph_path, external_data=f"{graph_path.name}.data")
