import json
from dataclasses import replace

import numpy as np
import pytest
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_evalmt import InputError, Scorer
from hf_evalmt.data.tokenizer_adapters import BackendTokenizerAdapter
from hf_evalmt.engines.protocols import SearchResult
from hf_evalmt.engines.translation.ctranslate2_engine import _SpaceCleaningTokenizerAdapter
from hf_evalmt.inference.scoring.penalties import compute_penalty, extract_fault_features


@pytest.fixture(scope="module")
def scorer(translator):
    return Scorer(translator)


@pytest.fixture(scope="module")
def loaded_translator(translator):
    return AutoModelForSeq2SeqLM.from_pretrained(translator), AutoTokenizer.from_pretrained(translator)


@pytest.fixture(scope="module")
def post_editor_scorer(post_editor):
    return Scorer(post_editor, fp32=True)  # on torch, which needs no conversion


@pytest.mark.parametrize("use_evaluator", [False, True])
def test_scorer_matches_the_models_log_probs(loaded_translator, use_evaluator):
    model, tokenizer = loaded_translator
    inputs = tokenizer("one two", text_target="eins zwo", return_tensors="pt")
    output = model.run_teacher_forcing(**inputs)
    target_ids = output.target_ids
    positions = range(len(target_ids))
    evaluator_logits = model.evaluator_output_layer.compute_logits(model.compute_evaluator_states(output, target_ids))
    evaluator_log_probs = evaluator_logits.log_softmax(1)[positions, target_ids]
    translator_output = model.translator(**inputs)
    log_probs = translator_output.logits[0].log_softmax(1)[positions, target_ids]
    token_scores = 0.15 * evaluator_log_probs + 0.85 * log_probs if use_evaluator else log_probs
    assert token_scores.min() < -3
    model_score = token_scores.clamp_min(-3).mean() + 0.16 * log_probs[0] + 0.07 * log_probs[-1]

    scorer = Scorer(model, tokenizer, use_evaluator=use_evaluator)
    estimate, _ = scorer(["one two", "six one four eight"], ["eins zwo", "sechs eins vier acht"])  # pads the first row
    penalty = compute_penalty(extract_fault_features("one two", "eins zwo", scorer.languages, len(estimate.warnings)))
    assert estimate.mean == (pytest.approx(evaluator_log_probs.mean().item(), abs=1e-4) if use_evaluator else None)
    assert estimate.score == pytest.approx(model_score.item() - penalty, abs=1e-4)
    assert estimate.word_scores == pytest.approx([token_scores[0].item(), token_scores[1:-1].sum().item()], abs=1e-4)
    assert estimate.translator_mean == pytest.approx(-translator_output.loss.item(), abs=1e-4)


def test_scorer_accepts_a_transformers_model_but_not_with_use_evaluator(loaded_translator):
    model, tokenizer = loaded_translator
    assert Scorer(model.translator, tokenizer)(["one"], ["eins"])[0].word_scores == pytest.approx(
        Scorer(model, tokenizer)(["one"], ["eins"])[0].word_scores
    )
    with pytest.raises(InputError, match="has no evaluation module"):
        Scorer(model.translator, tokenizer, use_evaluator=True)


def test_scorer_with_a_post_editor_gives_the_wrong_word_the_lowest_score(post_editor_scorer):
    correct, incorrect = post_editor_scorer(["one two three"] * 2, ["eins zwei drei", "eins zwo drei"])
    assert correct.score > incorrect.score
    assert min(zip(incorrect.word_scores, incorrect.words, strict=True))[1] == "zwo"
    assert (correct.mean, correct.translator_score, correct.translator_mean) == (None, None, None)


def test_post_editor_score_falls_with_the_similarity_of_encoder_states(post_editor_scorer, monkeypatch):
    engine = post_editor_scorer.sentence_scorer.engine
    monkeypatch.setattr(engine, "info", replace(engine.info, aligns_words=True))

    def score_matrix(rows):
        result = SearchResult([], True, None, None, similarity_matrix=np.array(rows))
        monkeypatch.setattr(engine, "search_batch", lambda input_ids, **_: [result])
        [estimate] = post_editor_scorer(["one two"], ["eins zwei"])
        assert estimate.word_scores is None  # the result has no copy scores
        return estimate.score

    aligned, extra_token, missing_token = map(score_matrix, ([[1, 0], [0, 1]], [[1, 0], [1, 0]], [[1, 1], [0, 0]]))
    assert aligned > extra_token > missing_token


@pytest.mark.parametrize("fixture_name", ["scorer", "post_editor_scorer"])
def test_scorer_ranks_a_copy_of_the_source_below_a_translation(fixture_name, request):
    translation, copy = request.getfixturevalue(fixture_name)(["one two"] * 2, ["eins zwei", "one two"])
    assert translation.score > copy.score


@pytest.mark.parametrize(
    "source, correct, faulty, feature",
    [
        ("Save", "Speichern", "Save", "is_copy"),
        ("Open the table", "Tabelle öffnen", "Open the Tabelle", "copy_rate"),
        ("Page size", "Seitengröße", "Dimensiunea paginii", "other_language_probability"),
        ("Page size", "Größe der Seite", "Taille de la page", "foreign_function_word_rate"),
        ("Insert rows", "Zeilen einfügen", "Zeilen", "length_deficit"),
        ("Rows", "Zeilen", "Zeilen und Spalten einfügen", "length_excess"),
        ("Open...", "Öffnen…", "Öffnen", "final_punctuation_mismatch"),
        ("1,000 3D objects", "1000 3D-Objekte", "1000 5D-Objekte", "missing_digit_count"),
        ("No border", "Kein Rahmen", "Ein Rahmen", "missing_negation_count"),
        ("Invalid name", "Name nicht gültig", "Name gültig", "missing_implicit_negation_count"),
    ],
)
def test_fault_raises_its_feature_and_the_penalty(source, correct, faulty, feature):
    correct_features, faulty_features = (
        extract_fault_features(source, translation, ("en", "de"), 0) for translation in (correct, faulty)
    )
    assert getattr(faulty_features, feature) > getattr(correct_features, feature)
    assert compute_penalty(faulty_features) > compute_penalty(correct_features)


@pytest.mark.parametrize(
    "source, translation, languages",
    [
        ("No border", "Kein Rahmen", (None, None)),
        ("No border", "Kein Rahmen", ("en", "tlh")),
        ("No border", "No border", ("en-US", "en-GB")),
        ("%1 - 25", "%1 - 25", ("en", "zh")),
    ],
)
def test_features_are_zero_without_language_data_or_words_to_translate(source, translation, languages):
    features = extract_fault_features(source, translation, languages, 0)
    assert not any(features._replace(length_deficit=0.0, length_excess=0.0))


def test_score_command_runs_the_evaluator_only_on_request(
    run_cli, run_failing_cli, write_file, translator, post_editor
):
    argv = ["--src", write_file("s", "one\n"), "--hyp", write_file("h", "eins\n")]
    assert json.loads(run_cli("score", translator, *argv).out)["mean"] is None
    assert json.loads(run_cli("score", translator, *argv, "--use_evaluator").out)["mean"] < 0
    assert "has no evaluation module" in run_failing_cli("score", post_editor, *argv, "--use_evaluator")


def test_space_cleaning_adapter_decodes_like_transformers(tiny_t5, monkeypatch):
    text = "I do n't know , it 's ' ok ' . We 've won ! I 'm in ; they 're out ?"
    tokenizer = AutoTokenizer.from_pretrained(tiny_t5)
    monkeypatch.setattr(BackendTokenizerAdapter, "decode", lambda self, token_ids: text)
    assert _SpaceCleaningTokenizerAdapter.from_tokenizer(tokenizer).decode([]) == tokenizer.clean_up_tokenization(text)


def test_scorer_scores_a_paragraph_by_sentence(scorer):
    sources = ["one two", "three four", "one <b>two</b>\nthree four"]
    translations = ["eins zwei", "drei acht", "eins <b>zwei</b>\ndrei  acht"]
    first, second, paragraph = scorer(sources, translations)
    assert paragraph.word_scores == pytest.approx(first.word_scores + second.word_scores, abs=1e-4)
    assert second.score < paragraph.score < first.score


@pytest.mark.parametrize("fixture_name", ["scorer", "post_editor_scorer"])
def test_scorer_continues_after_overlong_invalid_and_empty_segments(fixture_name, request):
    scorer = request.getfixturevalue(fixture_name)
    overlong, invalid, empty = scorer(["one " * 1100, "one {0}", ""], ["eins", "eins", ""])
    assert overlong.score is None
    assert "longer than" in overlong.warnings[0]
    assert invalid.warnings == ["the translation lacks the source's {0}"]
    assert empty.word_scores == []


def test_score_command_gives_the_wrong_word_the_lowest_score(run_cli, write_file, translator):
    source_path = write_file("s", "one two three\n" * 2)
    hypothesis_path = write_file("h", "eins zwei drei\neins acht drei\n")
    result = run_cli("score", translator, "--src", source_path, "--hyp", hypothesis_path)
    correct, incorrect = map(json.loads, result.out.splitlines())
    assert correct["score"] > incorrect["score"]
    assert min(zip(incorrect["word_scores"], incorrect["words"], strict=True))[1] == "acht"
