"""Corpus-level BLEU, chrF and case-sensitive TER with sacreBLEU's values, and paired significance tests."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from statistics import fmean
from typing import Any, cast

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER
from sacrebleu.significance import PairedTest

from ..errors import InputError
from ..languages import get_base_language
from .ter import MAX_WORD_COUNT, count_edits

type References = Sequence[Sequence[str]]  # [reference, segment]

METRIC_NAMES = ("bleu", "chrf", "ter")
TRIAL_COUNT = 1000  # of the approximate randomization test
_MAX_TIE_EXPONENT = 64  # a tie probability of 2**-64 is negligible
_CJK_BLEU_TOKENIZERS = {"zh": "zh", "ja": "char"}
_KANA = "\u3040-\u30ff"
_HAN = "\u3400-\u9fff"


def _detect_unsegmented_language(references: References) -> str | None:
    """Return `zh` or `ja` if a sample of `references` is mostly in those scripts and has no spaces between words."""
    samples = (segments[:: max(1, len(segments) // 1000)] for segments in references)
    text = "\n".join(chain.from_iterable(samples))
    cjk_character_count = len(re.findall(f"[{_KANA}{_HAN}]", text))
    other_word_count = len(re.findall(f"[^\\W\\d{_KANA}{_HAN}]+", text))
    if cjk_character_count <= other_word_count:
        return None
    space_count = len(re.findall(f"[{_KANA}{_HAN}] (?=[{_KANA}{_HAN}])", text))
    if space_count > cjk_character_count / 5:
        return None
    kana_count = len(re.findall(f"[{_KANA}]", text))
    return "ja" if kana_count > cjk_character_count / 10 else "zh"


def _select_bleu_tokenizer(references: References, target_lang: str | None, tokenized: bool) -> str:
    """Return the name of a sacreBLEU tokenizer. Raw Chinese and Japanese are split into characters."""
    if tokenized:
        return "none"
    language = get_base_language(target_lang) or _detect_unsegmented_language(references)
    return _CJK_BLEU_TOKENIZERS.get(language or "", "13a")


class _TerScorer:
    """sacreBLEU's TER tokenization and signature, around the faster `count_edits`."""

    def __init__(
        self, references: References, target_lang: str | None, tokenized: bool, lowercase: bool = False
    ) -> None:
        is_cjk = _select_bleu_tokenizer(references, target_lang, tokenized) in _CJK_BLEU_TOKENIZERS.values()
        self.references = references
        self.metric = TER(case_sensitive=not lowercase, normalized=is_cjk, asian_support=is_cjk)
        self.too_long_count = 0

    def tokenize_segment(self, hypothesis: str, *references: str) -> list[list[str]]:
        """Return the words of each text. As in sacreBLEU, a reference passes through the tokenizer twice."""
        tokenize = self.metric.tokenizer
        reference_words = [tokenize(tokenize(reference.rstrip())).split() for reference in references]
        return [tokenize(hypothesis.rstrip()).split(), *reference_words]

    def compute_statistics(self, hypotheses: Sequence[str]) -> np.ndarray:
        """Return `[segments, 2]`: the minimum edit count over the references, and the mean reference length."""
        statistics = []
        for texts in zip(hypotheses, *self.references, strict=True):
            hypothesis, *references = self.tokenize_segment(*texts)
            if max(map(len, [hypothesis, *references])) > MAX_WORD_COUNT:
                self.too_long_count += 1
            edit_count = min(count_edits(hypothesis, reference) for reference in references)
            statistics.append([edit_count, fmean(map(len, references))])
        return np.array(statistics, float)

    def get_signature(self) -> str:
        """Return sacreBLEU's signature, with the number of segments so far that were counted without shifts."""
        self.metric.corpus_score([""], [[""]] * len(self.references))  # sets the signature's reference count
        suffix = f"|without-shifts:{self.too_long_count}" if self.too_long_count else ""
        return f"{self.metric.get_signature()}{suffix}"


def _compute_ter(statistics: np.ndarray) -> float:
    edit_count, word_count = statistics.sum(0).tolist()
    return 100 * (edit_count / word_count if word_count else float(edit_count > 0))


def _compute_ter_p_value(edit_differences: np.ndarray) -> float:
    """Run two-sided approximate randomization (Riezler and Maxwell 2005) on per-segment differences in edit count.

    sacreBLEU's `PairedTest` accepts no precomputed statistics, so it would count the edits again, ten times slower.
    """
    generator = np.random.default_rng(0)
    observed = edit_differences.sum()
    extreme_count = 0
    for _ in range(TRIAL_COUNT):
        is_swapped = generator.integers(2, size=len(edit_differences))
        if abs(observed - 2 * (is_swapped @ edit_differences)) >= abs(observed):
            extreme_count += 1
    return (extreme_count + 1) / (TRIAL_COUNT + 1)


def _estimate_tie_probability(
    metric: BLEU | CHRF, hypotheses: Sequence[str], baseline: Sequence[str], references: References
) -> float:
    """Return the probability that a trial swaps all or none of the segments on which the systems' scores differ."""

    def score_segment(text: str, index: int) -> dict[str, Any]:
        return vars(metric.corpus_score([text], [[segments[index]] for segments in references]))

    differing_indices = (
        index
        for index, (hypothesis, baseline_text) in enumerate(zip(hypotheses, baseline, strict=True))
        if hypothesis != baseline_text and score_segment(hypothesis, index) != score_segment(baseline_text, index)
    )
    differing_count = len(list(islice(differing_indices, _MAX_TIE_EXPONENT)))
    return min(1.0, 2 * 0.5**differing_count)


def _run_paired_test(
    metric: BLEU | CHRF, hypotheses: Sequence[str], baseline: Sequence[str], references: References
) -> tuple[float, float, float]:
    """Return the score of `hypotheses`, the score of `baseline`, and the approximate randomization p-value."""
    systems = [("baseline", baseline), ("hypotheses", hypotheses)]
    _, results = PairedTest(systems, {"metric": metric}, references, test_type="ar", n_samples=TRIAL_COUNT)()
    del results["System"]
    [(baseline_result, result)] = cast("Iterable[list[Any]]", results.values())
    # sacreBLEU counts only trials that exceed the observed difference. Without the ties, a system that changes one
    # segment or none, as a post-editor often does, would get the minimum p-value.
    p_value = result.p_value + _estimate_tie_probability(metric, hypotheses, baseline, references)
    return result.score, baseline_result.score, min(1.0, p_value)


def _validate_shapes(hypotheses: Sequence[str], references: References) -> None:
    if not hypotheses or isinstance(hypotheses, str):
        raise InputError("scoring needs a list of one or more segments")
    segment_count = len(hypotheses)
    if not references or any(isinstance(segments, str) or len(segments) != segment_count for segments in references):
        raise InputError(f"references must be one or more lists of {segment_count} segments, one for each hypothesis")


def score_corpus(
    hypotheses: Sequence[str],
    references: References,
    target_lang: str | None = None,
    tokenized: bool = False,
    metrics: Sequence[str] = METRIC_NAMES,
    baseline: Sequence[str] | None = None,
    lowercase: bool = False,
) -> dict[str, Any]:
    """Score a system's output against references, and optionally test it against a baseline.

    Args:
        hypotheses: The system's output, one string for each segment.
        references: One list of segments for each reference translation.
        target_lang: Selects character tokenization for Chinese and Japanese. By default they are detected.
        tokenized: Whether the texts are already tokenized, and are split only at spaces.
        metrics: Any of `"bleu"`, `"chrf"` and `"ter"`.
        baseline: Another system's output for the same segments, such as the unedited `mt`.
        lowercase: Whether to ignore case.

    Returns:
        The score under each metric's name, and `signatures`: sacreBLEU's signature of each. With `baseline`, also
        `baseline` and `p_values` for each metric and, with TER, `segments`: the counts `changed`, `improved` and
        `worsened`.
    """
    _validate_shapes(hypotheses, references)
    if baseline is not None:
        _validate_shapes(baseline, references)
    if unknown_names := set(metrics) - set(METRIC_NAMES):
        raise InputError(f"no metric {min(unknown_names)}; there are {', '.join(METRIC_NAMES)}")
    hypotheses = list(hypotheses)  # sacreBLEU rejects other containers, such as a dataset column
    references = [list(segments) for segments in references]

    scores: dict[str, Any] = {"signatures": {}}
    if baseline is not None:
        scores |= {"baseline": {}, "p_values": {}}
    for name in metrics:
        if name == "ter":
            _add_ter_scores(scores, _TerScorer(references, target_lang, tokenized, lowercase), hypotheses, baseline)
            continue
        metric: BLEU | CHRF
        if name == "bleu":
            tokenizer_name = _select_bleu_tokenizer(references, target_lang, tokenized)
            metric = BLEU(tokenize=tokenizer_name, force=True, lowercase=lowercase)
        else:
            metric = CHRF(lowercase=lowercase)
        if baseline is None:
            scores[name] = metric.corpus_score(hypotheses, references).score
        else:
            test_result = _run_paired_test(metric, hypotheses, baseline, references)
            scores[name], scores["baseline"][name], scores["p_values"][name] = test_result
        scores["signatures"][name] = str(metric.get_signature())
    return scores


def _add_ter_scores(
    scores: dict[str, Any], scorer: _TerScorer, hypotheses: Sequence[str], baseline: Sequence[str] | None
) -> None:
    """Add the TER entries of `score_corpus` to `scores`."""
    statistics = scorer.compute_statistics(hypotheses)
    scores["ter"] = _compute_ter(statistics)
    scores["signatures"]["ter"] = scorer.get_signature()
    if baseline is None:
        return
    baseline_statistics = scorer.compute_statistics(baseline)
    edit_differences = statistics[:, 0] - baseline_statistics[:, 0]
    scores["baseline"]["ter"] = _compute_ter(baseline_statistics)
    scores["p_values"]["ter"] = _compute_ter_p_value(edit_differences)
    scores["segments"] = {
        "changed": sum(hypothesis != text for hypothesis, text in zip(hypotheses, baseline, strict=True)),
        "improved": int((edit_differences < 0).sum()),
        "worsened": int((edit_differences > 0).sum()),
    }


def count_ter_edits(
    hypotheses: Sequence[str], references: Sequence[str], target_lang: str | None = None, tokenized: bool = False
) -> np.ndarray:
    """Return `[segments, 2]`: the number of TER edits and the number of reference words."""
    _validate_shapes(hypotheses, [references])
    return _TerScorer([references], target_lang, tokenized).compute_statistics(hypotheses)


def find_segment_too_long_for_ter(
    systems: Sequence[Sequence[str]], references: References, target_lang: str | None, tokenized: bool
) -> int | None:
    """Return the index of the first segment with more than `MAX_WORD_COUNT` words in any system or reference."""
    scorer = _TerScorer(references, target_lang, tokenized)
    for index, texts in enumerate(zip(*systems, *references, strict=True)):
        max_character_count = max(map(len, texts))  # an upper bound on the word count, without tokenizing
        if max_character_count > MAX_WORD_COUNT and max(map(len, scorer.tokenize_segment(*texts))) > MAX_WORD_COUNT:
            return index
    return None
