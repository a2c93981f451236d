"""Formats hints: soft constraints that are appended to a post-editor's input, in training and in inference."""

from ..edits import compute_word_edits


def format_term_hint(source_term: str, target_term: str) -> str:
    """Format a terminology constraint. `source_term` comes from the sentence, and `target_term` from the termbase."""
    return f"{source_term} = {target_term}"


def format_match_hint(source: str, match_source: str, match_target: str) -> str:
    """Format a fuzzy match: `match_target`, then `| old > new` for each edit that turns `match_source` into `source`.

    The number of edits tells the model how similar the match is.
    """
    parts = [match_target]
    for start, end, replacement in compute_word_edits(match_source, source):
        parts += ["|", *match_source[start:end].split(), ">", *replacement.split()]
    return " ".join(parts)
