"""Runs a post-editor on torch: on a GPU, in fp32, and during training."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ...data.tokenizer_adapters import BackendTokenizerAdapter
from ...input_layout import find_mt_span
from ...models import CopyAPEForConditionalGeneration
from ..protocols import SearchResult, TargetPrefixes
from .batch_decoder import search_batch
from .graph_modules import DecoderGraph, TensorDict, build_encoder_outputs, get_decoder_config, get_post_editor_info
from .speculative_search import CPU_DRAFT_CONFIG, GPU_DRAFT_CONFIG


class TorchEngine:
    """A `PostEditingEngine`, and its own `DecoderBackend`, for a model in memory.

    Args:
        model: The post-editor, which is put in evaluation mode.
        tokenizer: May be omitted by a caller that has token ids and only calls `search_batch`.
        first_phase: Run without the Predictor, as in the first phase of training.
    """

    worker_count = 1

    def __init__(
        self,
        model: CopyAPEForConditionalGeneration,
        tokenizer: PreTrainedTokenizerBase | None = None,
        first_phase: bool = False,
    ) -> None:
        self.model = model.eval()
        if tokenizer is not None:
            self.tokenizer = BackendTokenizerAdapter.from_tokenizer(tokenizer)
        self.first_phase = first_phase
        self.info = get_post_editor_info(model)
        self.device = model.device.type
        self.decoder_graph = DecoderGraph(model)
        self.decoder_config = get_decoder_config(model)
        self.draft_config = CPU_DRAFT_CONFIG if self.device == "cpu" else GPU_DRAFT_CONFIG

    @torch.inference_mode()
    def search_batch(
        self,
        input_ids: list[list[int]],
        num_beams: int,
        ratio_threshold: float | None,
        target_prefixes: TargetPrefixes = (),
        skip_threshold: float | None = None,
    ) -> list[SearchResult]:
        return search_batch(self, input_ids, num_beams, ratio_threshold, target_prefixes, skip_threshold)

    def run_encoder(self, input_ids: list[list[int]], mt_starts: list[int]) -> TensorDict:
        max_length = max(map(len, input_ids))
        padded_ids = self.move_to_device(np.array([row + [-1] * (max_length - len(row)) for row in input_ids]))
        encoder_output = self.model.encoder(padded_ids.clamp_min(0), padded_ids >= 0, self.first_phase)
        return build_encoder_outputs(self.model, encoder_output.encoder_state)

    def allocate_cache(self, shape: tuple[int, ...]) -> Tensor:
        device = self.model.device
        dtype = torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else self.model.dtype
        return torch.zeros(shape, dtype=dtype, device=device)

    def run_decoder(self, inputs: TensorDict) -> TensorDict:
        return self.decoder_graph(inputs)

    def move_to_device(self, array: NDArray) -> Tensor:
        return torch.from_numpy(array).to(self.model.device)

    def move_to_host(self, array: Tensor) -> NDArray:
        return (array.float() if array.is_floating_point() else array).numpy(force=True)  # NumPy has no bfloat16


def search_with_torch(
    model: CopyAPEForConditionalGeneration,
    input_ids: list[list[int]],
    num_beams: int = 1,
    ratio_threshold: float | None = None,
    target_prefixes: TargetPrefixes = (),
) -> list[SearchResult]:
    """Run `PostEditingEngine.search_batch` on a model without a tokenizer."""
    return TorchEngine(model).search_batch(input_ids, num_beams, ratio_threshold, target_prefixes)


def generate_post_edits(
    model: CopyAPEForConditionalGeneration,
    input_ids: Tensor,
    attention_mask: Tensor,
    num_beams: int,
    first_phase: bool = False,
) -> list[list[int]]:
    """Return the post-edit of each padded row, or its `mt` if the model's `conservativeness` rejects the edit."""
    conservativeness = getattr(model.generation_config, "conservativeness", None)
    rows = [row[mask].tolist() for row, mask in zip(input_ids.cpu(), attention_mask.bool().cpu(), strict=True)]
    results = TorchEngine(model, first_phase=first_phase).search_batch(rows, num_beams, conservativeness)
    eos_token_id = model.config.eos_token_id
    return [
        result.token_ids if result.exceeds_threshold(conservativeness) else row[find_mt_span(row, eos_token_id)]
        for result, row in zip(results, rows, strict=True)
    ]
