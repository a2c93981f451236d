"""The inputs and outputs of scoring given translations. Importing this module does not import torch."""

from typing import NamedTuple

TokenIdPair = tuple[list[int], list[int]]  # source and target


class TokenScores(NamedTuple):
    """The log-probability of each target token and of EOS, according to each module that was run."""

    translator: list[float]
    evaluator: list[float] | None = None


def get_pair_length(pair: TokenIdPair) -> int:
    """Return the length of the longer side."""
    return max(map(len, pair))
