import pytest

from hf_evalmt.text.masking.policy import MaskingPolicy
from hf_evalmt.text.segment_metadata import SegmentMetadata
from hf_evalmt.text.sentence_splitting import MAX_ICU_DEPTH
from hf_evalmt.text.validation import checks, translation_retry
from tests.support.text_stubs import translate_with_stub


@pytest.mark.parametrize(
    "source, outputs, expected",
    [
        (" Save. Wait!\n", {"Save.": "Sichere.", "Wait!": "Warte!"}, " Sichere. Warte!\n"),
        ("{a} sent {b}", {"X10 sent X11": "X11 kam von X10"}, "{b} kam von {a}"),
        ("%s sent %d", {"X10 sent X11": ["X11 kam von X10", "X10 sandte X11"]}, "%s sandte %d"),
        ("Delete {count} files", {"Delete X10 files": "X10-Dateien löschen"}, "{count} Dateien löschen"),
        ("Pre&view", {"Preview": "Vorschau"}, "&Vorschau"),
        ("_Quit {app}", {"Quit X10": "X10 beenden"}, "{app} _beenden"),
        ("&File:", {"File:": "文件："}, "文件(&F)："),
        ("你好。谢谢。", {"你好。": "Hello.", "谢谢。": "Thanks."}, "Hello. Thanks."),
        ("Meet at 3 pm", {"Meet at 3 pm": "Treffen um 15 Uhr"}, "Treffen um 15 Uhr"),
        ("Take 0.25 mg", {"Take 0.25 mg": ["Nimm 25 mg", "Nimm 0,25 mg"]}, "Nimm 0,25 mg"),
        ("Take 25 mg", {"Take 25 mg": "Nimm mg", "Take X10 mg": "Nimm X10 mg"}, "Nimm 25 mg"),
        ("Drink H<sub>2</sub>O", {"Drink H2O": "Trink H2O", "H2O": "H2O"}, "Trink H<sub>2</sub>O"),
        (
            "<b>Open</b> the <a href='/'>new <i>file</i></a> now",
            {
                "Open the new file now": "Jetzt die neue Datei öffnen",
                "Open": "Öffnen.",
                "new file": "Neues Datei",
                "file": "Datei",
            },
            "Jetzt die <a href='/'>neue <i>Datei</i></a> <b>öffnen</b>",
        ),
        (
            "Give <b>up</b> now",
            {"Give up now": "Gib jetzt nach", "up": "hoch", "Give X10 up X11 now": "Gib jetzt X10 auf X11"},
            "Gib jetzt <b>auf</b>",
        ),
        (
            "You have {n, plural, =0 {none} other {# tasks}} today.",
            {"You have X10 today.": "Du hast heute X10.", "none": "keine", "X10 tasks": "X10 Aufgaben"},
            "Du hast heute {n, plural, =0 {keine} other {# Aufgaben}}.",
        ),
        (
            '"Wait a moment. Then open it."',
            {
                '"Wait a moment. Then open it."': '"Warte."',
                '"Wait a moment.': '"Warte kurz.',
                'Then open it."': 'Öffne es dann."',
            },
            '"Warte kurz. Öffne es dann."',
        ),
    ],
)
def test_translate_segment_restores_markup_without_violations(source, outputs, expected):
    assert translate_with_stub(source, outputs.__getitem__) == (expected, [], True)


@pytest.mark.parametrize(
    "source, outputs, expected, violation",
    [
        (
            "Open {0} now",
            {"Open": "Öffne.", "now": "jetzt"},
            "Öffne {0} jetzt",
            translation_retry.TRANSLATED_BY_FRAGMENT,
        ),
        ("Open it", {"Open it": ["\ufffdffne es", "ffne es"]}, "\ufffdffne es", checks.UNKNOWN_OUTPUT_CHARACTER),
        ("Add 4", {"Add 4": "Addiere"}, "Addiere", "lacks the number 4"),
        ("Pay $40", {"Pay $40": "Zahle 40 €"}, "Zahle 40 €", "has another currency: €"),
        ("Go", {"Go": "Geh los los los los los"}, "Geh los los los los los", checks.REPETITION),
        (
            "Press the large button on the left",
            {"Press the large button on the left": "Drücke"},
            "Drücke",
            "seems to lack part of the source",
        ),
        (
            "Press the red key",
            {"Press the red key": "Press the red key"},
            "Press the red key",
            "is the same as the source",
        ),
        ("Open it", {"Open it": "Öffne {0}"}, "Open it", translation_retry.NO_USABLE_HYPOTHESIS),
        ("Open it", {"Open it": []}, "Open it", translation_retry.TOO_LONG),
    ],
)
def test_translate_segment_reports_remaining_violation(source, outputs, expected, violation):
    result = translate_with_stub(source, lambda text: outputs.get(text, ""))
    assert result.text == expected
    assert result.violations == [violation]
    assert result.is_usable == (violation not in (translation_retry.NO_USABLE_HYPOTHESIS, translation_retry.TOO_LONG))


def test_translate_segment_flags_out_of_vocabulary_input():
    result = translate_with_stub("设定菜单", pytest.fail, MaskingPolicy(is_in_vocabulary=str.isascii))
    assert result.text == "设定菜单"
    assert result.violations == [translation_retry.UNKNOWN_INPUT_CHARACTERS]


@pytest.mark.parametrize("source", ["", " ", "-", "%s", "42", "<g1><x2/></g1>", "🎂"])
def test_translate_segment_skips_model_for_text_without_words(source):
    assert translate_with_stub(source, pytest.fail) == (source, [], True)


def test_translate_segment_restores_no_break_space_after_number():
    result = translate_with_stub(
        "Wait 10\u00a0min", {"Wait 10 min": "Warte 10 Min"}.get, MaskingPolicy(is_in_vocabulary=str.isascii)
    )
    assert result.text == "Warte 10\u00a0Min"


def test_translate_segment_translates_capitals_in_sentence_case():
    result = translate_with_stub("CLOSE {0} AT ONCE", {"Close X10 at once": "Schließe X10 sofort"}.get)
    assert result == ("SCHLIESSE {0} SOFORT", [], True)


def create_nested_icu_message(depth, text):
    return "{n, plural, other {" * depth + text + "}}" * depth


def test_translate_segment_translates_icu_messages_up_to_max_depth():
    result = translate_with_stub(create_nested_icu_message(MAX_ICU_DEPTH, "Wait"), {"Wait": "Warte"}.get)
    assert result == (create_nested_icu_message(MAX_ICU_DEPTH, "Warte"), [], True)


def test_translate_segment_flags_icu_messages_beyond_max_depth():
    result = translate_with_stub(create_nested_icu_message(MAX_ICU_DEPTH + 1, "Wait"), pytest.fail)
    assert result.violations == [translation_retry.ICU_TOO_DEEP]


@pytest.mark.parametrize(
    "max_length, expected, violations",
    [(9, "Speichern", []), (8, "Sichern", []), (5, "Speichern", ["is longer than the limit of 5 characters"])],
)
def test_translate_segment_selects_beam_within_max_length(max_length, expected, violations):
    metadata = SegmentMetadata(max_length=max_length)
    result = translate_with_stub("Save", lambda _: ["Speichern", "Save", "Sichern"], metadata=metadata)
    assert result == (expected, violations, True)
