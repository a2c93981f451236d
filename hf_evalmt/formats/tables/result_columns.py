"""The columns that a command writes to a table. A second run reuses its own columns and keeps all others."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from ..document import SegmentResult
from .columns import find_generated_columns, normalize_column_name

logger = logging.getLogger(__name__)

type CellValue = str | float | bool

_REVIEW_FIELDS = ("expected_ter", "needs_review")


class ResultColumn(NamedTuple):
    """Where one field of `get_result_cells` is written."""

    column_index: int
    name: str


def get_result_cells(result: SegmentResult) -> dict[str, CellValue]:
    """Return the cells for `result` by field. A missing value is an empty string."""
    return {
        "value": result.value,
        "warnings": "; ".join(result.warnings),
        "expected_ter": "" if result.expected_ter is None else round(result.expected_ter, 1),
        "needs_review": "" if result.needs_review is None else result.needs_review or bool(result.warnings),
    }


def find_result_columns(header: Sequence[str], result_column: str) -> dict[str, ResultColumn]:
    """Return the columns of `header` that the last run with this `result_column` wrote, by field."""
    indices = [
        index for index in find_generated_columns(header, result_column) if f"{header[index]}_warnings" in header
    ]
    if not indices:
        return {}
    name = header[indices[-1]]
    columns = {"value": ResultColumn(indices[-1], name)}
    for index, column_name in enumerate(header):
        if result_column == "pe" and column_name in _REVIEW_FIELDS and index > indices[-1]:
            columns[column_name] = ResultColumn(index, column_name)
    for field in ("warnings", *_REVIEW_FIELDS):
        if f"{name}_{field}" in header:
            columns[field] = ResultColumn(header.index(f"{name}_{field}"), f"{name}_{field}")
    return columns


def _create_unique_name(header: Sequence[str], result_column: str) -> str:
    """Return `result_column`, numbered if `header` has that name or the name of its warnings column."""
    existing_names = set(map(normalize_column_name, header))
    name = result_column
    suffix_number = 1
    while existing_names.intersection(map(normalize_column_name, (name, f"{name}_warnings"))):
        suffix_number += 1
        name = f"{result_column}_{suffix_number}"
    return name


def allocate_result_columns(
    table_name: str, header: Sequence[str], result_column: str, first_free_index: int, has_review_threshold: bool
) -> dict[str, ResultColumn]:
    """Return the column of each field to write: that of an earlier run, or a new one from `first_free_index` on."""
    columns = find_result_columns(header, result_column)
    name = columns["value"].name if columns else _create_unique_name(header, result_column)
    if name != result_column:
        logger.info(f"{table_name}: has a column {result_column} already, so the results are in {name}")
    names_by_field = {"value": name, "warnings": f"{name}_warnings"}
    existing_names = set(map(normalize_column_name, header))
    for field, is_written in zip(_REVIEW_FIELDS, (result_column == "pe", has_review_threshold), strict=True):
        if is_written:
            needs_prefix = result_column != "pe" or normalize_column_name(field) in existing_names
            names_by_field[field] = f"{name}_{field}" if needs_prefix else field
    new_fields = [field for field in names_by_field if field not in columns]
    return columns | {
        field: ResultColumn(index, names_by_field[field]) for index, field in enumerate(new_fields, first_free_index)
    }
