"""A post-editor's gain, tags and `expected_ter`.

python -m benchmarks.quality.expected_ter MODEL SPLIT [--corpus NAME]
"""

import argparse

import numpy as np

from hf_evalmt import PostEditor, score_corpus
from hf_evalmt.analysis.post_editing import read_tags
from hf_evalmt.metrics.corpus_scores import count_ter_edits
from hf_evalmt.metrics.word_metrics import compute_prediction_accuracy

from ..harness import get_data_path, read_data_lines


def main(model, split, corpus, skip_up_to):
    sources, mts, references = (read_data_lines(f"{corpus}/{split}.{side}") for side in ("src", "mt", "pe"))
    editor = PostEditor(model)
    results = list(editor.stream(zip(sources, mts, strict=True)))
    outputs = [result.text for result in results]
    scores = score_corpus(outputs, [references], tokenized=True, baseline=mts)
    print(f"TER {scores['baseline']['ter']:.2f} to {scores['ter']:.2f}, p = {scores['p_values']['ter']:.3f}")
    print(f"BLEU {scores['baseline']['bleu']:.2f} to {scores['bleu']:.2f}; segments: {scores['segments']}")

    if (tags_path := get_data_path(f"{corpus}/{split}.tags")).exists():
        word_scores = [result.word_scores() for result in results]
        accuracy = compute_prediction_accuracy(word_scores, read_tags(tags_path, mts), editor.engine.info.tag_threshold)
        print(f"MCC of the tags against the official ones: {accuracy['mcc']:.3f}")

    edits, word_counts = count_ter_edits(outputs, references, tokenized=True).T
    ters = (100 * edits / word_counts).clip(max=100)  # as the official HTER
    expected = np.array([result.expected_ter for result in results], float)  # None becomes NaN
    has_estimate = ~np.isnan(expected)
    estimates, estimated_ters = expected[has_estimate], ters[has_estimate]
    pearson = np.corrcoef(estimates, estimated_ters)[0, 1]
    print(f"Pearson of expected_ter with the output's TER: {pearson:.3f} on the {len(estimates)} segments with one")
    print(f"Their means: {estimates.mean():.1f} and {estimated_ters.mean():.1f}")
    pearson = np.corrcoef(np.where(has_estimate, expected, estimates.mean()), ters)[0, 1]
    print(f"On all {len(ters)} segments, with the mean estimate for the others: {pearson:.3f}")
    if (skipped := expected <= skip_up_to).any():
        ter = 100 * edits[skipped].sum() / word_counts[skipped].sum()
        print(f"{skipped.mean():.0%} have an expected_ter up to {skip_up_to}, and together a TER of {ter:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("split", choices=["dev", "test"])
    parser.add_argument("--corpus", default="wmt-ape-en-de-nmt", help="a directory in EVALMT_DATA")
    parser.add_argument("--skip_up_to", type=float, default=5.0, help="the expected_ter that training has printed")
    main(**vars(parser.parse_args()))
