import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM

from hf_evalmt import EvalMTForConditionalGeneration, PostEditor, Translator
from hf_evalmt.models.checkpoint_format import FORMAT_VERSION, load_base_model
from tests.support.corpora import generate_triplets
from tests.support.model_factories import (
    collate_rows,
    create_base_model,
    create_post_editor,
    create_translator,
    generate_id_rows,
)

RELEASED_DIRECTORY = Path(__file__).parent / "released"
RELEASED_CHECKPOINTS = [
    f"format-{version}/{model_name}"
    for version in range(1, FORMAT_VERSION + 1)
    for model_name in ("post-editor", "translator")
]
# Generates with each checkpoint's bundled code, then again after saving and reloading it.
STANDALONE_SCRIPT = """
import json, sys
sys.modules["hf_evalmt"] = None
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline
outputs = []
for original_directory, texts in json.loads(sys.argv[1]):
    for directory in (original_directory, original_directory + "-resaved"):
        tokenizer = AutoTokenizer.from_pretrained(directory, trust_remote_code=True)
        model = AutoModelForSeq2SeqLM.from_pretrained(directory, trust_remote_code=True)
        sequences = model.generate(**tokenizer(*texts, padding=True, return_tensors="pt"))
        outputs.append(tokenizer.batch_decode(sequences, skip_special_tokens=True))
        model.save_pretrained(directory + "-resaved")
        tokenizer.save_pretrained(directory + "-resaved")
    if len(texts) == 1:
        translate = pipeline("translation", model=directory, trust_remote_code=True, batch_size=4)
        outputs.append([record["translation_text"] for record in translate(texts[0])])
    else:
        edit = pipeline("post-editing", model=directory, trust_remote_code=True, batch_size=4)
        outputs.append([record["pe"] for record in edit([{"src": src, "mt": mt} for src, mt in zip(*texts)])])
print(json.dumps(outputs))
"""
each_model = pytest.mark.parametrize("create_model", [create_translator, create_post_editor])


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def predict_ter(post_editor, inputs):
    return [result.expected_ter for result in post_editor.stream(zip(*inputs, strict=True))]


def get_trainable_names(model):
    return [name for name, parameter in model.named_parameters() if parameter.requires_grad]


def test_released_checkpoints_cover_both_models_in_each_format():
    directories = RELEASED_DIRECTORY.glob("format-*/*/")
    assert {path.relative_to(RELEASED_DIRECTORY).as_posix() for path in directories} == set(RELEASED_CHECKPOINTS)


@pytest.mark.parametrize("checkpoint", RELEASED_CHECKPOINTS)
def test_released_checkpoint_gives_expected_losses_and_outputs(checkpoint):
    directory = RELEASED_DIRECTORY / checkpoint
    expected = read_json(directory / "expected.json")
    model, loading_info = AutoModelForSeq2SeqLM.from_pretrained(directory, output_loading_info=True)
    assert not any(loading_info.values())
    loss_terms = model(**collate_rows([expected["row"]])).loss_terms
    assert {name: term.item() for name, term in loss_terms.items()} == pytest.approx(expected["loss_terms"], abs=1e-4)
    predictor_class = PostEditor if directory.name == "post-editor" else Translator
    predictor = predictor_class(directory, fp32=True)
    assert predictor(*expected["inputs"]) == expected["outputs"]
    if "expected_ter" in expected:
        assert predict_ter(predictor, expected["inputs"]) == pytest.approx(expected["expected_ter"], abs=0.01)


@pytest.mark.parametrize("version", [1, FORMAT_VERSION])  # only the oldest and newest, because conversion is slow
def test_released_post_editor_converts_to_onnx(version):
    directory = RELEASED_DIRECTORY / f"format-{version}" / "post-editor"
    expected = read_json(directory / "expected.json")
    assert PostEditor(directory)(*expected["inputs"]) == expected["outputs"]


def test_released_onnx_export_gives_expected_outputs_and_ter():
    directory = RELEASED_DIRECTORY / "onnx-1" / "post-editor"
    expected = read_json(directory / "expected.json")
    post_editor = PostEditor(directory)
    assert post_editor(*expected["inputs"]) == expected["outputs"]
    # The tolerance allows for int8 kernels that differ between CPUs, and is below the one nonzero expected value.
    assert predict_ter(post_editor, expected["inputs"]) == pytest.approx(expected["expected_ter"], abs=2e-4)


@pytest.mark.parametrize(
    "model_name, field_name", [("post-editor", "use_alignment_prior"), ("translator", "share_evaluator_encoders")]
)
def test_format_1_migration_preserves_original_default(model_name, field_name, tmp_path):
    model = AutoModelForSeq2SeqLM.from_pretrained(RELEASED_DIRECTORY / "format-1" / model_name)
    assert getattr(model.config, field_name) is False
    model.save_pretrained(tmp_path)
    saved_config = read_json(tmp_path / "config.json")
    assert saved_config["format_version"] == FORMAT_VERSION
    assert saved_config[field_name] is False


class NonTensorObject:
    pass


def test_load_base_model_accepts_a_pickle_of_only_weights(tmp_path):
    base_model = create_base_model("marian")
    base_model.config.save_pretrained(tmp_path)
    torch.save(base_model.state_dict(), tmp_path / "pytorch_model.bin")
    assert_close(load_base_model(tmp_path).state_dict(), base_model.state_dict())
    torch.save(base_model.state_dict() | {"extra": NonTensorObject()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match="more than weights"):
        load_base_model(tmp_path)


@pytest.mark.parametrize("family", ["post-editor", "marian", "bart", "mbart", "m2m_100", "t5", "mt5"])
def test_save_and_load_round_trip_preserves_the_model(family, tmp_path):
    original = create_post_editor() if family == "post-editor" else create_translator(family)
    original.generation_config.num_beams = 3
    reloaded = original
    for directory_name in ("first", "second"):
        reloaded.save_pretrained(tmp_path / directory_name)
        reloaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / directory_name)
    inputs = collate_rows(generate_id_rows(3, with_mt=True))
    assert_close(dict(reloaded(**inputs)), dict(original(**inputs)))
    assert_close(dict(reloaded.named_buffers()), dict(original.named_buffers()))
    assert get_trainable_names(reloaded) == get_trainable_names(original)
    assert reloaded.generation_config.num_beams == 3


@pytest.mark.parametrize("family", ["t5", "mt5"])
def test_untied_output_layer_is_preserved_by_wrapping_and_saving(family, tmp_path):
    """The configs of Flan-T5 and mT5 declare tied embeddings, but their weights are not tied."""
    base_model = create_base_model(family, tie_word_embeddings=False)
    base_model.lm_head.weight = torch.nn.Parameter(torch.randn_like(base_model.lm_head.weight))
    inputs = collate_rows(generate_id_rows(1, with_mt=False))
    expected = base_model(**inputs).logits
    base_model.save_pretrained(tmp_path / "base")
    model = EvalMTForConditionalGeneration.from_translator(tmp_path / "base")
    assert_close(model(**inputs).logits, expected)
    model.save_pretrained(tmp_path / "wrapped")
    assert_close(AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "wrapped")(**inputs).logits, expected)


def test_checkpoints_generate_the_same_text_without_the_package(translator, post_editor, tmp_path):
    sources, mts, _ = map(list, zip(*generate_triplets(12, 9), strict=True))
    jobs = [
        (str(shutil.copytree(translator, tmp_path / "translator")), [sources]),
        (str(shutil.copytree(post_editor, tmp_path / "post-editor")), [sources, mts]),
    ]
    command = [sys.executable, "-c", STANDALONE_SCRIPT, json.dumps(jobs)]
    outputs = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    translations = Translator(translator, fp32=True)(sources)
    post_edits = PostEditor(post_editor, fp32=True)(sources, mts)
    assert outputs == [translations] * 3 + [post_edits] * 3


@each_model
def test_from_pretrained_rejects_newer_format(create_model, tmp_path):
    create_model().save_pretrained(tmp_path)
    config = read_json(tmp_path / "config.json")
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": config["format_version"] + 1}))
    with pytest.raises(ValueError, match=f"has format {FORMAT_VERSION + 1}.*upgrade"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)


@each_model
def test_from_pretrained_rejects_missing_weights(create_model, tmp_path):
    create_model().save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    remaining_weights = {name: tensor for name, tensor in weights.items() if "feed_forward" not in name}
    save_file(remaining_weights, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="weights are missing"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)


@each_model
def test_from_pretrained_rejects_pickled_weights(create_model, tmp_path):
    model = create_model()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
