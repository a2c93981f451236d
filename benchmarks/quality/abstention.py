"""How a post-editor treats correct text and other domains, and what its caution costs in its own domain.

python -m benchmarks.quality.abstention MODEL IN_DOMAIN_CORPUS SPLIT

The comparison is the same model with `conservativeness=None`: no abstention, and every edit that passes the checks.
"""

import argparse

from hf_evalmt import PostEditor, load_corpus, score_corpus

from ..harness import get_data_path

CORRECT_CORPORA = {
    "dev": {"captions": "multi30k/dev", "news": "news/newstest2013", "software": "software-en-de/dev.jsonl"},
    "test": {"captions": "multi30k/test", "news": "news/newstest2014", "software": "software-en-de/test.jsonl"},
}


def read_columns(corpus_name, task, row_count):
    """Return the text columns of up to `row_count` evenly spaced rows."""
    corpus = load_corpus(corpus_name, task, "en", "de").remove_columns("line")
    corpus = corpus.select(range(0, len(corpus), max(1, len(corpus) // row_count))[:row_count])
    return list(corpus.to_dict().values())


def print_row(name, results, value):
    abstained_fraction = sum(result.abstained for result in results) / len(results)
    print(f"| {name} | {len(results)} | {abstained_fraction:.0%} | {value} |", flush=True)


def measure_mt(name, editor, corpus_name, row_count, tokenized):
    sources, mts, references = read_columns(corpus_name, "post-editing", row_count)
    results = list(editor.stream(zip(sources, mts, strict=True)))
    outputs = [result.text for result in results]
    scores = score_corpus(outputs, [references], tokenized=tokenized, metrics=["ter"], baseline=mts)
    print_row(name, results, f"TER {scores['baseline']['ter']:.2f} to {scores['ter']:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpus", help="triplets of the model's own domain")
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--rows", type=int, default=400, help="from each corpus")
    parser.add_argument("--tokenized", action="store_true", help="whether the in-domain corpus is")
    options = parser.parse_args()
    editor = PostEditor(options.model)
    print("| Input | Segments | Abstained | Result |\n|---|---|---|---|")
    for name, corpus_name in CORRECT_CORPORA[options.split].items():
        sources, targets = read_columns(get_data_path(corpus_name), "translation", options.rows)
        results = list(editor.stream(zip(sources, targets, strict=True)))
        changed_fraction = sum(result.text != result.mt for result in results) / len(results)
        print_row(f"Correct {name}", results, f"{changed_fraction:.1%} changed")
    measure_mt("Wikipedia MT", editor, get_data_path(f"mlqe-pe-en-de/{options.split}"), options.rows, True)
    measure_mt("In-domain MT", editor, options.corpus, options.rows, options.tokenized)
    unrestricted_editor = PostEditor(options.model, conservativeness=None)
    measure_mt("In-domain MT, all edits", unrestricted_editor, options.corpus, options.rows, options.tokenized)


if __name__ == "__main__":
    main()
