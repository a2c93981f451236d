"""XLIFF attributes that restrict translation, review notes and states, existing outputs, and TMX languages."""

import pytest

from hf_evalmt import InputError
from hf_evalmt.formats.registry import open_document
from hf_evalmt.text.segment_metadata import SegmentMetadata
from tests.support.bilingual_files import create_result, write_results
from tests.support.format_stubs import post_edit_file, translate_file

DECLARATION = "<?xml version='1.0' encoding='UTF-8'?>\n"
TWO_SEGMENTS = '<seg-source><mrk mtype="seg">a.</mrk> <mrk mtype="seg">b.</mrk></seg-source>'


def build_version_1(body):
    return (
        f'{DECLARATION}<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file original="a" source-language="en" target-language="de"><body>{body}</body></file></xliff>\n'
    )


def build_unit(content, attributes=""):
    return build_version_1(f'<trans-unit id="u"{attributes}>{content}</trans-unit>')


def build_version_2(content, attributes=""):
    return (
        f'{DECLARATION}<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" '
        'xmlns:slr="urn:oasis:names:tc:xliff:sizerestriction:2.0" version="2.0" srcLang="en" trgLang="de">'
        f'<file id="f"><unit id="u"{attributes}>{content}</unit></file></xliff>\n'
    )


def build_tmx(*tags):
    variants = "".join(f'<tuv xml:lang="{tag}"><seg>{tag}</seg></tuv>' for tag in tags)
    return f'<tmx><header srclang="{tags[0]}"/><body><tu>{variants}</tu></body></tmx>'


def read_segments(path, languages=(None, None)):
    return list(open_document(path, {}, languages).iterate_segments())


def test_xliff_markers_without_ids_are_all_translated(write_file):
    outcome = translate_file(write_file("a.xlf", build_unit(f"<source>a. b.</source>{TWO_SEGMENTS}")), str.upper)
    assert [segment.target for segment in read_segments(outcome.output_path)] == ["A.", "B."]


@pytest.mark.parametrize(
    "target", ['<target equiv-trans="no"/>', '<target equiv-trans="no">b</target>', '<target xml:lang="fr"/>']
)
def test_xliff_reader_skips_targets_that_are_not_translations_into_its_language(write_file, target):
    assert read_segments(write_file("a.xlf", build_unit(f"<source>a</source>{target}"))) == []


def test_xliff_language_defaults_to_xml_lang(write_file):
    job = build_unit('<source>a</source><target xml:lang="fr"/>').replace(' target-language="de"', "")
    assert open_document(write_file("a.xlf", job), {}).declared_languages == ("en", "fr")
    with pytest.raises(InputError, match="target-language is fr, not de"):
        translate_file(write_file("a.xlf", job), str.upper)


def test_xliff_marker_overrides_untranslatable_unit(write_file):
    segments = '<segment><source>ls <mrk id="m" translate="yes">show</mrk></source></segment>'
    segments += "<segment><source>cd</source></segment>"
    path = write_file("a.xlf", build_version_2(segments, ' translate="no"'))
    outcome = translate_file(path, {"<x1/><g2>show</g2>": "<x1/><g2>zeigen</g2>"})
    assert '<target>ls <mrk id="m" translate="yes">zeigen</mrk></target>' in outcome.output_text


@pytest.mark.parametrize("state", ["new", "needs-translation"])
def test_xliff_stale_target_is_translated_and_archived(write_file, state):
    old_target = f'<target state="{state}">[TODO]</target>'
    outcome = translate_file(write_file("a.xlf", build_unit(f"<source>a</source>{old_target}")), str.upper)
    assert outcome.output_text == build_unit(
        '<source>a</source><target state="needs-review-translation">A</target>'
        f'<alt-trans alttranstype="previous-version">{old_target}</alt-trans>'
    )


def test_xliff_archived_target_includes_its_segmented_source(write_file):
    old_target = '<target state="new"><mrk mtype="seg">x</mrk> <mrk mtype="seg">y</mrk></target>'
    path = write_file("a.xlf", build_unit(f"<source>a. b.</source>{TWO_SEGMENTS}{old_target}"))
    assert translate_file(path, str.upper).output_text.count(f"{TWO_SEGMENTS}{old_target}</alt-trans>") == 1


def test_xliff_codes_match_by_id_whatever_their_native_code(write_file):
    source = '<source><x id="S" equiv-text="&lt;b>"/>a<x id="E" equiv-text="&lt;/b>"/><x id="L" ctype="lb"/></source>'
    target = '<target><x id="S" equiv-text="&lt;b>a&lt;/b>"/>a<x id="E"/><x id="L"/></target>'
    (segment,) = read_segments(write_file("a.xlf", build_unit(source + target)))
    assert segment.target == segment.source == "<g1>a</g1><br2/>"


@pytest.mark.parametrize(
    "job, expected",
    [
        (
            build_unit("<source>a</source>", ' resname="ok" maxwidth="20" size-unit="char"'),
            [SegmentMetadata("ok", None, 20)],
        ),
        (build_unit("<source>a</source>", ' maxwidth="20"'), [SegmentMetadata()]),
        (build_unit("<source>a</source>", ' maxbytes="9"'), [SegmentMetadata(None, None, 9, "byte")]),
        (
            build_version_1(
                f'<group maxwidth="21" size-unit="char"><trans-unit><source/>{TWO_SEGMENTS}</trans-unit></group>'
            ),
            [SegmentMetadata(max_length=10)] * 2,
        ),
        (
            build_version_2("<segment><source>a</source></segment>", ' name="ok" slr:sizeRestriction="5,30"'),
            [SegmentMetadata("ok", None, 30)],
        ),
        (build_version_2("<segment><source>a</source></segment>", ' slr:sizeRestriction="35,*"'), [SegmentMetadata()]),
    ],
    ids=["maxwidth", "pixels", "maxbytes", "group", "2.0", "unlimited"],
)
def test_xliff_segments_have_resource_name_and_length_limit(write_file, job, expected):
    assert [segment.metadata for segment in read_segments(write_file("a.xlf", job))] == expected


@pytest.mark.parametrize(
    "job, successor, expected_notes",
    [
        (
            build_unit(
                '\n <source>a</source>\n <target>b</target>\n <note from="Anna">c</note>\n <x xmlns="urn:x"/>\n'
            ),
            "<x ",
            '<note from="hf-evalmt" annotates="target">warning: &lt;b&gt;</note>\n ',
        ),
        (
            build_version_2('<x xmlns="urn:x"/><originalData/><segment><source>a</source><target>b</target></segment>'),
            "<originalData",
            '<notes><note category="hf-evalmt" appliesTo="target">warning: &lt;b&gt;</note></notes>',
        ),
        (
            build_version_2("<notes><note>c</note></notes><segment><source>a</source><target>b</target></segment>"),
            "</notes>",
            '<note category="hf-evalmt" appliesTo="target">warning: &lt;b&gt;</note>',
        ),
    ],
    ids=["1.2", "2.0", "2.0 with notes"],
)
def test_xliff_writer_replaces_only_its_own_notes(write_file, job, successor, expected_notes):
    first_path = write_results(write_file("a.xlf", job), lambda _: create_result("b", ["<b>"]))
    assert first_path.read_text() == job.replace(successor, expected_notes + successor)
    assert write_results(first_path, lambda _: create_result("b")).read_text() == job


@pytest.mark.parametrize(
    "state, text, needs_review, expected_state",
    [
        ("translated", "b", None, 'state="translated">'),
        ("translated", "b", False, 'state="translated">'),
        ("translated", "b", True, 'state="needs-review-translation">'),
        ("translated", "c", None, 'state="needs-review-translation">'),
        ("translated", "c", False, 'state="translated" state-qualifier="mt-suggestion">'),
        ("needs-review-translation", "b", False, 'state="translated" state-qualifier="mt-suggestion">'),
    ],
)
def test_xliff_1_state_follows_review_decision(write_file, state, text, needs_review, expected_state):
    path = write_file("a.xlf", build_unit(f'<source>a</source><target state="{state}">b</target>'))
    assert expected_state in write_results(path, lambda _: create_result(text, needs_review=needs_review)).read_text()


@pytest.mark.parametrize("needs_review, substate", [(True, "needs-review"), (False, "review-optional")])
def test_xliff_2_substate_follows_review_decision(write_file, needs_review, substate):
    path = write_file("a.xlf", build_version_2("<segment><source>a</source><target>b</target></segment>"))
    output_text = write_results(path, lambda _: create_result("c", needs_review=needs_review)).read_text()
    assert f'<segment state="translated" subState="hf-evalmt:{substate}">' in output_text


def test_xliff_unit_needs_review_if_any_segment_does(write_file):
    target = TWO_SEGMENTS.replace("seg-source", "target").replace(".<", "!<")
    path = write_file("a.xlf", build_unit(f"<source>a. b.</source>{TWO_SEGMENTS}{target}"))
    output_text = write_results(
        path, lambda segment: create_result("c", needs_review=segment.source == "a.")
    ).read_text()
    assert 'state="needs-review-translation"' in output_text
    assert ">segment 2: needs_review: false<" in output_text


def test_xliff_translation_continues_existing_output(write_file):
    units = '<trans-unit id="1"><source>a</source>{}</trans-unit><trans-unit id="2"><source>b</source></trans-unit>'
    reviewed_content = '<target state="final">c</target><note>Anna</note>'
    output_path = write_file("out.xlf", build_version_1(units.format(reviewed_content)))
    outcome = translate_file(write_file("a.xlf", build_version_1(units.format(""))), str.upper, output_path)
    assert outcome.input_texts == ["b"]
    assert reviewed_content in outcome.output_text


@pytest.mark.parametrize("process_file", [translate_file, post_edit_file])
def test_xliff_existing_output_with_other_translations_is_not_replaced(write_file, process_file):
    existing_text = build_unit('<source>old</source><target state="translated">alt</target>')
    output_path = write_file("out.xlf", existing_text)
    with pytest.raises(InputError, match=r"out\.xlf, line 2: has a translation"):
        process_file(write_file("a.xlf", build_unit("<source>a</source><target>b</target>")), str.upper, output_path)
    assert output_path.read_text() == existing_text


@pytest.mark.parametrize("needs_review", [None, False, True])
def test_xliff_post_editing_replaces_its_earlier_output(write_file, needs_review):
    path = write_file("a.xlf", build_unit("<source>a</source><target>b</target>"))
    output_path = write_results(path, lambda _: create_result("c", needs_review=needs_review))
    assert ">B</target>" in post_edit_file(path, str.upper, output_path).output_text


@pytest.mark.parametrize(
    "language, expected", [("zh", "zh-CN"), ("zho_Hant", "zh-TW"), ("deu_Latn", "de-DE"), ("de_DE", "de-DE")]
)
def test_tmx_reader_selects_variant_by_language_and_script(write_file, language, expected):
    path = write_file("a.tmx", build_tmx("en-US", "zh-TW", "zh-CN", "de-DE"))
    assert read_segments(path, ("eng_Latn", language))[0][1:3] == ("en-US", expected)


@pytest.mark.parametrize(
    "tags, languages, expected",
    [
        (("en-US", "de-DE"), (None, None), ("en-US", "de-DE")),
        (("en-US", "de-DE"), ("de", None), ("de-DE", "en-US")),
        (("en", "de", "fr"), (None, None), ("en", None)),
    ],
)
def test_tmx_declares_its_languages_if_unambiguous(write_file, tags, languages, expected):
    assert open_document(write_file("a.tmx", build_tmx(*tags)), {}, languages).declared_languages == expected


def test_open_xml_reports_nul_character_in_one_line(write_file):
    with pytest.raises(InputError, match=r"line 2: broken XML: .*\Z"):
        read_segments(write_file("a.xlf", build_unit("<source>\0</source>")))
