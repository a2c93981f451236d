import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from hf_evalmt import PostEditor
from hf_evalmt.cli.main import main
from hf_evalmt.engines.protocols import NEVER_EDIT, SearchResult, TokenLogProbs
from hf_evalmt.inference.post_editing.word_alignment import EmbeddingAligner
from hf_evalmt.text.edits import Edit
from hf_evalmt.training.post_editing import hint_sampler
from tests.support.corpora import LEXICON, build_train_argv, generate_lexicon_triplets, write_corpus
from tests.support.engine_stubs import stub_search_result

# A small model learns the word alignment of 34 words in fewer steps than that of 100.
SMALL_LEXICON = dict(list(LEXICON.items())[::3])
SOURCES, MTS, _ = map(list, zip(*generate_lexicon_triplets(30, 5, SMALL_LEXICON), strict=True))
MODEL_WITHOUT_HINTS = Path(__file__).parents[1] / "models" / "released" / "format-2" / "post-editor"
# With the default probabilities, too few rows have a hint that requires an edit for a short run to converge.
HINT_PROBABILITIES = {
    "_TERM_PROBABILITY": 0.6,
    "_INPUT_SUBSTITUTION_PROBABILITY": 0.1,
    "_SYNTHETIC_MATCH_PROBABILITY": 0.25,
    "_RETRIEVED_MATCH_PROBABILITY": 0.05,
}


@pytest.fixture(scope="module")
def hint_model(tmp_path_factory):
    """A post-editor trained on triplets alone. Their edits are unpredictable, so only hints make it edit."""
    generate_rows = partial(generate_lexicon_triplets, lexicon=SMALL_LEXICON)
    directory = write_corpus(tmp_path_factory.mktemp("hints"), train_count=2000, generate=generate_rows)
    flags = ["--max_steps", 400, "--learning_rate", 0.005, "--max_tokens", 320, "--eval_strategy", "no"]
    flags += ["--encoder_layers", 2, "--identity_fraction", 0]  # few rows have an edit to learn from
    with (
        patch.multiple(hint_sampler, **HINT_PROBABILITIES),
        patch("hf_evalmt.text.terminology.lexicon._FREQUENT_WORD_FRACTION", 1.0),  # every word can be a term
    ):
        assert main(build_train_argv("post-editing", directory, directory / "model", *flags)) == 0
    return directory / "model"


@pytest.fixture
def without_meaning_checks(monkeypatch):
    """The words of the `post_editor` fixture are numerals, which no edit could otherwise replace."""
    monkeypatch.setattr("hf_evalmt.text.validation.edit_filter.worsens_meaning", lambda *_: False)


def test_hint_model_returns_its_input_without_hints(hint_model):
    assert PostEditor(hint_model, fp32=True)(SOURCES, MTS) == MTS


def test_termbase_term_replaces_the_translation_of_its_source_word(hint_model):
    correct_count = 0
    for source, mt, target_term in zip(SOURCES, MTS, reversed(SMALL_LEXICON.values()), strict=False):
        source_term = source.split()[1]
        [result] = PostEditor(hint_model, termbase={source_term: target_term}, fp32=True).stream([(source, mt)])
        has_warning = f"lacks the term {target_term}, for {source_term}" in result.warnings
        assert has_warning == (target_term not in result.text.split())
        correct_count += result.text == mt.replace(SMALL_LEXICON[source_term], target_term)
    # A model this small has no word alignment. A random position would be correct in fewer than 10 of 30 rows.
    assert correct_count >= 15


def test_memory_reloads_and_its_fuzzy_matches_are_followed(hint_model, write_file):
    editor = PostEditor(hint_model, memory=write_file("m.tsv", "src\ttgt\nother\twords\n"), fp32=True)
    assert editor(SOURCES, MTS) == MTS
    first_word = min(SMALL_LEXICON)
    entries = [
        f"{first_word} {source.partition(' ')[2]}\t{SMALL_LEXICON[first_word]} {mt.partition(' ')[2]} rara"
        for source, mt in zip(SOURCES, MTS, strict=True)
    ]
    write_file("m.tsv", "\n".join(["src\ttgt", *entries]))
    assert sum(text == f"{mt} rara" for text, mt in zip(editor(SOURCES, MTS), MTS, strict=True)) >= 24


def test_memory_keeps_its_entries_when_its_file_becomes_invalid(post_editor, write_file, caplog):
    memory_path = write_file("m.tsv", "src\ttgt\none\tein\n")
    editor = PostEditor(post_editor, memory=memory_path, fp32=True)
    memory_path.write_text("src\ttgt\nhalf a ro")
    os.utime(memory_path, (1, 1))
    assert editor(["one"], ["eins"]) == ["ein"]
    assert "using its previous entries" in caplog.text


@pytest.mark.usefixtures("without_meaning_checks")
def test_only_term_edits_bypass_conservativeness(post_editor, monkeypatch):
    editor = PostEditor(post_editor, termbase={"four": "sieben"}, conservativeness=NEVER_EDIT, fp32=True)
    stub_search_result(editor, monkeypatch, "eins zwei drei sieben")
    [result] = editor.stream([("one two three four", "eins zwo drei vier")])
    assert result.text == "eins zwo drei sieben"
    assert result.warnings[0].startswith("check the terms")


@pytest.mark.usefixtures("without_meaning_checks")
def test_edit_that_removes_a_term_is_rejected(post_editor, monkeypatch):
    editor = PostEditor(post_editor, termbase={"two": "zwo"}, conservativeness=None, fp32=True)
    stub_search_result(editor, monkeypatch, "eins zwei drei acht")
    assert editor(["one two three four"], ["eins zwo drei vier"]) == ["eins zwo drei acht"]


def test_termbase_ignores_placeholders(post_editor):
    [result] = PostEditor(post_editor, termbase={"one": "uno"}, fp32=True).stream([("three {one}", "drei {one}")])
    assert result.warnings == []


def test_exact_match_without_a_term_is_flagged_but_unchanged(post_editor, write_file):
    memory_path = write_file("m.tsv", "src\ttgt\none\tein\n")
    [result] = PostEditor(post_editor, termbase={"one": "uno"}, memory=memory_path, fp32=True).stream([("one", "eins")])
    assert result.text == "ein"
    assert result.warnings == ["lacks the term uno, for one"]


def test_model_without_hint_support_warns_and_flags_missing_terms(run_cli, write_file):
    output_path = write_file("o.jsonl", "")
    flags = ["--src", write_file("s", "one two\n"), "--mt", write_file("m", "eins zwo\n"), "--output", output_path]
    result = run_cli(
        "post-edit", MODEL_WITHOUT_HINTS, *flags, "--fp32", "--termbase", write_file("t.tsv", "one\tuno\n")
    )
    record = json.loads(output_path.read_bytes())
    assert "trained without hints" in result.err
    assert record["warnings"] == ["lacks the term uno, for one"]
    assert record["pe"] == "eins zwei"
    assert record["expected_ter"] is None


def test_post_edit_command_rejects_the_termbase_as_output(run_failing_cli, post_editor, write_file):
    termbase_path = write_file("t.txt", "one\tuno\n")
    flags = ["--src", write_file("s", "one\n"), "--mt", write_file("m", "eins\n"), "--termbase", termbase_path]
    assert "t.txt" in run_failing_cli("post-edit", post_editor, *flags, "--output", termbase_path)
    assert termbase_path.read_text() == "one\tuno\n"


@pytest.mark.parametrize("first_output", ["eins zwei drei", "eins zwei acht"], ids=["omitted", "misaligned"])
@pytest.mark.usefixtures("without_meaning_checks")
def test_missing_term_is_forced_at_the_aligned_word(post_editor, monkeypatch, first_output):
    editor = PostEditor(post_editor, termbase={"two": "acht"}, conservativeness=None, fp32=True)
    engine = editor.engine
    engine.info = replace(engine.info, aligns_words=True)
    decoded_prefixes = []

    def search_batch(input_ids, target_prefixes, **_):
        decoded_prefixes.extend(engine.tokenizer.decode(list(prefix)) for prefix in target_prefixes)
        outputs = ["eins acht drei" if prefix else first_output for prefix in target_prefixes]
        return [
            SearchResult(token_ids, True, None, None, similarity_matrix=np.eye(3))
            for token_ids in engine.tokenizer.encode(outputs)
        ]

    monkeypatch.setattr(engine, "search_batch", search_batch)
    assert editor(["one two three"], ["eins zwei drei"]) == ["eins acht drei"]
    assert decoded_prefixes == ["", "eins acht"]


def test_torch_and_onnx_engines_agree_on_hints_and_target_prefixes(post_editor):
    results = []
    for fp32 in (True, False):
        engine = PostEditor(post_editor, fp32=fp32).engine
        hint_ids, prefix_ids = engine.tokenizer.encode(["two = acht", "eins acht"])
        input_ids = engine.tokenizer.encode_pair("one two three", "eins zwei drei").ids + hint_ids
        [result] = engine.search_batch([input_ids], 2, None, [prefix_ids[:-1]])
        assert engine.tokenizer.decode(result.token_ids).startswith("eins acht")
        assert result.similarity_matrix.shape == (3, 3)
        results.append(result)
    torch_result, onnx_result = results
    assert torch_result.token_ids == onnx_result.token_ids
    assert np.allclose(torch_result.similarity_matrix.tolist(), onnx_result.similarity_matrix.tolist(), atol=1e-4)


@pytest.mark.parametrize("replacement, is_accepted", [("Raster", False), ("Rasterelement", True)])
def test_aligned_span_rejects_a_term_that_replaces_an_entire_compound(replacement, is_accepted):
    source_token_spans = [(0, 5), (6, 13), (14, 17)]
    mt_token_spans = [(0, 8), (8, 15), (16, 20)]
    aligner = EmbeddingAligner(np.eye(3), source_token_spans, mt_token_spans, "Tabellenelement eins")
    aligned_span = aligner.align_phrase((0, 5))
    assert aligned_span.accepts_edits([Edit(0, 15, replacement)], "Raster") == is_accepted
    assert not aligned_span.accepts_edits([Edit(16, 20, replacement)], "Raster")


@pytest.mark.parametrize("log_prob, is_flagged", [(-0.1, False), (-9.0, True)])
@pytest.mark.usefixtures("without_meaning_checks")
def test_forced_term_is_flagged_if_the_model_doubts_it(post_editor, monkeypatch, log_prob, is_flagged):
    editor = PostEditor(post_editor, termbase={"two": "acht"}, conservativeness=None, fp32=True)
    engine = editor.engine
    engine.info = replace(engine.info, aligns_words=True)

    def search_batch(input_ids, target_prefixes, **_):
        outputs = ["eins acht drei" if prefix else "eins zwei drei" for prefix in target_prefixes]
        return [
            SearchResult(token_ids, True, None, None, [TokenLogProbs(log_prob, -1.0)] * len(token_ids), np.eye(3))
            for token_ids in engine.tokenizer.encode(outputs)
        ]

    monkeypatch.setattr(engine, "search_batch", search_batch)
    [result] = editor.stream([("one two three", "eins zwei drei")])
    assert ("check the term acht: the model doubts that it fits here" in result.warnings) == is_flagged
