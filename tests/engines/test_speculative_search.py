import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_evalmt.engines.post_editing.speculative_search import (
    CPU_DRAFT_CONFIG,
    GPU_DRAFT_CONFIG,
    DraftScores,
    SpeculativeBeamSearch,
)
from hf_evalmt.engines.post_editing.torch_engine import TorchEngine, generate_post_edits, search_with_torch
from hf_evalmt.engines.protocols import NEVER_EDIT, get_max_post_edit_length
from hf_evalmt.engines.translation.generate_engine import truncate_at_eos
from hf_evalmt.models.packing import IGNORE_INDEX, pad_rows
from tests.support.model_factories import collate_rows, generate_id_rows
from tests.support.model_variants import POST_EDITOR_VARIANTS, create_paper_post_editor

EOS_ID = 2
SEGMENTS = st.lists(st.integers(3, 5), max_size=9).map(lambda token_ids: [*token_ids, EOS_ID])
PAIRS = st.lists(st.tuples(SEGMENTS, SEGMENTS), min_size=1, max_size=5)
SEEDS = st.integers(0, 999)
VARIANTS = st.sampled_from(POST_EDITOR_VARIANTS)
RATIO_THRESHOLDS = st.sampled_from([0.0, 5.0, math.inf])
DRAFT_CONFIGS = st.sampled_from([CPU_DRAFT_CONFIG, GPU_DRAFT_CONFIG])
STUB_MT_IDS = [*range(10, 50), EOS_ID]


def create_random_model(seed, variant):
    torch.manual_seed(seed)
    return create_paper_post_editor(vocab_size=6, tie_word_embeddings=False, **variant)


def collate_pairs(pairs):
    return collate_rows([{"input_ids": source + mt} for source, mt in pairs])


@torch.no_grad()
def assert_ratios_match_teacher_forcing(model, pairs, results, ratio_threshold):
    encoder_state = model.encoder(**collate_pairs(pairs)).encoder_state
    output_log_probs = model.score_sequences(encoder_state, pad_rows([r.token_ids for r in results], IGNORE_INDEX))
    mt_log_probs = model.score_sequences(encoder_state, pad_rows([mt for _, mt in pairs], IGNORE_INDEX))
    for result, expected in zip(results, (output_log_probs - mt_log_probs).tolist(), strict=True):
        ratio = result.log_likelihood_ratio or 0.0
        if ratio != pytest.approx(expected, abs=1e-3):
            assert ratio_threshold <= ratio < expected  # scoring stopped early


@settings(max_examples=40)
@given(PAIRS, SEEDS, VARIANTS, RATIO_THRESHOLDS, st.sampled_from([None, [0, 3]]), DRAFT_CONFIGS)
def test_search_with_one_beam_equals_greedy_search(
    pairs, seed, variant, ratio_threshold, suppress_tokens, draft_config
):
    model = create_random_model(seed, variant)
    model.generation_config.suppress_tokens = suppress_tokens
    engine = TorchEngine(model)
    engine.draft_config = draft_config
    results = engine.search_batch([source + mt for source, mt in pairs], 1, ratio_threshold)
    max_lengths = [get_max_post_edit_length(len(source), len(mt)) for source, mt in pairs]
    greedy_rows = truncate_at_eos(model.generate(**collate_pairs(pairs), max_length=max(max_lengths) + 1), EOS_ID)
    expected = [row[:max_length] for row, max_length in zip(greedy_rows, max_lengths, strict=True)]
    assert [result.token_ids for result in results] == expected
    assert_ratios_match_teacher_forcing(model, pairs, results, ratio_threshold)


@settings(max_examples=20)
@given(PAIRS, SEEDS, VARIANTS, RATIO_THRESHOLDS)
def test_beam_search_matches_teacher_forcing_and_is_batch_invariant(pairs, seed, variant, ratio_threshold):
    model = create_random_model(seed, variant)
    model.generation_config.suppress_tokens = [3]
    input_ids = [source + mt for source, mt in pairs]
    results = search_with_torch(model, input_ids, 3, ratio_threshold)
    assert_ratios_match_teacher_forcing(model, pairs, results, ratio_threshold)
    assert results[-1].token_ids == search_with_torch(model, input_ids[-1:], 3, ratio_threshold)[0].token_ids
    assert not any(3 in result.token_ids for result in results)


def run_stub_search(distributions_by_prefix, num_beams):
    """Return the output and the query count for a stub model that copies the mt, except after the given prefixes."""
    search = SpeculativeBeamSearch(STUB_MT_IDS, None, 99, num_beams, None, CPU_DRAFT_CONFIG)
    query_count = 0
    while candidates := search.get_draft_candidates():
        for candidate in candidates:
            distributions = []
            prefix = candidate.hypothesis.token_ids[:]
            draft_ids = [STUB_MT_IDS[position] for position in candidate.draft_positions]
            for draft_id in draft_ids:
                distributions.append(
                    distributions_by_prefix.get(tuple(prefix), {STUB_MT_IDS[len(prefix)]: 0.99, 99: 0.01})
                )
                prefix.append(draft_id)
            query_count += len(draft_ids)
            scores = DraftScores.from_arrays(
                np.array([list(distribution) for distribution in distributions]),
                np.log([list(distribution.values()) for distribution in distributions]),
                np.log(
                    [
                        distribution.get(draft_id, 1e-3)
                        for distribution, draft_id in zip(distributions, draft_ids, strict=True)
                    ]
                ),
                num_beams,
            )
            search.verify_draft(candidate, scores)
        search.prune_hypotheses()
    return search.get_result().token_ids, query_count


def test_beam_search_recovers_from_a_locally_optimal_token():
    distributions = {(10, 11): {7: 0.55, 12: 0.45}, (10, 11, 7): {13: 0.1, 98: 0.01}}
    assert run_stub_search(distributions, num_beams=1)[0] == [10, 11, 7, *STUB_MT_IDS[3:]]
    assert run_stub_search(distributions, num_beams=4)[0] == STUB_MT_IDS


@pytest.mark.parametrize("num_beams", [1, 4])
def test_search_without_uncertain_tokens_makes_one_query_per_token(num_beams):
    assert run_stub_search({}, num_beams) == (STUB_MT_IDS, len(STUB_MT_IDS))


def test_hypotheses_of_a_segment_share_the_total_draft_length():
    search = SpeculativeBeamSearch(STUB_MT_IDS, None, 99, 4, None, GPU_DRAFT_CONFIG)
    [candidate] = search.get_draft_candidates()
    assert len(candidate.draft_positions) == GPU_DRAFT_CONFIG.max_length
    log_probs = np.log(np.full((GPU_DRAFT_CONFIG.max_length, 4), 0.25))
    search.verify_draft(
        candidate, DraftScores.from_arrays(np.full(log_probs.shape, [6, 7, 8, 9]), log_probs, log_probs[:, 0], 4)
    )
    draft_lengths = [len(candidate.draft_positions) for candidate in search.get_draft_candidates()]
    assert draft_lengths == [GPU_DRAFT_CONFIG.max_total_length // 4] * 4


@pytest.fixture(scope="module")
def model_and_tokenizer(post_editor):
    return AutoModelForSeq2SeqLM.from_pretrained(post_editor), AutoTokenizer.from_pretrained(post_editor)


def test_search_realigns_with_the_mt_after_an_edit(model_and_tokenizer):
    model, tokenizer = model_and_tokenizer
    decoder_calls = []
    input_ids = tokenizer("one two three four five", "eins zwo drei vier fünf")["input_ids"]
    with model.decoder.register_forward_hook(lambda *_: decoder_calls.append(1)):
        [result] = search_with_torch(model, [input_ids])
    assert tokenizer.decode(result.token_ids[:-1]) == "eins zwei drei vier fünf"
    assert len(decoder_calls) < len(result.token_ids) - 1


def test_search_with_never_edit_returns_copy_scores_without_decoding(model_and_tokenizer):
    model, tokenizer = model_and_tokenizer
    with model.decoder.register_forward_hook(lambda *_: pytest.fail("the decoder ran")):
        [result] = search_with_torch(model, [tokenizer("one two", "eins zwo")["input_ids"]], 1, NEVER_EDIT)
    assert tokenizer.decode(result.token_ids[:-1]) == "eins zwo"
    assert result.copy_scores[0] > 0.5 > result.copy_scores[-1]


def test_search_does_not_truncate_a_long_segment_at_a_default_length():
    model = create_paper_post_editor(gate_bias=-50.0, tie_word_embeddings=False)
    model.generation_config.suppress_tokens = [EOS_ID]
    [result] = search_with_torch(model, [[5, EOS_ID, *[6] * 150, EOS_ID]])
    assert len(result.token_ids) == get_max_post_edit_length(2, 151)
    assert not result.is_finished
    assert model.generation_config.max_length > model.config.max_segment_tokens


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_generate_post_edits_returns_the_mt_below_conservativeness(dtype):
    model = create_paper_post_editor()
    model.generation_config.conservativeness = 1e6
    rows = generate_id_rows(3, with_mt=True)
    batch = collate_rows(rows)
    with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
        post_edits = generate_post_edits(model, batch["input_ids"], batch["attention_mask"], 1)
    assert post_edits == [row["input_ids"][row["input_ids"].index(EOS_ID) + 1 :] for row in rows]
