import pytest

from hf_evalmt.text.masking.policy import MaskingPolicy
from hf_evalmt.text.validation.checks import REPETITION, find_segment_violations
from hf_evalmt.text.validation.word_edits import damages_words
from tests.support.text_stubs import post_edit_with_stub

MT_WITH_MARKUP = "<b>Sichern</b> Sie {0} von %d unter https://example.org/a_b"
LONG_CLAUSE = "Die erste Zeile im Bereich wird als Name der Serie verwendet."
DOSAGE_SOURCE = "Take 0.25 mg every 12 hours until 03/11/2031."
DOSAGE_MT = "Nimm bis zum 11.03.2031 alle 12 Stunden 0,25 mg ein."


@pytest.mark.parametrize(
    "mt, output, expected",
    [
        (
            MT_WITH_MARKUP,
            "Speichern Sie X10 von X11 auf X12",
            MT_WITH_MARKUP.replace("Sichern", "Speichern").replace("unter", "auf"),
        ),
        ("a {0} b c", "a X 10 b d", "a {0} b d"),
        ("{a} kam von {b}", "X11 sandte X10", "{b} sandte {a}"),
        ("%s kam von %d an Sie", "X11 kam von X10 an uns", "%s kam von %d an uns"),
        ("X10 a {0}{0} a", "X10 a X11 b", "X10 a {0}{0} b"),
        (" a  b c  d ", "a b x c e", " a  b x c  e "),
        ("a   b   c   d", "a c d", "a   c   d"),
        ("战舰   ，   如   号", "战舰 ， 例如 号", "战舰   ，   例如   号"),
        ("战舰   ，   如   号", "战舰 ，如 号", "战舰   ，如   号"),
        ("Es ist <b>  gut</b> so", "Es ist sehr gut so", "Es ist sehr <b>  gut</b> so"),
        ("a b c d", "x b\nc d\ufffd", "x b c d"),
        ("a b c d", "x b {1} c <i>d", "x b c d"),
        ("Öffne den Ordner", "\ufffdffne das Verzeichnis", "Öffne den Ordner"),
        ("Öffne nun den Ordner", "\ufffdffne nun das Verzeichnis", "Öffne nun das Verzeichnis"),
        ("Klicken <g1>OK</g1> an", "Klicken Sie auf OK", "Klicken Sie auf <g1>OK</g1>"),
        ("<g1>Ein Ordner</g1> ist leer", "Das neue Fach ist leer", "<g1>Das neue Fach</g1> ist leer"),
        ("Der <b>Ordner</b> ist leer", "Das Fach ist leer", "Das <b>Fach</b> ist leer"),
        ("Es <b>ist sehr</b> gut so", "Es ist gut so", "Es <b>ist</b> gut so"),
        ("<b>Heute</b> geht es nicht gut", "geht es nicht Heute gut", "<b>Heute</b> geht es nicht gut"),
        ("点击<g1>确定</g1>钮", "请点击确定按钮", "请点击<g1>确定</g1>按钮"),
        ("Ordner wählen", "Fach wählen.", "Fach wählen"),
        ("Süd (alt) hier", "Nord (alt)) hier", "Nord (alt) hier"),
        ("Füllen Sie Optionen", "Füllen Sie Optionen Sie Optionen", "Füllen Sie Optionen"),
        ("ist weniger als", "ist weniger als als weniger als", "ist weniger als"),
        ("Orte, die diese Liste zeigt", "Orte, die die Liste zeigt", "Orte, die die Liste zeigt"),
        (f"Für Datenserien in Spalten: {LONG_CLAUSE}", LONG_CLAUSE, f"Für Datenserien in Spalten: {LONG_CLAUSE}"),
        ("文件已保存.", "文件已保存。", "文件已保存。"),
        ("文件已保存。", "文件已保存", "文件已保存。"),
        ("Linie", "Linie ist eine ganz lange Kurve", "Linie"),
        ("Zeige die &Vorschau", "Zeig eine Vorschau an", "Zeig eine &Vorschau an"),
        ("Ord_ner öffnen", "Verzeichnis öffnen", "Verzeich_nis öffnen"),
        ("Die App und der Apparat", "Die Anwendung und der Rechner", "Die App und der Rechner"),
        ("Wert 00000000 ist da", "Wert 00000000 ist da da da da da da", "Wert 00000000 ist da"),
        (
            "Er sagt: „Speichere das. Trenne es nicht.“",
            "Sie sagt: „Speichere das.“",
            "Sie sagt: „Speichere das. Trenne es nicht.“",
        ),
    ],
)
def test_post_edit_drops_only_invalid_edits(mt, output, expected):
    assert post_edit_with_stub(mt, mt, lambda _: output, terms=["App"]) == expected


@pytest.mark.parametrize(
    "source, mt, output, expected",
    [
        (
            DOSAGE_SOURCE,
            DOSAGE_MT,
            "Nehmen Sie bis zum 11.03.2031 alle 12 Stunden ein.",
            DOSAGE_MT.replace("Nimm", "Nehmen Sie"),
        ),
        (DOSAGE_SOURCE, DOSAGE_MT, DOSAGE_MT.replace("11.03", "03.11"), DOSAGE_MT),
        (DOSAGE_SOURCE, DOSAGE_MT, DOSAGE_MT.replace("0,25", "25"), DOSAGE_MT),
        (DOSAGE_SOURCE, DOSAGE_MT, DOSAGE_MT.replace("ein.", "ein, 3 Mal."), DOSAGE_MT),
        (DOSAGE_SOURCE, DOSAGE_MT.replace("12", "2"), DOSAGE_MT, DOSAGE_MT),
        ("Pay $1,299.50", "Zahle $1,299.50", "Zahle 1.299,50 $", "Zahle 1.299,50 $"),
        ("Pay $1,299.50", "Zahle 1.299,50 $", "Zahle 1.299,50 €", "Zahle 1.299,50 $"),
        ("It is -5 now", "Es hat -5 Grad", "Es hat 5 Grad", "Es hat -5 Grad"),
        ("Code " + "90" * 17, "Code " + "90" * 17, "Kode Nummer " + "90" * 16, "Code " + "90" * 17),
        ("Add two", "Addiere 2", "Addiere zwei", "Addiere zwei"),
    ],
)
def test_post_edit_allows_only_number_reformatting_and_correction(source, mt, output, expected):
    assert post_edit_with_stub(source, mt, lambda _: output) == expected


def test_post_edit_edits_each_icu_branch():
    mt = "{n, plural, one {Lösche # Ordner} other {Lösche # Ordner.}}"
    edited = post_edit_with_stub(mt, mt, lambda text: text.replace("Ordner", "Fach").replace("one", "ein"))
    assert edited == mt.replace("Ordner", "Fach")


def test_post_edit_rejects_out_of_vocabulary_character():
    assert (
        post_edit_with_stub("a", "a 鹿 b c", lambda _: "ж X10 b d", policy=MaskingPolicy(is_in_vocabulary=str.isascii))
        == "a 鹿 b d"
    )


@pytest.mark.parametrize(
    "source, mt, expected",
    [
        ("Hello {name}, 3 left", "Hallo, noch einige", ["lacks the source's {name}", "lacks the number 3"]),
        ("Hi %(user)s", "Hallo %(Nutzer)s", ["lacks the source's %(user)s", "adds %(Nutzer)s"]),
        ("_Save", "Speichern", ["lacks the source's accelerator"]),
        ("Save your work. Do not unplug it.", "Speichere es.", ["seems to lack part of the source"]),
        ("Go on", "Geh weiter weiter weiter", [REPETITION]),
        ("In 2012 118,800 came", "2012 kamen 118 800", []),
        ("Pay $5 by 03/11/2031, or 1,000", "Zahle 5 $ bis 11.03.2031 oder 1 000", []),
        ("{n, plural, one {# file} other {# files}}", "{n, plural, one {# файл} few {# файла} other {# файлов}}", []),
    ],
)
def test_find_segment_violations_reports_mt_errors(source, mt, expected):
    assert find_segment_violations(source, mt) == expected


def test_post_edit_uses_source_to_detect_accelerator():
    edited = post_edit_with_stub("_Evaluate it", "Formel aus_werten", lambda text: text.replace("ausw", "bew"))
    assert edited == "Formel be_werten"


def test_post_edit_keeps_identifier_that_source_contains():
    assert post_edit_with_stub("_Set user_name", "user_name setzen", lambda _: "Name setzen") == "user_name setzen"


def test_post_edit_keeps_out_of_vocabulary_whitespace():
    edited = post_edit_with_stub(
        "Wait 10 min",
        "Warte 10\u00a0Min hier",
        lambda text: text.replace("10 Min hier", "10 Min da"),
        policy=MaskingPolicy(is_in_vocabulary=str.isascii),
    )
    assert edited == "Warte 10\u00a0Min da"


@pytest.mark.parametrize(
    "source, mt, output",
    [
        ("Eject disc", "Medium auswerfen", "Eject disc"),
        ("Cancel", "Abbrechen", "Cancel"),
        ("Visible", "Sichtbar", "Sichtbar sichtbar"),
        ("Close a window", "Ein Fenster schließen", "Schließen Sie ein Fenster schließen"),
        (
            "They clear and so clean the altar",
            "他们 清除 ， 从而 净化 祭坛",
            "他们 清除 ， 从而 净化 祭坛 ， 从而 净化 祭坛",
        ),
        ("Page layout", "Seitengestaltung", "Seiteengestaltung"),
        ("CLOSE THE DOOR", "TÜR SCHLIESSEN", "Tür SCHLIESSEN"),
    ],
)
def test_post_edit_rejects_copied_duplicated_or_respelled_word(source, mt, output):
    assert post_edit_with_stub(source, mt, lambda _: output) == mt


def test_post_edit_allows_inflection():
    post_edit = post_edit_with_stub("with the setting", "mit der gewählte Option", lambda _: "mit der gewählten Option")
    assert post_edit == "mit der gewählten Option"


def test_damages_words_allows_term_that_equals_source():
    assert not damages_words("Port", "Hafen", "Port", target_terms=["Port"])


@pytest.mark.parametrize(
    "source, mt, expected",
    [
        ("Go if you can.", "Geh wenn du kannst.", "Geh wenn du kannst."),
        ("Go if you can .", "Geh wenn du kannst .", "Geh , wenn du kannst ."),
    ],
    ids=["raw", "tokenized"],
)
def test_edit_filter_keeps_raw_text_untokenized(source, mt, expected):
    assert post_edit_with_stub(source, mt, lambda text: text.replace(" wenn", " , wenn")) == expected
