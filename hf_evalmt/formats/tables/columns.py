"""Selecting a table's input columns by option, by conventional name or by language."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple

from ...languages import Languages, languages_match
from ..document import ColumnOptions, ColumnSpec, TextField
from .language_columns import ColumnLabel, ColumnRole, find_language_columns, parse_column_name

# Two special names for a `ColumnSpec`.
GENERATED_COLUMN = "*"  # matches the last column that `translate` or `post-edit` wrote
UNNAMED_COLUMN = "#"  # if every field accepts it, a table with exactly those columns needs no header

SOURCE_COLUMNS = ("src", "source")
MT_COLUMNS = ("mt", "machine-translation")
POST_EDIT_COLUMNS = ("pe", "post-edit")
TARGET_COLUMNS = ("tgt", "target", *POST_EDIT_COLUMNS)
HYPOTHESIS_COLUMNS = (GENERATED_COLUMN, "hyp", "hypothesis", *MT_COLUMNS, *TARGET_COLUMNS)
REFERENCE_COLUMNS = ("ref", "reference", "input_pe", *TARGET_COLUMNS)
_KEY_COLUMNS = ("key", "stringkey", "stringid", "resourcekey", "resourceid", "segmentid", "identifier", "id")

type _OptionName = Literal["source_column", "mt_column", "target_column"]


class ColumnError(Exception):
    """A required column is missing or ambiguous. The caller adds the file name and line number."""


class _ExplicitColumn(tuple[str]):
    """The aliases of a field that a column option has named. No other column can take its place."""


class ColumnSelection(NamedTuple):
    """The columns that a `ColumnSpec` selects from a header.

    Attributes:
        indices: The index of each field's column, in the order of the `ColumnSpec`.
        key_index: The index of the column that identifies a row, if there is one.
        languages: The languages that the names of the selected columns declare.
        ambiguity: If several columns fit a field, the error message; `indices` then has the first of them.
    """

    indices: list[int]
    key_index: int | None = None
    languages: Languages = (None, None)
    ambiguity: str | None = None


@lru_cache(1024)
def normalize_column_name(name: str) -> str:
    """Return `name` in lowercase, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def _get_option_name(field: TextField, aliases: Sequence[str]) -> _OptionName:
    if field == "source":
        return "source_column"
    return "mt_column" if set(MT_COLUMNS) <= set(aliases) else "target_column"


def apply_column_options(column_spec: ColumnSpec, column_options: ColumnOptions) -> ColumnSpec:
    """Return `column_spec` with the aliases of each field replaced by the column that `column_options` names for it."""
    names = {field: column_options.get(_get_option_name(field, aliases)) for field, aliases in column_spec.items()}
    return {field: _ExplicitColumn([name]) if name else column_spec[field] for field, name in names.items()}


def find_generated_columns(names: Sequence[str], result_column: str = "mt|pe") -> list[int]:
    """Return the indices of the columns that a command wrote as `result_column`, which is a regular expression.

    A JSONL result is recognized by its `warnings` or `edits` field, and a table column by its `NAME_warnings` column.
    """
    is_record = "src" in names and ("warnings" in names or "edits" in names)
    return [
        index
        for index, name in enumerate(names)
        if re.fullmatch(rf"({result_column})(_\d+)?", name)
        and (f"{name}_warnings" in names or (is_record and "_" not in name))
    ]


def _find_alias(names: Sequence[str], aliases: Sequence[str]) -> int | None:
    """Return the index of the column that has the first possible of `aliases`, or None."""
    if isinstance(aliases, _ExplicitColumn) and names.count(aliases[0]) == 1:
        return names.index(aliases[0])
    normalized_names = [normalize_column_name(name) for name in names]
    for alias in filter(None, map(normalize_column_name, aliases)):
        if normalized_names.count(alias) > 1:
            raise ColumnError(f"two columns are named {alias}")
        if alias in normalized_names:
            return normalized_names.index(alias)
    return None


def _find_named_column(names: Sequence[str], column_spec: ColumnSpec, field: TextField) -> int | None:
    """Return the index of the newest generated column for `field`, or else of a column with one of its aliases."""
    aliases = column_spec[field]
    generated_indices = []
    if GENERATED_COLUMN in aliases and not isinstance(aliases, _ExplicitColumn):
        generated_indices = find_generated_columns(names)
    elif _get_option_name(field, aliases) == "mt_column":
        end_index = None
        if "post_edit" in column_spec:  # a post-edit was not made from a translation that was added after it
            end_index = _find_alias(names, column_spec["post_edit"])
        elif "source" not in column_spec:  # a baseline precedes the hypothesis
            end_index = max(find_generated_columns(names), default=None)
        generated_indices = find_generated_columns(names[:end_index], "mt")
    return generated_indices[-1] if generated_indices else _find_alias(names, aliases)


def _infer_source_language(names: Sequence[str], labels: dict[int, ColumnLabel]) -> str | None:
    """Return the language of a source column that is not read: the first language, if a translation follows it."""
    normalized_names = [normalize_column_name(name) for name in names]
    indices = find_language_columns(labels, "source_column", None, None)
    if not indices or set(SOURCE_COLUMNS).intersection(normalized_names):
        return None
    language, role = labels[indices[0]]
    translation_names = map(normalize_column_name, HYPOTHESIS_COLUMNS[1:])
    has_translation = set(translation_names).intersection(normalized_names[indices[0] :])
    has_other_language = any(not languages_match(label.language, language) for label in labels.values())
    return language if role is ColumnRole.SOURCE or has_translation or has_other_language else None


def _describe_missing_column(
    names: Sequence[str], field: TextField, aliases: Sequence[str], language: str | None, other_tags: Sequence[str]
) -> str:
    """Return the error for a `field` in `language`. `other_tags` are the languages of the columns that could be it."""
    abbreviated_names = [name[:30] for name in names[:12]]
    if isinstance(aliases, _ExplicitColumn):
        return f"no column named {aliases[0]} among {abbreviated_names}"
    literal_aliases = dict.fromkeys(filter(None, [*filter(normalize_column_name, aliases), language]))
    description = f"no column named {' or '.join(literal_aliases)} among {abbreviated_names}"
    if other_tags:
        side = "source" if field == "source" else "target"
        return f"{description}: its {side} language is {' or '.join(other_tags)}, not {language}"
    return f"{description}; pass --{_get_option_name(field, aliases)}"


def _describe_ambiguity(names: Sequence[str], indices: Sequence[int], option_name: str) -> str:
    return f"several possible columns, {[names[index] for index in indices]}; pass --{option_name}"


def find_named_columns(names: Sequence[str], column_spec: ColumnSpec) -> dict[TextField, int]:
    """Return the column index of each field that has a column with one of its aliases."""
    indices = {field: _find_named_column(names, column_spec, field) for field in column_spec}
    return {field: index for field, index in indices.items() if index is not None}


def find_columns(names: Sequence[str], column_spec: ColumnSpec, languages: Languages = (None, None)) -> ColumnSelection:
    """Select a column of `names` for each field of `column_spec`, or raise `ColumnError`.

    A field that has no column with one of its aliases takes a column that is named after its language.
    """
    indices = find_named_columns(names, column_spec)
    labels = {index: label for index, name in enumerate(names) if (label := parse_column_name(name, languages))}
    declared = {field: labels[index].language for field, index in indices.items() if index in labels}
    ambiguity = None
    for field in ("source", "post_edit", "target"):  # a post-edit's name is more specific than its mt's
        if field not in column_spec or field in indices:
            continue
        aliases = column_spec[field]
        option_name = _get_option_name(field, aliases)
        source_lang = languages[0] or declared.get("source")
        target_lang = languages[1] or declared.get("target") or declared.get("post_edit")
        if "source" not in column_spec:
            source_lang = source_lang or _infer_source_language(names, labels)
        language, other_language = (source_lang, target_lang) if field == "source" else (target_lang, source_lang)
        unused_labels = {index: label for index, label in labels.items() if index not in indices.values()}
        candidates = find_language_columns(unused_labels, option_name, language, other_language)
        if not candidates or isinstance(aliases, _ExplicitColumn):
            other_indices = find_language_columns(unused_labels, option_name, None, other_language)
            other_tags = [labels[index].language for index in other_indices]
            raise ColumnError(_describe_missing_column(names, field, aliases, language, other_tags))
        indices[field] = candidates[0]
        if len(candidates) == 1:
            declared[field] = labels[candidates[0]].language
        else:
            ambiguity = ambiguity or _describe_ambiguity(names, candidates, option_name)
        if field == "target" and "post_edit" in indices and not _has_distinct_roles(labels, indices, column_spec):
            ambiguity = _describe_ambiguity(names, sorted([indices["target"], indices["post_edit"]]), option_name)

    selected_indices = [indices[field] for field in column_spec]
    if len(set(selected_indices)) < len(selected_indices):
        raise ColumnError(f"one column, {names[max(selected_indices, key=selected_indices.count)]}, for two fields")
    unused_names = {
        normalize_column_name(name): index for index, name in enumerate(names) if index not in indices.values()
    }
    key_index = next((unused_names[name] for name in _KEY_COLUMNS if name in unused_names), None)
    declared_languages = declared.get("source"), declared.get("post_edit") or declared.get("target")
    return ColumnSelection(selected_indices, key_index, declared_languages, ambiguity)


def _has_distinct_roles(labels: dict[int, ColumnLabel], indices: dict[TextField, int], column_spec: ColumnSpec) -> bool:
    """Return whether the names or an option tell the machine translation from the post-edit."""
    post_edit_label = labels.get(indices["post_edit"])
    return (
        labels[indices["target"]].role is ColumnRole.MACHINE
        or post_edit_label is None
        or post_edit_label.role is ColumnRole.HUMAN
        or isinstance(column_spec["post_edit"], _ExplicitColumn)
    )


def convert_row_to_record(header: Sequence[str], cells: Sequence[object]) -> dict[str, object]:
    """Return `cells` by column name. A nonempty cell of an unnamed or duplicate column gets the key `column_N`."""
    record: dict[str, object] = {}
    for column_number, (name, cell) in enumerate(zip_longest(header, cells, fillvalue=""), 1):
        if name and name not in record:
            record[str(name)] = cell
        elif cell not in ("", None):
            record[f"column_{column_number}"] = cell
    return record
