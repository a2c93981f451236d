import logging
import random
import re
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from hf_evalmt import InputError, PostEditor, Translator
from hf_evalmt.data.corpus import create_row_reader
from hf_evalmt.formats.bilingual import xliff, xliff_units
from hf_evalmt.formats.bilingual.inline_elements import InlineReader
from hf_evalmt.formats.registry import open_document
from hf_evalmt.inference.document_job import POST_EDIT_TASK, TRANSLATE_TASK
from hf_evalmt.text.codes import CODE, split_inline_codes
from tests.support.format_stubs import post_edit_file, read_corpus_cells, read_corpus_rows, translate_file

XLIFF_1_JOB = """<?xml version='1.0' encoding='UTF-8'?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:x="urn:x" version="1.2">
<file original="app" source-language="en-US" target-language="de-DE"><!-- kept --><body>
<trans-unit id="a"><source>one two three</source>
<target state="translated">eins <g id="1">zwo</g> drei<ph id="2">zwo</ph></target>
<note>zwo</note><x:unknown a="b"/><alt-trans><target>zwo</target></alt-trans></trans-unit>
<trans-unit id="right"><source>one three</source><target state="translated">eins drei</target></trans-unit>
<trans-unit id="final"><source>one two</source><target state="final">eins zwo</target></trans-unit>
<trans-unit id="approved" approved="yes"><source>one two</source><target>eins zwo</target></trans-unit>
<trans-unit id="locked" x:locked="true"><source>one two</source><target>eins zwo</target></trans-unit>
<group translate="no"><trans-unit id="no"><source>one two</source></trans-unit></group>
<trans-unit id="new"><source>one <g id="1">four</g> five</source><note>n</note></trans-unit>
</body></file></xliff>
"""
XLIFF_2_JOB = """<?xml version='1.0' encoding='UTF-8'?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en" trgLang="de"><file id="f">
<unit id="a"><originalData><data id="d">zwo</data></originalData>
<segment><source>one two three</source><target>eins <pc id="1">zwo</pc> drei<ph id="2" dataRef="d"/></target></segment>
<ignorable><source> </source></ignorable>
<segment state="final"><source>one two</source><target>eins zwo</target></segment></unit>
<unit id="no" translate="no"><segment><source>one two</source></segment></unit>
<unit id="new"><segment id="s"><source>one <pc id="1">four</pc> five</source><target/></segment></unit>
</file></xliff>
"""
TMX = """<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx version="1.4"><body>
<tu><tuv lang="en-US"><seg>A <bpt i="1" x="1">&lt;b></bpt>b<ept i="1">&lt;/b></ept><ph>&lt;br></ph>c</seg>
</tuv><tuv lang="DE"><seg>Ä <hi x="1">b</hi><ph>&lt;br></ph>c</seg></tuv></tu>
<tu><tuv xml:lang="en-GB"><seg>C</seg></tuv><tuv xml:lang="fr"><seg>D</seg></tuv></tu></body></tmx>"""
VENDOR_NAMESPACES = (
    'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff" xmlns:m="http://www.memsource.com/mxlf/2.0"'
)
NEEDS_REVIEW = 'state="needs-review-translation"'


def build_xliff_1(*units, header=""):
    body = "\n".join(unit if unit.startswith("<trans") else f"<trans-unit>{unit}</trans-unit>" for unit in units)
    return f'<xliff {VENDOR_NAMESPACES} version="1.2"><file original="a">{header}<body>{body}</body></file></xliff>'


def build_xliff_2(unit, languages='srcLang="en" trgLang="de"'):
    return f'<xliff version="2.0" {languages}><file id="f"><unit id="u">{unit}</unit></file></xliff>'


def format_markers(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in enumerate(texts, 1))


def apply_replacements(job, replacements):
    for old_text, new_text in replacements.items():
        assert old_text in job
        job = job.replace(old_text, new_text)
    return job


@pytest.mark.parametrize(
    "job, replacements",
    [
        (XLIFF_1_JOB, {'"translated">eins <g id="1">zwo': '"needs-review-translation">eins <g id="1">zwei'}),
        (
            XLIFF_2_JOB,
            {
                '<pc id="1">zwo': '<pc id="1">zwei',
                "<segment><source>one two t": '<segment state="translated"><source>one two t',
            },
        ),
    ],
    ids=["1.2", "2.1"],
)
def test_xliff_post_editing_changes_only_open_targets_and_states(job, replacements, write_file):
    assert post_edit_file(
        write_file("job.xlf", job), lambda text: text.replace("zwo", "zwei")
    ).output_text == apply_replacements(job, replacements)


@pytest.mark.parametrize(
    "job, replacements",
    [
        (XLIFF_1_JOB, {"<note>n": f'<target {NEEDS_REVIEW}>eins <g id="1">vier</g> fünf</target><note>n'}),
        (
            XLIFF_2_JOB,
            {"<target/>": '<target>eins <pc id="1">vier</pc> fünf</target>', 'id="s"': 'id="s" state="translated"'},
        ),
    ],
    ids=["1.2", "2.1"],
)
def test_xliff_translation_fills_only_empty_open_targets(job, replacements, write_file):
    translations = {"one <g1>four</g1> five": "eins <g1>vier</g1> fünf"}
    assert translate_file(write_file("job.xliff", job), translations).output_text == apply_replacements(
        job, replacements
    )


def test_translate_xliff_matches_cli_output(run_cli, write_file, translator, tmp_path):
    job = write_file(
        "job.xlf", build_xliff_1('<source>one <g id="1">four</g></source>', "<source>two</source><target>zwo</target>")
    )
    output_path = tmp_path / "translated.xlf"
    Translator(translator, fp32=True).translate_xliff(job, output_path)
    output_text = output_path.read_text("utf-8")
    assert '>eins <g id="1">vier</g></target>' in output_text
    assert run_cli("translate", translator, "--input", job, "--fp32").out == output_text


def test_edit_xliff_matches_cli_output(run_cli, write_file, post_editor, tmp_path):
    job = write_file("job.xlf", build_xliff_1("<source>one two three</source><target>eins zwo drei</target>"))
    output_path = tmp_path / "edited.xlf"
    [result] = PostEditor(post_editor, fp32=True).edit_xliff(job, output_path)
    output_text = output_path.read_text("utf-8")
    assert result.text == "eins zwei drei"
    assert f"<target {NEEDS_REVIEW}>eins zwei drei<" in output_text
    assert run_cli("post-edit", post_editor, "--input", job, "--fp32").out == output_text


@pytest.mark.parametrize(
    "inline_xml, expected_text",
    [
        ('Page <x id="P" equiv-text="{{ p }}"/> of <x id="N"/>', "Page <x1/> of <x2/>"),
        ('three<x id="1" ctype="lb"/>four', "three<br1/>four"),
        ('three<ph id="1" subType="xlf:lb"/>four', "three<br1/>four"),
        ("three<ph>&lt;BR /&gt;</ph>four<ph>&lt;bring&gt;</ph>", "three<br1/>four<x2/>"),
        ('<x id="S" equiv-text="&lt;b&gt;"/>a<x id="C" equiv-text="&lt;/b&gt;"/>', "<g1>a</g1>"),
        ('<bpt id="1">[</bpt>a <sc id="2"/>b<ec startRef="2"/><ept id="1">]</ept>', "<g1>a <g2>b</g2></g1>"),
        ('<bx id="1"/>a<bx id="2"/>b<ex id="1"/>c<ex id="2"/>', "<g1>a<g2>b</g1>c</g3>"),
        ('<it pos="end">]</it>a<!-- note --><g id="1"/>', "</g1>a<g2><g3>"),
        ('a <mrk mtype="protected">b</mrk> <mrk translate="no">c <ph id="1"/></mrk>', "a <x1/> <x2/>"),
        ('a <sm id="1" translate="no"/>b <pc id="2">c</pc><em startRef="1"/> d', "a <x1/> d"),
        ("&lt;x1/&gt; and &lt;g7&gt;<x/>&lt;x1/&gt;", "<x1/> and <x2/><x3/><x4/>"),
    ],
)
def test_inline_reader_types_codes_and_round_trips(inline_xml, expected_text):
    source = etree.fromstring(f"<t>{inline_xml}</t>")
    target = etree.Element("t")
    warnings = []
    tagged_text = InlineReader().read_element(source)
    tagged_text.write_element(target, tagged_text.text, warnings)
    assert tagged_text.text == expected_text
    assert etree.tostring(target) == etree.tostring(source)
    assert warnings == []


@given(st.lists(st.text("ab <&", min_size=1, max_size=4), min_size=7, max_size=7), st.permutations(range(6)))
def test_write_element_keeps_every_code_in_any_order(words, order):
    tagged_text = InlineReader().read_element(
        etree.fromstring('<t><g>a<ph>code</ph></g><bx id="1"/>b<ex id="1"/><x/></t>')
    )
    codes = CODE.findall(tagged_text.text)
    reordered_text = words[0] + "".join(codes[index] + word for index, word in zip(order, words[1:], strict=True))
    target = etree.Element("t")
    warnings = []
    tagged_text.write_element(target, reordered_text, warnings)
    tags = [node.tag for node in target.iterdescendants()]
    assert sorted(tags) == ["bx", "ex", "g", "ph", "x"]
    assert tags.index("bx") < tags.index("ex")
    assert "".join(target.itertext()).replace("code", "") == "".join(words)
    if not warnings:
        assert re.sub(r"\d", "", InlineReader().read_element(target).text) == re.sub(r"\d", "", reordered_text)


@pytest.mark.parametrize(
    "first_can_reorder, second_can_reorder, order", [("yes", "yes", "21"), ("firstNo", "no", "12")]
)
def test_xliff_writer_respects_can_reorder(write_file, first_can_reorder, second_can_reorder, order):
    source = f'<ph id="1" canReorder="{first_can_reorder}"/> deleted <ph id="2" canReorder="{second_can_reorder}"/>'
    outcome = translate_file(
        write_file("j.xlf", build_xliff_2(f"<segment><source>{source}</source></segment>")), lambda _: "<x2/> von <x1/>"
    )
    assert "".join(re.findall(r'ph id="(.)"', outcome.output_text)) == "12" + order
    assert bool(outcome.warnings) == (order == "12")


def test_inline_reader_numbers_codes_equally_in_source_and_target(write_file):
    unit = '<source><x id="a"/> of <x id="b"/></source><target><x id="c"/><x id="b"/> von <x id="a"/></target>'
    [segment] = open_document(write_file("j.xlf", build_xliff_1(unit)), {}).iterate_segments()
    assert segment.source == "<x1/> of <x2/>"
    assert segment.target == "<x3/><x2/> von <x1/>"


def test_xliff_reader_detects_breaks_in_original_data_and_trados_header(write_file):
    data = '<originalData><data id="d">&lt;br/&gt;</data></originalData>'
    header = '<header><sdl:tag id="7"><sdl:ph name="br">&lt;br&gt;</sdl:ph></sdl:tag></header>'
    for job in (
        build_xliff_2(f'{data}<segment><source>a<ph id="1" dataRef="d"/>b</source></segment>'),
        build_xliff_1('<source>a<x id="7"/>b</source>', header=header),
    ):
        assert next(open_document(write_file("j.xlf", job), {}).iterate_segments()).source == "a<br1/>b"


def test_xliff_reader_protects_marked_text_across_segments(write_file):
    unit = (
        '<segment><source>a <sm id="1" translate="no"/>b <sm id="2" translate="yes"/>c</source></segment>'
        '<ignorable><source> <em startRef="2"/></source></ignorable>'
        '<segment><source>d<em startRef="1"/> e</source></segment>'
    )
    outcome = translate_file(write_file("j.xlf", build_xliff_2(unit)), {"a <x1/>c": "A <x1/>C", "<x1/> e": "<x1/> E"})
    assert ["".join(node.itertext()) for node in etree.parse(outcome.output_path).iter("target")] == ["A b C", "d E"]


def test_xliff_writer_warns_of_invalid_characters_and_lost_codes(write_file):
    job = write_file("j.xlf", build_xliff_1("<source>a</source>", "<source>b <x/></source>"))
    outcome = translate_file(job, {"a": "A\x01", "b <x1/>": "B"})
    assert outcome.output_text.count("<target") == 1
    assert "A\ufffd" in outcome.output_text
    assert len(outcome.warnings) == 2


def test_xliff_reader_unwraps_lines_unless_space_is_preserved(write_file):
    source = "<source>Do not\n      unplug it.\nThanks</source>"
    outcome = translate_file(
        write_file("j.xlf", build_xliff_1(source, f'<trans-unit xml:space="preserve">{source}</trans-unit>')), str
    )
    assert outcome.input_texts == ["Do not unplug it.\nThanks", "Do not\n      unplug it.\nThanks"]


@pytest.mark.parametrize(
    "job",
    [
        build_xliff_1('<source>Save</source><target state="new">Save</target>'),
        build_xliff_1('<source>Save</source><target state="needs-translation">Save</target>'),
        build_xliff_1('<trans-unit mq:status="NotStarted"><source>Save</source><target>Save</target></trans-unit>'),
        build_xliff_2('<segment state="initial"><source>Save</source><target>Save</target></segment>'),
        build_xliff_2("<segment><source>Save</source><target>Save</target></segment>"),
    ],
)
def test_xliff_source_copy_in_initial_state_is_only_translated(job, write_file):
    assert ">Sichern</target>" in translate_file(write_file("j.xlf", job), {"Save": "Sichern"}).output_text
    assert post_edit_file(write_file("j.xlf", job), str).input_texts == []


@pytest.mark.parametrize("state", ["", NEEDS_REVIEW, 'state="translated"'])
def test_xliff_source_copy_in_other_state_is_skipped(write_file, state):
    job = write_file("j.xlf", build_xliff_1(f"<source>OK</source><target {state}>OK</target>"))
    assert translate_file(job, str).input_texts == []
    assert post_edit_file(job, str).input_texts == []


def test_trados_states_and_locks_apply_per_segment(write_file):
    match = 'conf="Translated" origin="tm" origin-system="TM" percent="100" text-match="SourceAndTarget"'
    records = ['conf="ApprovedSignOff"', 'conf="ApprovedTranslation"', 'locked="true"', match, 'locked="false"']
    definitions = "".join(f'<sdl:seg id="{mid}" {record}/>' for mid, record in enumerate(records, 1))
    unit = f"<source/><seg-source>{format_markers(*'abcde')}</seg-source><target>{format_markers(*'vwxy', '')}</target>"
    job = write_file("j.sdlxliff", build_xliff_1(f"{unit}<sdl:seg-defs>{definitions}</sdl:seg-defs>"))
    assert format_markers(*"vwxyE") in translate_file(job, {"e": "E"}).output_text
    output_text = post_edit_file(job, {"y": "Y"}).output_text
    assert definitions.replace(match, 'conf="Draft" origin="mt"') in output_text
    assert format_markers(*"vwxY") in output_text
    assert match in post_edit_file(job, {"y": "y"}).output_text


@pytest.mark.parametrize(
    "attributes, expected_attributes",
    [
        ('mq:status="Proofread"', None),
        ('mq:status="Reviewer1Confirmed"', None),
        ('mq:status="PreTranslated" mq:locked="locked"', None),
        ('mq:status="ManuallyConfirmed" mq:percent="101"', 'mq:status="PartiallyEdited"'),
        ('m:confirmed="1" m:trans-origin="tm"', 'm:confirmed="0" m:trans-origin="mt"'),
    ],
)
def test_vendor_states_close_unit_or_reset_on_change(write_file, attributes, expected_attributes):
    target = '<target state-qualifier="exact-match">b</target>'
    job = write_file("j.mqxliff", build_xliff_1(f"<trans-unit {attributes}><source>a</source>{target}</trans-unit>"))
    if expected_attributes is None:  # the unit is closed
        expected = f"{attributes}><source>a</source>{target}"
    else:
        expected = f"{expected_attributes}><source>a</source><target {NEEDS_REVIEW}>B<"
    assert expected in post_edit_file(job, str.upper).output_text


def test_xliff_reader_searches_segment_markers_once(write_file, monkeypatch):
    find_segment_markers = Mock(wraps=xliff.find_segment_markers)
    for module in (xliff, xliff_units):
        monkeypatch.setattr(module, "find_segment_markers", find_segment_markers)
    job = write_file("j.sdlxliff", build_xliff_1(f"<source/><seg-source>{format_markers(*['A.'] * 1000)}</seg-source>"))
    assert (
        f"<target {NEEDS_REVIEW}>{format_markers(*['a.'] * 1000)}</target>"
        in translate_file(job, str.lower).output_text
    )
    assert find_segment_markers.call_count == 3


@pytest.mark.parametrize("language", ["fr", "fra", "fr-CA"])
def test_xliff_reader_rejects_other_target_language(write_file, language):
    job = write_file("j.xlf", XLIFF_2_JOB.replace('"de"', f'"{language}"'))
    with pytest.raises(InputError, match=f"trgLang is {language}, not de"):
        translate_file(job, str)
    with pytest.raises(InputError, match=f"trgLang is {language}, not de"):
        create_row_reader(str(job), "translation", "en", "de")
    assert translate_file(job, str, languages=("eng_Latn", "fra_Latn")).input_texts == ["one <g1>four</g1> five"]


def test_xliff_2_writer_sets_or_requires_target_language(write_file):
    job = write_file("j.xlf", build_xliff_2("<segment><source>a</source></segment>", 'srcLang="en"'))
    assert 'trgLang="de"' in translate_file(job, str, languages=(None, "deu_Latn")).output_text
    with pytest.raises(InputError, match="pass --target_lang"):
        translate_file(job, str, job.with_name("new.xlf"), languages=(None, None))


def test_build_triplets_matches_segments_by_id(write_file):
    reviewed_root = etree.fromstring(XLIFF_1_JOB.replace(">zwo</g>", ">zwei</g>").encode())
    body = reviewed_root[0][1]
    body[:] = reversed(body)
    corpus = f"{write_file('be,fore.xlf', XLIFF_1_JOB)},{write_file('after.xlf', etree.tostring(reviewed_root))}"
    assert read_corpus_rows(corpus, "post-editing")[:2] == [
        (4, ("one two three", "eins <g1>zwo</g1> drei<x2/>", "eins <g1>zwei</g1> drei<x2/>")),
        (7, ("one three", "eins drei", "eins drei")),
    ]


@pytest.mark.parametrize(
    "pending_state, reviewed_state", [("needs-review-translation", "signed-off"), ("translated", "final")]
)
def test_build_triplets_skips_and_logs_unreviewed_units(write_file, caplog, pending_state, reviewed_state):
    caplog.set_level(logging.INFO, "hf_evalmt")
    format_unit = '<source>{}</source><target state="{}">{}</target>'.format
    pending_units = [format_unit(source, pending_state, "mt") for source in "abcd"]
    reviewed_units = [format_unit("a", reviewed_state, "pe"), format_unit("b", reviewed_state, "mt")]
    before_path = write_file("before.xlf", build_xliff_1(*pending_units))
    after_path = write_file("after.xlf", build_xliff_1(*reviewed_units, *pending_units[2:]))
    read_rows = create_row_reader(f"{before_path},{after_path}", "post-editing")
    for _ in range(2):  # the second pass must not log again
        assert list(read_rows()) == [(1, ("a", "mt", "pe")), (2, ("b", "mt", "mt"))]
    assert caplog.messages == [f"{after_path}: left out 2 that still await review: line 3, 4"]


def test_xliff_corpus_excludes_drafts(write_file):
    states = ["new", "needs-review-translation", "translated", "x-checked", "final"]
    job = write_file(
        "j.xlf", build_xliff_1(*(f'<source>{state}</source><target state="{state}">b</target>' for state in states))
    )
    assert [source for source, _ in read_corpus_cells(job, "translation")] == states[2:]


def test_xliff_reader_accepts_duplicate_file_names(write_file):
    def build_job(*targets):
        unit = '<file original="a"><trans-unit id="1"><source>a</source><target>{}</target></trans-unit></file>'
        return f'<xliff version="1.2">{"".join(map(unit.format, targets))}</xliff>'

    before_path = write_file("before.xlf", build_job("b", "c"))
    after_path = write_file("after.xlf", build_job("B", "C"))
    assert read_corpus_cells(f"{before_path},{after_path}", "post-editing") == [("a", "b", "B"), ("a", "c", "C")]


def test_tmx_reader_matches_regions_and_keeps_codes(write_file):
    path = write_file("m.tmx", TMX.encode("utf-16"))
    expected_rows = [(2, ("A <g1>b</g1><br2/>c", "Ä <g1>b</g1><br2/>c")), (4, ("C", ""))]
    assert read_corpus_rows(path, "translation", "en", "de-AT") == expected_rows
    assert read_corpus_rows(path, "translation", "eng", "deu") == expected_rows
    with pytest.raises(InputError, match="no unit has both en and es.*fr"):
        read_corpus_rows(path, "translation", "en", "es")


def scramble_text(text):
    """Return `text` with different words and with its `VALUE` codes shuffled."""
    parts = [f"ü{part.swapcase()}" if isinstance(part, str) else str(part) for part in split_inline_codes(text)]
    value_indices = [index for index, part in enumerate(parts) if part.startswith("<x")]
    shuffled_values = random.Random(0).sample([parts[index] for index in value_indices], len(value_indices))
    for index, value in zip(value_indices, shuffled_values, strict=True):
        parts[index] = value
    return "".join(parts)


def list_inline_elements(element):
    return sorted((str(node.tag), sorted(node.items())) for node in element.iterdescendants())


def extract_skeleton(path):
    """Return everything in the file except what a job may change: targets, states, match origins and its notes."""
    root = etree.parse(path).getroot()
    etree.strip_elements(root, "{*}target", with_tail=False)
    own_elements = "//*[@category='hf-evalmt' or @from='hf-evalmt' or @alttranstype='previous-version']"
    for query in (own_elements, "//*[local-name()='notes' and not(*)]"):
        for element in root.xpath(query):
            element.getparent().remove(element)
    state_tags = ("segment", "seg", "trans-unit")
    return [
        (node.tag, (node.text or "").strip(), node.get("id") if node.tag.endswith(state_tags) else node.items())
        for node in root.iter(etree.Element)
    ]


def verify_xliff_round_trip(path, tree, output_path):
    """Run both tasks on the sample at `path`, and return the number of segments written."""
    output_path.unlink(missing_ok=True)
    post_edit_file(path, str, output_path, (None, None))
    assert etree.tostring(etree.parse(output_path)) == etree.tostring(tree), path
    input_segments = list(open_document(path, {}).iterate_segments())
    needs_target_language = tree.getroot().get("version") >= "2" and not tree.getroot().get("trgLang")
    languages = (None, "de" if needs_target_language else None)
    written_count = 0
    for process_file, task in ((translate_file, TRANSLATE_TASK), (post_edit_file, POST_EDIT_TASK)):
        output_path.unlink()
        warnings = process_file(path, scramble_text, output_path, languages).warnings
        assert all("put back" in warning for warning in warnings), path
        assert extract_skeleton(output_path)[1:] == extract_skeleton(path)[1:], path
        for original, updated in zip(input_segments, open_document(output_path, {}).iterate_segments(), strict=True):
            assert updated.key == original.key, path
            assert updated.source == original.source, path
            if not task.accepts_segment(original):
                assert updated.target == original.target, path
                assert updated.state == original.state, path
                continue
            template = original.format_data.target if task is POST_EDIT_TASK else original.format_data.source
            assert list_inline_elements(updated.format_data.target) == list_inline_elements(template), path
            if "<x" not in updated.target:
                expected_text = scramble_text(original.target if task is POST_EDIT_TASK else original.source)
                assert CODE.sub("", updated.target) == CODE.sub("", expected_text), path
            written_count += 1
    return written_count


def test_xliff_and_tmx_public_samples_round_trip(data_directory, tmp_path):
    paths = sorted((data_directory.parent / "xliff-samples").glob("*/*"))
    if not paths:
        pytest.skip("there is no xliff-samples beside EVALMT_DATA")
    malformed_count = 0
    written_count = 0
    for path in paths:
        try:
            tree = etree.parse(path)
        except etree.XMLSyntaxError:
            with pytest.raises(InputError, match="broken XML"):
                open_document(path, {})
            malformed_count += 1
            continue
        if path.suffix == ".tmx":
            languages = [next(iter(node.values())) for node in next(tree.iter("{*}tu")).iter("{*}tuv")]
            assert any(all(cells) for cells in read_corpus_cells(path, "translation", *languages[:2])), path
        else:
            written_count += verify_xliff_round_trip(path, tree, tmp_path / "out.xlf")
    assert written_count > 2 * len(paths)
    assert malformed_count < len(paths) / 20


@pytest.mark.parametrize("name, root", [("a.xlf", "xliff"), ("a.tmx", "tmx")])
def test_open_xml_reports_line_of_broken_xml_and_external_entities(write_file, name, root):
    secret = write_file("secret.txt", "classified")
    entity = f'<!DOCTYPE {root} [<!ENTITY e SYSTEM "{secret.as_uri()}">]>\n<{root}><tu>&e;</tu></{root}>'
    for content in (f"<{root}>\n<tu></{root}>", entity):
        with pytest.raises(InputError, match=f"{name}, line 2: broken XML") as error_info:
            read_corpus_rows(write_file(name, content), "translation", "en", "de")
        assert "classified" not in str(error_info.value)
