"""Score translations against references: BLEU, chrF and case-sensitive TER, with sacreBLEU's signatures."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...formats.bilingual.inline_elements import strip_inline_codes
from ...formats.document import ColumnSpec, Document, Segment, SegmentState
from ...formats.registry import check_single_stdin, open_document
from ...formats.segment_matching import match_segments
from ...formats.tables.columns import HYPOTHESIS_COLUMNS, MT_COLUMNS
from ...languages import Languages
from ..arguments import add_column_arguments, add_language_arguments, get_document_languages, get_languages
from ..references import is_reference_missing, open_references

logger = logging.getLogger(__name__)

_METRIC_LABELS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hyp", required=True, metavar="FILE", help="hypotheses in any format; - for standard input")
    parser.add_argument("--ref", required=True, action="append", metavar="FILE", help="repeat for several references")
    parser.add_argument("--baseline", metavar="FILE", help="another system, or the unedited MT, to test against")
    parser.add_argument("--tokenized", action="store_true", help="split the text at spaces only")
    parser.add_argument("--lowercase", action="store_true", help="ignore case in all three scores")
    add_language_arguments(parser, "default: what --hyp declares. Raw zh and ja targets are split into characters")
    add_column_arguments(parser)
    parser.add_argument("--baseline_column", metavar="NAME", help="the column of --baseline, if that is a table")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _open_comparison_documents(args: argparse.Namespace, languages: Languages) -> list[Document]:
    """Open each reference file, followed by the baseline if there is one."""
    documents = [open_references(path, args, languages) for path in args.ref]
    if args.baseline:
        is_hypothesis_file = Path(args.baseline).resolve() == Path(args.hyp).resolve()
        column_spec: ColumnSpec = {"target": MT_COLUMNS if is_hypothesis_file else HYPOTHESIS_COLUMNS}
        documents.append(
            open_document(
                args.baseline, column_spec, languages, source_column=args.source_column, mt_column=args.baseline_column
            )
        )
    return documents


def _read_hypothesis_segments(document: Document) -> list[Segment]:
    """Return the translated segments of `document`, and log how many others are left out."""
    segments = list(document.iterate_segments())
    translated_segments = [segment for segment in segments if segment.state is not SegmentState.UNTRANSLATED]
    if not translated_segments:
        raise InputError(f"{document.name}: holds no segments")
    if skipped_count := len(segments) - len(translated_segments):
        logger.warning(
            f"{document.name}: left out {skipped_count:,} of {len(segments):,} segments that are not translated"
        )
    return translated_segments


def _check_references(document: Document, segments: list[Segment], hypothesis_segments: list[Segment]) -> None:
    """Raise `InputError` if one of `segments` is missing, since every word of its hypothesis would count as wrong."""
    for segment, hypothesis_segment in zip(segments, hypothesis_segments, strict=True):
        if is_reference_missing(document, segment) and hypothesis_segment.target.strip():
            raise InputError(
                f"{document.get_location(segment)}: is not translated, so there is nothing to compare with"
            )


def _read_aligned_texts(
    document: Document, segments: list[Segment], comparison_documents: list[Document], reference_count: int
) -> list[list[str]]:
    """Return the targets of `segments`, then those of the matching segments in each comparison document."""
    segment_lists = [segments, *(match_segments(document, segments, other) for other in comparison_documents)]
    for index, (other, other_segments) in enumerate(zip(comparison_documents, segment_lists[1:], strict=True)):
        if index < reference_count or other.has_keys:  # an empty line or cell is a valid baseline
            _check_references(other, other_segments, segments)
    texts = [[segment.target for segment in segment_list] for segment_list in segment_lists]
    if any(scored_document.has_keys for scored_document in (document, *comparison_documents)):
        return [[strip_inline_codes(text) for text in column] for column in texts]  # inline codes are not words
    return texts


def _print_scores(scores: dict[str, Any], metric_names: list[str]) -> None:
    for name in metric_names:
        comparison = ""
        if "baseline" in scores:
            comparison = f"  baseline {scores['baseline'][name]:6.2f}  p = {scores['p_values'][name]:.3f}"
        print(f"{_METRIC_LABELS[name]:<4} {scores[name]:6.2f}{comparison}  {scores['signatures'][name]}")
    if "segments" in scores:
        print(", ".join(f"{count} {outcome}" for outcome, count in scores["segments"].items()))


def run_command(args: argparse.Namespace) -> None:
    check_single_stdin([args.hyp, *args.ref, args.baseline])
    document = open_document(
        args.hyp,
        {"target": HYPOTHESIS_COLUMNS},
        get_languages(args),
        source_column=args.source_column,
        mt_column=args.mt_column,
    )
    segments = _read_hypothesis_segments(document)
    languages = get_document_languages(args, document)
    _, target_lang = languages
    hypotheses, *references = _read_aligned_texts(
        document, segments, _open_comparison_documents(args, languages), len(args.ref)
    )
    baseline = references.pop() if args.baseline else None

    from ...metrics.corpus_scores import find_segment_too_long_for_ter, score_corpus
    from ...metrics.ter import MAX_WORD_COUNT

    metric_names = list(_METRIC_LABELS)
    long_index = find_segment_too_long_for_ter(
        [hypotheses, baseline or hypotheses], references, target_lang, args.tokenized
    )
    if long_index is not None:
        location = document.get_location(segments[long_index])
        logger.warning(f"{location}: has over {MAX_WORD_COUNT} words, so TER is left out; put a sentence on each line")
        metric_names.remove("ter")
    scores = score_corpus(hypotheses, references, target_lang, args.tokenized, metric_names, baseline, args.lowercase)
    if args.json:
        print(json.dumps(scores))
    else:
        _print_scores(scores, metric_names)
