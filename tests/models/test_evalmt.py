import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hf_evalmt import EvalMTConfig, EvalMTForConditionalGeneration
from hf_evalmt.models import output_layer
from hf_evalmt.models.packing import IGNORE_INDEX, Packing
from tests.support.model_factories import (
    collate_rows,
    compute_gradients,
    create_base_model,
    create_post_editor,
    create_translator,
    generate_id_rows,
)

ROWS = generate_id_rows(4, with_mt=False)
BATCH = collate_rows(ROWS)
BATCH_WITH_MT = collate_rows(generate_id_rows(3, with_mt=True))
LOSS_VARIANTS = [
    *((family, {}) for family in ("marian", "bart", "mbart", "m2m_100", "t5", "mt5")),
    *((family, {"evaluator_past": "decoder"}) for family in ("marian", "t5")),
    # The settings in which the authors' code differs from their paper.
    ("marian", {"evaluator_past": "reference"}),
    ("marian", {"reward_of": "reference"}),
    ("marian", {"share_evaluator_encoders": True}),
]
each_model = pytest.mark.parametrize("create_model", [create_translator, create_post_editor])


@pytest.fixture(autouse=True)
def small_chunk_size(monkeypatch):
    monkeypatch.setattr(output_layer, "MIN_CHUNK_ROWS", 5)
    monkeypatch.setitem(output_layer.CHUNK_ELEMENTS, "cpu", 1)


def randomize_output_bias(base_model):
    if hasattr(base_model, "final_logits_bias"):
        base_model.final_logits_bias.normal_()


def replace_token(token_ids, position):
    return token_ids.index_fill(0, torch.tensor(position), 20)


def compute_reference_losses(model):
    """Return the paper's losses from full logits, using the base model's forward pass."""
    label_mask = BATCH["labels"] != IGNORE_INDEX
    reference_ids = BATCH["labels"][label_mask]
    log_probs = model.translator(**BATCH).logits[label_mask].log_softmax(-1)
    predicted_ids = log_probs.argmax(-1)
    token_ids = {"predicted": predicted_ids, "reference": reference_ids}
    forcing_output = model.run_teacher_forcing(**BATCH)

    def compute_evaluator_log_probs(past_ids):
        states = model.compute_evaluator_states(forcing_output, past_ids)
        return model.evaluator_output_layer.compute_logits(states).log_softmax(-1)

    evaluator_log_probs = compute_evaluator_log_probs(token_ids.get(model.config.evaluator_past, predicted_ids))
    guidance_probs = compute_evaluator_log_probs(predicted_ids).exp().detach()
    positions = range(len(reference_ids))
    is_confident = guidance_probs[positions, reference_ids].log() > log_probs[positions, reference_ids]
    assert 0 < is_confident.sum() < len(is_confident)
    rewards = guidance_probs[positions, token_ids[model.config.reward_of]]
    divergences = (guidance_probs * (guidance_probs.log() - log_probs)).sum(-1)
    return {
        "translation": functional.cross_entropy(log_probs, reference_ids, label_smoothing=0.1),
        "evaluation": functional.cross_entropy(evaluator_log_probs, reference_ids, label_smoothing=0.1),
        "reward": -(rewards * log_probs[positions, predicted_ids]).mean(),
        "soft": divergences.mean(),
        "confident": (divergences * is_confident).mean(),
        "kl": (divergences * (predicted_ids != reference_ids)).mean(),
    }


@pytest.mark.parametrize("guidance", ["reward", "kl", "soft", "confident"])
@pytest.mark.parametrize("family, variant", LOSS_VARIANTS, ids=str)
def test_losses_and_gradients_match_the_equations(family, variant, guidance):
    settings = {"share_evaluator_encoders": False} | variant
    model = create_translator(family, guidance=guidance, guidance_weight=0.7, evaluator_weight=0.5, **settings)
    randomize_output_bias(model.translator)
    losses = compute_reference_losses(model)
    output = model(**BATCH)
    expected_loss = losses["translation"] + 0.5 * losses["evaluation"] + 0.7 * losses[guidance]
    assert_close(output.loss, expected_loss)
    assert_close(
        output.loss_terms,
        {"translation": losses["translation"], "evaluation": losses["evaluation"], "guidance": losses[guidance]},
    )
    assert_close(compute_gradients(model, output.loss), compute_gradients(model, expected_loss), atol=1e-4, rtol=1e-4)


def test_first_phase_omits_guidance_loss():
    model = create_translator()
    losses = compute_reference_losses(model)
    assert_close(model(**BATCH, first_phase=True).loss, losses["translation"] + losses["evaluation"])


def test_loss_without_evaluator_is_translation_loss():
    model = create_translator()
    model_without_evaluator = EvalMTForConditionalGeneration.from_translator(model.translator, use_evaluator=False)
    assert_close(model_without_evaluator(**BATCH).loss, compute_reference_losses(model)["translation"])


def test_evaluator_shares_past_and_future_encoder_by_default():
    assert create_translator().evaluator.future_encoder is None


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_from_translator_initializes_evaluator_near_the_decoder(family):
    base_model = create_base_model(family)
    randomize_output_bias(base_model)
    model = EvalMTForConditionalGeneration.from_translator(base_model)
    assert model.config.evaluator_past == "decoder"
    assert model.config.guidance == "confident"
    forcing_output = model.run_teacher_forcing(**BATCH)
    evaluator_states = model.compute_evaluator_states(forcing_output, forcing_output.target_ids)
    evaluator_logits = model.evaluator_output_layer.compute_logits(evaluator_states)
    translator_logits = model.translator_output_layer.compute_logits(forcing_output.decoder_states)
    assert 0.2 < (evaluator_logits - translator_logits).std() < 0.5


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize(
    "settings",
    [
        {"evaluator_past": "predicted"},
        {"tie_evaluator_output": False},
        {"warm_started": False},
        {"use_faithfulness": False},
        {"share_evaluator_encoders": False},
        {"reward_of": "reference"},
    ],
    ids=str,
)
def test_from_translator_selects_paper_form_for_paper_settings(family, settings):
    config = EvalMTForConditionalGeneration.from_translator(create_base_model(family), **settings).config
    assert config.evaluator_past == "predicted"
    assert config.guidance == "reward"


def test_config_rejects_decoder_past_with_untied_output():
    with pytest.raises(ValueError, match="needs tie_evaluator_output"):
        create_translator(evaluator_past="decoder", tie_evaluator_output=False)


def test_evaluator_with_decoder_past_depends_on_all_other_tokens():
    model = create_translator("t5", evaluator_past="decoder")
    token_ids = torch.tensor([3, 4, 5, 6, 7, 2])

    def compute_states(target_ids):
        forcing_output = model.run_teacher_forcing(token_ids[None], None, target_ids[None])
        return model.compute_evaluator_states(forcing_output, target_ids)

    original_states = compute_states(token_ids)
    for replaced_position in range(len(token_ids)):
        is_changed = (compute_states(replace_token(token_ids, replaced_position)) != original_states).any(1)
        assert is_changed.tolist() == [position != replaced_position for position in range(len(token_ids))]


def test_faithfulness_and_fusion_match_the_equations():
    evaluator = create_translator(share_evaluator_encoders=False).evaluator
    past, future, encoder_states = torch.randn(3, 16), torch.randn(3, 16), torch.randn(5, 16)
    target_packing, source_packing = Packing(torch.ones(1, 3).bool()), Packing(torch.ones(1, 5).bool())
    stack_outputs = {}
    for stack in (evaluator.past_encoder, evaluator.future_encoder):
        stack.register_forward_hook(lambda module, _, output: stack_outputs.update({module: output}))
    actual = evaluator(past, future, target_packing, encoder_states, source_packing)

    fluency = evaluator.past_proj(stack_outputs[evaluator.past_encoder])
    fluency = fluency + evaluator.future_proj(stack_outputs[evaluator.future_encoder])
    attention = evaluator.faithfulness_attention
    projections = attention.q_proj(fluency), attention.k_proj(encoder_states), attention.v_proj(encoder_states)
    queries, keys, values = (projection.view(-1, 2, 8).transpose(0, 1) for projection in projections)
    context = functional.scaled_dot_product_attention(queries, keys, values).transpose(0, 1).flatten(1)
    faithfulness = evaluator.faithfulness_norm(fluency + attention.out_proj(context))
    fused = evaluator.fluency_proj(fluency) + evaluator.faithfulness_proj(faithfulness)
    expected = evaluator.fusion_norm(fused + evaluator.feed_forward(fused)) * evaluator.config.evaluator_output_scale
    assert_close(actual, expected)


@pytest.mark.parametrize("share_encoders", [False, True])
def test_evaluator_state_is_independent_of_the_scored_token(share_encoders):
    model = create_translator(evaluator_layers=3, share_evaluator_encoders=share_encoders)
    token_ids = torch.tensor([3, 4, 5, 6, 7, 2])
    positions = range(len(token_ids))
    forcing_output = model.run_teacher_forcing(token_ids[None], None, token_ids[None])
    original_states = model.compute_evaluator_states(forcing_output, token_ids)
    for replaced_position in positions:
        modified_ids = replace_token(token_ids, replaced_position)
        with_modified_past = model.compute_evaluator_states(forcing_output, modified_ids)
        with_modified_future = model.compute_evaluator_states(
            forcing_output._replace(target_ids=modified_ids), token_ids
        )
        changed_by_past = (with_modified_past != original_states).any(1).tolist()
        changed_by_future = (with_modified_future != original_states).any(1).tolist()
        assert changed_by_past == [position > replaced_position for position in positions]
        assert changed_by_future == [position < replaced_position for position in positions]


@pytest.mark.parametrize("use_faithfulness", [True, False])
def test_evaluator_depends_on_source_only_through_faithfulness(use_faithfulness):
    model = create_translator(use_faithfulness=use_faithfulness)
    original = model.run_teacher_forcing(**BATCH)
    modified = original._replace(encoder_states=-original.encoder_states)
    states = [model.compute_evaluator_states(output, output.target_ids) for output in (original, modified)]
    assert torch.equal(*states) != use_faithfulness


@pytest.mark.parametrize("constructor", ["from_translator", "config", "config and model"])
def test_batched_loss_equals_sum_of_single_row_losses(constructor):
    if constructor == "from_translator":
        model = create_translator()
    else:
        base_model = create_base_model("bart")
        config = EvalMTConfig(translator=base_model.config)
        model = EvalMTForConditionalGeneration(config, None if constructor == "config" else base_model).eval()
    token_count = sum(len(row["labels"]) for row in ROWS)
    row_losses = [model(**collate_rows([row]), num_items_in_batch=token_count).loss for row in ROWS]
    assert_close(sum(row_losses), model(**BATCH).loss)


@pytest.mark.parametrize("settings", [{}, {"tie_evaluator_output": False}, {"evaluator_past": "decoder"}], ids=str)
def test_backward_reaches_every_parameter(settings):
    model = create_translator(**settings).train()
    gradients = compute_gradients(model, model(**BATCH).loss)
    # A key bias shifts all logits of a query equally, so its gradient is zero.
    assert [name for name, gradient in gradients.items() if not gradient.any() and "k_proj.bias" not in name] == []


@pytest.mark.parametrize("num_beams", [1, 3])
def test_generate_runs_only_the_translator(num_beams):
    model = create_translator()
    model.evaluator.register_forward_pre_hook(lambda *_: pytest.fail("generate() ran the evaluator"))
    inputs = {"input_ids": BATCH["input_ids"], "attention_mask": BATCH["attention_mask"], "num_beams": num_beams}
    actual = model.generate(**inputs, max_length=9)
    assert torch.equal(actual, model.translator.generate(**inputs, max_length=9, use_cache=False))


@each_model
def test_training_saves_no_vocabulary_sized_activation(create_model):
    model = create_model().train()
    saved_shapes = []

    def record_shape(tensor):
        saved_shapes.append(tensor.shape)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record_shape, lambda tensor: tensor):
        assert model(**BATCH_WITH_MT).logits is None
    assert saved_shapes
    assert [shape for shape in saved_shapes if len(shape) > 1 and shape[-1] == 40] == []


@each_model
def test_mixed_precision_is_close_to_fp32(create_model):
    model = create_model().train()
    fp32_loss = model(**BATCH_WITH_MT).loss
    with torch.autocast("cpu", torch.bfloat16):
        bf16_loss = model(**BATCH_WITH_MT).loss
    flat_gradients = [
        torch.cat([gradient.flatten() for gradient in compute_gradients(model, loss).values()])
        for loss in (fp32_loss, bf16_loss)
    ]
    assert_close(bf16_loss, fp32_loss, rtol=0.03, atol=0)
    assert functional.cosine_similarity(*flat_gradients, dim=0) > 0.97


@each_model
def test_activation_checkpointing_recomputes_the_same_gradients(create_model):
    model = create_model().train()
    forward_calls = []
    projection = next(module for name, module in model.named_modules() if name.endswith("up_proj"))
    projection.register_forward_hook(lambda *_: forward_calls.append(1))
    expected = compute_gradients(model, model(**BATCH_WITH_MT).loss)
    call_count_without_checkpointing = len(forward_calls)
    assert call_count_without_checkpointing > 0
    forward_calls.clear()
    model.activation_checkpointing_enable()
    assert_close(compute_gradients(model, model(**BATCH_WITH_MT).loss), expected)
    assert len(forward_calls) == 2 * call_count_without_checkpointing
