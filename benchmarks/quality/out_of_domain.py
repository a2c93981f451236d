"""Translators outside their domain.

python -m benchmarks.quality.out_of_domain --models MODEL ... --catalogues FILE.mo ...
"""

import argparse
import random

from hf_evalmt import Translator, load_corpus, score_corpus

ROWS_PER_CATALOG, MIN_WORD_COUNT, MAX_WORD_COUNT = 100, 3, 16


def sample_pairs(catalog):
    corpus = load_corpus(catalog, "translation", "en", "de")
    pairs = zip(corpus["src"], corpus["tgt"], strict=True)
    short = [pair for pair in pairs if MIN_WORD_COUNT <= len(pair[0].split()) <= MAX_WORD_COUNT and "\n" not in pair[0]]
    return random.Random(0).sample(short, min(ROWS_PER_CATALOG, len(short)))


def main(models, catalogues):
    sources, references = map(list, zip(*(pair for name in catalogues for pair in sample_pairs(name)), strict=True))
    for model in models:
        outputs = [result.text for result in Translator(model, languages=("en", "de")).stream(sources)]
        print(f"{model}: chrF {score_corpus(outputs, [references], 'de')['chrf']:.2f} on {len(sources)} strings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--catalogues", nargs="+", required=True)
    main(**vars(parser.parse_args()))
