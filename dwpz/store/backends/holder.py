"""Who holds a store's job lock."""

import json
import os
import socket
from datetime import UTC, datetime

from dwpz.errors import BusyError


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def this_process() -> dict[str, object]:
    return {"host": socket.gethostname(), "process": os.getpid(), "since": now()}


def busy(location: str, lock_file: bytes) -> BusyError:
    try:
        who = " (process {process} on {host}, since {since})".format(**json.loads(lock_file)["attributes"])
    except (ValueError, KeyError):  # the holder has not signed yet
        who = ""
    return BusyError(f"Another job is writing to {location}{who}. Run this again when it has ended.")
