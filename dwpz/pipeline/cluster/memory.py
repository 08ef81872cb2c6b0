"""How much memory a worker may really use. A job that needs more is refused before it starts."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dwpz.errors import InputError

LEAST_BYTES = 300_000_000  # Python and the libraries
_TRIM_ABOVE, _COLLECT_ABOVE = 600_000_000, 1_200_000_000  # below these, it is not worth the time
_RELEASE_AFTER_GROWTH = 30_000_000  # a caller's process may be large for reasons of its own, and stay so
_resident_after_release = 0


def parse_memory(memory: str | int) -> int:
    from dask.utils import parse_bytes

    try:
        budget = parse_bytes(memory)
    except (ValueError, OverflowError):
        budget = 0
    if budget <= 0:
        raise InputError(f"memory must be a size such as 4GB, not {memory!r}.")
    return budget


def machine_bytes(root: Path = Path("/")) -> int:
    """What this process and its siblings may use in all. Dask's own figure reads only the root cgroup."""
    import psutil

    return min([psutil.virtual_memory().total, *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Of this process's cgroup and each one above it, as a systemd unit or a batch queue sets them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # "max" is no limit
                    yield int((root / "sys/fs/cgroup" / mount / folder / name).read_text())


def release_freed_memory() -> None:
    """glibc keeps what a task has freed, and cycles keep its arrays, so one step's peak would add to the next's."""
    import psutil

    global _resident_after_release
    process = psutil.Process()
    resident = process.memory_info().rss
    if resident < _resident_after_release + _RELEASE_AFTER_GROWTH:
        _resident_after_release = min(_resident_after_release, resident)
        return
    if resident > _COLLECT_ABOVE:
        gc.collect()
    if process.memory_info().rss > _TRIM_ABOVE and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    _resident_after_release = process.memory_info().rss


def require_memory(needed: int, available: int, source: str) -> None:
    if needed > available:
        raise InputError(
            f"This job needs about {needed / 1e9:.2f} GB of memory for each worker, and {source} "
            f"{available / 1e9:.2f} GB. Give each worker more, if need be by starting fewer."
        )
