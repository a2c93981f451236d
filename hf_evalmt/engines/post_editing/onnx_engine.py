"""Runs an exported post-editor on ONNX Runtime, without torch."""

import math
import threading
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ...data.tokenizer_adapters import BackendTokenizerAdapter
from ...errors import InputError
from ...telemetry import disable_telemetry
from ..protocols import SearchResult, TargetPrefixes
from ..threads import allocate_threads
from .batch_decoder import ArrayDict, search_batch
from .graph_format import DECODER_FILE, ENCODER_FILE, TOKENIZER_FILE, from_stored_tensor_name, read_export_config
from .speculative_search import CPU_DRAFT_CONFIG

_CACHE_GROWTH_FACTOR = 4  # generous, because pages that are never written use no physical memory


class GraphSession:
    """An inference session whose inputs and outputs have the names that the code uses."""

    def __init__(self, graph_path: Path, thread_count: int) -> None:
        disable_telemetry()  # again, because ONNX Runtime was not imported yet when the package called it
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count
        options.log_severity_level = 3  # errors only
        options.enable_mem_pattern = False  # it plans memory for each shape, and our shapes rarely repeat
        options.add_session_config_entry("session.force_spinning_stop", "1")  # frees the cores for the other graph
        try:
            self.session = onnxruntime.InferenceSession(graph_path, options, ["CPUExecutionProvider"])
        except Exception as error:  # the runtime's exceptions have no narrower base class
            raise InputError(f"{graph_path}: cannot be loaded: {error}") from None
        self.stored_input_names = {from_stored_tensor_name(spec.name): spec.name for spec in self.session.get_inputs()}
        self.output_names = [from_stored_tensor_name(spec.name) for spec in self.session.get_outputs()]

    def run_graph(self, inputs: ArrayDict) -> ArrayDict:
        feed = {stored_name: inputs[name] for name, stored_name in self.stored_input_names.items()}
        return dict(zip(self.output_names, self.session.run(None, feed), strict=True))


class _CacheBuffer(threading.local):
    """The memory of each thread's KV cache, which is reused because mapping new memory is slower than filling it."""

    def __init__(self) -> None:
        self.layers = np.zeros((0, 0), np.float32)

    def acquire_array(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Return an array in which each index of the first axis keeps its address, unless the buffer must grow."""
        layer_size = math.prod(shape[1:])
        if self.layers.shape[1] < layer_size:
            self.layers = np.zeros((shape[0], _CACHE_GROWTH_FACTOR * layer_size), np.float32)
        return self.layers[:, :layer_size].reshape(shape)


def _pad_to_fit(batch: NDArray, row_shape: tuple[int, ...]) -> NDArray:
    """Return `batch`, padded with zeros if its rows are smaller than `row_shape` on any axis."""
    padding = [max(0, size - batch_size) for size, batch_size in zip(row_shape, batch.shape[1:], strict=True)]
    return np.pad(batch, [(0, size) for size in (0, *padding)]) if any(padding) else batch


class OnnxEngine:
    """A `PostEditingEngine`, and its own `DecoderBackend`, for a directory that `export_onnx` wrote."""

    device = "cpu"
    draft_config = CPU_DRAFT_CONFIG

    def __init__(self, export_directory: Path, batch_size: int | None = None) -> None:
        self.info, self.decoder_config, unk_token_id = read_export_config(export_directory)
        self.tokenizer = BackendTokenizerAdapter.from_file(export_directory / TOKENIZER_FILE, unk_token_id)
        self.cache_buffer = _CacheBuffer()
        self.worker_count, thread_count = allocate_threads(batch_size)
        self.encoder = GraphSession(export_directory / ENCODER_FILE, thread_count)
        self.decoder = GraphSession(export_directory / DECODER_FILE, thread_count)

    def search_batch(
        self,
        input_ids: list[list[int]],
        num_beams: int,
        ratio_threshold: float | None,
        target_prefixes: TargetPrefixes = (),
        skip_threshold: float | None = None,
    ) -> list[SearchResult]:
        return search_batch(self, input_ids, num_beams, ratio_threshold, target_prefixes, skip_threshold)

    def run_encoder(self, input_ids: list[list[int]], mt_starts: list[int]) -> ArrayDict:
        """Encode one segment at a time: nothing is padded, and the hidden states stay in the CPU cache."""
        batches: ArrayDict = {}
        # The longest row is first, so that the largest arrays are allocated only once.
        for row_index, row in sorted(enumerate(input_ids), key=lambda item: -len(item[1])):
            inputs = {"input_ids": np.array([row]), "mt_indices": np.arange(mt_starts[row_index], len(row))}
            for name, (array,) in self.encoder.run_graph(inputs).items():
                if name not in batches:
                    batches[name] = np.zeros((len(input_ids), *array.shape), array.dtype)
                batches[name] = _pad_to_fit(batches[name], array.shape)
                batches[name][row_index, *map(slice, array.shape)] = array
        return batches

    def allocate_cache(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return self.cache_buffer.acquire_array(shape)

    def run_decoder(self, inputs: ArrayDict) -> ArrayDict:
        return self.decoder.run_graph(inputs)

    def move_to_device(self, array: NDArray) -> NDArray:
        return array

    def move_to_host(self, array: NDArray) -> NDArray:
        return array
