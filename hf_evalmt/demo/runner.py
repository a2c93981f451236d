"""Fine-tune both models on the bundled sample, and show their results on held-out sentences."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ..data.corpus import POST_EDITING, TRANSLATION, create_row_reader
from ..inference.post_editing.post_editor import PostEditor
from ..inference.translator import Translator
from ..metrics.corpus_scores import score_corpus
from ..reports.review import write_report
from ..runner.config import RunConfig
from ..runner.train import run_training
from ..training.arguments import EvalMTTrainingArguments

SAMPLE_DIRECTORY = Path(__file__).parent
EXAMPLE_EDIT_COUNT = 2
# The examples are inputs, each a (source, mt) pair. The outputs are printed as the models return them.
EXAMPLES_BY_TITLE = {
    "A paragraph": (
        "Open the folder. Save your changes. Do not delete the backup.",
        "Öffnen Sie den Ordner. Speichern Sie Ihre Änderungen. Löschen Sie die Sicherung nicht.",
    ),
    "A string with placeholders": (
        "The <b>password</b> for {user} on %s is wrong.",
        "Das <b>Passwort</b> für {user} auf %s ist falsch.",
    ),
    "A sentence from another domain": (
        "Heavy rain delayed the wheat harvest by several weeks.",
        "Starker Regen verzögerte die Weizenernte um mehrere Wochen.",
    ),
}


def _train_model(task: str, backbone: str, model_directory: Path, epoch_count: float) -> None:
    """Fine-tune `backbone` on the sample, unless `model_directory` already holds a model."""
    if (model_directory / "config.json").exists():
        print(f"Using the model already in {model_directory}", file=sys.stderr)
        return
    run_config = RunConfig(
        task=task,
        train=str(SAMPLE_DIRECTORY / "train.tsv"),
        dev=str(SAMPLE_DIRECTORY / "dev.tsv"),
        source_lang="en",
        target_lang="de",
        init_from=backbone,
    )
    # No checkpoints are compared. Calibration scores the post-editor, and the translator is scored after its last step.
    schedule: dict[str, Any] = {"eval_strategy": "no"} if task == POST_EDITING else {"eval_steps": sys.maxsize}
    training_args = EvalMTTrainingArguments(
        str(model_directory),
        num_train_epochs=epoch_count,
        max_tokens=256,
        save_strategy="no",
        logging_strategy="no",
        **schedule,
    )
    with redirect_stdout(sys.stderr):
        run_training(run_config, training_args, {})


def _print_scores(hypotheses_by_system: dict[str, list[str]], references: list[str]) -> None:
    title = f"{len(references)} held-out sentences"
    print(f"\n{title:<34}{'BLEU':>7}{'chrF':>7}{'TER':>7}")
    for system, hypotheses in hypotheses_by_system.items():
        scores = score_corpus(hypotheses, [references], "de")
        print(f"{system:<34}{scores['bleu']:7.1f}{scores['chrf']:7.1f}{scores['ter']:7.1f}")


def _print_example(**text_by_label: str) -> None:
    print()
    for label, text in text_by_label.items():
        print(f"  {label:<12}{text}")


def _print_model_outputs(title: str, source: str, mt: str, translator: Translator, post_editor: PostEditor) -> None:
    """Print the translation of `source` and the post-edit of `mt`, with any abstention and warnings."""
    (translation,) = translator.stream([source])
    (post_edit,) = post_editor.stream([(source, mt)])
    text_by_label = {"source": source, "translated": translation.text, "mt": mt}
    if post_edit.text == mt:
        text_by_label["unchanged"] = post_edit.fallback or "no edit had enough evidence"
    else:
        text_by_label["edited"] = post_edit.text
    if warnings := translation.warnings + post_edit.warnings:
        text_by_label["warnings"] = "; ".join(warnings)
    print(f"\n{title}, through both models:")
    _print_example(**text_by_label)


def _print_next_commands(translator_directory: Path, post_editor_directory: Path) -> None:
    script_path = Path(sys.executable).with_name("hf-evalmt")
    program = shlex.quote(str(script_path) if script_path.exists() else script_path.name)
    print(
        f"  {program} post-edit {shlex.quote(str(post_editor_directory))} --src <(echo 'Save the password.') "
        "--mt <(echo 'Speichern Sie das Passwort.')"
    )
    print(f"  echo 'The user needs a new password.' | {program} translate {shlex.quote(str(translator_directory))}")


def run_demo(output_directory: Path, backbone: str, epoch_count: float) -> None:
    """Train both models into `output_directory`, write the review page there, and print scores and examples."""
    rows = [cells for _, cells in create_row_reader(str(SAMPLE_DIRECTORY / "test.tsv"), POST_EDITING)()]
    sources, mts, references = map(list, zip(*rows, strict=True))

    post_editor_directory = output_directory / "post-editor"
    _train_model(POST_EDITING, backbone, post_editor_directory, epoch_count)
    post_editor = PostEditor(post_editor_directory)
    results = list(post_editor.stream(zip(sources, mts, strict=True)))
    report_path = output_directory / "report.html"
    write_report(report_path, results, references, "de")

    translator_directory = output_directory / "translator"
    _train_model(TRANSLATION, backbone, translator_directory, epoch_count)
    translator = Translator(translator_directory)

    hypotheses_by_system = {
        "before: t5-small": mts,
        "after: fine-tuned translator": translator(sources),
        "after: t5-small, post-edited": [result.text for result in results],
    }
    _print_scores(hypotheses_by_system, references)
    edited_results = [result for result in results if result.text != result.mt]
    for result in edited_results[:EXAMPLE_EDIT_COUNT]:
        _print_example(source=result.source, mt=result.mt, edited=result.text)

    for title, (source, mt) in EXAMPLES_BY_TITLE.items():
        _print_model_outputs(title, source, mt, translator, post_editor)

    print(f"\nEvery edit is shown in {report_path}. The sample is model-written and easy. Try your own sentence:\n")
    _print_next_commands(translator_directory, post_editor_directory)
