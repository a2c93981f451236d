from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer, GPT2Config

from hf_evalmt import CopyAPEForConditionalGeneration, InputError, PostEditor, new_post_editor
from hf_evalmt.pretrained.vocabulary import LosslessVocabulary
from tests.support.corpora import build_train_argv
from tests.support.model_factories import ENCODER_FAMILIES, save_backbone

TOLERANCES = {"atol": 1e-4, "rtol": 1e-4}


def assert_matches_backbone(backbone, source, mt, **settings):
    """Compare the encoder's and the decoder's hidden states. Return the post-editor's loss and the backbone's."""
    model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(backbone, **settings)
    base_model = AutoModelForSeq2SeqLM.from_pretrained(backbone)
    inputs = tokenizer(source, mt, text_target=mt, return_tensors="pt")
    base_inputs = AutoTokenizer.from_pretrained(backbone)(source, mt, text_target=mt, return_tensors="pt")
    decoder_states = []
    model.decoder.register_forward_hook(lambda _, __, output: decoder_states.append(output))
    with torch.no_grad():
        expected = base_model(**base_inputs, output_hidden_states=True)
        actual = model(**inputs)
        encoder_states = model.encoder(inputs["input_ids"]).last_hidden_state
    assert_close(encoder_states, expected.encoder_last_hidden_state, **TOLERANCES)
    assert_close(decoder_states[0], expected.decoder_hidden_states[-1][0], **TOLERANCES)
    return actual.loss_terms["post_editing"].item(), expected.loss.item()


def save_perturbed_backbone(family, directory):
    """Add noise to every norm and bias, whose initial values would hide a wrong weight mapping."""
    save_backbone(family, directory)
    auto_class = AutoModel if family in ENCODER_FAMILIES else AutoModelForSeq2SeqLM
    base_model = auto_class.from_pretrained(directory)
    for weight in base_model.state_dict().values():
        if min(weight.shape) == 1 or weight.dim() == 1:
            weight += 0.2 * torch.randn_like(weight)
    base_model.save_pretrained(directory)
    return base_model.eval()


def run_post_editor(backbone, source, mt):
    """Run a warm-started post-editor on one pair, and map its inputs back to the backbone's token ids."""
    model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(
        backbone, use_alignment_prior=False, use_copynet=False, source_lang="en", target_lang="de"
    )
    inputs = tokenizer(source, mt, text_target=mt, return_tensors="pt")
    hidden_states = []  # of the encoder, then of the decoder
    for stack in (model.encoder.stack, model.decoder):
        stack.register_forward_hook(lambda _, __, output: hidden_states.append(output[None]))
    logits = model(**inputs).logits
    base_embeddings = AutoModel.from_pretrained(backbone).get_input_embeddings().weight

    def find_original_ids(token_ids):
        return torch.cdist(model.encoder.embed_tokens(token_ids), base_embeddings).argmin(1)[None]

    decoder_input_ids = torch.tensor([model.config.decoder_start_token_id, *inputs["labels"][0, :-1]])
    return SimpleNamespace(
        logits=logits,
        hidden_states=hidden_states,
        labels=inputs["labels"][0].tolist(),
        base_input_ids=find_original_ids(inputs["input_ids"][0]),
        base_decoder_input_ids=find_original_ids(decoder_input_ids),
    )


@pytest.mark.parametrize("settings", [{}, {"predictor_input": "embeddings", "scores_in_encoder": True}], ids=str)
@pytest.mark.parametrize("family", ["t5", "mt5"])
def test_warm_start_matches_t5_hidden_states(family, settings, tmp_path):
    backbone = save_backbone(family, tmp_path)
    assert_matches_backbone(backbone, "one two" + " six" * 160, "eins zwo" + " acht" * 160, **settings)


def test_warm_start_keeps_untied_output_layer(tmp_path):
    base_model = AutoModelForSeq2SeqLM.from_pretrained(save_backbone("mt5", tmp_path))
    base_model.lm_head.weight = torch.nn.Parameter(torch.randn_like(base_model.lm_head.weight))
    base_model.save_pretrained(tmp_path)
    model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(tmp_path)
    new_ids = tokenizer("drei")["input_ids"]
    original_ids = AutoTokenizer.from_pretrained(tmp_path)("drei")["input_ids"]
    assert torch.equal(model.lm_head.weight[new_ids], base_model.lm_head.weight[original_ids])
    assert torch.equal(model.encoder.embed_tokens.weight[new_ids], base_model.shared.weight[original_ids])


def test_warm_start_matches_t5_small_loss(t5_small):
    actual, expected = assert_matches_backbone(t5_small, "The file was saved.", "Die Datei wurde gespeichert.")
    assert actual == pytest.approx(expected, abs=0.03)


def test_trimmed_vocabulary_keeps_used_subwords_and_stays_lossless(tiny_t5):
    assert_matches_backbone(tiny_t5, "one two", "eins drei", vocabulary_texts=["one two", "eins drei"])
    _, tokenizer = CopyAPEForConditionalGeneration.from_backbone(tiny_t5, vocabulary_texts=["one two"])
    assert len(tokenizer.tokenize("one")) == 1
    assert len(tokenizer.tokenize("seven")) > 1
    assert tokenizer.decode(tokenizer("seven")["input_ids"][:-1]) == "seven"


@pytest.mark.parametrize("family", ["marian", "bart", "mbart", "m2m_100", "nllb"])
def test_warm_start_matches_bart_family_hidden_states_and_logits(family, tmp_path):
    base_model = save_perturbed_backbone(family, tmp_path)
    actual = run_post_editor(tmp_path, "one two six", "eins drei")
    decoder_input_ids = actual.base_decoder_input_ids
    expected = base_model(actual.base_input_ids, decoder_input_ids=decoder_input_ids, output_hidden_states=True)
    expected_states = [expected.encoder_last_hidden_state, expected.decoder_hidden_states[-1]]
    assert_close(actual.hidden_states, expected_states, **TOLERANCES)

    # The vocabularies differ, so compare each label's logit relative to that of EOS.
    *label_ids, eos_token_id = actual.labels
    positions = range(len(label_ids))
    actual_margins = actual.logits[0, positions, label_ids] - actual.logits[0, :-1, eos_token_id]
    expected_label_logits = expected.logits[0, positions, decoder_input_ids[0, 1:]]
    expected_margins = expected_label_logits - expected.logits[0, :-1, base_model.config.eos_token_id]
    assert_close(actual_margins, expected_margins, **TOLERANCES)


@pytest.mark.parametrize("family", ENCODER_FAMILIES)
def test_warm_start_initializes_encoder_and_decoder_from_bert(family, tmp_path):
    base_model = save_perturbed_backbone(family, tmp_path)
    actual = run_post_editor(tmp_path, "one two six", "eins drei")
    token_type_ids = torch.tensor([[0] * 5 + [int(family == "bert")] * 3])
    encoder_states = base_model(actual.base_input_ids, token_type_ids=token_type_ids)[0]
    decoder = AutoModel.from_pretrained(tmp_path, is_decoder=True, add_cross_attention=True)
    for layer in decoder.encoder.layer:
        layer.crossattention.load_state_dict(layer.attention.state_dict())
    decoder_states = decoder(actual.base_decoder_input_ids, encoder_hidden_states=encoder_states)[0]
    assert_close(actual.hidden_states, [encoder_states, decoder_states], **TOLERANCES)


@pytest.mark.parametrize("embedding_factor", [0.1, 10])
def test_initial_logit_variance_is_independent_of_the_embedding_magnitude(embedding_factor, tmp_path):
    base_model = AutoModel.from_pretrained(save_backbone("xlm-roberta", tmp_path))
    base_model.get_input_embeddings().weight.data *= embedding_factor
    base_model.save_pretrained(tmp_path)
    model, tokenizer = CopyAPEForConditionalGeneration.from_backbone(tmp_path, use_copynet=False)
    logits = model(**tokenizer("one two", "eins zwei", text_target="eins zwei", return_tensors="pt")).logits
    word_ids = tokenizer("one two three four five six eins zwei drei", add_special_tokens=False)["input_ids"]
    assert 0.3 < logits[0][:, word_ids].std(1).mean() < 3


@pytest.mark.parametrize("family, has_unigram_bias", [("bert", True), ("xlm-roberta", True), ("marian", False)])
def test_only_a_new_decoder_gets_the_unigram_bias(family, has_unigram_bias, tmp_path):
    backbone = str(save_backbone(family, tmp_path))
    corpus = Dataset.from_dict({"src": ["one two"], "mt": ["zwei zwei"], "pe": ["eins eins eins zwei"]})
    model, tokenizer = new_post_editor(corpus, backbone)
    added_bias = model.lm_head.bias - CopyAPEForConditionalGeneration.from_backbone(backbone)[0].lm_head.bias
    assert added_bias.any() == has_unigram_bias
    if has_unigram_bias:
        frequent, rare, absent = added_bias[tokenizer("eins zwei one", add_special_tokens=False)["input_ids"]]
        assert frequent > rare > absent


def test_warm_start_initializes_separate_predictor_from_encoder(tmp_path):
    settings = {"predictor_input": "embeddings", "predictor_layers": 1, "decoder_layers": 1}
    model, _ = CopyAPEForConditionalGeneration.from_backbone(save_backbone("bert", tmp_path), **settings)
    assert_close(model.encoder.predictor.stack.layers[0].state_dict(), model.encoder.stack.layers[0].state_dict())
    assert len(model.decoder.layers) == 1


@pytest.mark.parametrize(
    "family, expected",
    [("m2m_100", ["__en__", "__de__"]), ("mbart", ["▁one", "de_DE"]), ("bert", ["[CLS]", "[CLS]"])],
)
def test_warm_start_keeps_first_encoder_and_decoder_tokens(family, expected, tmp_path):
    actual = run_post_editor(save_backbone(family, tmp_path), "one", "eins")
    first_ids = [int(actual.base_input_ids[0, 0]), int(actual.base_decoder_input_ids[0, 0])]
    assert AutoTokenizer.from_pretrained(tmp_path).convert_ids_to_tokens(first_ids) == expected


@pytest.mark.parametrize("is_trimmed", [False, True])
@pytest.mark.parametrize("family", ["marian", "m2m_100", "mbart", "bert", "xlm-roberta"])
def test_lossless_vocabulary_keeps_segmentation(family, is_trimmed, tmp_path):
    base_tokenizer = AutoTokenizer.from_pretrained(save_backbone(family, tmp_path))
    text = "fünf seven sechsfünf zwo"
    vocabulary = LosslessVocabulary(base_tokenizer, [text] if is_trimmed else None)
    new_ids = vocabulary.tokenizer(text, add_special_tokens=False)["input_ids"]
    expected = base_tokenizer(text, add_special_tokens=False)["input_ids"]
    assert [vocabulary.original_ids[new_id] for new_id in new_ids] == expected


@pytest.mark.parametrize("family", ["marian", "nllb", "bert", "translator"])
def test_warm_started_model_trains_saves_and_edits(family, run_cli, corpus, request, tmp_path):
    backbone = request.getfixturevalue(family) if family == "translator" else save_backbone(family, tmp_path)
    flags = ["--init_from", backbone, "--trim_vocabulary", "--max_steps", 2]
    flags += ["--eval_strategy", "no", "--calibrate", "false"]
    assert run_cli(*build_train_argv("post-editing", corpus, tmp_path / "model", *flags)).code == 0
    post_editor = PostEditor(tmp_path / "model", conservativeness=1e6, fp32=True)
    [result] = post_editor.stream([("one two", "eins zwo")])
    assert result.text == "eins zwo"
    (_, last_token_end), _ = result.copy_scores[-1]
    assert last_token_end == len("eins zwo")


def test_warm_start_rejects_unsupported_model_type(tmp_path):
    GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="cannot start from a gpt2"):
        CopyAPEForConditionalGeneration.from_backbone(tmp_path)


def test_warm_start_rejects_uncased_tokenizer(tmp_path):
    AutoTokenizer.from_pretrained(save_backbone("bert", tmp_path), do_lower_case=True).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="needs a cased model"):
        CopyAPEForConditionalGeneration.from_backbone(tmp_path)
