"""The rule for syntax, on markup languages that the source does not name."""

import re

import pytest

from hf_evalmt.text.masking.policy import MaskingPolicy
from hf_evalmt.text.masking.syntax import find_syntax_tokens
from hf_evalmt.text.validation.checks import find_segment_violations
from tests.support.text_stubs import post_edit_with_stub, translate_with_stub

DICTIONARY = {"open": "öffne", "the": "die", "file": "Datei", "now": "jetzt", "and": "und", "page": "Seite"}
MARKUP_TEMPLATES = [
    "{open} **{the} {file}** {now}",
    "{open} _{the} {file}_ {now}",
    "{open} ~~{the} {file}~~ {now}",
    "{open} '''{the} {file}''' {now}",
    "{open} =={the} {file}== {now}",
    "{open} [{the} {file}](file) {now}",
    "{open} [{the} {file}][page] {now}",
    "{open} [[page|{the} {file}]] {now}",
    "{open} link:page[{the} {file}] {now}",
    "{open} https://example.org/page[{the} {file}] {now}",
    "{open} [url=https://example.org]{the} {file}[/url] {now}",
    "{open} [color=page]{the} {file}[/color] {now}",
    "{open} \\textbf{{{the} {file}}} {now}",
    "{open} \\ref{{page}} {and} \\newpage {now}",
    "{open} ``file`` {and} ``page`` {now}",
    "{open} [file] {and} $t(page) {now}",
    "{open} file=page {and} file::page() {now}",
    "{open} #file {and} :page: {now}",
    "{open} |file| {and} ((page)) {now}",
    '{open} \\"{the} {file}\\" {now}',
    "{open} {the} {file} && {open} {the} {page}",
    "{open} {the} {file}::",
    "- [ ] {open} {the} {file}",
    "=== {open} {the} {file} ===",
    ";; {open} {the} {file}",
    "| {the} {file} | {the} {page} |",
    "{{ $file ->\n  [file] {open} {the} {file}\n *[page] {open} {the} {page}\n}}",
]


def translate_words(text):
    """Translate every word, also inside syntax, and drop every symbol, as a poor model does."""
    return " ".join(DICTIONARY.get(word, word) for word in re.findall(r"\w+", text))


def fill_source(template):
    return template.format(**{word: word for word in DICTIONARY})


@pytest.mark.parametrize("template", MARKUP_TEMPLATES)
def test_translate_segment_carries_syntax_over(template):
    assert translate_with_stub(fill_source(template), translate_words).text == template.format(**DICTIONARY)


@pytest.mark.parametrize("template", MARKUP_TEMPLATES)
def test_post_edit_keeps_shared_syntax(template):
    mt = template.format(**DICTIONARY)
    assert post_edit_with_stub(fill_source(template), mt, translate_words) == mt


@pytest.mark.parametrize("template", MARKUP_TEMPLATES)
def test_post_edit_changes_words_around_syntax(template):
    mt = template.format(**DICTIONARY)
    post_edit = post_edit_with_stub(fill_source(template), mt, lambda text: text.replace("jetzt", "nun"))
    assert post_edit == mt.replace("jetzt", "nun")


@pytest.mark.parametrize("template", MARKUP_TEMPLATES)
def test_find_segment_violations_accepts_intact_syntax(template):
    assert find_segment_violations(fill_source(template), template.format(**DICTIONARY)) == []


@pytest.mark.parametrize(
    "source, mt, output",
    [
        ("Click **Save** now", "Drücke auf **Sichern** hier", "Drücke **auf Sichern** hier"),
        ("Click **Save** now", "Drücke auf **Sichern** hier", "Drücke auf ** Sichern** hier"),
        ("* Save it", "* Sichere es", "*Sichere es"),
        ("Save it", "Sichere es", "Sichere *es"),
        ("Use MMMM d, yyyy", "Nimm d. MMMM yyyy", "Nimm d. MMMM yayy"),
        ("Call getValue", "Rufe getValue", "Rufe holeWert"),
        ("The folder ''{0}'' is full", "Der Ordner ''{0}'' ist voll", "Der Ordner 'X10' ist voll"),
        ("On page\u00a0four", "Auf Seite\u00a0vier", "Auf Seite vier"),
    ],
)
def test_post_edit_rejects_moved_or_respelled_syntax(source, mt, output):
    assert post_edit_with_stub(source, mt, lambda _: output) == mt


@pytest.mark.parametrize(
    "source, mt, output",
    [
        ("Choose File > Open .", "Wähle Datei > Öffnen .", 'Wähle " Datei " > " Öffnen . "'),
        ("Use a PDF file, then wait", "Nimm eine PDF Datei, und warte", "Nimm eine PDF-Datei und warte"),
        ("Save it", "Sichere * es", "Sichere es"),
        ("Save *it*", "Sichere es", "Sichere *es*"),
    ],
)
def test_post_edit_changes_prose_punctuation_and_unshared_symbols(source, mt, output):
    assert post_edit_with_stub(source, mt, lambda _: output) == output


@pytest.mark.parametrize(
    "text",
    [
        'He said: "Wait - it\'s (almost) done!", e.g. at 3:30; why?',
        "Select the file(s) ... or not -- your choice.",
        "„Ein- und Ausgabe“, z. B. im 2. Schritt…",
        "Use `one' or `two' here.",
        "Add my SS number, Hmm.",
    ],
)
def test_find_syntax_tokens_ignores_prose(text):
    assert find_syntax_tokens(text) == ()


@pytest.mark.parametrize("pattern", ["yyyy-MM-dd", "MMMM d, yyyy", "HH:mm:ss", "EEE, dd MMM", "yyyy-MM-dd'T'HH:mm"])
def test_translate_segment_copies_date_pattern(pattern):
    assert translate_with_stub(pattern, pytest.fail) == (pattern, [], True)


def test_translate_segment_masks_operator_that_model_drops():
    assert translate_with_stub("open file > page", translate_words) == ("öffne Datei > Seite", [], True)


def test_translate_segment_escapes_apostrophes_like_source():
    assert translate_with_stub("It\\'s here", {"It's here": "Hier ist's"}.get).text == "Hier ist\\'s"


def test_translate_segment_restores_no_break_spaces():
    policy = MaskingPolicy(is_in_vocabulary=str.isascii)
    result = translate_with_stub("open page\u00a04 and Acme\u00a0Cloud", translate_words, policy)
    assert result.text == "öffne Seite\u00a04 und Acme\u00a0Cloud"


@pytest.mark.parametrize(
    "source, target, expected",
    [
        ("Hello [player]", "Hallo [Spieler]", ["lacks the source's [player]"]),
        ("Click *Save* now", "Drücke * Sichern * hier", ["misplaces the source's *"]),
        ("Use MM/dd/yyyy", "Nimm dd.MM.yyyy", []),
        ("Find & replace", "Suchen und ersetzen", []),
    ],
)
def test_find_segment_violations_names_damaged_syntax(source, target, expected):
    assert find_segment_violations(source, target) == expected
