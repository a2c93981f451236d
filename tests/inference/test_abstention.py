import json

import pytest

from hf_evalmt import PostEditor
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.inference.post_editing.calibration_parameters import CalibrationParameters
from hf_evalmt.inference.post_editing.training_coverage import TrainingCoverage
from hf_evalmt.text.edits import compute_word_edits
from hf_evalmt.text.segment_metadata import SegmentMetadata
from tests.support.engine_stubs import stub_search_result

TRIPLETS = [
    ("open the folder now", "den Ordner jetzt öffnen", "das Verzeichnis jetzt öffnen"),
    ("close the folder now", "den Ordner jetzt schließen", "das Verzeichnis jetzt schließen"),
    ("open the file", "die Datei öffnen", "die Datei öffnen"),
    ("close the file", "die Datei schließen", "die Datei schließen"),
]
UNSUPPORTED_PAIR = ("net site vine two", "nie sie see zwo")


@pytest.fixture
def editor(post_editor):
    return PostEditor(*load_model(post_editor, "cpu"))


@pytest.mark.parametrize(
    "source, mt, expected",
    [
        ("Open the file now: 12", "Die Datei jetzt öffnen: 12", True),
        ("the dog runs away", "der Hund läuft weg", False),
        ("open", "öffnen", False),
    ],
    ids=["known words", "unknown words", "shorter than any training row"],
)
def test_training_coverage_supports_only_sentences_like_its_own(source, mt, expected):
    coverage = TrainingCoverage.from_config(TrainingCoverage.from_triplets(TRIPLETS).to_config())
    assert coverage.supports_sentence(source, mt) is expected


@pytest.mark.parametrize(
    "mt, edited, expected",
    [
        ("den Ordner", "das Verzeichnis", True),
        ("im Ordner", "ins Verzeichnis", True),
        ("den Schlüssel", "das Kennwort", False),
        ("jetzt öffnen", "öffnen", False),
    ],
)
def test_training_coverage_finds_precedents_of_edits(mt, edited, expected):
    precedent = TrainingCoverage.from_triplets(TRIPLETS).compute_precedent(mt, compute_word_edits(mt, edited))
    assert (precedent >= 0.5) is expected


def test_training_coverage_stores_no_word_order():
    reversed_triplets = [[" ".join(reversed(text.split())) for text in row] for row in TRIPLETS]
    stored = TrainingCoverage.from_triplets(TRIPLETS).to_config()
    assert TrainingCoverage.from_triplets(reversed_triplets).to_config() == stored
    assert "Ordner" not in json.dumps(stored)


def test_training_coverage_of_continued_training_includes_the_previous_run():
    previous = TrainingCoverage.from_triplets(TRIPLETS)
    coverage = TrainingCoverage.from_triplets([("the dog runs", "der Hund läuft", "der Hund rennt")], previous)
    assert coverage.compute_coverage("the dog", "die Datei") == 1


@pytest.mark.parametrize("fp32", [True, False])
def test_post_editor_abstains_outside_its_training_data(post_editor, fp32):
    unsupported, supported = PostEditor(post_editor, fp32=fp32).stream([UNSUPPORTED_PAIR, ("one two", "eins zwo")])
    assert unsupported.text == UNSUPPORTED_PAIR[1]
    assert unsupported.to_dict()["abstained"]
    assert unsupported.fallback == "outside the model's training data"
    assert unsupported.expected_ter is None
    assert supported.text == "eins zwei"
    assert not supported.abstained


@pytest.mark.parametrize("conservativeness, expected", [(None, False), (0.0, True)])
def test_post_editor_abstains_unless_conservativeness_is_off(post_editor, conservativeness, expected):
    editor = PostEditor(post_editor, conservativeness=conservativeness, fp32=True)
    assert next(editor.stream([UNSUPPORTED_PAIR])).abstained is expected


def test_post_editor_makes_only_edits_with_a_precedent_after_a_small_dev_set(editor, monkeypatch):
    stub_search_result(editor, monkeypatch, "zwei drei acht")
    assert editor(["two three one"], ["zwo drei eins"]) == ["zwei drei eins"]


def test_expected_ter_is_null_after_a_small_dev_set(editor):
    assert next(editor.stream([("one two", "eins zwo")])).expected_ter is None


def test_expected_ter_has_a_floor_and_is_null_with_a_warning(editor):
    editor.calibration = CalibrationParameters(0.0, hter_coefficients={"intercept": -1.0}, min_expected_ter=3.0)
    valid, invalid = editor.stream([("one three", "eins drei"), ("one three {0}", "eins drei")])
    assert valid.expected_ter == 3.0
    assert invalid.warnings
    assert invalid.expected_ter is None


@pytest.mark.parametrize(
    "max_length, expected_text, has_warning", [(9, "eins zwei", False), (8, "eins zwo", False), (7, "eins zwo", True)]
)
def test_post_editor_keeps_within_the_length_limit(editor, max_length, expected_text, has_warning):
    result = next(editor.stream([("one two", "eins zwo")], metadata=[SegmentMetadata(max_length=max_length)]))
    assert result.text == expected_text
    assert bool(result.warnings) is has_warning
