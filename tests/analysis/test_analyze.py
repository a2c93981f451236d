import json

import pytest
from lxml import etree

from hf_evalmt.analysis.plots import plot_heat_map
from hf_evalmt.analysis.post_editing import HeatMap, compute_heat_map
from hf_evalmt.analysis.translation import compute_embedding_cosine
from hf_evalmt.engines.model_loading import load_model


def read_svg_texts(path):
    return {element.text.strip() for element in etree.parse(path).iter("{*}text")}


def build_analyze_argv(model, corpus, output_directory, *flags):
    return ["analyze", model, "--data", corpus / "test", "--output_dir", output_directory, *flags]


def run_analyze(run_cli, model, corpus, output_directory, *flags):
    """Run `analyze` successfully, and return its tables."""
    result = run_cli(*build_analyze_argv(model, corpus, output_directory, *flags))
    assert result.code == 0
    assert result.out == (output_directory / "analysis.md").read_text()
    return json.loads((output_directory / "analysis.json").read_text())


def test_analyze_writes_translator_tables_and_curves(run_cli, translator, corpus, tmp_path):
    tables = run_analyze(run_cli, translator, corpus, tmp_path)
    assert tables["teacher_forcing"]["translator"]["token_accuracy"] > 80
    assert tables["teacher_forcing"]["evaluator"]["token_accuracy"] > 80
    similarity = tables["fluency_and_faithfulness"]["output"]
    assert similarity["1gram_accuracy"] > 80
    assert 0.8 < similarity["cosine"] < 1.001
    assert {"phase switch", "translation", "evaluation", "guidance", "BLEU"} <= read_svg_texts(tmp_path / "curves.svg")


def test_analyze_gives_exported_translator_same_row_without_evaluator(run_cli, translator, corpus, tmp_path):
    assert run_cli("export", translator, tmp_path / "export").code == 0
    flags = ["--source_lang", "en", "--target_lang", "de", "--embeddings", translator]
    actual = run_analyze(run_cli, tmp_path / "export", corpus, tmp_path / "a", *flags)["teacher_forcing"]
    expected = run_analyze(run_cli, translator, corpus, tmp_path / "b")["teacher_forcing"]
    assert actual == {"translator": expected["translator"]}


def test_embedding_cosine_depends_on_words_but_not_order(translator):
    model, tokenizer = load_model(translator)
    assert compute_embedding_cosine(model, tokenizer, ["drei eins"], ["eins drei"]) == pytest.approx(1)
    assert compute_embedding_cosine(model, tokenizer, ["acht"], ["eins drei"]) < 0.9
    assert compute_embedding_cosine(model, tokenizer, [""], ["eins drei"]) == 0


def test_analyze_writes_post_editor_tables_and_heat_map(run_cli, post_editor, corpus, write_file, tmp_path):
    mts = (corpus / "test.mt").read_text().splitlines()
    inverted_tags = ["OK " + " ".join("OK OK" if word == "zwo" else "BAD OK" for word in mt.split()) for mt in mts]
    tags_path = write_file("inverted.tags", "\n".join(inverted_tags) + "\n\n")
    tables = run_analyze(run_cli, post_editor, corpus, tmp_path, "--tags", tags_path)
    assert tables["scores"]["output"]["ter"] < tables["scores"]["unedited"]["ter"]
    assert tables["editing"]["output"]["copying_accuracy"] > 90
    assert tables["prediction"]["copy_labels_at_0.5"]["mcc"] > 0.9
    assert tables["prediction"]["tags_at_0.5"]["mcc"] < -0.9
    assert {"zwo", "zwei", "Copy scores"} <= read_svg_texts(tmp_path / "attention.svg")


def test_heat_map_has_one_row_per_output_token(post_editor):
    heat_map = compute_heat_map(*load_model(post_editor), "one two", "eins zwo", "eins zwei drei")
    assert heat_map.mt_tokens == ["eins", "zwo", "</s>"]
    assert [len(row) for row in heat_map.attention_weights] == [3, 3, 3, 3]
    assert heat_map.copy_scores[0] > 0.5
    assert heat_map.copy_scores[1] < 0.5


def test_plot_heat_map_escapes_tokens(tmp_path):
    tokens = ["$x^$", "<script>", "鹿", "a\x00"]
    plot_heat_map(HeatMap(tokens, ["a"], [[0.25] * 4], None), tmp_path / "map.svg")
    assert {*tokens[:3], "a?"} <= read_svg_texts(tmp_path / "map.svg")


@pytest.mark.parametrize("line_count, message", [(40, "line 1: expected OK or BAD"), (1, "has 1 lines")])
def test_analyze_rejects_invalid_tags(run_failing_cli, post_editor, corpus, write_file, tmp_path, line_count, message):
    tags_path = write_file("tags", "OK\n" * line_count)
    assert message in run_failing_cli(*build_analyze_argv(post_editor, corpus, tmp_path, "--tags", tags_path))


def test_analyze_rejects_invalid_line_flag(run_failing_cli, post_editor, translator, corpus, tmp_path):
    assert "no segment at line 99" in run_failing_cli(*build_analyze_argv(post_editor, corpus, tmp_path, "--line", 99))
    message = run_failing_cli(*build_analyze_argv(translator, corpus, tmp_path, "--line", 1))
    assert "--line is for a post-editor" in message


def test_analyze_keeps_user_file_with_output_name(run_failing_cli, translator, corpus, write_file, tmp_path):
    user_file = write_file("analysis.md", "my notes")
    message = run_failing_cli(*build_analyze_argv(translator, corpus, tmp_path))
    assert "analysis.md: is not as analyze wrote it" in message
    assert list(tmp_path.iterdir()) == [user_file]
    assert user_file.read_text() == "my notes"


def test_analyze_replaces_only_unmodified_analysis(run_cli, run_failing_cli, post_editor, translator, corpus, tmp_path):
    assert "editing" in run_analyze(run_cli, post_editor, corpus, tmp_path)
    assert "editing" not in run_analyze(run_cli, translator, corpus, tmp_path)
    assert not (tmp_path / "attention.svg").exists()
    with (tmp_path / "analysis.md").open("a") as file:
        file.write("my notes")
    assert "analysis.md: is not as" in run_failing_cli(*build_analyze_argv(translator, corpus, tmp_path))
