"""Direct access to the XML of a workbook's sheets, for what openpyxl cannot read quickly or write without loss."""

import posixpath
import zipfile
from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from ..xml_io import SAFE_PARSER_OPTIONS, XML_SPACE
from .result_columns import CellValue

MAX_COLUMN_COUNT = 16_384

# The values to write by row number and column index. None copies the input cell, which preserves a number or a date.
type CellUpdates = dict[int, dict[int, CellValue | None]]


class MergedRange(NamedTuple):
    """A block of merged cells. Only its first cell is visible."""

    row_numbers: range
    column_indices: range


def parse_part(archive: zipfile.ZipFile, part_name: str) -> etree.Element:
    return etree.fromstring(archive.read(part_name), etree.XMLParser(**SAFE_PARSER_OPTIONS))


def _read_relationships(archive: zipfile.ZipFile, part_name: str) -> list[tuple[etree.Element, str]]:
    """Return the relationships of a package part, each with the name of its target part."""
    directory, file_name = posixpath.split(part_name)
    root = parse_part(archive, posixpath.join(directory, "_rels", f"{file_name}.rels"))
    return [
        (relationship, posixpath.normpath(posixpath.join("/", directory, relationship.get("Target")))[1:])
        for relationship in root.iter("{*}Relationship")
    ]


def find_sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return the part name of each sheet by title."""
    workbook_part = next(
        part_name
        for relationship, part_name in _read_relationships(archive, "")
        if relationship.get("Type").endswith("/officeDocument")
    )
    parts_by_id = {
        relationship.get("Id"): part_name for relationship, part_name in _read_relationships(archive, workbook_part)
    }
    return {
        sheet.get("name"): parts_by_id.get(value, "")
        for sheet in parse_part(archive, workbook_part).iter("{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }


def read_merged_ranges(archive: zipfile.ZipFile, part_name: str) -> list[MergedRange]:
    """Return the merged ranges of the worksheet `part_name`."""
    from openpyxl.worksheet.cell_range import CellRange

    if b"mergeCell" not in archive.read(part_name):  # avoids parsing most sheets once more
        return []
    cell_ranges = (CellRange(element.get("ref")) for element in parse_part(archive, part_name).iter("{*}mergeCell"))
    return [
        MergedRange(range(cells.min_row, cells.max_row + 1), range(cells.min_col - 1, cells.max_col))
        for cells in cell_ranges
    ]


def _fill_cell(cell: etree.Element, value: CellValue | None, input_cell: etree.Element, namespace: str) -> None:
    """Store `value` in the empty element `cell`."""
    if value is None:
        cell.set("t", input_cell.get("t", "n"))
        etree.SubElement(cell, f"{namespace}v").text = input_cell.findtext(f"{namespace}v")
    elif isinstance(value, bool):
        cell.set("t", "b")
        etree.SubElement(cell, f"{namespace}v").text = str(int(value))
    elif not isinstance(value, str):
        etree.SubElement(cell, f"{namespace}v").text = str(value)
    elif value:
        cell.set("t", "inlineStr")  # never a formula, whatever its first character
        inline_string = etree.SubElement(cell, f"{namespace}is")
        etree.SubElement(inline_string, f"{namespace}t", {XML_SPACE: "preserve"}).text = value


def _update_row(
    row: etree.Element, row_number: int, values: Mapping[int, CellValue | None], input_index: int, namespace: str
) -> None:
    """Write `values` to `row`. Text gets the style of the cell at `input_index`, unless it replaces a result."""
    from openpyxl.utils import column_index_from_string, get_column_letter

    row.attrib.pop("spans", None)
    cells_by_index = {}
    index = -1
    for cell in row.iterchildren(f"{namespace}c"):
        reference = cell.get("r")
        index = column_index_from_string(reference.rstrip("0123456789")) - 1 if reference else index + 1
        cells_by_index[index] = cell
    input_cell = cells_by_index.get(input_index, etree.Element("c"))
    for index, value in values.items():
        old_cell = cells_by_index.get(index)
        if value == "" and old_cell is None:
            continue
        cell = etree.SubElement(row, f"{namespace}c", r=f"{get_column_letter(index + 1)}{row_number}")
        if old_cell is not None and len(old_cell) and value is not None:
            style = old_cell.get("s")
        else:  # the input's number format could show a score as a date
            style = input_cell.get("s") if value is None or isinstance(value, str) else None
        if style:
            cell.set("s", style)
        _fill_cell(cell, value, input_cell, namespace)
        cells_by_index[index] = cell
    row[:] = [cells_by_index[index] for index in sorted(cells_by_index)] + row.findall(f"{namespace}extLst")


def _unhide_columns(root: etree.Element, indices: range, namespace: str) -> None:
    """Remove `indices` from every range of hidden columns."""
    for element in root.findall(f"{namespace}cols/{namespace}col"):
        first, last = int(element.get("min")), int(element.get("max"))  # numbered from 1
        if element.get("hidden") not in ("1", "true") or last <= indices.start or first > indices.stop:
            continue
        for part_first, part_last in ((first, indices.start), (indices.stop + 1, last)):
            if part_first <= part_last:
                element.addprevious(part := deepcopy(element))
                part.attrib.update({"min": str(part_first), "max": str(part_last)})
        element.attrib.clear()
        element.attrib.update(
            {"min": str(max(first, indices.start + 1)), "max": str(min(last, indices.stop)), "width": "20"}
        )
        element.getparent()[:] = sorted(element.getparent(), key=lambda column: int(column.get("min")))


def update_worksheet(root: etree.Element, updates: CellUpdates, input_index: int, new_indices: range) -> None:
    """Apply `updates` to the worksheet `root`, and make the columns at `new_indices` visible."""
    from openpyxl.utils import get_column_letter

    namespace = root.tag.removesuffix("worksheet")
    row_number = 0
    for row in root.iter(f"{namespace}row"):
        row_number = int(row.get("r", row_number + 1))
        if row_number in updates:
            _update_row(row, row_number, updates[row_number], input_index, namespace)
    if new_indices:
        _unhide_columns(root, new_indices, namespace)
        for dimension in root.findall(f"{namespace}dimension"):
            dimension.set("ref", f"A1:{get_column_letter(new_indices.stop)}{row_number}")
