"""The processor time of each format alone: reading a file and writing its results, with no model between.

python -m benchmarks.speed.formats
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import openpyxl
from babel.messages import Catalog
from babel.messages.mofile import write_mo

from hf_evalmt.data.corpus import TRANSLATION, create_row_reader
from hf_evalmt.formats.document import SegmentResult
from hf_evalmt.formats.registry import OutputTarget, get_document_class, open_document
from hf_evalmt.formats.tables.columns import SOURCE_COLUMNS

TEXT = "Click Save to keep file number {0} in this folder."
MARKED = TEXT.replace("Save", '<g id="1">Save</g>')
MARKED_TMX = TEXT.replace("Save", '<bpt i="1">&lt;b></bpt>Save<ept i="1">&lt;/b></ept>')
SIDES = "".join(f'<tuv xml:lang="{language}"><seg>{MARKED_TMX}</seg></tuv>' for language in ("en", "de"))
LAYOUTS = {  # the start, each entry, and the end
    "txt": ("", f"{TEXT}\n", ""),
    "jsonl": ("", "{" + json.dumps({"key": "k{0}", "src": TEXT}) + "}\n", ""),
    "csv": ("key,src\n", f"k{{0}},{TEXT}\n", ""),
    "tsv": ("key\tsrc\n", f"k{{0}}\t{TEXT}\n", ""),
    "po": ("", f'#: main.c:{{0}}\nmsgid "{TEXT}"\nmsgstr ""\n\n', ""),
    "xlf": (
        '<xliff version="1.2"><file>',
        f'<trans-unit id="{{0}}"><source>{MARKED}</source></trans-unit>\n',
        "</file></xliff>",
    ),
    "tmx": ("<tmx><body>", f"<tu>{SIDES}</tu>\n", "</body></tmx>"),
}


def write_sample(path: Path, entries: int) -> None:
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [("key", "src"), *((f"k{index}", TEXT.format(index)) for index in range(entries))]:
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".json":
        path.write_text(json.dumps({f"k{index}": TEXT.format(index) for index in range(entries)}, indent=2))
    elif path.suffix == ".mo":
        catalog = Catalog()
        for index in range(entries):
            catalog.add(TEXT.format(index), TEXT.format(index))
        with path.open("wb") as stream:
            write_mo(stream, catalog)
    else:
        start, entry, end = LAYOUTS[path.suffix[1:]]
        path.write_text(start + "".join(map(entry.format, range(entries))) + end)


def copy_document(path: Path) -> int:
    if get_document_class(path).document_type == "memory":
        return sum(1 for _ in create_row_reader(str(path), TRANSLATION, "en", "de")())
    document, count = open_document(path, {"source": SOURCE_COLUMNS}), 0
    with OutputTarget(document, path.with_stem("output"), "mt").open_writer() as write_segment:
        for segment in document.iterate_segments():
            write_segment(
                segment, SegmentResult(segment.source, [], {"src": segment.source, "mt": segment.source}.copy)
            )
            count += 1
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, nargs="+", default=[500, 50_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for suffix in [*LAYOUTS, "json", "mo", "xlsx"]:
            for entries in options.entries:
                write_sample(path := Path(directory, f"input.{suffix}"), entries)
                start = time.process_time()
                assert copy_document(path) == entries
                print(f"{suffix:<6}{entries:>8,} entries {time.process_time() - start:7.2f} s")


if __name__ == "__main__":
    main()
