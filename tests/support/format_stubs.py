"""Runs a document job with a stub model that applies a function to each text."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from hf_evalmt.data.corpus import create_row_reader
from hf_evalmt.formats.registry import open_document
from hf_evalmt.formats.tables.columns import MT_COLUMNS, SOURCE_COLUMNS
from hf_evalmt.inference.document_job import POST_EDIT_TASK, TRANSLATE_TASK, DocumentJob


class StubModel:
    """`transform` is a function, or a mapping that must contain every input text."""

    def __init__(self, transform, languages):
        self.transform = transform if callable(transform) else transform.__getitem__
        self.languages = languages
        self.input_texts = []
        self.results = []

    def stream(self, inputs, progress_callback, *, metadata=None):
        for model_input in inputs:
            texts = [model_input] if isinstance(model_input, str) else list(model_input)
            output_text = self.transform(texts[-1])
            warnings = []
            record = dict(zip(("src", "mt", "pe"), [*texts, output_text], strict=False)) | {"warnings": warnings}
            self.input_texts.append(texts[-1])
            self.results.append(SimpleNamespace(text=output_text, warnings=warnings, to_dict=record.copy))
            yield self.results[-1]


@dataclass
class JobOutcome:
    output_path: Path
    output_text: str
    input_texts: list[str]  # the source of each translated segment, or the target of each post-edited one
    warnings: list[str]


def _run_job(task, column_spec, path, transform, output_path, languages):
    model = StubModel(transform, languages)
    output_path = output_path or path.with_name(f"{task.result_column}-{path.name}")
    DocumentJob(open_document(path, column_spec), output_path, task).run(model)
    warnings = [warning for result in model.results for warning in result.warnings]
    return JobOutcome(output_path, output_path.read_bytes().decode(errors="replace"), model.input_texts, warnings)


def translate_file(path, transform, output_path=None, languages=("en", "de")):
    return _run_job(TRANSLATE_TASK, {"source": SOURCE_COLUMNS}, path, transform, output_path, languages)


def post_edit_file(path, transform, output_path=None, languages=("en", "de")):
    column_spec = {"source": SOURCE_COLUMNS, "target": MT_COLUMNS}
    return _run_job(POST_EDIT_TASK, column_spec, path, transform, output_path, languages)


def read_corpus_rows(corpus, task, *languages):
    """Return the (line number, cells) rows of `corpus`."""
    return list(create_row_reader(str(corpus), task, *languages)())


def read_corpus_cells(corpus, task, *languages):
    """Return the rows of `corpus` without line numbers."""
    return [cells for _, cells in read_corpus_rows(corpus, task, *languages)]
