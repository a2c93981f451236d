"""The `analyze` command: tables and plots for one model on one corpus."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from datasets import Dataset
from transformers import PreTrainedConfig

from ..atomic_io import check_outputs
from ..data.corpus import POST_EDITING, TRANSLATION, list_corpus_files, load_corpus
from ..data.preprocessing import encode_corpus
from ..engines.model_loading import load_model
from ..engines.model_resolution import is_post_editor, resolve_model
from ..errors import InputError
from ..inference.post_editing.post_editor import PostEditor
from ..inference.translator import Translator
from ..metrics.corpus_scores import METRIC_NAMES, score_corpus
from ..metrics.word_metrics import (
    compute_copying_accuracy,
    compute_ngram_accuracy,
    compute_prediction_accuracy,
    compute_word_labels,
)
from ..models import EvalMTForConditionalGeneration
from .output_directory import OUTPUT_FILE_NAMES, check_replaceable, publish_outputs
from .plots import plot_curves, plot_heat_map
from .post_editing import compute_heat_map, read_tags
from .translation import compute_embedding_cosine, evaluate_teacher_forcing

type Tables = dict[str, dict[str, dict[str, float]]]  # [table][row][column]


@dataclass
class AnalysisConfig:
    """The flags of the command, which `hf-evalmt analyze --help` describes."""

    model: str
    data: str
    output_dir: str
    tokenized: bool = False
    source_lang: str | None = None
    target_lang: str | None = None
    source_column: str | None = None
    mt_column: str | None = None
    target_column: str | None = None
    embeddings: str | None = None
    tags: str | None = None
    line: int | None = None
    device: str | None = None


def _load_analysis_corpus(config: AnalysisConfig, task: str, model_config: PreTrainedConfig) -> Dataset:
    source_lang = config.source_lang or model_config.source_lang
    target_lang = config.target_lang or model_config.target_lang
    return load_corpus(
        config.data,
        task,
        source_lang,
        target_lang,
        source_column=config.source_column,
        mt_column=config.mt_column,
        target_column=config.target_column,
    )


def _analyze_translator(config: AnalysisConfig, model_directory: Path) -> Tables:
    languages = (config.source_lang, config.target_lang)
    model, tokenizer = load_model(model_directory, config.device, languages)
    if not isinstance(model, EvalMTForConditionalGeneration):
        field_names = ("source_lang", "target_lang", "source_prefix")
        settings = {name: value for name in field_names if (value := getattr(model.config, name, None))}
        model = EvalMTForConditionalGeneration.from_translator(model, use_evaluator=False, **settings)
    corpus = _load_analysis_corpus(config, TRANSLATION, model.config)
    encoded_corpus = encode_corpus(corpus, tokenizer, model.config, config.data)
    if config.embeddings:
        embedding_directory = resolve_model(config.embeddings, post_editor=False)
        embedding_model, embedding_tokenizer = load_model(embedding_directory, config.device, languages)
    else:
        embedding_model, embedding_tokenizer = model, tokenizer
    hypotheses = Translator(model_directory, device=config.device, languages=languages)(list(corpus["src"]))
    references = list(corpus["tgt"])
    scores = score_corpus(hypotheses, [references], model.config.target_lang, config.tokenized)
    cosine = compute_embedding_cosine(embedding_model, embedding_tokenizer, hypotheses, references)
    return {
        "scores": {"output": {name: scores[name] for name in METRIC_NAMES}},
        "teacher_forcing": evaluate_teacher_forcing(model, tokenizer, encoded_corpus, config.tokenized),
        "fluency_and_faithfulness": {"output": compute_ngram_accuracy(hypotheses, references) | {"cosine": cosine}},
    }


def _analyze_post_editor(config: AnalysisConfig, model_directory: Path, heat_map_path: Path) -> Tables:
    post_editor = PostEditor(model_directory, device=config.device, languages=(config.source_lang, config.target_lang))
    model, tokenizer = load_model(model_directory, config.device)
    corpus = _load_analysis_corpus(config, POST_EDITING, model.config)
    line_numbers, sources, mts, references = (list(corpus[name]) for name in ("line", "src", "mt", "pe"))
    if config.line is not None and config.line not in line_numbers:
        raise InputError(f"{config.data}: has no segment at line {config.line}")
    label_sets = {"copy_labels": compute_word_labels(mts, references)}
    if config.tags:
        label_sets["tags"] = read_tags(config.tags, mts)

    results = list(post_editor.stream(zip(sources, mts, strict=True)))
    hypotheses = [result.text for result in results]
    scores = score_corpus(hypotheses, [references], model.config.target_lang, config.tokenized, baseline=mts)
    tables: Tables = {
        "scores": {
            "output": {name: scores[name] for name in METRIC_NAMES},
            "unedited": scores["baseline"],
            "p_value": scores["p_values"],
        },
        "editing": {"output": scores["segments"] | compute_copying_accuracy(hypotheses, references, mts)},
    }
    if model.config.use_predictor:
        word_scores = [result.word_scores() for result in results]
        tables["prediction"] = {
            f"{name}_at_{threshold}": compute_prediction_accuracy(word_scores, labels, threshold)
            for name, labels in label_sets.items()
            for threshold in (0.5, model.config.tag_threshold)
        }

    if config.line is None:  # prefer the first segment that was decoded and edited
        example = max(results, key=lambda result: (result.fallback is None, result.text != result.mt))
    else:
        example = results[line_numbers.index(config.line)]
    plot_heat_map(compute_heat_map(model, tokenizer, example.source, example.mt, example.text), heat_map_path)
    return tables


def _format_cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.2f}" if value > 1 else f"{value:.3f}"


def _render_markdown(tables: Tables) -> str:
    lines = []
    for title, rows in tables.items():
        columns = list(next(iter(rows.values())))
        lines += [f"## {title.capitalize()}", "", f"| | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
        for name, row in rows.items():
            cells = [_format_cell(row[column]) for column in columns]
            lines.append(f"| {name} | {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines).replace("_", " ")


def _validate_task_flags(config: AnalysisConfig, is_post_editing: bool) -> None:
    """Raise `InputError` for a flag that applies only to the other type of model."""
    invalid_flags = ("embeddings",) if is_post_editing else ("tags", "line")
    required_model_type = "translator" if is_post_editing else "post-editor"
    for name in invalid_flags:
        if getattr(config, name) is not None:
            raise InputError(f"{config.model}: --{name} is for a {required_model_type}")


def run_analysis(config: AnalysisConfig) -> str:
    """Write the analysis to `config.output_dir`, and return its tables as Markdown."""
    model_directory = resolve_model(config.model, post_editor=None)
    is_post_editing = is_post_editor(model_directory)
    _validate_task_flags(config, is_post_editing)
    output_directory = Path(config.output_dir)
    output_directory.mkdir(parents=True, exist_ok=True)
    input_paths = [*list_corpus_files(config.data), config.tags]
    check_outputs([output_directory / name for name in OUTPUT_FILE_NAMES], input_paths)
    check_replaceable(output_directory)
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        if is_post_editing:
            tables = _analyze_post_editor(config, model_directory, staging_directory / "attention.svg")
        else:
            tables = _analyze_translator(config, model_directory)
        log_path = model_directory / "training_log.json"
        if log_path.exists():
            plot_curves(json.loads(log_path.read_bytes()), staging_directory / "curves.svg")
        markdown = _render_markdown(tables)
        (staging_directory / "analysis.json").write_bytes(json.dumps(tables, indent=1).encode())
        (staging_directory / "analysis.md").write_bytes(markdown.encode())
        publish_outputs(staging_directory, output_directory)
    return markdown
