"""polars' threads do not survive a fork, and whatever needs them in the child waits for ever."""

import os

from dwpz.errors import InputError

_IMPORTED_BY = os.getpid()


def is_forked() -> bool:
    return os.getpid() != _IMPORTED_BY


def refuse_after_fork(action: str) -> None:
    if is_forked():
        raise InputError(
            f"Cannot {action} in a process that was forked after dwpz was used, because polars would hang. "
            "Give ids as plain lists, import dwpz only after the fork, or start processes with 'spawn'."
        )
