import json

import pytest

from hf_evalmt import InputError
from hf_evalmt.data.corpus import list_corpus_files, read_corpus_languages
from hf_evalmt.formats.document import SegmentResult
from hf_evalmt.formats.json_resources.resource_file import ResourceFile, detect_path_language
from hf_evalmt.formats.json_resources.syntax_tree import parse_json, render_json
from hf_evalmt.formats.registry import OutputTarget, open_document, open_parallel_files
from hf_evalmt.formats.segment_matching import match_segments
from hf_evalmt.formats.tables.columns import HYPOTHESIS_COLUMNS, MT_COLUMNS, REFERENCE_COLUMNS, SOURCE_COLUMNS
from hf_evalmt.inference.document_job import POST_EDIT_TASK, DocumentJob
from tests.support.format_stubs import StubModel, post_edit_file, read_corpus_cells, translate_file

PAIR_SPEC = {"source": SOURCE_COLUMNS, "target": MT_COLUMNS}


@pytest.fixture
def open_pair(write_file):
    def open_files(source_text, mt_text, mt_name="de.json"):
        return open_parallel_files([write_file("en.json", source_text), write_file(mt_name, mt_text)], PAIR_SPEC)

    return open_files


def post_edit_document(document, output_path, transform=str.upper):
    DocumentJob(document, output_path, POST_EDIT_TASK).run(StubModel(transform, ("en", "de")))
    return output_path.read_bytes().decode()


def list_pairs(document):
    return [(segment.key, segment.source, segment.target) for segment in document.iterate_segments()]


@pytest.mark.parametrize(
    "text", ["{}", "[ ]", '{ "a" :\t1.50e3 ,"b\\"\\\\":[null,{ },"\\u00e4\\/"]\r\n}', '{"a": "}", "a": ",:"}']
)
def test_syntax_tree_renders_parsed_text(text):
    assert render_json(parse_json(text, "t.json")) == text


@pytest.mark.parametrize(
    "path, expected",
    [
        ("de.json", "de"),
        ("app_de_AT.arb", "de-AT"),
        ("messages.zh-Hant.json", "zh-Hant"),
        ("locales/fr/hr.json", "fr"),
        ("mt.json", None),
        ("sign_in.json", None),
        ("ml/source.json", None),
    ],
)
def test_detect_path_language_reads_only_locale_codes(path, expected):
    assert detect_path_language(path) == expected


def test_post_edit_changes_only_edited_strings(open_pair, tmp_path):
    mt_text = '\ufeff{\r\n\t"n": 1.50,\r\n\t"l": ["x", true],\r\n\t"m": {"b": "y\\/"},\r\n\t"old": "z"\r\n}'
    document = open_pair('{"m.b": "b", "new": "c", "l": ["a", true], "n": 1}', mt_text)
    assert list_pairs(document) == [("l.0", "a", "x"), ("m.b", "b", "y/")]
    output_text = post_edit_document(document, tmp_path / "out.json", {"x": 'ä"', "y/": "y/"})
    assert output_text == mt_text.replace('"x"', '"ä\\""')


def test_post_edit_keeps_ascii_escaping(open_pair, tmp_path):
    output_text = post_edit_document(open_pair('{"a": "a"}', '{"a": "\\u00e4"}'), tmp_path / "out.json")
    assert output_text == '{"a": "\\u00c4"}'


def test_post_edit_writes_keys_to_records(open_pair, tmp_path):
    output_text = post_edit_document(open_pair('{"a": {"b": "s"}}', '{"a": {"b": "t"}}'), tmp_path / "out.jsonl")
    assert json.loads(output_text) == {"key": "a.b", "src": "s", "mt": "t", "pe": "T", "warnings": []}


def test_pairing_logs_keys_that_one_side_lacks(open_pair, caplog):
    list_pairs(open_pair('{"a": "s", "new": "s"}', '{"a": "t", "old": "t"}'))
    assert [message.rpartition(": ")[2] for message in caplog.messages] == ["'old'", "'new'"]


@pytest.mark.parametrize(
    "source, target, expected_sources",
    [
        ({"f_one": "1", "f_other": "n"}, ["f_one", "f_few", "f_many"], ["1", "n", "n"]),
        ({"f_one": "1", "f_other": "n"}, ["f_other"], ["n"]),
        ({"f": "1", "f_plural": "n"}, ["f_0", "f_1", "f_2"], ["1", "n", "n"]),
    ],
)
def test_pairing_matches_plural_forms(open_pair, caplog, source, target, expected_sources):
    document = open_pair(json.dumps(source), json.dumps(dict.fromkeys(target, "t")))
    assert [segment.source for segment in document.iterate_segments()] == expected_sources
    assert not caplog.messages


def test_last_duplicate_key_wins(open_pair, tmp_path, caplog):
    document = open_pair('{"a": "s"}', '{"a": "x",\n"a": "y"}')
    assert post_edit_document(document, tmp_path / "out.json") == '{"a": "x",\n"a": "Y"}'
    assert "de.json, line 1: the key 'a' is repeated on line 2" in caplog.text


@pytest.mark.parametrize(
    "mt_text, message",
    [
        ('{\n"a": "b",\n}', "de.json, line [23], column .*: broken JSON"),
        ("", "de.json, line 1, column 1: broken JSON"),
        ('["a"]', "must be one JSON object"),
        ('{"b": "t"}', "shares no key"),
        ('{"a": "\\ud800"}', "line 1: 'a' has an unpaired surrogate"),
        (b'{\n"a": "\xdf"}', "line 2: not UTF-8"),
        ('{"a":' * 200 + "1" + "}" * 200, "nested more than 100 levels"),
        ('{"@@locale": "fr", "a": "t"}', "its language is fr, not de"),
    ],
    ids=lambda value: value[:20],
)
def test_post_edit_rejects_invalid_file(open_pair, tmp_path, mt_text, message):
    with pytest.raises(InputError, match=message):
        post_edit_document(open_pair('{"a": "s"}', mt_text), tmp_path / "out.json")


def test_post_edit_needs_both_files(write_file):
    with pytest.raises(InputError, match="give --src with --mt"):
        post_edit_file(write_file("de.json", '{"a": "t"}'), str)


def test_post_edit_refuses_to_drop_translations_of_output(open_pair, write_file):
    with pytest.raises(InputError, match="has a translation of 'b'"):
        post_edit_document(open_pair('{"a": "s"}', '{"a": "t"}'), write_file("out.json", '{"b": "x"}'))


def test_translate_keeps_layout_and_other_values(write_file, tmp_path):
    text = '\ufeff{\n    "$schema": "s",\n    "a": "x",\n\n    "b": {"c": ["y", 2, {}], "d": "", "e": null}\n}\n'
    outcome = translate_file(write_file("en.json", text), str.upper, tmp_path / "de.json")
    assert outcome.output_text == text.replace('"x"', '"X"').replace('"y"', '"Y"')


def test_translate_fills_only_what_output_lacks(write_file):
    source = {"a": "a", "b": "b", "c": {"d": "d"}, "e": "e", "f": {"g": "g"}, "h": "h"}
    output_path = write_file("de.json", '{\r\n\t"old": "1",\r\n\t"a": "2",\r\n\t"e": "",\r\n\t"f.g": "3"\r\n}')
    outcome = translate_file(write_file("en.json", json.dumps(source, indent=2)), str.upper, output_path)
    expected = {"old": "1", "a": "2", "b": "B", "c": {"d": "D"}, "e": "E", "h": "H", "f.g": "3"}
    assert outcome.output_text == json.dumps(expected, indent="\t").replace("\n", "\r\n")


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("fr.json", '{"a": "x"}', "its language is fr, not de"),
        ("de.json", '{"a": {"b": "x"}}', "'a' has another type"),
        ("de.json", '{"a": "x"', "broken JSON"),
    ],
)
def test_translate_leaves_unsuitable_output_unchanged(write_file, name, content, message):
    output_path = write_file(name, content)
    with pytest.raises(InputError, match=message):
        translate_file(write_file("en.json", '{"a": "s"}'), str.upper, output_path)
    assert output_path.read_text() == content


def test_translate_adds_plural_forms_of_target_language(write_file, tmp_path):
    path = write_file("en.json", '{"f_one": "a", "f_other": "b", "gender_other": "c"}')
    outcome = translate_file(path, str.upper, tmp_path / "pl.json", ("en", "pl"))
    expected = {"f_one": "A", "f_few": "B", "f_many": "B", "f_other": "B", "gender_other": "C"}
    assert list(json.loads(outcome.output_text).items()) == list(expected.items())
    assert len(outcome.warnings) == 2


def test_translate_sets_arb_locale_and_keeps_metadata(write_file, tmp_path):
    source = {"@@locale": "en", "a": "x {n}", "@a": {"description": "d", "placeholders": {"n": {"type": "int"}}}}
    outcome = translate_file(
        write_file("app_en.arb", json.dumps(source)), {"x {n}": "y {n}"}, tmp_path / "app_de_AT.arb"
    )
    assert outcome.output_text == json.dumps(source | {"@@locale": "de_AT", "a": "y {n}"})


def test_translate_omits_failed_translation(write_file, tmp_path):
    document = open_document(write_file("en.arb", '{"a": "x", "@a": {}}'), {"source": SOURCE_COLUMNS})
    with OutputTarget(document, tmp_path / "de.arb", "mt").open_writer() as write_segment:
        write_segment(next(document.iterate_segments()), SegmentResult("x", ["is the same as the source"], dict))
    assert (tmp_path / "de.arb").read_text() == "{}"


def test_match_segments_pairs_resources_by_key(write_file):
    document = open_document(write_file("h.json", '{"a": "1", "f_many": "2"}'), {"target": HYPOTHESIS_COLUMNS})
    references = open_document(write_file("r.json", '{"f_other": "F", "a": "A"}'), {"target": REFERENCE_COLUMNS})
    matches = match_segments(document, list(document.iterate_segments()), references)
    assert [segment.target for segment in matches] == ["A", "F"]


@pytest.mark.parametrize(
    "corpus, pattern",
    [
        ("app", "app.{}.json"),
        ("l10n/app", "l10n/app_{}.arb"),
        ("l10n", "l10n/app_{}.arb"),
        ("data", "data/{}.json"),
        ("data", "data/{}/common.json"),
        ("en.json,de.json", "{}.json"),
    ],
)
def test_corpus_pairs_resource_files(tmp_path, monkeypatch, corpus, pattern):
    monkeypatch.chdir(tmp_path)
    for language, text in {"en": '{"a": "Yes", "b": "No"}', "de": '{"b": "", "a": "Ja"}', "fr": '{"a": "Oui"}'}.items():
        path = tmp_path / pattern.format(language)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert read_corpus_cells(corpus, "translation", "en", "de") == [("Yes", "Ja")]
    assert read_corpus_languages(corpus, "translation", "en", "de") == ("en", "de")
    assert pattern.format("de") in map(str, list_corpus_files(corpus))


def test_corpus_reads_triplets_from_three_resource_files(write_file):
    corpus = ",".join(str(write_file(f"{name}.json", f'{{"k": "{name}"}}')) for name in ("en", "mt", "de"))
    assert read_corpus_cells(corpus, "post-editing") == [("en", "mt", "de")]
    assert read_corpus_languages(corpus, "post-editing") == ("en", "de")


@pytest.mark.parametrize("template", ["{0}\n{0}\n", "[\n{0},\n{0}]"])
def test_corpus_reads_json_file_of_records(write_file, template):
    path = write_file("train.json", template.format('{"translation": {"de": "Ja", "en": "Yes"}}'))
    assert read_corpus_cells(path, "translation", "en", "de") == [("Yes", "Ja")] * 2


@pytest.mark.parametrize(
    "directory_name, message_key, expected_keys",
    [
        ("_locales", "message", ["save.message"]),
        ("lang", "defaultMessage", ["save.defaultMessage"]),
        ("lang", "message", ["save.message", "save.description"]),
    ],
)
def test_resource_file_skips_descriptions_for_translators(tmp_path, directory_name, message_key, expected_keys):
    path = tmp_path / directory_name / "messages.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"save": {message_key: "Save", "description": "A button"}}))
    assert [message.key for message in ResourceFile(path).list_messages()] == expected_keys
