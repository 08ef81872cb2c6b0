"""An answer as work in parts, and the threads that do it when there is no cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from dwpz.serving.run import ServedRun

MOST_THREADS = 16  # beyond this, the Python between kernels is the limit


@dataclass(frozen=True)
class Work:
    """function(run, *arguments, part) for each part. All of it can be pickled."""

    name: str
    run: ServedRun
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    parts: Iterable[Any]
    effort: int = 0  # as a number of people for the model to rank


@dataclass(frozen=True)
class TablePart:
    table: pl.DataFrame
    unanswered: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the ids whose lists are empty
    written: int = 0  # rows that went straight to their destination, and are not in the table


# Gives the result of each part, in order, holding only a few at a time.
Runner = Callable[[Work], Generator[Any, None, None]]


def in_threads(work: Work) -> Generator[Any, None, None]:
    """The model's kernels release the GIL."""
    remaining = iter(work.parts)
    parts = chain(first := list(islice(remaining, 2)), remaining)
    if len(first) < 2 or not work.effort:
        yield from (work.function(work.run, *work.arguments, part) for part in parts)
        return
    from threadpoolctl import threadpool_limits

    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Any]] = deque()
        for part in parts:
            running.append(pool.submit(work.function, work.run, *work.arguments, part))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
