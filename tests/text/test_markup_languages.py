"""Markup of many languages, against stub models that damage each word and each symbol in turn."""

import re

import pytest

from hf_evalmt.text.validation.checks import find_segment_violations
from tests.support.text_stubs import post_edit_with_stub, translate_with_stub

DICTIONARY = {"open": "öffne", "the": "die", "file": "Datei", "now": "jetzt", "and": "und", "page": "Seite"}
# `⟦` and `⟧` enclose syntax, which contains dictionary words so that a stub model translates them.
TEMPLATES = (
    r"""
open ⟦[File]⟧ and the page now
open ⟦«file»⟧ and the page now
⟦> ⟧open the ⟦***⟧file⟦***⟧ now
⟦## ⟧open the file ⟦{#page}⟧
open the file⟦[^page]⟧ now
open ⟦![⟧the file⟦](page.png "file")⟧ now
open ⟦||⟧the file⟦||⟧ now
⟦1) ⟧open the file now
⟦a) ⟧open the file now
⟦> [!NOTE] ⟧open the file
⟦!!! ⟧open the file now
open ⟦:ref:`file`⟧ and the page
open ⟦:py:class:`~file.Page`⟧ and the page
open ⟦`file <page>`_⟧ and the page
⟦.. file:: ⟧open the page now
open ⟦$file^2 + page$⟧ and the file
open ⟦$file + page$⟧ and the file
open ⟦\(file + page\)⟧ now
open the file⟦~\cite[page]{file}⟧ now
⟦\item ⟧open the file ⟦\\⟧
open ⟦{\bf ⟧the file⟦}⟧ now
open the file ⟦\&⟧ the page ⟦\%⟧ now
open the⟦\,⟧file now
open ⟦{{file|page=now}}⟧ and the page
open ⟦{{PLURAL:$1|file|page}}⟧ now
⟦:: ⟧open ⟦''⟧the file⟦''⟧ ⟦~~~~⟧
⟦__NOTOC__⟧ open the file
open ⟦{ -file-page }⟧ and ⟦{ NUMBER($file, page: 2) }⟧ now
⟦.page = ⟧open the file now
⟦[b]⟧open⟦[/b]⟧ the ⟦[size=12]⟧file⟦[/size]⟧ now
⟦[B]⟧open⟦[/B]⟧ the file now
⟦[quote="file page"]⟧open the file⟦[/quote]⟧
⟦[*]⟧open the file now
⟦[Color=file]⟧open⟦[/Color]⟧ the page
open ⟦{i}⟧the file⟦{/i}⟧ ⟦{w=0.5}⟧now⟦{nw}⟧
open ⟦[file!t]⟧ and ⟦[page.file]⟧ now
open ⟦<color=#ff0000>⟧the file⟦</color>⟧ now
open ⟦<size=+2>⟧the file⟦</size>⟧ now
open ⟦<sprite name="file">⟧ and ⟦<sprite=3>⟧ now
open ⟦<#ff0000>⟧the file⟦</color>⟧ now
open ⟦<link="file page">⟧the file⟦</link>⟧ now
open ⟦<color=file>⟧the page⟦</color>⟧ now
⟦{% if file %}⟧open the page⟦{% endif %}⟧ now
open ⟦{{ file|page("now") }}⟧ ⟦{# file #}⟧ now
⟦{{#file}}⟧open ⟦{{{page}}}⟧⟦{{/file}}⟧ now
⟦{\an8}⟧open the file⟦\N⟧the page
⟦{\i1}⟧open⟦{\i0}⟧ the⟦\h⟧file now
⟦♪ ⟧open the file⟦ ♪⟧
open ⟦%1⟧ and ⟦%L2⟧ and ⟦%n⟧ file now
open the file ⟦(*.page *.file);;⟧the page ⟦(*)⟧
open ⟦{0:N2}⟧ and ⟦{1,-10}⟧ and ⟦{{file}}⟧ now
open ⟦$(file)⟧ and ⟦${page:-file}⟧ now
open ⟦$?⟧ and ⟦$@⟧ and ⟦$!⟧ now
open the file ⟦2>&1⟧ now
open ⟦$(file page)⟧ and the page
open ⟦%~dp0⟧ and ⟦!file!⟧ now
open ⟦^(file|page)+$⟧ now
open ⟦(?:file)?⟧ and ⟦[a-z]{2,}⟧ now
open ⟦s/file/page/g⟧ now
open the file ⟦:-)⟧ now
open the file ⟦;)⟧
open the file ⟦:D⟧
open ⟦:file_page:⟧ now
open the⟦ ⟧file⟦ ⟧: now
open ⟦<<file>>⟧ now
open ⟦<<if $file>>⟧ the page ⟦<</if>>⟧
open ⟦%{file}⟧ and ⟦%<page>s⟧ now
open ⟦\C[2]⟧the file⟦\C[0]⟧ now
open ⟦*|FILE|*⟧ now
open ⟦?file?⟧ now
open ⟦~r~⟧the file⟦~s~⟧ now
open ⟦/file⟧ and ⟦!page⟧ now
open the file ⟦·⟧ the page
open ⟦--file=page⟧ now
open ⟦.NET⟧ and ⟦£file£⟧ now
""".strip().split("\n")
    + ["open the file ⟦👩\u200d💻⟧ now ⟦❤\ufe0f⟧", "open ⟦1\ufe0f\u20e3⟧ the file", "open ⟦\u2068⟧file⟦\u2069⟧ now"]
)
# These may be prose, so they are syntax only if the source and the mt share them.
SHARED_TEMPLATES = [
    "open ⟦[File Page]⟧ now",
    "open ⟦【file】⟧ now",
    "open ⟦file_⟧ now",
    "open ⟦-file⟧ now",
    "open ⟦FilePage⟧ now",
    "open ⟦C++⟧ and ⟦⌘⇧S⟧ now",
    "open the file⟦…⟧",
    "open the file⟦²⟧ now",
    "open the⟦\u00ad⟧file now",
]


def translate_words(text):
    return re.sub(r"[A-Za-z]+", lambda word: DICTIONARY.get(word[0].lower(), word[0]), text)


def drop_symbols(text):
    return " ".join(re.findall(r"[A-Za-zö0-9]+", translate_words(text)))


def pad_symbols(text):
    return re.sub(r"[^\w\s]", r" \g<0> ", translate_words(text))


def damage_text(text):
    """Yield `text` with each word replaced, with each symbol deleted or padded, and with all of them damaged."""
    yield from (translate_words(text), drop_symbols(text))
    for match in re.finditer(r"([A-Za-zö0-9]+)|\S", text):
        for replacement in ["Hund"] if match[1] else ["", f" {match[0]} "]:
            yield re.sub(" +", " ", text[: match.start()] + replacement + text[match.end() :]).strip()


def parse_template(template):
    """Return the source, its correct translation, and a pattern that matches a text with intact syntax."""
    parts = re.split("[⟦⟧]", template)
    mt = "".join(part if index % 2 else translate_words(part) for index, part in enumerate(parts))
    return "".join(parts), mt, re.compile(".*".join(map(re.escape, parts[1::2])))


@pytest.mark.parametrize("template", TEMPLATES + SHARED_TEMPLATES)
def test_post_edit_keeps_syntax_under_any_damage(template):
    source, mt, syntax_pattern = parse_template(template)
    masked_sentences = []
    post_edit_with_stub(source, mt, lambda text: masked_sentences.append(text) or text)
    post_edits = [
        post_edit_with_stub(source, mt, lambda text, outputs={sentence: output}: outputs.get(text, text))
        for sentence in masked_sentences
        for output in damage_text(sentence)
    ]
    assert [text for text in post_edits if not syntax_pattern.search(text)] == []


@pytest.mark.parametrize("template", TEMPLATES + SHARED_TEMPLATES)
def test_post_edit_changes_prose_next_to_syntax(template):
    source, mt, _ = parse_template(template)
    assert post_edit_with_stub(source, mt, lambda text: text.replace("öffne", "zeige")) == mt.replace("öffne", "zeige")


@pytest.mark.parametrize("template", TEMPLATES)
def test_translate_segment_keeps_syntax_or_warns(template):
    source, _, syntax_pattern = parse_template(template)
    results = [translate_with_stub(source, model) for model in (translate_words, drop_symbols, pad_symbols)]
    assert [result.text for result in results if not (result.violations or syntax_pattern.search(result.text))] == []


def test_translate_segment_translates_label_in_brackets():
    assert translate_with_stub("[File]", translate_words) == ("[Datei]", [], True)


@pytest.mark.parametrize("source_lang, expected", [("en", ["lacks the source's «menu»"]), ("fr", []), (None, [])])
def test_find_segment_violations_requires_merge_field_by_language(source_lang, expected):
    assert find_segment_violations("Option «menu»", "Auswahl „Menü“", (source_lang, "de")) == expected


@pytest.mark.parametrize(
    "source, mt, output",
    [
        ("Click **Save** now", "Drücke **Save** jetzt", "Drücke **Sichern** jetzt"),
        ("Use a C++ compiler", "Nimm einen C++ Compiler", "Nimm einen C++-Compiler"),
        ("Pay $4,100 now", "Zahle $4,100 jetzt", "Zahle 4.100 $ jetzt"),
        ("Open the [File] menu", "Öffne das [Datei] Menü", "Öffne das Menü [Datei]"),
    ],
)
def test_post_edit_changes_shared_prose(source, mt, output):
    assert post_edit_with_stub(source, mt, lambda _: output) == output


@pytest.mark.parametrize(
    "target, expected",
    [("Wenn es voll wird, wird es geleert", []), ("Wenn es voll wird wird es geleert", ["repeats itself"])],
)
def test_find_segment_violations_allows_repeated_word_between_clauses(target, expected):
    assert find_segment_violations("If it gets full, it is emptied", target) == expected
