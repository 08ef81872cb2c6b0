"""Partitioned Parquet. Each export goes into a new subfolder, and the file LATEST names it once all parts are there.

An object store cannot rename a folder, so that one file is what makes an export appear at once.
"""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from dwpz.data.ids import keys_of
from dwpz.errors import ClusterError
from dwpz.io.export import parquet_bytes
from dwpz.serving.forgotten import ForgottenUsers
from dwpz.serving.run import ServedRun
from dwpz.serving.work import TablePart, Work
from dwpz.store.store import Store

LATEST = "LATEST"
_VERSION = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]+")


class Version:
    def __init__(self, folder: str, run_id: str) -> None:
        self._folder, self._name = Store(folder), f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{run_id}"

    def written_by_tasks(self, work: Work) -> Work:
        arguments = (self, work.function, work.arguments)
        return replace(work, function=_compute_and_write, arguments=arguments, parts=list(enumerate(work.parts)))

    def write(self, number: int, part: TablePart) -> TablePart:
        self._folder.files.put({f"{self._name}/part-{number:05}.parquet": parquet_bytes(part.table)})
        return TablePart(part.table.clear(), part.unanswered, len(part.table))

    def publish(self, parts: int, forgotten: ForgottenUsers) -> None:
        files = self._folder.files
        if len(files.children(self._name)) < parts:
            raise ClusterError(
                f"The workers do not share the folder {files.location}. Mount it on each of them, or use s3://."
            )
        files.flush(self._name)
        previous = latest_version(files.location)  # somebody may still be reading it
        files.put({LATEST: f"{self._name}\n".encode()}, durable=True)
        _tidy(self._folder, forgotten, keep=previous, spare=self._name)

    def discard(self) -> None:
        if latest_version(self._folder.location) != self._name:
            self._folder.files.remove(self._name)


def _compute_and_write(
    run: ServedRun, version: Version, function: Callable[..., TablePart], arguments: tuple[Any, ...], part: Any
) -> TablePart:
    return version.write(part[0], function(run, *arguments, part[1]))


def latest_version(folder: str) -> str | None:
    [name] = Store(folder).files.get([LATEST])
    return None if name is None else name.decode(errors="replace").strip()


def erase_from_versions(folder: str, forgotten: ForgottenUsers) -> None:
    """Leaves only the latest version, without the forgotten users' rows."""
    if len(forgotten.keys()):
        _tidy(Store(folder), forgotten, keep=latest_version(folder))


def _tidy(folder: Store, forgotten: ForgottenUsers, keep: str | None, spare: str | None = None) -> None:
    files = folder.files
    for name in files.children(""):
        if _VERSION.fullmatch(name) and name not in (keep, spare):
            files.remove(name)
    if keep is None or not _VERSION.fullmatch(keep) or not len(forgotten.keys()):
        return
    for path in (f"{keep}/{part}" for part in files.children(keep) if part.endswith(".parquet")):
        table = pl.read_parquet(io.BytesIO(files.get([path])[0] or b""))
        if len(rest := without_forgotten(table, forgotten)) < len(table):
            files.put({path: parquet_bytes(rest)}, durable=True)


def without_forgotten(table: pl.DataFrame, forgotten: ForgottenUsers) -> pl.DataFrame:
    for column in {"user", "source"}.intersection(table.columns):
        ids = table[column].unique()
        table = table.filter(~pl.col(column).is_in(ids.filter(forgotten.among(keys_of(ids))).implode()))
    return table
