"""Holds a process just before it completes a chosen record, so that a test can harm it at a known moment.

Run this file in place of `dwpz`, or preload it in Dask workers. Only the first process to get there is held.
"""

import os
import time
from contextlib import suppress
from functools import wraps
from inspect import unwrap
from pathlib import Path

from dwpz.store.backends.disk import Disk

_put = unwrap(Disk.put)  # Dask may import a preloaded file twice


@wraps(_put)
def _held_put(self, files, durable=False):
    if any(path.endswith(f"{os.environ['TRIPWIRE_RECORD']}/zarr.json") for path in files):
        with suppress(FileExistsError):
            Path(os.environ["TRIPWIRE_LINK"]).symlink_to(str(os.getpid()))
            time.sleep(600)
    _put(self, files, durable)


Disk.put = _held_put

if __name__ == "__main__":
    from dwpz.cli.main import main

    main()
