import json

import ctranslate2
import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_evalmt import Scorer, Translator
from hf_evalmt.engines.translation.ctranslate2_engine import CTranslate2Engine
from tests.support.corpora import build_train_argv
from tests.support.model_factories import FAMILIES, save_backbone

SOURCES = ["one two three", "eight five"]
LANGUAGE_TOKENS = {"mbart": ("en_XX", "de_DE"), "m2m_100": ("__en__", "__de__"), "nllb": ("eng_Latn", "deu_Latn")}


def load_and_generate(directory):
    """Return the model, its tokenizer, and the token ids of its greedy translations of `SOURCES`."""
    model = AutoModelForSeq2SeqLM.from_pretrained(directory)
    tokenizer = AutoTokenizer.from_pretrained(directory)
    inputs = tokenizer(SOURCES, padding=True, return_tensors="pt")
    return model, tokenizer, model.generate(**inputs, num_beams=1, max_length=8).tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_backbone_trains_keeps_its_languages_translates_and_exports(family, run_cli, corpus, tmp_path_factory):
    backbone_directory, model_directory, export_directory = (tmp_path_factory.mktemp(family) for _ in range(3))
    flags = ["--init_from", save_backbone(family, backbone_directory), "--max_steps", 2, "--eval_strategy", "no"]
    assert run_cli(*build_train_argv("translation", corpus, model_directory, *flags)).code == 0
    assert run_cli("export", model_directory, export_directory).code == 0

    model, tokenizer, output_ids = load_and_generate(model_directory)
    exported_model, _, exported_output_ids = load_and_generate(export_directory)
    assert exported_output_ids == output_ids
    assert type(exported_model).__module__.startswith("transformers.")
    assert model.config.source_prefix == ("translate English to German: " if family == "t5" else "")
    if family in LANGUAGE_TOKENS:
        source_token, target_token = LANGUAGE_TOKENS[family]
        assert source_token in tokenizer.convert_ids_to_tokens(tokenizer("one")["input_ids"])
        assert target_token in tokenizer.convert_ids_to_tokens(output_ids[0][:2])

    translator = Translator(model_directory, num_beams=1, fp32=True)
    assert isinstance(translator.engine, CTranslate2Engine)
    translations = translator(SOURCES[:1])
    assert translations == Translator(model, tokenizer, num_beams=1)(SOURCES[:1])
    assert translations == Translator(export_directory, num_beams=1, fp32=True)(SOURCES[:1])
    [quality] = Scorer(model_directory, fp32=True)(["one two"], ["eins zwei"])
    for use_evaluator in (False, True):
        [expected] = Scorer(model, tokenizer, use_evaluator=use_evaluator)(["one two"], ["eins zwei"])
        # Marian's conversion suppresses the padding token, which raises the other probabilities slightly.
        assert quality.translator_mean == pytest.approx(expected.translator_mean, abs=1e-2)
    assert len(quality.word_scores) == 2
    assert max(quality.word_scores) < 0


def test_transformers_export_reproduces_the_translations(run_cli, translator, tmp_path):
    assert run_cli("export", translator, tmp_path, "--format", "transformers").code == 0
    _, tokenizer, output_ids = load_and_generate(tmp_path)
    expected = Translator(translator, num_beams=1, fp32=True)(SOURCES)
    assert tokenizer.batch_decode(output_ids, skip_special_tokens=True) == expected


def test_transformers_export_uses_the_tokenizer_names_of_transformers_4(run_cli, translator, tmp_path):
    assert run_cli("export", translator, tmp_path).code == 0
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert config["tokenizer_class"] == "PreTrainedTokenizerFast"
    assert "extra_special_tokens" not in config


def test_ctranslate2_export_reproduces_the_translations(run_cli, translator, tmp_path):
    assert run_cli("export", translator, tmp_path, "--format", "ctranslate2").code == 0
    tokenizer = AutoTokenizer.from_pretrained(translator)
    source_tokens = [tokenizer.convert_ids_to_tokens(token_ids) for token_ids in tokenizer(SOURCES)["input_ids"]]
    results = ctranslate2.Translator(str(tmp_path)).translate_batch(source_tokens, beam_size=1)
    expected = Translator(translator, num_beams=1, fp32=True)(SOURCES)
    assert [tokenizer.convert_tokens_to_string(result.hypotheses[0]) for result in results] == expected


def test_export_rejects_a_format_of_the_other_task(run_failing_cli, translator, post_editor, tmp_path):
    assert "copy mixture" in run_failing_cli("export", post_editor, tmp_path / "output", "--format", "ctranslate2")
    assert "not as onnx" in run_failing_cli("export", translator, tmp_path / "output", "--format", "onnx")
    assert not list(tmp_path.iterdir())


def test_export_rejects_a_nonempty_output_directory(run_failing_cli, translator):
    assert "not an empty directory" in run_failing_cli("export", translator, translator)
