"""Copy labels: which tokens of a machine translation its post-edit keeps."""

from collections.abc import Hashable, Sequence


def compute_copy_labels(mt: Sequence[Hashable], pe: Sequence[Hashable]) -> list[int]:
    """Return 1 for each `mt` token in one longest common subsequence of `mt` and `pe`, and 0 for the others.

    The algorithm is bit-parallel (Hyyrö 2004): each row of the dynamic programming table is one integer, whose bit k
    is clear if the subsequence length increases at column k.
    """
    position_bitmasks: dict[Hashable, int] = {}
    for mt_index, token in enumerate(mt):
        position_bitmasks[token] = position_bitmasks.get(token, 0) | (1 << mt_index)
    all_bits = (1 << len(mt)) - 1
    table_rows = [all_bits]
    for token in pe:
        previous_row = table_rows[-1]
        matches = previous_row & position_bitmasks.get(token, 0)
        table_rows.append(((previous_row + matches) | (previous_row - matches)) & all_bits)

    # Backtrack from the last cell. The two lengths are those of the prefixes that remain to be aligned.
    labels = [0] * len(mt)
    mt_length, pe_length = len(mt), len(pe)
    while mt_length > 0 and pe_length > 0:
        if mt[mt_length - 1] == pe[pe_length - 1]:
            mt_length -= 1
            pe_length -= 1
            labels[mt_length] = 1
        elif (table_rows[pe_length] >> (mt_length - 1)) & 1:
            mt_length -= 1
        else:
            pe_length -= 1
    return labels
