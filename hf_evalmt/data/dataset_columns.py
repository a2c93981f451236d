"""Conversion of any `datasets.Dataset` of text to the columns of a corpus."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow
from datasets import Dataset, Features, Value

from ..errors import InputError
from ..formats.tables.columns import ColumnError, ColumnSelection, find_columns
from ..formats.tables.language_columns import ColumnRole, parse_column_name
from ..languages import Languages
from .corpus import TASK_COLUMNS, get_column_spec

logger = logging.getLogger(__name__)

_NESTED_PREFIX = "translation."  # `Dataset.flatten` turns a Hub-style column into `translation.en`, `translation.de`


def _get_text_columns(dataset: Dataset, name: str) -> dict[str, str]:
    """Map the name of each string column, or of each key of a `translation` column, to its flattened name."""
    if not isinstance(dataset, Dataset):
        raise InputError(f"{name}: expected one split as a datasets.Dataset, not a {type(dataset).__name__}")
    return {
        column.removeprefix(_NESTED_PREFIX): column
        for column, feature in dataset.features.flatten().items()
        if isinstance(feature, Value) and "string" in feature.dtype
    }


def _select_columns(names: list[str], task: str, languages: Languages, name: str) -> ColumnSelection:
    """Select columns as in a table. If only the direction is unknown, the first language is the source."""
    column_spec = get_column_spec(task)
    try:
        selection = find_columns(names, column_spec, languages)
        if selection.ambiguity:
            raise ColumnError(selection.ambiguity)
    except ColumnError as error:
        cause = str(error).partition("; pass --")[0]
        raise InputError(f"{name}: {cause}; rename its text columns, or set source_lang and target_lang") from None
    source_label = parse_column_name(names[selection.indices[0]], languages)
    if source_label and source_label.role is ColumnRole.UNQUALIFIED and not any(languages):
        direction = " to ".join(map(str, selection.languages))
        logger.warning(f"{name}: translating {direction}; set source_lang and target_lang to change that")
    return selection


def resolve_dataset_languages(
    dataset: Dataset, task: str, languages: Languages = (None, None), name: str = "corpus"
) -> Languages:
    """Return `languages`, completed from the column names. See `normalize_corpus` for the arguments."""
    source_lang, target_lang = _select_columns(list(_get_text_columns(dataset, name)), task, languages, name).languages
    return languages[0] or source_lang, languages[1] or target_lang


def _convert_table(table: pyarrow.Table, row_indices: Sequence[int], columns: dict[str, str]) -> pyarrow.Table:
    """Return the line numbers and the `columns` of `table`. A null is an empty text, which encoding drops and logs."""
    table = table.flatten()
    has_line_numbers = "line" in table.column_names and pyarrow.types.is_integer(table["line"].type)
    line_numbers = table["line"] if has_line_numbers else np.asarray(row_indices) + 1
    texts = {name: table[column].cast(pyarrow.string()).fill_null("") for name, column in columns.items()}
    return pyarrow.table({"line": line_numbers} | texts)


def normalize_corpus(dataset: Dataset, task: str, languages: Languages = (None, None), name: str = "corpus") -> Dataset:
    """Return `dataset` with exactly the columns that `load_corpus` gives. Such a dataset is not copied.

    Args:
        dataset: Has text columns with the names that a table may have (`src` or `source`; `mt`; `tgt`, `target`, `pe`
            or `post-edit`; language codes), or a Hub-style `translation` column. Other columns are dropped.
        task: `"translation"` or `"post-editing"`.
        languages: Select the source and the target among columns that are named by language.
        name: The dataset's name in log and error messages.

    Returns:
        A dataset with the columns `line` (by default the row number, from 1) and the task's text columns.
    """
    text_columns = _get_text_columns(dataset, name)
    if len(dataset) == 0:
        raise InputError(f"{name}: holds no rows")
    features = Features({"line": Value("int64")} | dict.fromkeys(TASK_COLUMNS[task], Value("string")))
    if list(dataset.features.items()) == list(features.items()):
        return dataset if dataset.format["type"] is None else dataset.with_format(None)

    column_indices = _select_columns(list(text_columns), task, languages, name).indices
    flattened_names = list(text_columns.values())
    columns = {column: flattened_names[index] for column, index in zip(TASK_COLUMNS[task], column_indices, strict=True)}
    corpus = dataset.with_format("arrow").map(
        _convert_table,
        batched=True,
        with_indices=True,
        fn_kwargs={"columns": columns},
        remove_columns=dataset.column_names,
        features=features,
        desc=f"Reading {name}",
    )
    return corpus.with_format(None)
