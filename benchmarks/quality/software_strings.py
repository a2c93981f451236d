"""What comes through on software strings, with the checks and without. Needs EVALMT_DATA.

A post-editor is given the output of the first translator. The counts of lost codes and numbers use patterns of their
own, not the product's.
"""

import argparse
import re
from collections import Counter

from hf_evalmt import PostEditor, Translator, score_corpus
from hf_evalmt.data.corpus import create_row_reader
from hf_evalmt.inference.batching import decode_by_length

from ..harness import get_data_path

CODE = re.compile(
    r"%[A-Z_]{2,}\d?%?|%[a-z]{2,}%|%\d|%[sd]\b|\$\(\w+\)|\$\w+\$|\$\d|\$[A-Z]{2,}|#\w+#|\{\w+\}|</?\w+>|\n"
)
ACCELERATOR = re.compile(r"[_~](?=[^\W\d_])")


def count_digits(text):
    return Counter("".join(re.findall(r"\d", CODE.sub("", text))))


def translate_without_checks(translator, sources):
    """The engine alone, on each line of each source."""
    engine = translator.engine
    lines = list({line: None for source in sources for line in source.split("\n") if line.strip()})
    rows = dict(zip(lines, engine.tokenizer.encode([engine.info.source_prefix + line for line in lines]), strict=True))
    decoded_lines = decode_by_length(
        lambda batch: engine.translate_batch(batch, translator.num_beams, None), rows, 32, engine.worker_count
    )
    texts = {line: engine.tokenizer.decode(beams[0]).replace("\ufffd", "") for line, beams in decoded_lines}
    return ["\n".join(texts.get(line, line) for line in source.split("\n")) for source in sources]


def print_row(name, sources, texts, references, warnings):
    rows = list(zip(sources, texts, warnings, strict=True))
    cells = [
        f"{score_corpus(texts, [references], metrics=['chrf'])['chrf']:.1f}",
        sum(Counter(CODE.findall(source)) != Counter(CODE.findall(text)) for source, text, _ in rows),
        sum(len(ACCELERATOR.findall(source)) != len(ACCELERATOR.findall(text)) for source, text, _ in rows),
        sum(bool(count_digits(source) - count_digits(text)) and not flags for source, text, flags in rows),
        f"{100 * sum(map(bool, warnings)) / len(rows):.1f}%",
        sum(source == text for source, text, _ in rows),
    ]
    print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--translators", nargs="+", default=["google-t5/t5-small"])
    parser.add_argument("--post_editors", nargs="*", default=[])
    options = parser.parse_args()
    rows = create_row_reader(str(get_data_path(f"software-en-de/{options.split}.jsonl")), "translation", "en", "de")()
    sources, references = map(list, zip(*(cells for _, cells in rows), strict=True))
    print("| System | chrF | Codes broken | Accelerators broken | Numbers lost unflagged | Flagged | Same as source |")
    print("|---" * 7 + "|")
    mts = None
    for model in options.translators:
        translator = Translator(model, languages=("en", "de"))
        print_row(
            f"{model}, engine alone",
            sources,
            translate_without_checks(translator, sources),
            references,
            [[]] * len(sources),
        )
        results = list(translator.stream(sources))
        print_row(
            model, sources, [result.text for result in results], references, [result.warnings for result in results]
        )
        mts = mts or [result.text for result in results]
    for model in options.post_editors:
        edits = list(PostEditor(model).stream(zip(sources, mts, strict=True)))
        print_row(model, sources, [edit.text for edit in edits], references, [edit.warnings for edit in edits])


if __name__ == "__main__":
    main()
