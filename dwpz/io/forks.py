"""polars' threads do not survive a fork. If the parent had started them, whatever needs them waits for ever."""

import os
from functools import cache
from threading import Thread

import polars as pl

from dwpz.errors import InputError

_IMPORTED_BY = os.getpid()
_PATIENCE = 2.0  # seconds


def polars_hangs() -> bool:
    return os.getpid() != _IMPORTED_BY and _hangs_in(os.getpid())


@cache
def _hangs_in(process: int) -> bool:
    """polars does not say whether its threads have started, so a small query tries them, once in each child."""
    trial = Thread(target=pl.LazyFrame({"number": [2, 1]}).sort("number").collect, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return trial.is_alive()


def refuse_after_fork(action: str) -> None:
    if polars_hangs():
        raise InputError(
            f"Cannot {action} in this process: it was forked from one that had used polars, which would now hang. "
            "Give ids as plain lists, use dwpz only after the fork, or start processes with 'spawn'."
        )
