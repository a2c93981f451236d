"""The comparison of a saved student with its teacher on the dev set, in TER and in speed."""

import logging
import time
from collections.abc import Sequence

from ..inference.post_editing.post_editor import PostEditor
from ..metrics.corpus_scores import score_corpus

logger = logging.getLogger(__name__)


def _measure_post_editor(editor: PostEditor, triplets: Sequence[Sequence[str]], tokenized: bool) -> tuple[float, float]:
    """Return the TER on `triplets`, and the segments per second after a warm-up."""
    pairs = [triplet[:2] for triplet in triplets]
    list(editor.stream(pairs[:1]))
    start_time = time.perf_counter()
    outputs = [result.text for result in editor.stream(pairs)]
    elapsed_seconds = time.perf_counter() - start_time
    references = [triplet[2] for triplet in triplets]
    scores = score_corpus(outputs, [references], editor.languages[1], tokenized, metrics=["ter"])
    return scores["ter"], len(pairs) / elapsed_seconds


def log_teacher_comparison(
    teacher_name: str, student_directory: str, triplets: Sequence[Sequence[str]], tokenized: bool
) -> None:
    """Log one line for each model's default search and greedy search, on the engine that `post-edit` would use."""
    results = {}
    for label, model_name in {"Teacher": teacher_name, "Student": student_directory}.items():
        editor = PostEditor(model_name)
        for num_beams in sorted({editor.num_beams, 1}, reverse=True):
            editor.num_beams = num_beams
            results[label, num_beams] = _measure_post_editor(editor, triplets, tokenized)
    logger.info(f"On {len(triplets):,} dev rows:")
    for (label, num_beams), (ter, rate) in results.items():
        logger.info(f"  {label}, num_beams {num_beams}: TER {ter:.2f}, {rate:,.1f} segments a second")
    teacher_ter, teacher_rate = results["Teacher", 1]
    student_results = [result for (label, _), result in results.items() if label == "Student"]
    if not any(ter <= teacher_ter and rate > teacher_rate for ter, rate in student_results):
        logger.warning(
            "The student does not beat the teacher's greedy search in both TER and speed. Raise --student_size or "
            "--num_train_epochs, or use the teacher with --num_beams 1"
        )
