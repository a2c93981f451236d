"""Finding the resource files of a corpus, in the directory layouts of i18next and Flutter."""

import glob
from collections.abc import Sequence
from pathlib import Path

from ..document import ColumnSpec
from .resource_file import RESOURCE_SUFFIXES


def _is_resource_path(path: Path) -> bool:
    return path.suffix.lower() in RESOURCE_SUFFIXES


def list_resource_files(corpus: str) -> list[Path]:
    """Return the resource files whose names start with `corpus`, or that are up to two levels below it."""
    prefix = Path(corpus)
    paths = [*prefix.parent.glob(f"{glob.escape(prefix.name)}[._-]*"), *prefix.glob("*"), *prefix.glob("*/*")]
    return sorted(filter(_is_resource_path, paths))


def _find_files(corpus: str, paths: Sequence[Path], names: Sequence[str]) -> dict[str, Path]:
    """Return the files of the first of `names` that has any, by the part of their path that all languages share."""
    prefix = Path(corpus)
    for name in names:
        spellings = dict.fromkeys([name, name.replace("-", "_"), name.replace("_", "-")])
        files = {}
        for path in paths:
            for spelling in spellings:
                head = path.stem.removesuffix(spelling)
                if path.parent == prefix / spelling:
                    files[f"/{path.name}"] = path
                elif path.parent == prefix and head != path.stem and head[-1:] in "._-":
                    files[head + path.suffix] = path
                elif path.parent == prefix.parent and head != path.stem and head[:-1] == prefix.name:
                    files[path.suffix] = path
        if files:
            return files
    return {}


def find_resource_groups(corpus: str, column_spec: ColumnSpec) -> list[list[Path]]:
    """Return the groups of resource files that `corpus` names, each with one file for each field of `column_spec`.

    `corpus` is a comma-separated list of files; the prefix of `PREFIX.NAME.json` or `PREFIX_NAME.arb`; or a directory
    with such files, `NAME.json` or `NAME/*.json`. `NAME` is an alias of the field, such as its language code.
    """
    listed_paths = [Path(name) for name in corpus.split(",")]
    if len(listed_paths) > 1 and all(map(_is_resource_path, listed_paths)):
        return [listed_paths]
    paths = list_resource_files(corpus)
    files_by_field = [_find_files(corpus, paths, names) for names in column_spec.values()]
    return [
        [files[shared_name] for files in files_by_field]
        for shared_name in files_by_field[0]
        if all(shared_name in files for files in files_by_field)
    ]
