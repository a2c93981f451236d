"""Loading a corpus in any supported format as a memory-mapped dataset of text."""

import glob
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import xxhash

from ..atomic_io import FilePath
from ..errors import InputError
from ..formats.document import ColumnOptions, ColumnSpec, Document, Segment
from ..formats.json_resources.corpus_layouts import find_resource_groups, list_resource_files
from ..formats.json_resources.documents import ResourceDocument
from ..formats.plain_text import PlainTextDocument
from ..formats.registry import (
    detect_document_class,
    get_document_class,
    has_registered_format,
    open_document,
    open_parallel_files,
)
from ..formats.segment_matching import build_triplets, select_finished_segments
from ..formats.tables.columns import MT_COLUMNS, POST_EDIT_COLUMNS, SOURCE_COLUMNS, TARGET_COLUMNS, apply_column_options
from ..formats.tables.records import DATASET_NAME_PATTERN, HubDatasetDocument
from ..languages import Languages

if TYPE_CHECKING:
    from datasets import Dataset

logger = logging.getLogger(__name__)

type CorpusRow = tuple[int, tuple[str, ...]]  # the line number, and a text for each of the task's columns

TRANSLATION = "translation"
POST_EDITING = "post-editing"
TASK_COLUMNS = {TRANSLATION: ("src", "tgt"), POST_EDITING: ("src", "mt", "pe")}
_MAX_DEFAULT_OVERSAMPLE = 20  # as in Huang et al. (2019)


def get_column_spec(task: str, source_lang: str | None = None, target_lang: str | None = None) -> ColumnSpec:
    """Return the accepted names of each column of `task`, as a table header or as a file suffix."""
    source_codes = [source_lang] if source_lang else []
    target_codes = [target_lang] if target_lang else []
    if task == TRANSLATION:
        return {"source": [*source_codes, *SOURCE_COLUMNS], "target": [*target_codes, *TARGET_COLUMNS]}
    if task == POST_EDITING:
        return {
            "source": [*SOURCE_COLUMNS, *source_codes],
            "target": MT_COLUMNS,
            "post_edit": [*POST_EDIT_COLUMNS, *target_codes],
        }
    raise InputError(f"the task must be {TRANSLATION} or {POST_EDITING}, not {task!r}")


def list_corpus_files(corpus: str) -> list[Path]:
    """Return every path that `corpus` may be read from."""
    prefix = Path(corpus)
    column_files = prefix.parent.glob(f"{glob.escape(prefix.name)}.*")
    return list(dict.fromkeys([prefix, *map(Path, corpus.split(",")), *column_files, *list_resource_files(corpus)]))


def _find_column_file(prefix: str, column_names: Iterable[str]) -> Path | None:
    """Return the first existing file `prefix.NAME` or `prefix.NAME.gz`."""
    paths = (Path(f"{prefix}.{name}{suffix}") for name in column_names for suffix in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def _split_version_paths(corpus: str) -> tuple[str, str]:
    """Split `BEFORE,AFTER` at the first comma that follows a file name. Both formats must have segment keys."""
    for offset, character in enumerate(corpus):
        if character == "," and has_registered_format(corpus[:offset]):
            paths = corpus[:offset], corpus[offset + 1 :]
            if all(get_document_class(path).has_keys for path in paths):
                return paths
            break
    raise InputError(f"{corpus}: holds pairs, not triplets; give two versions as BEFORE,AFTER, or run synthesize")


def _open_documents(corpus: str, task: str, languages: Languages, column_options: ColumnOptions) -> list[Document]:
    """Detect how `corpus` is stored. Return its parts, or the versions of a job before and after review."""
    column_spec = get_column_spec(task, *languages)
    column_files = [_find_column_file(corpus, names) for names in column_spec.values()]
    is_single_file = has_registered_format(corpus) and Path(corpus).exists()
    if all(column_files) and not is_single_file:
        return [open_parallel_files(list(filter(None, column_files)), column_spec, languages)]
    if not is_single_file and (resource_groups := find_resource_groups(corpus, column_spec)):
        return [open_parallel_files(paths, column_spec, languages) for paths in resource_groups]
    if not has_registered_format(corpus) and (dataset_match := DATASET_NAME_PATTERN.fullmatch(corpus)):
        return [HubDatasetDocument(dataset_match, apply_column_options(column_spec, column_options), languages)]

    document_class = detect_document_class(corpus, column_spec)
    if document_class is PlainTextDocument:
        missing_column_names = list(column_spec.values())[column_files.index(None)]
        expected_files = " or ".join(f"{corpus}.{name}" for name in missing_column_names)
        raise InputError(
            f"{corpus}: found no file {expected_files}. A corpus is the common prefix of its files or a directory of "
            "JSON resource files (set source_lang and target_lang if their names have language codes), a table, or a "
            "dataset as NAME[:CONFIG]@SPLIT"
        )
    if task == POST_EDITING and document_class.document_type != "table" and document_class is not ResourceDocument:
        return [open_document(path, column_spec, languages) for path in _split_version_paths(corpus)]
    return [open_document(corpus, column_spec, languages, **column_options)]


def _open_corpus(corpus: str, task: str, languages: Languages, column_options: ColumnOptions) -> list[Document]:
    """Open the documents of `corpus`. No model will declare languages, so a table's choice of columns is final."""
    documents = _open_documents(corpus, task, languages, column_options)
    if documents[0].document_type == "table":
        documents[0].declare_languages(languages)
    return documents


def read_corpus_languages(
    corpus: FilePath,
    task: str = TRANSLATION,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **column_options: Unpack[ColumnOptions],
) -> Languages:
    """Return the languages that the files or column names of `corpus` declare. See `load_corpus` for the arguments."""
    documents = _open_corpus(str(corpus), task, (source_lang, target_lang), column_options)
    source_tags, target_tags = zip(*(document.declared_languages for document in documents), strict=True)
    return next(filter(None, source_tags), None), next(filter(None, target_tags), None)


def create_segment_reader(
    corpus: str,
    task: str,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **column_options: Unpack[ColumnOptions],
) -> Callable[[], Iterable[Segment]]:
    """Return a function that iterates over the segments of `corpus`, from the start on each call."""
    documents = _open_corpus(corpus, task, (source_lang, target_lang), column_options)
    if not documents[0].has_keys:
        return documents[0].iterate_segments
    if task == POST_EDITING and not isinstance(documents[0], ResourceDocument):
        segments = build_triplets(*documents)
    else:
        segments = [segment for document in documents for segment in select_finished_segments(document)]
    return lambda: segments


def create_row_reader(
    corpus: str,
    task: str,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **column_options: Unpack[ColumnOptions],
) -> Callable[[], Iterator[CorpusRow]]:
    """Return a function that iterates over the rows of `corpus`, from the start on each call."""
    read_segments = create_segment_reader(corpus, task, source_lang, target_lang, **column_options)
    get_texts = attrgetter(*get_column_spec(task))
    return lambda: ((segment.line_number, get_texts(segment)) for segment in read_segments())


def _create_private_cache_directory() -> Path:
    """Return a cache directory with mode 0700. Datasets also writes the results of `map` on a corpus there."""
    import datasets

    user_id = os.getuid() if hasattr(os, "getuid") else "user"
    directory = Path(datasets.config.HF_DATASETS_CACHE) / f"hf_evalmt-{user_id}"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)
    return directory


def load_corpus(
    corpus: FilePath,
    task: str,
    source_lang: str | None = None,
    target_lang: str | None = None,
    **column_options: Unpack[ColumnOptions],
) -> "Dataset":
    """Load a corpus as a memory-mapped dataset. The cache is keyed by content, so an edited file is read again.

    Args:
        corpus: The common prefix of line-aligned files; a table, XLIFF, gettext or TMX file; two versions of a file
            as `BEFORE,AFTER`; JSON resource files as `en.json,de.json`, their prefix or their directory; or a
            dataset as `NAME[:CONFIG]@SPLIT`.
        task: `"translation"` or `"post-editing"`.
        source_lang: The source language code, also accepted as a column name or file suffix.
        target_lang: The target language code, accepted in the same way.
        **column_options: `source_column`, `mt_column` and `target_column`: the names of a table's columns, where they
            are not the default ones. `target_column` is the target or the post-edit.

    Returns:
        A dataset with the columns `line` (the line number in the file) and `src`, `tgt` for translation, or `src`,
        `mt`, `pe` for post-editing.
    """
    read_rows = create_row_reader(str(corpus), task, source_lang, target_lang, **column_options)
    hasher = xxhash.xxh3_128(task.encode())
    row_count = 0
    for row in read_rows():
        hasher.update(json.dumps(row).encode())
        row_count += 1
    if not row_count:
        raise InputError(f"{corpus}: holds no rows")

    import datasets

    columns = TASK_COLUMNS[task]
    features = datasets.Features({"line": datasets.Value("int64")} | dict.fromkeys(columns, datasets.Value("string")))

    def generate_records() -> Iterator[dict[str, int | str]]:
        for line_number, texts in read_rows():
            yield {"line": line_number, **dict(zip(columns, texts, strict=True))}

    try:
        return datasets.Dataset.from_generator(
            generate_records,
            features=features,
            cache_dir=str(_create_private_cache_directory()),
            fingerprint=hasher.hexdigest(),
        )
    except datasets.exceptions.DatasetGenerationError as error:
        raise InputError(f"{corpus}: could not save it in the datasets cache: {error.__cause__}") from None


def mix_corpora(real: "Dataset", synthetic: "Dataset", oversample: int | None = None) -> "Dataset":
    """Concatenate an oversampled real corpus and a synthetic corpus.

    Args:
        real: The corpus of real rows.
        synthetic: The corpus of synthetic rows, with the same columns.
        oversample: The number of copies of `real`. The default is `len(synthetic) / len(real)`, rounded and clamped
            to the range 1 to 20.

    Returns:
        `oversample` copies of `real`, followed by `synthetic`.
    """
    if oversample is None:
        oversample = min(_MAX_DEFAULT_OVERSAMPLE, max(1, round(len(synthetic) / len(real))))
    if oversample < 1:
        raise InputError(f"oversample must be at least 1, not {oversample}")

    import datasets

    logger.info(f"An epoch has {oversample} x {len(real):,} real and {len(synthetic):,} synthetic rows")
    return datasets.concatenate_datasets([real] * oversample + [synthetic])


def iterate_text_batches(corpus: "Dataset") -> Iterator[list[str]]:
    """Yield the texts of every column of `corpus`, in batches."""
    for batch in corpus.remove_columns("line").iter(1000):
        yield from batch.values()
