import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import LCSseq
from torch.nn import functional
from torch.testing import assert_close

from hf_evalmt import CopyAPEConfig, CopyAPEForConditionalGeneration
from hf_evalmt.models.attention import AttentionModifiers, compute_attention_weights
from hf_evalmt.models.copy_labels import compute_copy_labels
from hf_evalmt.models.packing import IGNORE_INDEX, Packing, create_additive_mask
from hf_evalmt.models.positions import compute_sinusoidal_embeddings
from tests.support.corpora import SMALL_POST_EDITOR_CONFIG
from tests.support.model_factories import collate_rows, compute_gradients, generate_id_rows
from tests.support.model_variants import POST_EDITOR_VARIANTS, create_paper_post_editor

PAD_ID = 1
EOS_ID = 2
ROWS = generate_id_rows(4, with_mt=True)
BATCH = collate_rows(ROWS)
INPUTS = {name: BATCH[name] for name in ("input_ids", "attention_mask")}
TOKEN_LISTS = st.lists(st.integers(0, 4), max_size=90)
each_variant = pytest.mark.parametrize("variant", POST_EDITOR_VARIANTS, ids=str)


def get_mt_ids(row):
    return row["input_ids"][row["input_ids"].index(EOS_ID) + 1 :]


def test_copy_labels_are_zero_for_a_substituted_token():
    assert compute_copy_labels(["a", "b", "c", "d"], ["a", "x", "c", "d"]) == [1, 0, 1, 1]


@given(TOKEN_LISTS, TOKEN_LISTS)
def test_copy_labels_select_a_longest_common_subsequence(mt, pe):
    kept_tokens = list(itertools.compress(mt, compute_copy_labels(mt, pe)))
    pe_iterator = iter(pe)
    assert all(token in pe_iterator for token in kept_tokens)
    assert len(kept_tokens) == LCSseq.similarity(mt, pe)


def test_scaled_attention_takes_minimum_over_unmasked_keys():
    logits, bias, factors = torch.randn(3, 5), torch.randn(3, 5), torch.rand(5)
    logits[:, 4] = -50
    actual = compute_attention_weights(
        logits, AttentionModifiers(create_additive_mask(torch.arange(5) < 4), bias, factors)
    )
    unmasked_logits = (logits + bias)[:, :4]
    expected = ((unmasked_logits - unmasked_logits.amin(1, keepdim=True)) * factors[:4]).softmax(1)
    assert_close(actual, functional.pad(expected, (0, 1)))


def test_encoder_input_sums_token_position_and_language_embeddings():
    encoder = create_paper_post_editor().encoder
    stack_calls = []
    encoder.stack.register_forward_pre_hook(lambda _, args: stack_calls.append(args))
    token_ids = torch.tensor([5, 6, 2, 7, 2])
    copy_scores = encoder(token_ids[None]).copy_scores[0]
    position_embeddings = compute_sinusoidal_embeddings(torch.tensor([0, 1, 2, 0, 1]), 32)
    language_embeddings = encoder.embed_languages(torch.tensor([0, 0, 0, 1, 1]))
    embeddings, _, modifiers = stack_calls[0]
    assert_close(embeddings, encoder.embed_tokens(token_ids) * 32**0.5 + position_embeddings + language_embeddings)
    assert_close(modifiers.scale_factors.flatten(), torch.cat([torch.ones(3), copy_scores]))


def compute_reference_outputs(model, row):
    """Return one row's probabilities and summed losses, using the one-hot mixture that the model avoids."""
    mt_ids, pe_ids = torch.tensor(get_mt_ids(row)), torch.tensor(row["labels"])
    encoder_outputs = model.encoder(torch.tensor([row["input_ids"]]))
    copy_scores = encoder_outputs.copy_scores[0]
    decoder_input_ids = torch.tensor([[EOS_ID, *row["labels"][:-1]]])
    cross_attention_inputs = model.project_encoder_state(encoder_outputs.encoder_state)
    states, _ = model.decode(decoder_input_ids, Packing(decoder_input_ids >= 0), cross_attention_inputs)

    head = model.copy_head
    queries = head.query_norm(states)
    keys = head.key_norm(encoder_outputs.last_hidden_state[0, -len(mt_ids) :])
    attention_logits = head.attention.q_proj(queries) @ head.attention.k_proj(keys).T / 32**0.5
    weights = ((attention_logits - attention_logits.amin(1, keepdim=True)) * copy_scores).softmax(1)
    context = queries + head.attention.out_proj(weights @ head.attention.v_proj(keys))
    gate = head.gate(context + head.feed_forward(head.ffn_norm(context))).sigmoid()
    copy_probs = weights @ functional.one_hot(mt_ids, 40).float()
    probabilities = (1 - gate) * model.lm_head(states).softmax(1) + gate * copy_probs
    copy_labels = torch.tensor(compute_copy_labels(mt_ids.tolist(), pe_ids.tolist())).float()
    return probabilities, {
        "post_editing": functional.cross_entropy(probabilities.log(), pe_ids, label_smoothing=0.1, reduction="sum"),
        "copy": ((copy_labels - (gate * weights).sum(0)) ** 2).sum(),
        "prediction": functional.binary_cross_entropy(copy_scores, copy_labels, reduction="sum"),
    }


@pytest.mark.parametrize("output_bias", [False, True])
def test_mixture_losses_and_gradients_match_the_equations(output_bias):
    model = create_paper_post_editor(copy_weight=0.7, output_bias=output_bias)
    output = model(**BATCH)
    probabilities, loss_sums = zip(*(compute_reference_outputs(model, row) for row in ROWS), strict=True)
    pe_token_count = sum(len(row["labels"]) for row in ROWS)
    mt_token_count = sum(len(get_mt_ids(row)) for row in ROWS)
    token_counts = {"post_editing": pe_token_count, "copy": mt_token_count, "prediction": mt_token_count}
    terms = {name: sum(row_sums[name] for row_sums in loss_sums) / count for name, count in token_counts.items()}
    expected_loss = 0.1 * (terms["post_editing"] + 0.7 * terms["copy"]) + 0.9 * terms["prediction"]
    assert_close(output.logits[BATCH["labels"] != IGNORE_INDEX].exp(), torch.cat(probabilities))
    assert_close(output.loss_terms, terms)
    assert_close(output.loss, expected_loss)
    assert_close(compute_gradients(model, output.loss), compute_gradients(model, expected_loss))


def test_loss_without_copynet_and_predictor_is_cross_entropy():
    output = create_paper_post_editor(use_copynet=False, use_predictor=False)(**BATCH)
    assert_close(output.loss, functional.cross_entropy(output.logits.mT, BATCH["labels"], label_smoothing=0.1))


@pytest.mark.parametrize("site", ["encoder", "decoder", "copynet", None])
def test_post_editing_loss_trains_copy_scores_through_each_site(site):
    flags = {f"scores_in_{name}": name == site for name in ("encoder", "decoder", "copynet")}
    model = create_paper_post_editor(predictor_weight=0.0, copy_weight=0.0, **flags)
    gradient = compute_gradients(model, model(**BATCH).loss)["encoder.predictor.score.weight"]
    assert gradient.any() == (site is not None)


@pytest.mark.parametrize("interactive", [True, False])
def test_mt_states_depend_on_source_only_if_interactive(interactive):
    encoder = create_paper_post_editor(interactive=interactive).encoder
    mt_states = [encoder(torch.tensor([[source_id, 2, 7, 2]])).encoder_state.mt_states for source_id in (5, 6)]
    assert torch.allclose(*mt_states) != interactive


@pytest.mark.parametrize(
    "stack_name, expected_changes", [("stack", [True, True, False, False]), ("mt_stack", [False, False, True, True])]
)
def test_separate_encoders_each_encode_one_input(stack_name, expected_changes):
    encoder = create_paper_post_editor(interactive=False, separate_encoders=True).encoder
    input_ids = torch.tensor([[5, 2, 7, 2]])
    original_states = encoder(input_ids).encoder_state.hidden_states
    getattr(encoder, stack_name).final_norm.bias.data += 1
    assert (encoder(input_ids).encoder_state.hidden_states != original_states).any(1).tolist() == expected_changes


def test_detached_predictor_loss_trains_only_the_predictor():
    model = create_paper_post_editor(detach_predictor=True, predictor_weight=1.0)
    trained_names = [name for name, gradient in compute_gradients(model, model(**BATCH).loss).items() if gradient.any()]
    assert trained_names
    assert [name for name in trained_names if not name.startswith("encoder.predictor.")] == []


def test_alignment_prior_makes_untrained_model_copy_and_realign_after_an_edit():
    settings = {"vocab_size": 40, "use_alignment_prior": True, "gate_bias": 9.0, "use_predictor": False}
    model = CopyAPEForConditionalGeneration(CopyAPEConfig(**settings, **SMALL_POST_EDITOR_CONFIG)).eval()
    mt_ids = [7, 8, 9, 7, 10, 11, 12, 2]
    input_ids = torch.tensor([[5, 6, 2, *mt_ids]])
    assert model.generate(input_ids)[0, 1:].tolist() == mt_ids
    labels_with_substitution = torch.tensor([[7, 8, 9, 7, 30, 11, 12, 2]])
    assert model(input_ids, labels=labels_with_substitution).logits[0].argmax(-1).tolist() == mt_ids


@each_variant
def test_backward_reaches_every_parameter(variant):
    model = create_paper_post_editor(**variant).train()
    gradients = compute_gradients(model, model(**BATCH).loss)
    # A key bias shifts all logits of a query equally, so its gradient is zero.
    assert [name for name, gradient in gradients.items() if not gradient.any() and "k_proj.bias" not in name] == []


@each_variant
def test_batched_logits_equal_single_row_logits(variant):
    model = create_paper_post_editor(**variant)
    for row, logits in zip(ROWS, model(**BATCH).logits, strict=True):
        assert_close(model(**collate_rows([row])).logits[0], logits[: len(row["labels"])])


@each_variant
@pytest.mark.parametrize("num_beams", [1, 3])
def test_generate_with_cache_equals_generate_without(variant, num_beams):
    model = create_paper_post_editor(**variant)
    # 40 tokens exceed the learned position table and reach the logarithmic relative position buckets.
    length = 40 if "position_type" in variant else 12
    options = {"num_beams": num_beams, "min_length": length, "max_length": length + 1, "output_logits": True}
    cached = model.generate(**INPUTS, **options, use_cache=True, return_dict_in_generate=True)
    uncached = model.generate(**INPUTS, **options, use_cache=False, return_dict_in_generate=True)
    assert torch.equal(cached.sequences, uncached.sequences)
    assert_close(cached.logits, uncached.logits, atol=1e-4, rtol=1e-4)


def test_beam_scores_equal_teacher_forced_scores():
    model = create_paper_post_editor()
    options = {"num_beams": 4, "num_return_sequences": 2, "length_penalty": 0.0, "max_length": 7}
    output = model.generate(**INPUTS, **options, output_scores=True, return_dict_in_generate=True)
    for index, sequence in enumerate(output.sequences[:, 1:].tolist()):
        labels = sequence[: sequence.index(EOS_ID) + 1] if EOS_ID in sequence else sequence
        logits = model(**collate_rows([ROWS[index // 2] | {"labels": labels}])).logits[0]
        assert_close(logits[range(len(labels)), labels].sum(), output.sequences_scores[index], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("gate_bias", [-200.0, 200.0])
def test_loss_and_gradients_are_finite_with_saturated_gate(gate_bias, dtype):
    model = create_paper_post_editor(gate_bias=gate_bias).to(dtype).train()
    empty_mt, missing_mt, mt_without_label = [5, 2, 2], [5, 2], [5, 2, 6, 2]
    rows = [{"input_ids": input_ids, "labels": [9, 2]} for input_ids in (empty_mt, missing_mt, mt_without_label)]
    loss = model(**collate_rows(rows)).loss
    assert loss.isfinite()
    assert [name for name, gradient in compute_gradients(model, loss).items() if not gradient.isfinite().all()] == []


def test_generate_applies_conservativeness():
    model = create_paper_post_editor()
    unrestricted = model.generate(**INPUTS, max_length=12)
    model.generation_config.conservativeness = 1e9
    for row, sequence in zip(ROWS, model.generate(**INPUTS, max_length=12).tolist(), strict=True):
        assert [token_id for token_id in sequence[1:] if token_id != PAD_ID] == get_mt_ids(row)
    assert torch.equal(model.generate(**INPUTS, max_length=12, conservativeness=None), unrestricted)
    always_edited = model.generate(**INPUTS, max_length=12, conservativeness=-1e9)
    assert torch.equal(always_edited[:, : unrestricted.shape[1]], unrestricted)


def test_default_config_equals_config_for_new_model():
    assert CopyAPEConfig().to_dict() == CopyAPEConfig.for_new_model().to_dict()


@pytest.mark.parametrize("settings, expected", [({}, 0), ({"scores_in_encoder": True}, 3)])
def test_config_derives_predictor_layers(settings, expected):
    assert CopyAPEConfig(**settings).predictor_layers == expected
