"""How well a post-editor follows terms and close matches on WMT en-de.

python -m benchmarks.quality.hints MODEL SPLIT
"""

import argparse
import csv
import random
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from hf_evalmt import PostEditor, score_corpus
from hf_evalmt.engines.model_loading import load_model
from hf_evalmt.inference.translation_memory import TranslationMemoryIndex
from hf_evalmt.text.edits import Edit, apply_edits
from hf_evalmt.text.terminology.lexicon import Lexicon, find_words

from ..harness import get_data_path, read_data_lines

MEASURES = ["terms", "agreement", "memory", "index"]
ROWS_PER_TERMBASE = 25
NOUN = re.compile(r"(?<=[a-zäöüß] )[A-ZÄÖÜ][a-zäöüß]{5,}\b")


def read_triplets(split, corpus="wmt-ape-en-de"):
    return list(zip(*(read_data_lines(f"{corpus}/{split}.{side}") for side in ("src", "mt", "pe")), strict=True))


def find_unseen_nouns():
    """Nouns of everyday sentences that no training text has, even as part of a word."""
    corpora = read_triplets("train") + read_triplets("train", "wmt-ape-en-de-nmt")
    seen = " ".join({word for row in corpora for text in row for word in text.lower().split()})
    counts = Counter(noun for line in read_data_lines("tatoeba/all.de") for noun in NOUN.findall(line))
    return [noun for noun, _ in counts.most_common(3000) if noun[:-1].lower() not in seen]


def measure_terms(model, rows, lexicon, options):
    """Each job of some rows has a termbase, which gives one noun of each row's mt another, unseen translation."""
    generator, nouns, counts = random.Random(0), find_unseen_nouns(), Counter()
    for first in range(0, len(rows), ROWS_PER_TERMBASE):
        termbase, cases = {}, []
        for source, mt, _ in rows[first : first + ROWS_PER_TERMBASE]:
            if links := [link for link in lexicon.find_links(source, mt) if NOUN.match(mt, link.target_span[0])]:
                link = generator.choice(links)
                noun = termbase.setdefault(source[slice(*link.source_span)].lower(), generator.choice(nouns))
                cases.append((source, mt, mt[slice(*link.target_span)], noun))
        results = PostEditor(model, termbase=termbase, **options).stream(case[:2] for case in cases)
        for (_, mt, old, noun), result in zip(cases, results, strict=True):
            used = noun[:-1].lower() in result.text.lower()
            flagged = any(warning.startswith("lacks the term") for warning in result.warnings)
            replaced = used and result.text.count(old) < mt.count(old)
            counts.update(terms=1, used=used, replaced=replaced, unflagged=not (used or flagged))
    fractions = {name: f"{counts[name] / counts['terms']:.1%}" for name in ("used", "replaced", "unflagged")}
    print(
        f"{counts['terms']} unseen terms: {fractions['used']} used, {fractions['replaced']} in place of the mt's word, "
        f"{fractions['unflagged']} missing without a warning"
    )


def measure_agreement(model, split, options):
    """Each model-written case replaces a noun with a term of another gender, and lists the correct noun phrases."""
    with Path(__file__).with_name(f"term_agreement.{split}.tsv").open(encoding="utf-8") as stream:
        cases = list(csv.DictReader(stream, delimiter="\t"))
    counts = Counter()
    for case in cases:
        editor = PostEditor(model, termbase={case["term"]: case["translation"]}, **options)
        [result] = editor.stream([(case["src"], case["mt"])])
        has_warning = any(" the term" in warning for warning in result.warnings)
        agrees = any(re.search(rf"\b{phrase}\b", result.text) for phrase in case["expected"].split(";"))
        if case["translation"] in result.text:
            counts.update(inserted=1, agrees=agrees, flagged=has_warning, safe=agrees or has_warning)
        else:
            counts.update(missing_unflagged=not has_warning)
        if has_warning or not agrees:
            print(f"  {result.text} {result.warnings}")
    print(
        f"{len(cases)} terms of another gender, {counts['inserted']} inserted: {counts['agrees']} agree, "
        f"{counts['flagged']} have a warning, {counts['safe']} agree or have a warning; "
        f"{counts['missing_unflagged']} missing without a warning"
    )


def generate_memory(rows, lexicon, linked):
    """Each row with one or two words of each side changed: words that translate each other, or any."""
    generator = random.Random(0)
    terms = [(s[slice(*a)], pe[slice(*b)]) for s, _, pe in rows for a, b in lexicon.find_links(s, pe)]
    for source, _, pe in rows:
        for _ in range(generator.choice((1, 2))):
            links = lexicon.find_links(source, pe) if linked else []
            spans = generator.choice(links) if links else [generator.choice(find_words(t)).span() for t in (source, pe)]
            sides = zip((source, pe), spans, generator.choice(terms), strict=True)
            source, pe = (apply_edits(text, [Edit(*span, new)]) for text, span, new in sides)
        yield source, pe


def measure_memories(model, rows, lexicon, options):
    sources, mts, references = map(list, zip(*rows, strict=True))

    def format_ter(outputs):
        return f"{score_corpus(outputs, [references], tokenized=True, metrics=['ter'])['ter']:.2f}"

    print(f"TER unedited {format_ter(mts)}, without a memory {format_ter(PostEditor(model, **options)(sources, mts))}")
    memories = {
        "words that translate each other changed": list(generate_memory(rows, lexicon, True)),
        "any words changed": list(generate_memory(rows, lexicon, False)),
        "the training set": [(source, pe) for source, _, pe in read_triplets("train")],
    }
    for name, entries in memories.items():
        with tempfile.TemporaryDirectory() as directory:
            kept = [entry for entry in entries if entry[0] not in sources]  # an exact match needs no model
            for suffix, texts in zip(("en", "de"), zip(*kept, strict=True), strict=True):
                Path(directory, f"memory.{suffix}").write_text("\n".join(texts), "utf-8")
            outputs = PostEditor(model, memory=Path(directory, "memory"), **options)(sources, mts)
        pasted = (
            f"; the matches as they are: {format_ter([pe for _, pe in entries])}" if len(entries) == len(rows) else ""
        )
        print(f"  with a memory of {name}: {format_ter(outputs)}{pasted}")


def time_index(rows):
    start = time.perf_counter()
    entries = TranslationMemoryIndex(get_data_path("tatoeba/all"), ("en", "de"))
    entries.find_fuzzy_match("")
    print(f"Reading and indexing Tatoeba: {time.perf_counter() - start:.1f} s")
    for name, sentences in {
        "manuals": [row[0] for row in rows],
        "Tatoeba": read_data_lines("tatoeba/all.en")[::169],
    }.items():
        start = time.perf_counter()
        match_count = sum(entries.find_fuzzy_match(f"{sentence} too") is not None for sentence in sentences)
        milliseconds = 1000 * (time.perf_counter() - start) / len(sentences)
        print(f"  {milliseconds:.2f} ms for a sentence of {name}; {match_count} of {len(sentences)} have a match")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--rows", type=int, default=300, help="the first this many")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--fp32", action="store_true")
    parser.add_argument("--without_copying", action="store_true", help="take out CopyNet and the scaled attention")
    arguments = parser.parse_args()
    rows, train = read_triplets(arguments.split)[: arguments.rows], read_triplets("train")
    lexicon = Lexicon([row[0] for row in train], [row[2] for row in train])
    model, options = arguments.model, {"fp32": arguments.fp32}
    if arguments.without_copying:
        model, options["tokenizer"] = load_model(arguments.model, "cpu")
        model.copy_head = None
        model.encoder.score_strength.data.zero_()
    if "terms" in arguments.only:
        measure_terms(model, rows, lexicon, options)
    if "agreement" in arguments.only:
        measure_agreement(model, arguments.split, options)
    if "memory" in arguments.only:
        measure_memories(model, rows, lexicon, options)
    if "index" in arguments.only:
        time_index(rows)
