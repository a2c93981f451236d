"""What the demo's fine-tune gains on its own sample, and what it forgets of its backbone. Needs EVALMT_DATA.

python -m benchmarks.quality.forgetting test --translators google-t5/t5-small demo/translator

The negations are model-written. They are counted in the engine's best hypothesis, before any check or retry, with a
pattern of their own. BLEU and chrF are those of `Translator` at its defaults.
"""

import argparse
import random
import re
from pathlib import Path

from hf_evalmt import Translator, score_corpus
from hf_evalmt.data.corpus import TRANSLATION, create_row_reader
from hf_evalmt.demo.runner import SAMPLE_DIRECTORY

from ..harness import get_data_path
from .software_strings import translate_without_checks

GERMAN_NEGATION_PATTERN = re.compile(r"\b(nichts?|kein\w*|nie|niemals|niemand\w*|ohne)\b", re.IGNORECASE)


def read_pairs(path):
    return [cells for _, cells in create_row_reader(str(path), TRANSLATION, "en", "de")()]


def compute_score(translator, pairs, metric_name):
    sources, references = map(list, zip(*pairs, strict=True))
    translations = [result.text for result in translator.stream(sources)]
    return score_corpus(translations, [references], "de", metrics=[metric_name])[metric_name]


def find_lost_negations(translator, sources):
    """Return each (source, translation) whose translation has no negation."""
    pairs = zip(sources, translate_without_checks(translator, sources), strict=True)
    return [(source, text) for source, text in pairs if not GERMAN_NEGATION_PATTERN.search(text)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--translators", nargs="+", required=True)
    parser.add_argument("--string_count", type=int, default=400, help="the size of the sample of software-en-de")
    options = parser.parse_args()
    sample_pairs = read_pairs(SAMPLE_DIRECTORY / f"{options.split}.tsv")
    software_pairs = read_pairs(get_data_path(f"software-en-de/{options.split}.jsonl"))
    software_pairs = random.Random(0).sample(software_pairs, min(options.string_count, len(software_pairs)))
    negated_sources = Path(__file__).with_name(f"negations.{options.split}.txt").read_text("utf-8").splitlines()
    print(
        f"| Translator | BLEU on the demo's {options.split} set | chrF on {len(software_pairs)} software strings "
        f"| Negations lost, of {len(negated_sources)} | Examples |"
    )
    print("|---" * 5 + "|")
    for model in options.translators:
        translator = Translator(model, languages=("en", "de"))
        bleu = compute_score(translator, sample_pairs, "bleu")
        chrf = compute_score(translator, software_pairs, "chrf")
        lost_negations = find_lost_negations(translator, negated_sources)
        examples = "; ".join(f"{source} → {text}" for source, text in lost_negations[:3])
        print(f"| {model} | {bleu:.1f} | {chrf:.1f} | {len(lost_negations)} | {examples} |", flush=True)


if __name__ == "__main__":
    main()
