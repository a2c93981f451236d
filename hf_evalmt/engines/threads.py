"""Allocation of CPU cores to concurrent batches."""

import os

_MAX_WORKER_COUNT = 4


def _count_cores() -> int:
    """Return `OMP_NUM_THREADS` if it is set, and otherwise the number of cores that this process may use."""
    requested_count = os.environ.get("OMP_NUM_THREADS", "")
    if requested_count.isdecimal():
        return max(1, int(requested_count))
    return os.process_cpu_count() or 1


def allocate_threads(batch_size: int | None) -> tuple[int, int]:
    """Return the number of concurrent batches and the number of threads for each.

    Running whole batches on separate cores is faster than splitting each operation across cores.
    """
    core_count = _count_cores()
    worker_count = 1 if batch_size == 1 else min(core_count, _MAX_WORKER_COUNT)
    return worker_count, core_count // worker_count
