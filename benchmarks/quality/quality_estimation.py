"""How often `score` ranks a planted fault below the human translation, and how well it agrees with people.

python -m benchmarks.quality.quality_estimation SPLIT MODEL [MODEL ...]
"""

import argparse
import json
import random
import re

import numpy as np

from hf_evalmt import Scorer, Translator
from hf_evalmt.analysis.post_editing import read_tags

from ..harness import get_data_path, read_data_lines

APE_CORPUS = "wmt-ape-en-de-nmt"
NEWS_CORPORA = {"dev": "news/newstest2013", "test": "news/newstest2014"}
FAULTS = ("copy", "language", "misaligned", "cut", "negation", "number")
WRONG_LANGUAGES = ("fr", "ro")
# `kein` becomes `ein`, and `ohne` becomes `mit`, so that the result stays fluent.
NEGATION_PATTERN = re.compile(r"\b(?:(?:nicht|nie|niemals)\b ?|k(?=ein(?:e[mnrs]?)?\b)|(ohne)\b)", re.IGNORECASE)


def read_corpora(split):
    """Return the shuffled (source, human translation) pairs of each corpus."""

    def read_pairs(prefix, *suffixes):
        return list(zip(*(read_data_lines(f"{prefix}.{suffix}") for suffix in suffixes), strict=True))

    corpora = {
        "software": [
            (row["en"], row["de"]) for row in map(json.loads, read_data_lines(f"software-en-de/{split}.jsonl"))
        ],
        "news": read_pairs(NEWS_CORPORA[split], "en", "de"),
        "manuals": read_pairs(f"{APE_CORPUS}/{split}", "src", "pe"),
    }
    return {name: random.Random(0).sample(pairs, len(pairs)) for name, pairs in corpora.items()}


def cut_text(text, generator):
    """Keep 30% to 70% of the words, or of the characters of a single word."""
    ends = [word.end() for word in re.finditer(r"\S+", text)]
    if len(ends) == 1:
        ends = range(1, len(text) + 1)
    return text[: ends[max(1, round(len(ends) * generator.uniform(0.3, 0.7))) - 1]]


def drop_negation(text):
    """Remove the first negation, and keep an initial capital letter."""
    result = NEGATION_PATTERN.sub(lambda match: "mit" if match[1] else "", text, count=1).rstrip()
    if not NEGATION_PATTERN.search(text):
        return text
    return result[:1].upper() + result[1:] if text[0].isupper() else result


def change_number(text, generator):
    """Replace one digit by another."""
    if not (digits := list(re.finditer("[0-9]", text))):
        return text
    digit = generator.choice(digits)
    return text[: digit.start()] + generator.choice("123456789".replace(digit[0], "")) + text[digit.end() :]


def translate_into_wrong_languages(sources):
    """Return t5-small's translations, which alternate between `WRONG_LANGUAGES`."""
    translations = list(sources)
    for index, language in enumerate(WRONG_LANGUAGES):
        translator = Translator("google-t5/t5-small", languages=("en", language), num_beams=1)
        rows = slice(index, None, len(WRONG_LANGUAGES))
        translations[rows] = [result.text for result in translator.stream(sources[rows])]
    return translations


def plant_faults(pairs, pair_count):
    """Return, by fault, up to `pair_count` of (source, human translation, faulty translation) that it changes."""
    generator = random.Random(0)
    sources, targets = map(list, zip(*pairs, strict=True))
    faulty_targets = {
        "copy": sources[:pair_count],
        "language": translate_into_wrong_languages(sources[:pair_count]),
        "misaligned": targets[1 : pair_count + 1],
        "cut": [cut_text(target, generator) for target in targets[:pair_count]],
        "negation": list(map(drop_negation, targets)),
        "number": [change_number(target, generator) for target in targets],
    }
    return {
        fault: [row for row in zip(sources, targets, texts, strict=False) if row[1] != row[2]][:pair_count]
        for fault, texts in faulty_targets.items()
    }


def compute_ranking_accuracies(scorer, rows_by_fault):
    """Return, for each fault, the percentage of rows in which the human translation scores strictly higher."""
    pairs = sorted({(source, text) for rows in rows_by_fault.values() for source, *texts in rows for text in texts})
    scores = {pair: estimate.score for pair, estimate in zip(pairs, scorer.stream(pairs), strict=True)}

    def is_ranked_correctly(source, human, faulty):
        human_score, faulty_score = scores[source, human], scores[source, faulty]
        return human_score is not None and faulty_score is not None and human_score > faulty_score

    return [100 * np.mean([is_ranked_correctly(*row) for row in rows_by_fault[fault]]) for fault in FAULTS]


def compute_auc(good, bad):
    return np.mean([np.searchsorted(np.sort(bad), good, side).mean() for side in ("left", "right")]) / len(bad)


def print_human_agreement(scorer, split, row_count):
    sources, mts, rates = (read_data_lines(f"{APE_CORPUS}/{split}.{suffix}") for suffix in ("src", "mt", "hter"))
    tags = read_tags(get_data_path(f"{APE_CORPUS}/{split}.tags"), mts)[:row_count]
    estimates = list(scorer.stream(zip(sources[:row_count], mts, strict=False)))
    pearson = np.corrcoef([estimate.score for estimate in estimates], -np.array(rates[:row_count], float))[0, 1]
    word_scores = np.concatenate([estimate.word_scores for estimate in estimates])
    is_kept = np.concatenate(tags) == 1
    auc = compute_auc(word_scores[is_kept], word_scores[~is_kept])
    print(f"  {len(estimates):,} rows: Pearson with -HTER {pearson:.3f}, AUC of word_scores {auc:.3f}", flush=True)


def print_row(name, values, value_format):
    print(f"  {name:<10}" + "".join(f"{value:>12{value_format}}" for value in values), flush=True)


def main(split, models, pair_count, hter_row_count, use_evaluator):
    corpora = {name: plant_faults(pairs, pair_count) for name, pairs in read_corpora(split).items()}
    print("Pairs")
    print_row("", FAULTS, "")
    for name, rows_by_fault in corpora.items():
        print_row(name, (len(rows_by_fault[fault]) for fault in FAULTS), "")
    for model in models:
        scorer = Scorer(model, languages=("en", "de"), use_evaluator=use_evaluator)
        print(f"{model}: percentage of pairs in which the fault ranks lower")
        for name, rows_by_fault in corpora.items():
            print_row(name, compute_ranking_accuracies(scorer, rows_by_fault), ".1f")
        print_human_agreement(scorer, split, hter_row_count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("models", nargs="+", metavar="model")
    parser.add_argument("--pair_count", type=int, default=200, help="for each corpus and fault")
    parser.add_argument("--hter_row_count", type=int, help="default: all")
    parser.add_argument("--use_evaluator", action="store_true")
    main(**vars(parser.parse_args()))
