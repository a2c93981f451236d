import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_evalmt import PostEditor
from hf_evalmt.engines.protocols import NEVER_EDIT, SearchResult
from hf_evalmt.inference import batching
from hf_evalmt.inference.post_editing.result import PostEdit
from tests.support.corpora import ENGLISH, generate_triplets
from tests.support.engine_stubs import stub_search_result

SAMPLE_ROWS = [*generate_triplets(6, 3), ("", "", ""), ("a", " ", ""), ("-", "-", "")]


@pytest.fixture(scope="module")
def editor(post_editor):
    return PostEditor(post_editor, fp32=True)


def test_post_editor_tags_words_even_if_it_never_edits(post_editor):
    [result] = PostEditor(post_editor, conservativeness=NEVER_EDIT, fp32=True).stream([("one two", "eins zwo")])
    assert result.text == "eins zwo"
    assert result.get_tags(0.5) == ["OK", "BAD"]


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"batch_size": 1}], ids=str)
def test_post_editor_solves_the_synthetic_task(post_editor, options):
    sources, mts, references = zip(*generate_triplets(40, 7), strict=True)
    outputs = PostEditor(post_editor, **options)(sources, mts)
    assert sum(map(str.__eq__, mts, references)) == 27
    assert sum(map(str.__eq__, outputs, references)) >= 37


@settings(max_examples=25)
@given(st.lists(st.sampled_from(SAMPLE_ROWS), max_size=12))
def test_post_editor_keeps_the_input_order_across_chunks(editor, rows):
    expected = [editor([source], [mt])[0] for source, mt, _ in rows]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(batching, "MAX_CHUNK_ROWS", 5)
        assert editor([source for source, _, _ in rows], [mt for _, mt, _ in rows]) == expected


@pytest.mark.parametrize("mt", ["", " ", "-", "Maß :  7 m² … 鹿 🙂 C:\\tmp {x}", "eins </s> <pad>"])
def test_post_editor_returns_unedited_text_unchanged(editor, monkeypatch, mt):
    eos_token_id = editor.engine.info.eos_token_id

    def copy_mt_tokens(input_ids, **_):
        return [SearchResult(row[row.index(eos_token_id) + 1 :], True, 99.0, None) for row in input_ids]

    monkeypatch.setattr(editor.engine, "search_batch", copy_mt_tokens)
    assert editor(["one"], [mt]) == [mt]


def test_post_editor_preserves_out_of_vocabulary_characters(editor):
    assert editor(["one two"], ["eins zwo 鹿 🙂 m²"])[0].endswith(" 鹿 🙂 m²")


def test_post_editor_edits_and_scores_each_sentence_around_markup(editor):
    [result] = editor.stream([("one <b>two</b> three\n~two four", "eins  <b>zwo</b> drei \n~zwo vier")])
    assert result.text == "eins  <b>zwei</b> drei \n~zwei vier"
    assert result.warnings == []
    assert result.get_tags(editor.engine.info.tag_threshold) == ["OK", "BAD", "OK", "BAD", "OK"]


@pytest.mark.parametrize(
    "source, mt, expected_tags",
    [
        ("", "eins drei", ["BAD", "BAD"]),
        ("one\n" + "two " * 1100, "eins\n" + "zwei " * 1100, ["OK", "BAD"]),
        ("one", "鹿", ["BAD"]),
        ("%s", "%s", ["OK"]),
    ],
    ids=["no source", "too long", "out of vocabulary", "no words"],
)
def test_post_editor_tags_skipped_words_as_bad(editor, source, mt, expected_tags):
    [result] = editor.stream([(source, mt)])
    assert result.get_tags(0.5)[:2] == expected_tags
    assert result.text == mt


def test_post_editor_flags_a_missing_placeholder(editor):
    [result] = editor.stream([("one three {name}", "eins drei")])
    assert result.to_dict()["warnings"] == ["the mt lacks the source's {name}"]


@pytest.mark.parametrize(
    "output_parts, expected",
    [
        (["eins zwei drei"], "eins zwei drei vier fünf sechs sieben acht"),
        (["eins zwei drei vier", None, "sechs sieben acht"], "eins zwei drei vier fünf sechs sieben acht"),
        (["eins zwei drei vier fünf sechs sieben acht acht acht acht"], "eins zwei drei vier fünf sechs sieben acht"),
        ([], "eins zwo drei vier fünf sechs sieben acht"),
    ],
    ids=["omission", "unknown token", "repetition", "empty"],
)
def test_post_editor_rejects_only_the_invalid_edits(editor, monkeypatch, output_parts, expected):
    stub_search_result(editor, monkeypatch, *output_parts)
    assert editor([" ".join(ENGLISH)], ["eins zwo drei vier fünf sechs sieben acht"]) == [expected]


def test_post_editor_returns_the_mt_and_warns_if_the_search_does_not_finish(editor, monkeypatch, caplog):
    stub_search_result(editor, monkeypatch, "eins", finished=False)
    assert editor(["one two"], ["eins zwo"]) == ["eins zwo"]
    assert "segment 1: kept the mt" in caplog.text


def test_post_editor_splits_a_batch_after_an_out_of_memory_error(editor, monkeypatch):
    sources, mts, _ = zip(*generate_triplets(9, 3), strict=True)
    expected = editor(sources, mts)
    original_search_batch = editor.engine.search_batch

    def search_small_batch(input_ids, **options):
        if len(input_ids) >= 3:
            torch.empty(2**50)  # raises torch's out-of-memory error
        return original_search_batch(input_ids, **options)

    monkeypatch.setattr(editor.engine, "search_batch", search_small_batch)
    assert editor(sources, mts) == expected


@given(st.text("ab 猫", max_size=12), st.text("ab 猫", max_size=12))
def test_post_edit_edits_turn_the_mt_into_the_text(mt, text):
    edited_text = mt
    for start, end, replacement in reversed(PostEdit("", mt, text).edits):
        edited_text = edited_text[:start] + replacement + edited_text[end:]
    assert edited_text == text


def test_post_editor_rejects_invalid_arguments(editor):
    with pytest.raises(TypeError, match="list of strings"):
        editor("one", "abc")
    with pytest.raises(ValueError, match="2 sources but 1 mts"):
        editor(["a", "b"], ["c"])


def test_conservativeness_applies_to_each_sentence(post_editor):
    def post_edit(conservativeness):
        editor = PostEditor(post_editor, fp32=True, conservativeness=conservativeness)
        return next(editor.stream([("one two\ntwo four six", "eins zwo\nzwo vier sechs")]))

    total_gain = post_edit(1e6).gain  # exact, since no sentence reaches the threshold
    assert post_edit(None).text.count("zwo") == 0
    assert post_edit(total_gain / 2).text.count("zwo") == 1


def test_exact_match_replaces_the_mt(post_editor, write_file):
    memory_path = write_file("m.tsv", "src\tmt\tpe\none two\tx\teins beide\ntwo <x1/>\tx\tohne\n")
    pairs = [("one two", " eins zwo"), ("two four", "zwo vier"), ("two <x1/>", "zwei <x1/>")]
    results = list(PostEditor(post_editor, fp32=True, memory=memory_path).stream(pairs))
    assert [result.text for result in results[:2]] == [" eins beide", "zwei vier"]
    assert results[0].get_tags(0.5) == ["OK", "BAD"]
    assert [result.to_dict().get("from_memory") for result in results] == [True, None, None]
