"""Everyone's lists, as one file or as partitioned Parquet that the workers write."""

import io
import logging
import re
from datetime import UTC, datetime

import numpy as np
from distributed import Client, span

from dwpz.data.queries.filters import Rules
from dwpz.errors import ClusterError
from dwpz.io.export import write_table
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.serving.lists import block_table, list_table
from dwpz.serving.people import Audience
from dwpz.store.runs import Run
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

LATEST = "LATEST"
_VERSION = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{12}")


def export_file(run: Run, output: str, top: int, rules: Rules) -> None:
    table = list_table(run, Audience.of_users(run, np.arange(len(run.ids.users))), top, rules)
    write_table(table, output)
    logger.info("Exported %s rows to %s.", f"{len(table):,}", output)


def export_partitioned(client: Client, run: Run, folder: str, top: int, rules: Rules) -> None:
    """The parts go into a new subfolder, and the file LATEST names it once all are there.

    An object store cannot rename a folder, so that one file is what makes the export appear at once.
    """
    files = Store(folder).files
    version = f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{run.plan.run}"
    tasks = Tasks(client, run)
    with span("dwpz", "export"):
        tasks.wait(
            tasks.submit("export-lists", _write_part, block, files.location, version, top, rules, index=block)
            for block in run.blocks
        )
    if len(files.children(version)) < len(run.blocks):
        raise ClusterError(f"The workers do not share the folder {folder}. Mount it on each of them, or use s3://.")
    files.flush(version)
    [previous] = files.get([LATEST])
    files.put({LATEST: f"{version}\n".encode()}, durable=True)
    kept = (version, (previous or b"").decode().strip())  # somebody may still be reading the previous one
    for name in files.children(""):
        if _VERSION.fullmatch(name) and name not in kept:
            files.remove(name)
    logger.info("Exported %d parts to %s/%s.", len(run.blocks), files.location, version)


def _write_part(run: Run, block: int, folder: str, version: str, top: int, rules: Rules) -> None:
    part = io.BytesIO()
    block_table(run, block, top, rules).write_parquet(part)
    Store(folder).files.put({f"{version}/part-{block:05}.parquet": part.getbuffer()})
