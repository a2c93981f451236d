"""False warnings on human translations, recall on planted faults, and the cost of the edit check to human post-edits.

python -m benchmarks.quality.false_warnings [--split dev] [--catalogues FILE.mo ...] [--show], with EVALMT_DATA set
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from hf_evalmt import load_corpus, score_corpus
from hf_evalmt.text.edits import compute_word_edits
from hf_evalmt.text.masking.masked_sentence import MaskedSentence
from hf_evalmt.text.masking.policy import Glossary, MaskingPolicy
from hf_evalmt.text.validation.checks import find_segment_violations
from hf_evalmt.text.validation.edit_filter import apply_valid_edits, group_dependent_edits
from hf_evalmt.text.validation.meaning.checks import find_meaning_violations, worsens_meaning

from ..harness import read_data_lines

# The corpus, the source language and the target language. The checks were tuned on `dev` only.
CORPORA = {
    "dev": [
        ("software-en-de/train", "en", "de"),
        ("news/newstest2009", "en", "de"),
        ("news/newstest2013", "en", "de"),
        ("news/newsdev2016-enro", "en", "ro"),
        ("news/europarl-enro", "en", "ro"),  # many of its Romanian lines are in other languages
        ("news/newstest2017-zhen", "zh", "en"),
    ],
    "test": [
        ("software-en-de/test", "en", "de"),
        ("news/newstest2014", "en", "de"),
        ("news/newstest2014", "de", "en"),
        ("news/newstest2016-enro", "en", "ro"),
        ("news/newstest2017-zhen", "zh", "en"),
    ],
}
CHINESE_DEV_SIZE = 1000
WARNING_DETAIL_PATTERN = re.compile(r"(?:(?<=number) |(?<=time) |(?<=source's) (?!accelerator)|(?<=adds) [<{%$]|:).*")
# For each fault, a substitution in a correct translation, by target language.
SUBSTITUTIONS = {
    "lost negation": {"de": (r"\b[Nn]icht\b ?", ""), "ro": (r"\b[Nn]u ", ""), "en": (r" not\b", "")},
    "added negation": {"de": (r"\bist ", "ist nicht "), "ro": (r" este ", " nu este "), "en": (r" is ", " is not ")},
    "changed digit": dict.fromkeys(("de", "ro", "en"), (r"(?<= )\d\d+\b", r"\g<0>7")),
    "changed separator": {
        "de": (r"(?<=\d)[. ](?=\d{3}\b)", ","),
        "ro": (r"(?<=\d)\.(?=\d{3}\b)", ","),
        "en": (r"(?<=\d),(?=\d{3}\b)", "."),
    },
    "changed unit": {
        "de": (r"(?<=\d )(Kilometer|Meter|Meilen|Jahre|Minuten|Prozent)n?\b", "Stunden"),
        "ro": (r"(?<=\d de )(kilometri|metri|ani|minute)\b", "ore"),
        "en": (r"(?<=\d )(kilometers|meters|miles|years|minutes)\b", "hours"),
    },
    "dropped sentence": dict.fromkeys(("de", "ro", "en"), (r"(?<=[a-z]{4}[.!?]) [A-Z].*", "")),
}


def read_pairs(name, source_lang, target_lang, split):
    if name.startswith("software"):
        return [(row[source_lang], row[target_lang]) for row in map(json.loads, read_data_lines(f"{name}.jsonl"))]
    pairs = list(zip(*(read_data_lines(f"{name}.{language}") for language in (source_lang, target_lang)), strict=True))
    if source_lang == "zh":  # the only Chinese corpus serves both splits
        return pairs[:CHINESE_DEV_SIZE] if split == "dev" else pairs[CHINESE_DEV_SIZE:]
    return pairs


def report_false_warnings(name, pairs, languages, show):
    counts = Counter()
    for source, target in pairs:
        violations = find_segment_violations(source, target, languages)
        counts["any warning"] += bool(violations)
        counts.update({WARNING_DETAIL_PATTERN.sub("", violation) for violation in violations})
        if show and violations:
            print(f"    {violations}\t{source!r}\t{target!r}")
    rates = ", ".join(f"{kind} {count / len(pairs):.2%}" for kind, count in counts.most_common())
    print(f"{name} {'-'.join(languages)}, {len(pairs):,} pairs: {rates}", flush=True)


def plant_faults(source, target, target_lang):
    """Yield the name of each fault that applies to the pair, and the damaged translation."""
    for fault, substitutions in SUBSTITUTIONS.items():
        damaged = re.sub(*substitutions[target_lang], target, count=1)
        if damaged != target:
            yield fault, damaged
    if source != target:
        yield "untranslated copy", source


def report_recall(pairs, languages):
    planted, flagged, rejected = Counter(), Counter(), Counter()
    for source, target in pairs:
        if find_meaning_violations(source, target, languages):
            continue
        for fault, damaged in plant_faults(source, target, languages[1]):
            planted[fault] += 1
            flagged[fault] += bool(find_meaning_violations(source, damaged, languages))
            rejected[fault] += worsens_meaning(source, target, damaged, languages)
    for fault, count in sorted(planted.items()):
        rates = (
            f"{flagged[fault] / count:.0%} flagged in a translation, {rejected[fault] / count:.0%} rejected as edits"
        )
        print(f"  {fault}: {count:,} planted, {rates}", flush=True)


def apply_allowed_edits(source, mt, post_edit):
    """Return `mt` with the edits of the human `post_edit` that pass every check of the post-editor."""
    policy = MaskingPolicy()
    masked_source = MaskedSentence(source, policy, language="en")
    masked_mt, masked_post_edit = (
        MaskedSentence(text, policy, masked_source, language="de") for text in (mt, post_edit)
    )
    edits = compute_word_edits(masked_mt.masked_text, masked_post_edit.masked_text)
    groups = group_dependent_edits(masked_mt.masked_text, edits)
    return apply_valid_edits(masked_source, masked_mt, groups, Glossary())[0]


def report_post_edit_gain(name):
    sources, mts, post_edits = (read_data_lines(f"{name}.{column}") for column in ("src", "mt", "pe"))
    outputs = list(map(apply_allowed_edits, sources, mts, post_edits))
    before, after = (
        score_corpus(texts, [post_edits], tokenized=True, metrics=["ter"])["ter"] for texts in (mts, outputs)
    )
    print(
        f"{name}: allowed human edits take TER from {before:.2f} to {after:.2f}, {1 - after / before:.1%} of the gain"
    )


def main(split, catalogues, show):
    for name, *languages in CORPORA[split]:
        pairs = read_pairs(name, *languages, split)
        report_false_warnings(name, pairs, tuple(languages), show)
        report_recall(pairs, tuple(languages))
    report_post_edit_gain(f"wmt-ape-en-de/{split}")
    for catalogue in catalogues:
        languages = ("en", Path(catalogue).parents[1].name)  # LANGUAGE/LC_MESSAGES/NAME.mo
        corpus = load_corpus(catalogue, "translation", *languages)
        report_false_warnings(catalogue, list(zip(corpus["src"], corpus["tgt"], strict=True)), languages, show)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=CORPORA, default="test")
    parser.add_argument("--catalogues", nargs="*", default=[], help="gettext catalogues, for other languages")
    parser.add_argument("--show", action="store_true", help="print each human translation that gets a warning")
    main(**vars(parser.parse_args()))
