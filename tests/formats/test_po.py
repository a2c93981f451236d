import pytest

from hf_evalmt import InputError
from hf_evalmt.formats.po.format_strings import repair_format_string
from hf_evalmt.formats.registry import open_document
from tests.support.bilingual_files import PO_HEADER, create_result, read_translations, run_msgfmt, write_results
from tests.support.format_stubs import post_edit_file, read_corpus_cells, translate_file

HEADER = """# A title.
msgid ""
msgstr ""
"X-Tool: first\\n"
"Language: de\\n"
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"
"""
BODY = """
#~| msgid "older"
#~ msgid "old"
#~ msgstr ""

# A translator's comment that is far longer than a line of seventy-eight characters may be.
#. From the code
#: src/*.c:1
#, c-format
msgctxt "menu"
msgid "open %s"
msgstr ""

msgid "done"
msgstr ""
"fer"
"tig"

#, fuzzy
#| msgid "saved"
msgid "save"
msgstr "sichern"

#, c-format
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#| msgid "a"
msgid "a\\n"
"b"
msgstr ""
"""
TEMPLATE_HEADER = """#, fuzzy
msgid ""
msgstr ""
"Language: \\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"
"""
TRANSLATIONS = {"open %s": "%s öffnen", "one file": "eine Datei", "%d files": "%d Dateien", "a\nb": 'ä\n"b"'}


def compile_with_msgfmt(path):
    """Validate the catalog at `path` with gettext, and return the path of the compiled file."""
    path.with_suffix(".mo").write_bytes(run_msgfmt(path.read_bytes(), "--use-fuzzy"))
    return path.with_suffix(".mo")


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_po_translation_changes_only_empty_entries(write_file, line_ending):
    outcome = translate_file(write_file("de.po", (HEADER + BODY).replace("\n", line_ending)), TRANSLATIONS)
    expected = (
        BODY.replace("#, c-format", "#, fuzzy, c-format")
        .replace('%s"\nmsgstr ""', '%s"\nmsgstr "%s öffnen"')
        .replace('[0] ""', '[0] "eine Datei"')
        .replace('[1] ""', '[1] "%d Dateien"')
        .replace('#| msgid "a"', '#, fuzzy\n#| msgid "a"')
    )
    assert outcome.output_text == (HEADER + expected + '"ä\\n"\n"\\"b\\""\n').replace("\n", line_ending)
    run_msgfmt(outcome.output_path.read_text().encode(), "--use-fuzzy")


def test_po_post_editing_changes_only_fuzzy_entries(write_file):
    outcome = post_edit_file(write_file("de.po", HEADER + BODY), {"sichern": "speichern"})
    assert outcome.output_text == (HEADER + BODY).replace("sichern", "speichern")


@pytest.mark.parametrize(
    "language, forms",
    [
        ("de", ["eine Datei", "%d Dateien"]),
        ("ja", ["%d Dateien"]),
        ("pl", ["eine Datei", "%d Dateien", "%d Dateien"]),
        ("rus_Cyrl", ["%d Dateien"] * 3),
    ],
)
@pytest.mark.parametrize("header", [TEMPLATE_HEADER, ""], ids=["template", "no header"])
def test_pot_translation_adds_language_and_plural_forms(write_file, tmp_path, header, language, forms):
    outcome = translate_file(write_file("x.pot", header + BODY), TRANSLATIONS, tmp_path / "x.po", ("en", language))
    assert read_translations(outcome.output_path)["one file"] == forms
    assert f'"Language: {language[:2]}\\n"' in outcome.output_text
    assert "charset=UTF-8" in outcome.output_text
    compile_with_msgfmt(outcome.output_path)


def test_po_python_format_plural_keeps_positional_argument(write_file):
    outcome = translate_file(write_file("de.po", HEADER + BODY.replace("c-format", "python-format")), TRANSLATIONS)
    assert 'msgstr[0] "%d Dateien"' in outcome.output_text
    compile_with_msgfmt(outcome.output_path)


def test_po_writer_converts_charset_to_utf_8(write_file):
    text = (HEADER.replace("UTF-8", "ISO-8859-1") + BODY.replace("sichern", "prüfen")).encode("latin-1")
    output_text = post_edit_file(write_file("de.po", text), {"prüfen": "„prüfen“"}).output_text
    assert "charset=UTF-8" in output_text
    assert "„prüfen“" in output_text
    assert output_text.index("X-Tool") < output_text.index("Language")


@pytest.mark.parametrize(
    "flag, source, text, expected",
    [
        ("c", "%s has %d%%", "%d%% hat %s", "%2$d%% hat %1$s"),
        ("c", "%s", "%s 5 % mehr", None),
        ("c", "%'d of %<PRIu64>", "%'d von %<PRIu64>", "%'d von %<PRIu64>"),
        ("python", "%s has %d", "%d hat %s", None),
        ("python", "%(a)s has %(b)d", "%(b)d hat %(a)s", "%(b)d hat %(a)s"),
        ("python-brace", "{a} {b}", "{b} {a}", "{b} {a}"),
        ("python-brace", "{a}", "{a} }", None),
        ("qt", "%1 %2", "%2", None),
        ("c", "%s has %d", "%2$d hat %1$s", "%2$d hat %1$s"),
        ("c", "%s has %d", "%1$d hat %2$s", None),
        ("possible-c", "%s", "x", None),
        ("python-brace", "{size:.{digits}f}", "{size:.{Ziffern}f}", None),
        ("java", "The user {0}", "L'utilisateur {0}", "L''utilisateur {0}"),
        ("java", "''{0}''", "'{0}'", None),
        ("java", "{0,choice,0#no file|1<{0} files}", *["{0,choice,0#keine Datei|1<{0} Dateien}"] * 2),
        ("go", "%[1]s of %[2]d", "%[2]d von %[1]s", "%[2]d von %[1]s"),
        ("go", "%+v: %w", "%w: %+v", None),
        ("rust", "{:?} is {name}", "{:?} ist {Name}", None),
        ("future", "%s {a}", "{a}", None),
        ("no-c", "5 % of", "5 % von", "5 % von"),
        ("no-c", "a\n", "b", None),
    ],
)
def test_repair_format_string_matches_source_arguments(flag, source, text, expected):
    assert repair_format_string(source, text, [f"{flag}-format"]) == expected


def test_po_writer_skips_invalid_format_string_with_warning(write_file):
    outcome = translate_file(
        write_file("de.po", HEADER + BODY), TRANSLATIONS | {"open %s": "öffnen", "%d files": "%s Dateien"}
    )
    assert len(outcome.warnings) == 2
    assert "Datei" not in outcome.output_text
    assert "öffnen" not in outcome.output_text
    compile_with_msgfmt(outcome.output_path)


@pytest.mark.parametrize(
    "content, languages, message",
    [
        (HEADER + BODY, ("en", "fr"), "its Language is de"),
        (TEMPLATE_HEADER + BODY, (None, None), "no Plural-Forms; pass --target_lang"),
        (HEADER + '\nmsgid "a"\nmsgtxt "b"\n', (None, None), "de.po, line 10: broken gettext syntax"),
        (HEADER + '\nmsgid "a"\n', (None, None), "broken gettext syntax"),
        (HEADER + '\nmsgid "a"\nmsgstr "cut o', (None, None), "broken gettext syntax"),
        (HEADER + '\nmsgid "\\q"\nmsgstr ""', (None, None), r"line 9: .* invalid escape sequence \\q"),
        (HEADER.replace("UTF-8", "EUC-TW"), (None, None), "charset EUC-TW is not supported"),
        (HEADER.encode("utf-16"), (None, None), "is UTF-16"),
        (HEADER.replace(": de", ": zh_TW"), ("en", "zho_Hans"), "its Language is zh-TW"),
        (HEADER.replace(": de", ": sr@latin"), ("en", "srp_Cyrl"), "its Language is sr-Latn"),
        ((HEADER + '\nmsgid "ü"\nmsgstr ""').encode("latin-1"), (None, None), "not in its header's charset"),
    ],
)
def test_po_reader_rejects_invalid_catalog(write_file, content, languages, message):
    with pytest.raises(InputError, match=message):
        translate_file(write_file("de.po", content), str, languages=languages)


def test_po_and_mo_load_as_corpora(write_file):
    path = write_file(
        "de.po", translate_file(write_file("x.po", HEADER + BODY), TRANSLATIONS).output_text.replace("fuzzy, ", "")
    )
    pairs = {("open %s", "%s öffnen"), ("done", "fertig"), ("one file", "eine Datei"), ("%d files", "%d Dateien")}
    assert set(read_corpus_cells(path, "translation")) == pairs
    compiled_pairs = set(read_corpus_cells(compile_with_msgfmt(path), "translation", "en", "de"))
    assert compiled_pairs == pairs | {("save", "sichern"), ("a\nb", 'ä\n"b"')}
    with pytest.raises(InputError, match="only read as a corpus"):
        translate_file(path.with_suffix(".mo"), str)


def test_po_versions_load_as_triplets(write_file):
    before_review = translate_file(write_file("x.po", HEADER + BODY), TRANSLATIONS)
    after_review_path = write_file(
        "after.po", before_review.output_text.replace("fuzzy, ", "").replace("%s öffnen", "Öffne %s")
    )
    assert read_corpus_cells(f"{before_review.output_path},{after_review_path}", "post-editing") == [
        ("open %s", "%s öffnen", "Öffne %s"),
        ("one file", "eine Datei", "eine Datei"),
        ("%d files", "%d Dateien", "%d Dateien"),
    ]


def test_po_segments_have_context_plural_index_and_languages(write_file):
    document = open_document(write_file("de.po", HEADER + '"X-Source-Language: en_US\\n"\n' + BODY), {})
    assert document.declared_languages == ("en-US", "de")
    assert [segment.metadata[:2] for segment in document.iterate_segments()] == [
        ("menu", None),
        (None, None),
        (None, None),
        (None, 0),
        (None, 1),
        (None, None),
    ]


def test_po_writer_keeps_charset_that_can_encode_the_result(write_file):
    content = (PO_HEADER.replace("; charset=UTF-8", ";charset=ISO-8859-1") + 'msgid "a"\nmsgstr "ä\\366"\n').encode(
        "latin-1"
    )
    path = write_file("de.po", content + b'msgid "b"\nmsgstr ""\n')
    assert translate_file(path, {"b": "ü"}).output_path.read_bytes().startswith(content)
    converted_path = translate_file(path, {"b": "„ü“"}, path.with_name("utf-8.po")).output_path
    assert read_translations(converted_path) == {"a": ["äö"], "b": ["„ü“"]}


def test_po_writer_keeps_escapes_of_other_plural_forms(write_file):
    entry = 'msgid "a"\nmsgid_plural "b"\nmsgstr[0] "\\al\\303\\266schen"\n'
    outcome = translate_file(write_file("de.po", PO_HEADER + entry + 'msgstr[1] ""'), {"b": "\x1b[1m"})
    assert outcome.output_text == f'{PO_HEADER}#, fuzzy\n{entry}msgstr[1] "\\033[1m"'


def test_po_writer_keeps_duplicate_header_fields_and_unusual_rule(write_file):
    fields = '"X: a\\n"\n"#-#-# b.po\\n"\n"X: b\\n"\n"Plural-Forms: nplurals=3; plural=(n==0 ? 2 : n != 1);;\\n"\n'
    outcome = translate_file(write_file("de.po", f'msgid ""\nmsgstr ""\n{fields}{BODY}'), TRANSLATIONS)
    assert fields in outcome.output_text
    assert len(read_translations(outcome.output_path)["one file"]) == 3


def test_po_writer_replaces_only_its_own_comments(write_file):
    entry = '# Anna: check\n#. code\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n'
    first_path = write_results(write_file("de.po", PO_HEADER + entry), lambda _: create_result("b", ["x\ny"], 12.34))
    notes = "# hf-evalmt: warning: x y\n# hf-evalmt: expected_ter: 12.3\n"
    assert first_path.read_text() == PO_HEADER + entry.replace("#. ", f"{notes}#. ")
    assert write_results(first_path, lambda _: create_result("b")).read_text() == PO_HEADER + entry


def test_po_writer_labels_comments_of_plural_forms(write_file):
    entry = '#, fuzzy\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] "a"\nmsgstr[1] "c"\n'
    old_notes = "# hf-evalmt: msgstr[0]: warning: x\n# hf-evalmt: msgstr[1]: warning: x\n"
    output_path = write_results(write_file("de.po", PO_HEADER + old_notes + entry), lambda _: create_result("c", ["y"]))
    assert output_path.read_text() == PO_HEADER + old_notes.replace("[1]: warning: x", "[1]: warning: y") + entry


@pytest.mark.parametrize(
    "text, needs_review, expected_prefix",
    [
        ("b", None, ""),
        ("c", None, "#, fuzzy\n"),
        ("b", False, "# hf-evalmt: needs_review: false\n"),
        ("c", False, "# hf-evalmt: needs_review: false\n#, fuzzy\n"),
        ("b", True, "# hf-evalmt: needs_review: true\n#, fuzzy\n"),
    ],
)
def test_po_include_translated_marks_changed_or_doubtful_entries_fuzzy(write_file, text, needs_review, expected_prefix):
    path = write_file("de.po", PO_HEADER + 'msgid "a"\nmsgstr "b"\n')
    output_path = write_results(path, lambda _: create_result(text, needs_review=needs_review), include_translated=True)
    assert output_path.read_text() == f'{PO_HEADER}{expected_prefix}msgid "a"\nmsgstr "{text}"\n'


def test_po_writer_routes_rejected_result_to_review(write_file):
    path = write_file("de.po", PO_HEADER + '#, fuzzy, c-format\nmsgid "a %s"\nmsgstr "b %s"\n')
    assert "needs_review: true" in write_results(path, lambda _: create_result("b", needs_review=False)).read_text()


def test_po_writer_warns_of_unchanged_draft_with_other_directives(write_file):
    path = write_file("de.po", PO_HEADER + '#, fuzzy, c-format\nmsgid "a %s"\nmsgstr "b %d"\n')
    assert "# hf-evalmt: warning: its format directives" in post_edit_file(path, str).output_text


def test_po_translation_merges_into_existing_output(write_file):
    kept_text = HEADER + '\n# Anna\nmsgid "save"\nmsgstr  "Speichern"\n\nmsgid "removed"\nmsgstr "entfernt"\n'
    other_entries = '\n# Ben\nmsgctxt "menu"\nmsgid "open %s"\nmsgstr ""\n\n#~ msgid "done"\n#~ msgstr ""\n#~ "Ende"\n'
    output_path = write_file("de.po", kept_text + other_entries)
    template = (TEMPLATE_HEADER + BODY).replace('"fer"\n"tig"\n', "").replace("sichern", "")
    outcome = translate_file(write_file("x.pot", template), TRANSLATIONS, output_path)
    assert outcome.output_text.startswith(kept_text + "\n# Ben\n")
    assert sorted(outcome.input_texts) == sorted(TRANSLATIONS)
    assert read_translations(output_path)["done"] == ["Ende"]
    compile_with_msgfmt(output_path)
    assert translate_file(output_path.with_name("x.pot"), {}, output_path).output_text == outcome.output_text


@pytest.mark.parametrize(
    "process_file, existing_text, message",
    [
        (translate_file, HEADER + '\nmsgid "one file"\nmsgstr "Datei"\n', "line 9: its msgid_plural differs"),
        (translate_file, HEADER.replace(": de", ": fr"), "its Language is fr"),
        (translate_file, "not a catalog", "out.po, line 1: broken gettext syntax"),
        (post_edit_file, HEADER + '\nmsgid "save"\nmsgstr "Speichern"\n', "out.po, line 9: has a translation"),
    ],
)
def test_po_existing_output_is_kept_if_it_cannot_be_merged(write_file, process_file, existing_text, message):
    output_path = write_file("out.po", existing_text)
    with pytest.raises(InputError, match=message):
        process_file(write_file("x.po", HEADER + BODY), str, output_path)
    assert output_path.read_text() == existing_text


def test_po_post_editing_replaces_its_earlier_output(write_file):
    path = write_file("de.po", HEADER + BODY)
    post_edit_file(path, {"sichern": "eins"})
    assert read_translations(post_edit_file(path, {"sichern": "zwei"}).output_path)["save"] == ["zwei"]
