"""The base class of all tables."""

from abc import abstractmethod
from collections.abc import Sequence

from ...atomic_io import FilePath
from ...errors import InputError
from ...languages import Languages, check_language
from ..document import ColumnSpec, Document
from .columns import ColumnSelection


class TableDocument(Document):
    """A document whose texts are in named columns.

    A table with a source column is opened before the model that knows the languages is loaded. Its choice among several
    language columns is therefore provisional until `declare_languages` is called.

    Attributes:
        column_names: The names of the selected columns, in the order of `column_spec`.
    """

    document_type = "table"

    def __init__(self, path: FilePath, column_spec: ColumnSpec, languages: Languages = (None, None)) -> None:
        super().__init__(path, column_spec, languages)
        self.column_names: list[str] = []
        self._is_selection_final = "source" not in column_spec

    @abstractmethod
    def _select_columns(self) -> None:
        """Select the columns for `self.languages`, and pass each selection to `_accept_selection`."""

    def _accept_selection(self, location: str, names: Sequence[str], selection: ColumnSelection) -> None:
        """Record `selection`, or raise `InputError` if it is ambiguous or declares other languages."""
        if selection.ambiguity and self._is_selection_final:
            raise InputError(f"{location}: has {selection.ambiguity}")
        self._check_languages(location, selection.languages, self.languages)
        self.column_names = [names[index] for index in selection.indices]
        self.declared_languages = selection.languages

    @staticmethod
    def _check_languages(location: str, declared: Languages, requested: Languages) -> None:
        check_language(location, "source language", declared[0], requested[0])
        check_language(location, "target language", declared[1], requested[1])

    def declare_languages(self, languages: Languages) -> None:
        self.languages = self.languages[0] or languages[0], self.languages[1] or languages[1]
        self._is_selection_final = True
        self._select_columns()
        self._check_languages(self.name, self.declared_languages, languages)
