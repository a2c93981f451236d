import json

import numpy as np
import pytest
from datasets import Dataset

from hf_evalmt import EvalMTTrainer, EvalMTTrainingArguments, PostEditor
from hf_evalmt.data.error_model import ErrorModel
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.engines.post_editing.torch_engine import TorchEngine
from hf_evalmt.engines.protocols import NEVER_EDIT, SearchResult, TokenLogProbs
from hf_evalmt.inference.post_editing.calibration_parameters import CalibrationParameters
from hf_evalmt.training.post_editing.calibration import calibrate_post_editor, preserves_estimation_quality
from hf_evalmt.training.post_editing.calibration_set import collect_correct_pairs
from hf_evalmt.training.post_editing.edit_selection import PolicyScore, select_policy
from hf_evalmt.training.post_editing.quality_estimation import QualityModel, ReviewThreshold, find_review_threshold
from hf_evalmt.training.post_editing.regression import fit_ridge_regression
from tests.support.corpora import build_train_argv, generate_triplets
from tests.support.model_factories import create_post_editor, generate_id_rows


@pytest.mark.parametrize(
    "policies, expected",
    [
        ({0.0: ([-1] * 20 + [1] * 20, 0), 0.5: ([0] * 20 + [1] * 20, 0), 1.0: ([0] * 20 + [1] * 20, 0)}, 0.5),
        ({0.0: ([1] * 40, 9), 1.0: ([0] * 20 + [1] * 20, 0)}, 0.0),
        ({0.0: ([1] * 40, 9), 1.0: ([0] + [1] * 39, 2)}, 1.0),
        ({0.0: ([1] * 55 + [-1] * 45, 0)}, NEVER_EDIT),
    ],
    ids=["first of a tie", "much larger gain", "fewer correct sentences changed", "not significant"],
)
def test_select_policy_returns_the_most_cautious_one_near_the_best_gain(policies, expected):
    scores = [PolicyScore(CalibrationParameters(value), *score) for value, score in policies.items()]
    assert select_policy(scores).conservativeness == expected


def test_collect_correct_pairs_adds_other_domains_where_the_languages_are_known():
    triplets = [("one", "zwo", "eins"), ("two", "zwei", "zwei")]
    assert collect_correct_pairs(triplets, (None, None)) == [("one", "eins")]
    assert ("Ungültiger Wert", "Valeur non valide") in collect_correct_pairs(triplets, ("de-CH", "fr"))


def test_calibration_disables_a_model_that_does_not_reduce_ter(run_cli, corpus, tmp_path):
    result = run_cli(*build_train_argv("post-editing", corpus, tmp_path, "--max_steps", 2))
    assert "will return its input" in result.err
    assert PostEditor(tmp_path, fp32=True)(["one two"], ["eins zwo"]) == ["eins zwo"]
    assert "returns its input" in (tmp_path / "README.md").read_text("utf-8")


def test_calibration_separates_correct_and_incorrect_edits_of_one_sentence(post_editor, monkeypatch, caplog):
    """Every hypothesis corrects `zwo` and corrupts the last word, so no conservativeness can reduce TER."""
    model, tokenizer = load_model(post_editor, "cpu")
    model.config.training_coverage = None
    # The corpus consists of numerals, which the meaning checks allow no edit to replace.
    monkeypatch.setattr("hf_evalmt.text.validation.edit_filter.worsens_meaning", lambda *_: False)
    eos_token_id = tokenizer.eos_token_id
    correct_id, _ = tokenizer("zwei")["input_ids"]
    incorrect_id, _ = tokenizer("acht")["input_ids"]

    def create_search_result(input_ids):
        mt_ids = input_ids[input_ids.index(eos_token_id) + 1 :]
        if mt_ids[0] != tokenizer("zwo")["input_ids"][0]:
            return SearchResult(mt_ids, True, None, None, [TokenLogProbs(0.0, 0.0)] * len(mt_ids))
        copied_ids = mt_ids[1:-2]
        token_ids = [correct_id, *copied_ids, incorrect_id, eos_token_id]
        copied = TokenLogProbs(0.0, 0.0)
        log_probs = [TokenLogProbs(-0.1, -4.0), *[copied] * len(copied_ids), TokenLogProbs(-0.9, -1.0), copied]
        return SearchResult(token_ids, True, 3.0, None, log_probs)

    monkeypatch.setattr(TorchEngine, "search_batch", lambda self, rows, **_: list(map(create_search_result, rows)))
    triplets = [
        (f"two {source}", f"zwo {target}", f"zwei {target}")
        for source, _, target in generate_triplets(400, 0)
        if "acht" not in target and "zwei" not in target
    ]
    sources, mts, references = map(list, zip(*triplets, strict=True))
    dev = Dataset.from_dict({"src": sources, "mt": mts, "pe": references})
    with caplog.at_level("INFO", "hf_evalmt"):
        scores = calibrate_post_editor(model, tokenizer, dev)
    assert model.generation_config.conservativeness == NEVER_EDIT
    assert model.config.calibration.keys() >= {"edits", "words", "effort"}
    assert scores["ter"] == 0
    assert scores["skipping_review"].keys() == {"share", "bound", "ter"}
    assert "100% of the dev segments could skip review" in caplog.text

    results = list(PostEditor(model, tokenizer).stream(zip(sources, mts, strict=True)))
    assert [result.text for result in results] == references
    assert max(result.expected_ter for result in results) < 5
    assert PostEditor(model, tokenizer, conservativeness=None)(sources[:1], mts[:1])[0].endswith("acht")


def test_trainer_evaluates_at_conservativeness_zero_and_predicts_at_the_stored_value(tmp_path):
    model = create_post_editor()
    model.generation_config.conservativeness = NEVER_EDIT
    dataset = Dataset.from_list(generate_id_rows(4, with_mt=True))
    recorded_values = []

    def record_conservativeness(_):
        recorded_values.append(model.generation_config.conservativeness)
        return {}

    args = EvalMTTrainingArguments(tmp_path, max_steps=1, eval_steps=1, average_checkpoints=1)
    trainer = EvalMTTrainer(
        model, args, train_dataset=dataset, eval_dataset=dataset, compute_metrics=record_conservativeness
    )
    trainer.train()
    predictions = trainer.predict(dataset).predictions.tolist()
    assert recorded_values == [0.0, NEVER_EDIT]
    eos_token_id = model.config.eos_token_id
    output_ids = [[token_id for token_id in row if token_id >= eos_token_id] for row in predictions]
    assert output_ids == [row[row.index(eos_token_id) + 1 :] for row in dataset["input_ids"]]


def test_find_review_threshold_covers_the_most_segments_within_max_ter():
    ter_counts = np.array([[9, 10]] * 10 + [[0, 10]] * 60 + [[1, 10]] * 10 + [[3, 10]] * 20)
    # The last 30 segments have the same expected TER, and so cannot be separated.
    expected_ters = [50] * 10 + [1] * 60 + [3] * 30
    assert find_review_threshold(expected_ters, ter_counts, 5.0) == ReviewThreshold(0.6, 1.0, 0.0)
    assert find_review_threshold(expected_ters, ter_counts, 12.0).fraction == 0.9


@pytest.mark.parametrize(
    "ter_counts", [[[0, 100]] * 6, [[0, 10]] * 38 + [[8, 10]] * 2], ids=["six rows", "within max_ter by chance"]
)
def test_find_review_threshold_makes_no_claim_without_confidence(ter_counts):
    assert find_review_threshold([1] * len(ter_counts), np.array(ter_counts), 5.0).fraction == 0


def test_calibration_skips_the_search_where_the_predictor_expects_no_edit(post_editor):
    model, tokenizer = load_model(post_editor, "cpu")
    sources, mts, references = map(list, zip(*generate_triplets(520, 5), strict=True))
    scores = calibrate_post_editor(model, tokenizer, Dataset.from_dict({"src": sources, "mt": mts, "pe": references}))
    skip_threshold = model.config.calibration["thresholds"]["skip_threshold"]
    rows = tokenizer(sources[:40], mts[:40])["input_ids"]
    engine = TorchEngine(model)
    results = engine.search_batch(rows, 1, None, skip_threshold=skip_threshold)
    assert scores["ter"] == 0
    assert 0 < sum(not result.token_log_probs for result in results) < len(rows)
    assert [result.token_ids for result in results] == [row.token_ids for row in engine.search_batch(rows, 1, None)]


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({"tag_mcc": 0.499, "review_threshold": ReviewThreshold(0.105, 5.0, 3.0)}, True),
        ({"tag_mcc": 0.48}, False),
        ({"hter_pearson": 0.68}, False),
        ({"review_threshold": ReviewThreshold(0.0, 0.0, 0.0)}, False),
    ],
)
def test_skipping_the_search_may_not_cost_tags_estimates_or_the_review_threshold(changes, expected):
    baseline = QualityModel(CalibrationParameters(1.0), 0.5, 0.5, 0.7, ReviewThreshold(0.11, 5.0, 3.0))
    assert preserves_estimation_quality(baseline._replace(**changes), baseline) == expected


def test_ridge_regression_recovers_coefficients_from_many_rows_and_keeps_the_prior_for_few():
    generator = np.random.default_rng(0)
    rows = [{"intercept": 1.0, "x": x} for x in generator.normal(size=4000)]
    labels = [float(generator.random() < 1 / (1 + np.exp(1 - 2 * row["x"]))) for row in rows]
    assert fit_ridge_regression(rows, labels, {}, logistic=True) == pytest.approx({"intercept": -1, "x": 2}, abs=0.15)
    assert fit_ridge_regression(rows[:2], [-row["x"] for row in rows[:2]], {"x": 1.0})["x"] > 0.5


def test_error_model_reproduces_errors_at_their_observed_rate():
    pairs = [("eins zwo drei", "eins zwei drei")] * 50 + [("eins zwei", "eins zwei drei")] * 50
    error_model = ErrorModel(pairs, seed=1)
    words = " ".join(error_model.corrupt_text("zwei drei") for _ in range(1000)).split()
    assert 430 < words.count("zwo") < 570
    assert 430 < words.count("drei") < 570


def test_synthesize_command_creates_triplets_from_a_translator_or_an_error_model(
    run_cli, write_file, corpus, translator
):
    unit = '<tu><tuv xml:lang="en-US"><seg>one two</seg></tuv><tuv xml:lang="de"><seg>zwei drei</seg></tuv></tu>'
    data_path = write_file("m.tmx", f"<tmx><body>{unit}</body></tmx>")
    argv = ["synthesize", "--data", data_path, "--source_lang", "en", "--target_lang", "de"]
    for flags, expected_mt in ((["--model", translator], "eins zwei"), (["--like", corpus / "train"], "zwo drei")):
        assert json.loads(run_cli(*argv, *flags).out) == {"src": "one two", "mt": expected_mt, "pe": "zwei drei"}
