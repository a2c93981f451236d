import pytest
import torch

from hf_evalmt import PostEditor, Scorer, Translator
from hf_evalmt.engines.model_loading import load_model
from tests.support.corpora import generate_triplets

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SOURCES, MTS, TARGETS = map(list, zip(*generate_triplets(40, 7), strict=True))


def test_translator_on_gpu_matches_cpu(translator):
    gpu_translator = Translator(translator, fp32=True)
    assert gpu_translator.engine.device == "cuda"
    assert gpu_translator(SOURCES) == Translator(translator, fp32=True, device="cpu")(SOURCES)
    assert sum(map(str.__eq__, Translator(translator)(SOURCES), TARGETS)) > 30


def test_scorer_on_gpu_matches_cpu(translator):
    expected = [quality.score for quality in Scorer(translator, device="cpu", fp32=True)(SOURCES, MTS)]
    actual = [quality.score for quality in Scorer(translator, fp32=True)(SOURCES, MTS)]
    assert actual == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("num_beams", [1, 3])
def test_post_editor_on_gpu_matches_cpu(post_editor, num_beams):
    gpu_editor = PostEditor(post_editor, num_beams=num_beams)
    assert gpu_editor.engine.model.device.type == "cuda"
    outputs = gpu_editor(SOURCES, MTS)
    assert outputs == PostEditor(post_editor, num_beams=num_beams, device="cpu")(SOURCES, MTS)
    assert outputs != MTS


def test_post_editor_runs_in_bfloat16(post_editor):
    model, tokenizer = load_model(post_editor, "cuda")
    outputs = PostEditor(model.bfloat16(), tokenizer)(SOURCES, MTS)
    assert sum(map(str.__eq__, outputs, PostEditor(post_editor, device="cpu")(SOURCES, MTS))) >= 38
