"""Calibrates a post-editor on the dev set: edit selection, quality estimation, and which sentences need no search."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from datasets import Dataset
from transformers import PreTrainedTokenizerBase

from ...data.preprocessing import SEGMENT_COLUMN, list_segments
from ...engines.post_editing.factory import convert_to_onnx
from ...engines.post_editing.onnx_engine import OnnxEngine
from ...engines.post_editing.onnx_export import MIN_QUANTIZED_HIDDEN_SIZE
from ...engines.post_editing.torch_engine import TorchEngine
from ...engines.protocols import NEVER_EDIT, PostEditingEngine, UnsupportedModelError
from ...inference.batching import ProgressTracker, get_default_batch_size
from ...inference.post_editing.calibration_parameters import CalibrationParameters
from ...inference.post_editing.candidate_generator import CandidateGenerator, SearchConfig
from ...inference.post_editing.training_coverage import TrainingCoverage
from ...metrics.corpus_scores import score_corpus
from ...models import CopyAPEConfig, CopyAPEForConditionalGeneration
from ...text.masking.policy import Glossary
from ...text.terminology.lexicon import Lexicon
from ...text.terminology.termbase import Termbase
from ..acceleration.patches import disable_transformers_progress_bars
from ..adapters import has_adapter
from .calibration_set import CalibrationSet, collect_correct_pairs
from .edit_selection import CONSERVATIVENESS_GRID, tune_edit_selection
from .quality_estimation import MIN_HTER_ROW_COUNT, QualityModel, ReviewThreshold, fit_quality_model

logger = logging.getLogger(__name__)

MIN_ALIGNMENT_AGREEMENT = 0.7  # well below 1, since the lexicon's links are often wrong too
MIN_LINK_COUNT = 10
SKIPPED_FRACTION_GRID = (0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
MIN_SKIP_ROW_COUNT = 500  # fewer dev rows cannot show that skipping loses nothing
MAX_CORRELATION_LOSS = 0.005  # of the tags' MCC and of the HTER model's Pearson correlation
MIN_REVIEW_FREE_RATIO = 0.9  # of the segments that may skip review. Their count is noisy, so the margin is wide
_MIN_CONVERTED_ROW_COUNT = 150


def should_convert_model(config: CopyAPEConfig, row_count: int) -> bool:
    """Return whether decoding `row_count` rows in int8 on a CPU saves more time than the conversion takes."""
    return config.hidden_size >= MIN_QUANTIZED_HIDDEN_SIZE and row_count >= _MIN_CONVERTED_ROW_COUNT


@contextmanager
def _open_engine(
    model: CopyAPEForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, row_count: int
) -> Iterator[PostEditingEngine]:
    """Yield the int8 engine that `post-edit` will run on a CPU if converting pays, and otherwise the torch engine."""
    is_convertible = isinstance(model, CopyAPEForConditionalGeneration) and not has_adapter(model)
    with TemporaryDirectory() as directory_name:
        engine: PostEditingEngine = TorchEngine(model, tokenizer)
        if is_convertible and should_convert_model(model.config, row_count) and engine.device == "cpu":
            model_directory, export_directory = Path(directory_name, "model"), Path(directory_name, "onnx")
            export_directory.mkdir()
            with disable_transformers_progress_bars(), suppress(UnsupportedModelError):
                model.save_pretrained(model_directory)
                tokenizer.save_pretrained(model_directory)
                convert_to_onnx(model_directory, export_directory)
                engine = OnnxEngine(export_directory)
        yield engine


def decode_calibration_set(
    model: CopyAPEForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, dev: Dataset, tokenized: bool
) -> CalibrationSet:
    """Decode `dev` and correct translations once, with log-likelihood ratios up to the highest conservativeness."""
    if SEGMENT_COLUMN in dev.features:
        triplets: Sequence[Sequence[str]] = list_segments(dev)
    else:
        triplets = list(zip(dev["src"], dev["mt"], dev["pe"], strict=True))
    correct_pairs = collect_correct_pairs(triplets, (model.config.source_lang, model.config.target_lang))
    rows = [*triplets, *((source, target, target) for source, target in correct_pairs)]
    coverage = TrainingCoverage.from_config(model.config.training_coverage)
    with _open_engine(model, tokenizer, len(rows)) as engine:
        batch_size = get_default_batch_size(engine.device)
        config = SearchConfig(engine.info.num_beams, CONSERVATIVENESS_GRID[-1], batch_size, engine.worker_count)
        generator = CandidateGenerator(engine, Glossary(), Termbase(), coverage)
        segments = generator.generate_candidates([row[:2] for row in rows], config, None, ProgressTracker())
    return CalibrationSet(segments, [row[2] for row in rows], len(triplets), model.config.target_lang, tokenized)


def _has_reliable_alignment(dev_set: CalibrationSet, lexicon: Lexicon) -> bool:
    """Return whether the encoder's word alignment agrees with the links of `lexicon`."""
    agreements = []
    for candidate in (candidate for segment in dev_set.segments for candidate in segment.candidates):
        aligner = candidate.term_placement.aligner
        if aligner is None:
            continue
        source = candidate.source.masked_text
        mt = candidate.mt.sentence.masked_text
        for link in lexicon.find_links(source, mt)[:2]:
            if source[slice(*link.source_span)] == mt[slice(*link.target_span)]:
                continue  # identical words, such as names, are trivial to align
            if aligned_spans := aligner.align_phrase(link.source_span).word_spans:
                agreements.append(link.target_span == aligned_spans[0])
    return len(agreements) >= MIN_LINK_COUNT and sum(agreements) >= MIN_ALIGNMENT_AGREEMENT * len(agreements)


def preserves_estimation_quality(model: QualityModel, baseline: QualityModel) -> bool:
    """Return whether the tags, the HTER estimates and the review threshold of `model` are nearly `baseline`'s."""
    correlation_loss = max(baseline.tag_mcc - model.tag_mcc, baseline.hter_pearson - model.hter_pearson)
    min_review_free_fraction = MIN_REVIEW_FREE_RATIO * baseline.review_free_fraction
    return correlation_loss <= MAX_CORRELATION_LOSS and model.review_free_fraction >= min_review_free_fraction


def _tune_search_skipping(dev_set: CalibrationSet, baseline: QualityModel, max_ter: float) -> QualityModel:
    """Return `baseline` refitted at the threshold that skips the most searches without a loss in TER or estimation."""
    min_copy_scores = [
        min(candidate.search_result.copy_scores)
        for segment in dev_set.segments
        for candidate in segment.candidates
        if candidate.search_result.copy_scores
    ]
    if len(min_copy_scores) < MIN_SKIP_ROW_COUNT:
        return baseline
    indices = range(dev_set.dev_count)
    baseline_gain = dev_set.compute_edit_reductions(dev_set.build_outputs(indices, baseline.parameters)).sum()
    for fraction in SKIPPED_FRACTION_GRID:
        parameters = baseline.parameters._replace(skip_threshold=float(np.quantile(min_copy_scores, 1 - fraction)))
        skipped_set = dev_set.select_dev_segments(parameters.skip_threshold)
        if skipped_set.compute_edit_reductions(skipped_set.build_outputs(indices, parameters)).sum() < baseline_gain:
            continue
        model = fit_quality_model(skipped_set, parameters, max_ter)
        if preserves_estimation_quality(model, baseline):
            logger.info(f"The Predictor skips the search for {fraction:.0%} of the dev sentences, at no loss")
            return model
    return baseline


def _log_edit_selection(parameters: CalibrationParameters, mt_ter: float) -> None:
    if parameters.edit_coefficients:
        logger.info("Tuned on dev: a regression model accepts or rejects each edit")
    elif parameters.conservativeness == NEVER_EDIT:
        logger.warning(
            f"This model does not clearly beat the unedited MT on dev (TER {mt_ter:.2f}), so it will return its "
            "input. Use more data or a pretrained model, or override this with post-edit --conservativeness"
        )
    else:
        logger.info(f"Conservativeness, tuned on dev: {parameters.conservativeness}")


def _log_review_threshold(threshold: ReviewThreshold | None, max_ter: float) -> None:
    if threshold is None:
        logger.info(f"expected_ter will be null: estimating it needs at least {MIN_HTER_ROW_COUNT} dev rows")
    elif threshold.fraction == 0:
        logger.info(f"The dev set supports no --review_threshold for a TER of at most {max_ter:g}")
    else:
        logger.info(
            f"{threshold.fraction:.0%} of the dev segments could skip review at a TER of at most {max_ter:g}, with 97% "
            f"confidence: those with an expected_ter up to {threshold.max_expected_ter:.1f}"
        )


def calibrate_post_editor(
    model: CopyAPEForConditionalGeneration,
    tokenizer: PreTrainedTokenizerBase,
    dev: Dataset,
    tokenized: bool = False,
    skip_review_ter: float = 5.0,
    lexicon: Lexicon | None = None,
) -> dict[str, Any]:
    """Fit the edit selection, the tag threshold and the HTER model, and store them in the configs of `model`.

    Args:
        model: The post-editor, which is modified in place.
        tokenizer: Its tokenizer.
        dev: A dataset from `encode_corpus`, or one with the columns `src`, `mt` and `pe`.
        tokenized: Whether the text is already tokenized for TER and BLEU.
        skip_review_ter: The maximum joint TER, in percent, of the segments that may skip review.
        lexicon: If given, `config.aligns_words` is set to whether the encoder's word alignment agrees with it.

    Returns:
        `score_corpus` of the calibrated model with the unedited MT as its baseline, plus the key `skipping_review`.
    """
    if lexicon:
        model.config.aligns_words = True  # makes the search return the similarity matrices that are evaluated below
    calibration_set = decode_calibration_set(model, tokenizer, dev, tokenized)
    dev_set = calibration_set.select_dev_segments()
    if lexicon:
        model.config.aligns_words = _has_reliable_alignment(dev_set, lexicon)

    quality_model = fit_quality_model(dev_set, tune_edit_selection(calibration_set), skip_review_ter)
    quality_model = _tune_search_skipping(dev_set, quality_model, skip_review_ter)
    parameters = quality_model.parameters
    model.config.calibration = parameters.to_config()
    model.config.tag_threshold = quality_model.tag_threshold
    model.generation_config.conservativeness = parameters.conservativeness

    segments = dev_set.select_dev_segments(parameters.skip_threshold).segments
    outputs = [segment.build_text(parameters) for segment in segments]
    mts = [segment.mt for segment in segments]
    scores = score_corpus(outputs, [dev_set.references], dev_set.target_lang, tokenized, baseline=mts)
    _log_edit_selection(parameters, scores["baseline"]["ter"])
    review_threshold = quality_model.review_threshold
    _log_review_threshold(review_threshold, skip_review_ter)
    return scores | {"skipping_review": review_threshold.to_dict() if review_threshold else {}}
