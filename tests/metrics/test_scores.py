import json
import random
from itertools import islice

import evaluate
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics.lib_ter import translation_edit_rate

from hf_evalmt import InputError, metric_path, score_corpus
from hf_evalmt.formats.plain_text import read_lines
from hf_evalmt.metrics.ter import count_edits

CORRECT = "a b c d e"
INCORRECT = "a b x d e"


def score_with_sacrebleu(hypotheses, references, is_chinese=False, lowercase=False):
    """Return the expected result of `score_corpus`."""
    metrics = {
        "bleu": sacrebleu.BLEU(tokenize="zh" if is_chinese else "13a", force=True, lowercase=lowercase),
        "chrf": sacrebleu.CHRF(lowercase=lowercase),
        "ter": sacrebleu.TER(case_sensitive=not lowercase, normalized=is_chinese, asian_support=is_chinese),
    }
    scores = {
        name: pytest.approx(metric.corpus_score(hypotheses, references).score, abs=1e-9)
        for name, metric in metrics.items()
    }
    return scores | {"signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()}}


@pytest.mark.parametrize(
    "files, flags, expected",
    [
        ("scoring/tercom.mt scoring/tercom.pe", [], {"ter": 25.030}),
        ("scoring/wmt22.online-w.de scoring/wmt22.ref-a.de", [], {"bleu": 36.5837, "chrf": 64.1300}),
        (
            "scoring/wmt22.online-w.de scoring/wmt22.ref-a.de scoring/wmt22.ref-b.de",
            [],
            {"bleu": 48.8621, "chrf": 68.6638},
        ),
        ("scoring/wmt22.opennmt.de scoring/wmt22.ref-a.de", [], {"bleu": 35.6851, "chrf": 62.1349}),
        ("wmt-ape-en-de/dev.mt wmt-ape-en-de/dev.pe", ["--tokenized"], {"ter": 24.84, "bleu": 62.85}),
        ("wmt-ape-en-de/test.mt wmt-ape-en-de/test.pe", ["--tokenized"], {"ter": 25.16, "bleu": 61.63}),
        ("mlqe-pe-en-de/test.mt mlqe-pe-en-de/test.pe", ["--tokenized"], {"ter": 17.38, "bleu": 72.37}),
        ("mlqe-pe-ro-en/test.mt mlqe-pe-ro-en/test.pe", ["--tokenized"], {"ter": 24.71, "bleu": 65.65}),
        (
            "mlqe-pe-en-zh/test.mt mlqe-pe-en-zh/test.pe",
            ["--tokenized", "--target-lang", "zh"],
            {"ter": 33.47, "bleu": 54.28},
        ),
    ],
)
def test_evaluate_reproduces_official_scores(run_cli, data_directory, files, flags, expected):
    hypothesis_path, *reference_paths = (data_directory / name for name in files.split())
    reference_flags = [f"--ref={path}" for path in reference_paths]
    scores = json.loads(run_cli("evaluate", "--hyp", hypothesis_path, *reference_flags, *flags, "--json").out)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=0.005)


def test_score_corpus_matches_sacrebleu_scores_and_signatures():
    hypotheses = ["Das haus ist rot .", "Er geht heute heim ."]
    references = [["Das Haus ist rot .", "Heute geht er heim ."]]
    assert score_corpus(hypotheses, references) == score_with_sacrebleu(hypotheses, references)


@pytest.mark.parametrize(
    "hypothesis, reference, language",
    [("Das haus ist rot", "Das Haus ist rot", "de"), ("我喜欢猫", "我喜欢狗", "zh-CN")],
)
def test_ter_counts_one_substitution_in_four_words(hypothesis, reference, language):
    assert score_corpus([hypothesis], [[reference]], language)["ter"] == 25


@pytest.mark.parametrize("references", [[["a"], ["b"], ["c"]], ["abc"], []])
def test_score_corpus_rejects_references_of_wrong_shape(references):
    with pytest.raises(InputError, match="lists of 3 segments"):
        score_corpus(["a", "b", "c"], references)


def test_paired_test_detects_consistent_improvement():
    scores = score_corpus([CORRECT] * 30, [[CORRECT] * 30], baseline=[INCORRECT] * 20 + [CORRECT] * 10)
    assert scores["p_values"] == pytest.approx({"bleu": 0.001, "chrf": 0.001, "ter": 0.001}, abs=1e-5)


def test_paired_test_accepts_null_hypothesis_for_noise():
    baseline = [INCORRECT, CORRECT] * 14 + [INCORRECT] * 2
    scores = score_corpus([CORRECT, INCORRECT] * 15, [[CORRECT] * 30], baseline=baseline)
    assert min(scores["p_values"].values()) > 0.5
    assert scores["segments"] == {"changed": 29, "improved": 15, "worsened": 14}


@pytest.mark.parametrize("improved_count, expected", [(0, 1.0), (1, 1.0), (2, 0.5), (4, 0.125)])
def test_paired_test_counts_ties_when_few_segments_differ(improved_count, expected):
    baseline = [INCORRECT] * improved_count + [CORRECT.upper()] * (30 - improved_count)
    scores = score_corpus([CORRECT] * 30, [[CORRECT] * 30], baseline=baseline, lowercase=True)
    assert scores["p_values"] == pytest.approx({"bleu": expected, "chrf": expected, "ter": expected}, abs=0.04)


def test_paired_test_leaves_scores_and_signatures_unchanged():
    hypotheses, baseline, references = [CORRECT, INCORRECT], [INCORRECT] * 2, [[CORRECT] * 2]
    scores = score_corpus(hypotheses, references, baseline=baseline)
    expected = score_with_sacrebleu(hypotheses, references)
    assert {key: scores[key] for key in expected} == expected
    expected_baseline = score_with_sacrebleu(baseline, references)
    assert scores["baseline"] == {name: expected_baseline[name] for name in ("bleu", "chrf", "ter")}


@pytest.mark.parametrize(
    "name, inputs, expected",
    [
        (
            "copying_accuracy",
            {"predictions": ["a c d"], "references": ["a x c d"], "mts": ["a b c d"]},
            {"copying_accuracy": 100 / 3},
        ),
        (
            "ngram_accuracy",
            {"predictions": ["a a b c"], "references": ["a b c"]},
            {"1gram_accuracy": 75, "3gram_accuracy": 50},
        ),
        (
            "edit_precision",
            {"predictions": ["a", "a", "x", "a"], "references": ["a"] * 4, "mts": ["b", "b", "a", "a"]},
            {"edit_precision": 200 / 3},
        ),
        (
            "prediction_accuracy",
            {"predictions": [[0.9, 0.8], [0.4, 0.1]], "references": [[1, 1], [1, 0]]},
            {"prediction_accuracy": 75, "majority_accuracy": 75, "mcc": 3**-0.5},
        ),
    ],
)
def test_word_metrics_load_as_evaluate_modules(name, inputs, expected, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the network was used"))
    scores = evaluate.load(metric_path(name)).compute(**inputs)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@given(st.lists(st.tuples(*[st.text("aAbc🙂 .", max_size=24)] * 3), min_size=1, max_size=4), st.booleans())
def test_score_corpus_matches_sacrebleu_with_two_references(rows, lowercase):
    hypotheses, *references = zip(*rows, strict=True)
    expected = score_with_sacrebleu(hypotheses, references, lowercase=lowercase)
    assert score_corpus(hypotheses, references, lowercase=lowercase) == expected


@pytest.mark.parametrize("vocab_size, max_length, case_count", [(3, 12, 600), (8, 30, 30), (60, 90, 3)])
def test_count_edits_matches_sacrebleu_on_random_text(vocab_size, max_length, case_count):
    generator = random.Random(0)

    def sample_words():
        return [str(generator.randrange(vocab_size)) for _ in range(generator.randrange(max_length))]

    for _ in range(case_count):
        hypothesis, unrelated_words = sample_words(), sample_words()
        split_index = generator.randint(0, len(hypothesis))
        rotated_words = hypothesis[split_index:] + unrelated_words[:3] + hypothesis[:split_index]
        for reference in (unrelated_words, rotated_words):
            assert count_edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


@pytest.mark.parametrize("offset", [22, 23, 26])
def test_count_edits_matches_sacrebleu_at_band_boundary(offset):
    shared_words = [f"w{index}" for index in range(30)]
    hypothesis = ["x"] * offset + shared_words
    reference = shared_words + ["y"] * offset
    assert count_edits(hypothesis, reference) == translation_edit_rate(hypothesis, reference)[0]


@pytest.mark.parametrize(
    "hypothesis_file, reference_file",
    [("scoring/wmt22.opennmt.de", "scoring/wmt22.ref-b.de"), ("mlqe-pe-en-zh/dev.mt", "mlqe-pe-en-zh/dev.pe")],
)
def test_score_corpus_matches_sacrebleu_on_real_text(data_directory, hypothesis_file, reference_file):
    is_chinese = "zh" in hypothesis_file
    hypotheses, references = (
        [line.replace(" ", "") if is_chinese else line for line in islice(read_lines(data_directory / name), 150)]
        for name in (hypothesis_file, reference_file)
    )
    assert score_corpus(hypotheses, [references]) == score_with_sacrebleu(hypotheses, [references], is_chinese)


@pytest.mark.parametrize(
    "text, tokenizer",
    [
        ("我喜欢这只 iPhone 猫", "zh"),
        ("私は猫が好きです", "char"),
        ("我 喜欢 这 只 猫", "13a"),
        ("The sign for deer is 鹿", "13a"),
    ],
)
def test_score_corpus_detects_unsegmented_chinese_and_japanese(text, tokenizer):
    scores = score_corpus([text], [[text]])
    assert scores["bleu"] == pytest.approx(100)
    assert f"tok:{tokenizer}|" in scores["signatures"]["bleu"]


def test_ter_counts_overlong_segment_without_shifts():
    words = [f"w{index}" for index in range(40_000)]
    scores = score_corpus([" ".join(words[1:] + words[:1])], [[" ".join(words)]], metrics=["ter"])
    assert scores["ter"] == pytest.approx(100 * 2 / 40_000)
    assert scores["signatures"]["ter"].endswith("without-shifts:1")
