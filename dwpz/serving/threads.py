"""Spreads a model's work over the cores. Its kernels release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dwpz.store.runs import Run

Part = TypeVar("Part")
Result = TypeVar("Result")

MOST_THREADS = 16  # beyond this, the Python between kernels is the limit


def in_threads(run: Run, work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    if len(parts) < 2:
        return [work(part) for part in parts]
    from threadpoolctl import threadpool_limits

    _ = run.model  # only the BLAS libraries that are already loaded can be limited
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, parts))
