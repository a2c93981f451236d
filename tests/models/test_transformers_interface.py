"""Both models accept the arguments of a Transformers encoder-decoder, or raise an error that names the argument."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForSeq2SeqLM
from transformers.modeling_outputs import Seq2SeqLMOutput

from hf_evalmt import CopyAPEForConditionalGeneration, EvalMTForConditionalGeneration
from tests.support.model_factories import (
    collate_rows,
    create_base_model,
    create_post_editor,
    create_translator,
    generate_id_rows,
)
from tests.support.model_variants import create_paper_post_editor

BATCH = collate_rows(generate_id_rows(3, with_mt=True))
INPUTS = {name: BATCH[name] for name in ("input_ids", "attention_mask")}
OUTPUT_FLAGS = {"output_attentions": True, "output_hidden_states": True}
INTERMEDIATE_OUTPUTS = [
    "encoder_hidden_states",
    "encoder_attentions",
    "encoder_last_hidden_state",
    "decoder_hidden_states",
    "decoder_attentions",
    "cross_attentions",
]
each_model = pytest.mark.parametrize("create_model", [create_translator, create_post_editor])


def test_translator_intermediate_outputs_equal_base_model():
    model = create_translator()
    model.translator.set_attn_implementation("eager")
    actual = model(**BATCH, **OUTPUT_FLAGS)
    expected = model.translator(**BATCH, **OUTPUT_FLAGS)
    for name in INTERMEDIATE_OUTPUTS:
        assert_close(actual[name], expected[name])


def test_warm_started_post_editor_intermediate_outputs_equal_backbone(tiny_t5):
    model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(tiny_t5)
    backbone = AutoModelForSeq2SeqLM.from_pretrained(tiny_t5, attn_implementation="eager")
    inputs = tokenizer("one two", "eins zwo", text_target="eins zwei drei", return_tensors="pt")
    actual = model(**inputs, **OUTPUT_FLAGS)
    embeddings = model.get_input_embeddings()
    decoder_ids = torch.nn.functional.pad(inputs["labels"][:, :-1], (1, 0), value=model.config.decoder_start_token_id)
    expected = backbone(
        inputs_embeds=embeddings(inputs["input_ids"]), decoder_inputs_embeds=embeddings(decoder_ids), **OUTPUT_FLAGS
    )
    for name in INTERMEDIATE_OUTPUTS:
        assert_close(actual[name], expected[name], atol=1e-4, rtol=1e-4)


def test_separate_encoders_merge_outputs_of_both_stacks():
    model = create_paper_post_editor(interactive=False, separate_encoders=True)
    output = model(torch.tensor([[5, 2, 7, 2]]), labels=torch.tensor([[2]]), **OUTPUT_FLAGS)
    assert_close(output.encoder_hidden_states[-1], output.encoder_last_hidden_state)
    assert_close(output.encoder_attentions[0][0, 0, :, 2:].sum(-1), torch.tensor([0.0, 0.0, 1.0, 1.0]))


@pytest.mark.parametrize("conservativeness", [None, -1e9])
def test_generate_returns_attentions_for_each_beam(conservativeness):
    options = {"num_beams": 2, "max_length": 4, "return_dict_in_generate": True, "conservativeness": conservativeness}
    output = create_post_editor().generate(**INPUTS, **OUTPUT_FLAGS, **options)
    assert output.cross_attentions[1][0].shape == (6, 2, 1, INPUTS["input_ids"].shape[1])
    assert output.decoder_attentions[1][0].shape == (6, 2, 1, 2)
    assert len(output.encoder_hidden_states) == 2


def test_post_editor_continues_from_its_cache():
    model = create_post_editor(use_alignment_prior=True)
    decoder_input_ids = torch.randint(3, 12, (3, 5))
    prefix_output = model(**INPUTS, decoder_input_ids=decoder_input_ids[:, :2], use_cache=True)
    suffix_output = model(**INPUTS, decoder_input_ids=decoder_input_ids[:, 2:], cache=prefix_output.cache)
    expected = model(**INPUTS, decoder_input_ids=decoder_input_ids).logits
    assert_close(torch.cat([prefix_output.logits, suffix_output.logits], 1), expected)


@pytest.mark.parametrize(
    "create_model",
    [
        create_post_editor,
        partial(create_post_editor, tie_word_embeddings=False, output_bias=True),
        partial(create_translator, "bart"),
        partial(create_translator, "t5", tie_evaluator_output=False),
    ],
)
def test_resized_model_computes_loss_and_reloads(create_model, tmp_path):
    model = create_model()
    original_embeddings = model.get_input_embeddings().weight.clone()
    assert model.resize_token_embeddings(43, mean_resizing=False).num_embeddings == 43
    assert torch.equal(model.get_input_embeddings().weight[:40], original_embeddings)
    inputs = collate_rows([{"input_ids": [42, 2, 41, 2], "labels": [42, 2]}])
    output = model.eval()(**inputs)
    assert output.logits.shape[-1] == 43
    assert output.loss.isfinite()
    model.save_pretrained(tmp_path)
    assert_close(AutoModelForSeq2SeqLM.from_pretrained(tmp_path)(**inputs).loss, output.loss)


def test_translator_accepts_inputs_embeds_and_encoder_outputs():
    model = create_translator("t5")
    common_inputs = {name: BATCH[name] for name in ("attention_mask", "labels")}
    inputs_embeds = model.get_input_embeddings()(BATCH["input_ids"])
    expected = model(**BATCH).loss
    assert_close(model(inputs_embeds=inputs_embeds, **common_inputs).loss, expected)
    assert_close(model(encoder_outputs=model.get_encoder()(**INPUTS), **common_inputs).loss, expected)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"inputs_embeds": torch.zeros(3, 4, 32)}, "inputs_embeds"),
        ({"decoder_attention_mask": torch.tensor([[0, 1]])}, "on the right"),
        ({"encoder_outputs": (torch.zeros(3, 4, 32),)}, "encoder returned"),
    ],
)
def test_post_editor_rejects_unsupported_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        create_post_editor()(**BATCH, **arguments)


@each_model
def test_forward_rejects_unknown_argument(create_model):
    with pytest.raises(TypeError, match="head_mask"):
        create_model()(**BATCH, head_mask=torch.ones(2))


@each_model
def test_forward_returns_seq2seq_output(create_model):
    assert isinstance(create_model()(**BATCH), Seq2SeqLMOutput)


@each_model
def test_forward_returns_tuple_without_return_dict(create_model):
    model = create_model()
    output = model(**BATCH, return_dict=False)
    assert type(output) is tuple
    assert_close(output[:2], model(**BATCH)[:2])


@pytest.mark.parametrize("implementation", ["eager", "sdpa"])
def test_from_translator_preserves_attention_implementation(implementation):
    base_model = create_base_model("bart")
    base_model.set_attn_implementation(implementation)
    model = EvalMTForConditionalGeneration.from_translator(base_model)
    assert model.translator.config._attn_implementation == implementation
