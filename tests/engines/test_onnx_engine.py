import json
import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from transformers import AutoTokenizer

from hf_evalmt import InputError, PostEditor
from hf_evalmt.cli.main import main
from hf_evalmt.engines.post_editing import factory, onnx_export, shortlist
from hf_evalmt.engines.post_editing.onnx_engine import OnnxEngine
from hf_evalmt.engines.post_editing.onnx_quantization import quantize_weights
from hf_evalmt.engines.post_editing.torch_engine import TorchEngine, search_with_torch
from hf_evalmt.models.packing import Packing
from tests.support.corpora import build_train_argv, generate_triplets
from tests.support.model_factories import generate_id_rows
from tests.support.model_variants import POST_EDITOR_VARIANTS, create_paper_post_editor

SOURCES, MTS, TARGETS = map(list, zip(*generate_triplets(40, 7), strict=True))
RELEASED_EXPORT = Path(__file__).parents[1] / "models/released/onnx-1/post-editor"
MAIN_WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from hf_evalmt.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def encode_pairs(engine, sources=SOURCES, mts=MTS):
    return [engine.tokenizer.encode_pair(*pair).ids for pair in zip(sources, mts, strict=True)]


def get_token_ids(results):
    return [result.token_ids for result in results]


def get_ratios(results):
    return [result.log_likelihood_ratio or 0 for result in results]


@pytest.fixture(scope="module")
def wide_model(corpus, tmp_path_factory):
    """A trained post-editor whose hidden size is large enough for int8."""
    directory = tmp_path_factory.mktemp("wide_model")
    size_flags = ["--hidden_size", onnx_export.MIN_QUANTIZED_HIDDEN_SIZE, "--ffn_dim", 256, "--decoder_layers", 1]
    training_flags = ["--max_steps", 150, "--learning_rate", 0.002, "--muon", "false", "--gate_bias", -4]
    assert main(build_train_argv("post-editing", corpus, directory, *size_flags, *training_flags)) == 0
    return directory


@pytest.fixture(scope="module")
def int8_export(wide_model, tmp_path_factory):
    """The export of `wide_model`, with a shortlist of two frequent tokens."""
    directory = tmp_path_factory.mktemp("int8_export")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortlist, "FREQUENT_TOKEN_COUNT", 2)
        patch.setattr(onnx_export, "MIN_SHORTLIST_VOCAB_SIZE", 0)
        assert main(["export", str(wide_model), str(directory)]) == 0
    return directory


@pytest.mark.parametrize("file_name", ["encoder.onnx", "decoder.onnx"])
def test_export_quantizes_all_linear_layers_except_the_scalar_heads(int8_export, file_name):
    op_types = [node.op_type for node in onnx.load(int8_export / file_name).graph.node]
    assert op_types.count("Gemm") == 1  # the Predictor's score, or the copy gate
    assert op_types.count("MatMulIntegerToFloat") > 1


def test_int8_export_matches_fp32_text_and_ratios(wide_model, int8_export):
    fp32_editor = PostEditor(wide_model, fp32=True)
    int8_editor = PostEditor(int8_export)
    outputs = int8_editor(SOURCES, MTS)
    assert outputs == fp32_editor(SOURCES, MTS)
    assert sum(map(str.__eq__, outputs, TARGETS)) >= 37
    input_ids = encode_pairs(int8_editor.engine)
    expected = get_ratios(fp32_editor.engine.search_batch(input_ids, 1, math.inf))
    assert max(expected) > 1
    assert get_ratios(int8_editor.engine.search_batch(input_ids, 1, math.inf)) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("num_beams", [1, 4])
def test_int8_results_do_not_depend_on_the_batch_or_on_other_threads(int8_export, num_beams):
    """Only the last operation, whose result is not rounded to int8, may differ in its last bit."""
    engine = OnnxEngine(int8_export)
    counts = 1, 2, 3, 5, 8, 13, 25
    input_ids = encode_pairs(engine, *([" ".join(texts[:count]) for count in counts] for texts in (SOURCES, MTS)))
    with ThreadPoolExecutor(2) as pool:
        expected = list(pool.map(lambda row: engine.search_batch([row], num_beams, math.inf)[0], input_ids))
    results = engine.search_batch(input_ids, num_beams, math.inf)
    assert get_token_ids(results) == get_token_ids(expected)
    assert get_ratios(results) == pytest.approx(get_ratios(expected), abs=5e-5)


def test_run_encoder_pads_rows_whose_longest_mt_is_not_in_the_longest_input():
    engine = OnnxEngine(RELEASED_EXPORT)
    input_ids = encode_pairs(engine, ["one", "one two three four five"], ["eins zwei drei", "eins"])
    mt_starts = [row.index(engine.info.eos_token_id) + 1 for row in input_ids]
    outputs = engine.run_encoder(input_ids, mt_starts)
    assert outputs["token_mask"].sum(1).tolist() == list(map(len, input_ids))
    assert outputs["mt_token_mask"].sum(1)[0] == outputs["mt_token_mask"].shape[1] > outputs["mt_token_mask"].sum(1)[1]
    for row_index, (row, mt_start) in enumerate(zip(input_ids, mt_starts, strict=True)):
        for name, (expected,) in engine.run_encoder([row], [mt_start]).items():
            assert np.array_equal(outputs[name][row_index, *map(slice, expected.shape)], expected)


def test_shortlist_covers_the_input_and_uses_the_full_vocabulary_for_other_tokens():
    vocab_size = 2500
    lm_head = torch.nn.Linear(vocab_size, vocab_size).requires_grad_(False)
    lm_head.load_state_dict({"weight": 30 * torch.eye(vocab_size), "bias": torch.zeros(vocab_size)})
    module = shortlist.Shortlist(lm_head, -torch.arange(float(vocab_size)))
    source_id, mt_id, hint_id, new_id = 2401, 2402, 2403, 2404
    inputs = module.build_segment_inputs(
        torch.tensor([[source_id, mt_id, hint_id, source_id]]), torch.tensor([[mt_id]])
    )
    expected_ids = torch.tensor([mt_id, source_id, hint_id, new_id, mt_id])
    full_vocabulary_ids = []
    lm_head.register_forward_pre_hook(lambda _, states: full_vocabulary_ids.extend(states[0].argmax(1).tolist()))
    hidden_states = torch.eye(vocab_size)[expected_ids]
    packing = Packing(torch.ones(1, 5, dtype=torch.bool))
    output = module(lm_head, hidden_states, packing, inputs, torch.full((5, 1), mt_id), torch.zeros(vocab_size), 2)
    assert torch.equal(output.top_token_ids[:, 0], expected_ids)
    assert output.top_log_probs[:, 0].min() > -1e-3
    assert full_vocabulary_ids == [mt_id, new_id]  # the first query always uses it


@given(arrays(np.float32, st.tuples(st.integers(1, 9), st.just(3)), elements=st.floats(-8, 8, width=32)))
def test_quantize_weights_keeps_adjacent_products_within_16_bits(weights):
    int8_weights, scales = quantize_weights(weights)
    assert (abs(int8_weights * scales - weights) <= 0.501 * scales).all()
    pairs = np.pad(int8_weights.astype(int), [(0, len(weights) % 2), (0, 0)]).reshape(-1, 2, 3)
    assert 255 * max(pairs.clip(0).sum(1).max(), (-pairs).clip(0).sum(1).max()) < 2**15


UNUSUAL_VARIANT = {
    "interactive": False,
    "separate_encoders": True,
    "use_copynet": False,
    "use_predictor": False,
    "position_type": "relative",
    "relative_buckets": 8,
    "relative_max_distance": 10,
    "norm_type": "rms",
    "norm_first": False,
    "decoder_layers": 1,
    "gated_ffn": True,
    "activation": "gelu_new",
}


@pytest.mark.parametrize("variant", [UNUSUAL_VARIANT, *POST_EDITOR_VARIANTS])
def test_onnx_engine_matches_torch(variant, post_editor, tmp_path):
    model = create_paper_post_editor(**variant)
    input_ids = [row["input_ids"] for row in generate_id_rows(5, with_mt=True)] + [[5, 2, 2], [2, 2], [2]]
    model.generation_config.suppress_tokens = search_with_torch(model, input_ids)[0].token_ids[:1]
    expected = search_with_torch(model, input_ids, 2, math.inf)
    onnx_export.export_onnx(model, AutoTokenizer.from_pretrained(post_editor), tmp_path)
    results = OnnxEngine(tmp_path).search_batch(input_ids, 2, math.inf)
    assert get_token_ids(results) == get_token_ids(expected)
    assert get_ratios(results) == pytest.approx(get_ratios(expected), abs=1e-3)


def test_export_keeps_the_stored_names_of_the_released_format(post_editor, tmp_path):
    def read_stored_names(directory):
        config = json.loads((directory / "config.json").read_bytes())
        graphs = [onnx.load(path, load_external_data=False).graph for path in sorted(directory.glob("*.onnx"))]
        tensor_names = [{value.name for value in values} for graph in graphs for values in (graph.input, graph.output)]
        # The released export predates this optional key.
        return [set(config), set(config["info"]) | {"training_coverage"}, set(config["shape"]), *tensor_names]

    factory.convert_to_onnx(post_editor, tmp_path)
    assert read_stored_names(tmp_path) == read_stored_names(RELEASED_EXPORT)


@pytest.mark.parametrize("fixture_name", ["int8_export", "post_editor"])
def test_post_edit_command_needs_no_torch_and_writes_no_telemetry(fixture_name, request, write_file, tmp_path):
    """A checkpoint needs torch only for its first use."""
    model_directory = request.getfixturevalue(fixture_name)
    expected = PostEditor(model_directory)(SOURCES, MTS)
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: os.environ[name] for name in ("PATH", "HF_HOME")}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}
    input_flags = ["--src", write_file("src", "\n".join(SOURCES)), "--mt", write_file("mt", "\n".join(MTS))]
    argv = [sys.executable, "-c", MAIN_WITHOUT_TORCH, "post-edit", model_directory, *input_flags]
    process = subprocess.run(argv, env=environment, capture_output=True, text=True)
    assert process.stdout.splitlines() == expected, process.stderr
    assert "Using ONNX Runtime on cpu" in process.stderr
    assert list(home.rglob("*")) == []


def test_export_contains_no_local_path(int8_export):
    assert not [path.name for path in int8_export.iterdir() if b"/engines/" in path.read_bytes()]


@pytest.mark.parametrize("file_name", ["model.safetensors", "generation_config.json"])
def test_conversion_cache_misses_after_the_model_changes(file_name, post_editor, tmp_path, monkeypatch):
    directory = shutil.copytree(post_editor, tmp_path / "model")
    PostEditor(directory)
    monkeypatch.setattr(factory, "convert_to_onnx", Mock(side_effect=AssertionError("converted again")))
    assert isinstance(PostEditor(directory).engine, OnnxEngine)
    (directory / file_name).write_bytes((directory / file_name).read_bytes()[:-1] + b" ")
    with pytest.raises(AssertionError, match="converted again"):
        PostEditor(directory)


def test_post_editor_falls_back_to_torch_without_a_writable_cache(post_editor, write_file, monkeypatch, caplog):
    monkeypatch.setenv("HF_HOME", str(write_file("not-a-directory", "")))
    assert isinstance(PostEditor(post_editor).engine, TorchEngine)
    assert "slower" in caplog.text


def test_export_rejects_fp32():
    with pytest.raises(InputError, match="precision of its export"):
        PostEditor(RELEASED_EXPORT, fp32=True)


def test_export_command_rejects_an_export(run_failing_cli, tmp_path):
    assert "an export already" in run_failing_cli("export", RELEASED_EXPORT, tmp_path / "output")


def test_onnx_engine_reports_missing_weights(int8_export, tmp_path):
    directory = shutil.copytree(int8_export, tmp_path / "export")
    (directory / "decoder.onnx.data").unlink()
    with pytest.raises(InputError, match="decoder.onnx: cannot be loaded"):
        PostEditor(directory)


def test_onnx_engine_rejects_another_graph_format(tmp_path):
    directory = shutil.copytree(RELEASED_EXPORT, tmp_path / "export")
    (directory / "config.json").write_text(json.dumps({"model_type": "copy_ape", "graph_format": 99}))
    with pytest.raises(InputError, match="graph_format 99.*export the model again"):
        PostEditor(directory)
