"""A job's exports: checked before the fit, and written after it."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Unpack, get_args

import numpy as np
import polars as pl

from dwpz.data.log import Log
from dwpz.data.queries.filters import listed_items
from dwpz.data.queries.item_index import ItemIndex
from dwpz.errors import InputError
from dwpz.io import databases
from dwpz.io.export import check_destination, remove_drafts, write_parts
from dwpz.io.locations import bucket_and_key, exists, failing_clearly, is_url
from dwpz.pipeline.answers import on_cluster
from dwpz.pipeline.cluster.session import ClusterOptions
from dwpz.serving.forgotten import ForgottenUsers
from dwpz.serving.options import Kind, ListOptions
from dwpz.serving.outputs import Destination
from dwpz.serving.questions import item_answer, list_answer
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.versions import erase_from_versions, latest_version, without_forgotten
from dwpz.store.runs import Run
from dwpz.store.snapshots import FORGOTTEN
from dwpz.store.store import Store

if TYPE_CHECKING:
    from dwpz.data.queries.filters import ItemList

PATH_KEYS = ("output", "allow", "deny", "exclude", "items")  # where a text is a path or a URL


@dataclass(frozen=True, kw_only=True)
class Export(ListOptions):
    """The keys of a job file's [[export]]."""

    output: str  # a file, a folder ending in "/" for partitioned Parquet, or a database's URL
    table: str | None = None  # in that database
    kind: Kind = "lists"
    items: ItemList | None = None  # whose similar items or audiences to list; the default is every item

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in get_args(Kind):
            raise InputError(f"kind is {self.kind!r}. Choose from {', '.join(get_args(Kind))}.")
        if self.kind == "lists" and self.items is not None:
            raise InputError("items does not apply to users' lists. Use allow, or give another kind.")
        self._require("items", str | os.PathLike | list | tuple, "a file or a list of ids")
        self._require("output", str, "a file, a folder or a database's URL")
        self._require("table", str, "a name")
        self.check_for(self.kind)
        _ = self.destination

    @property
    def destination(self) -> Destination:
        return Destination(self.output, self.table)


@dataclass(frozen=True)
class CheckedExport:
    rules: Rules
    items: np.ndarray | None


def check_export(export: Export, log: Log) -> CheckedExport:
    """Reads the export's files and tries its conditions and its database, so that a mistake costs no fit."""
    index = ItemIndex(log)
    export.destination.check()
    items = None if export.items is None else listed_items(export.items, index, "list of items", may_be_empty=True)
    return CheckedExport(Rules.of(export, index, standing=True), items)


def write_export(export: Export, checked: CheckedExport, run: Run, **cluster_options: Unpack[ClusterOptions]) -> None:
    """What was at the output stays until the new export is whole."""
    served, runner, destination = ServedRun.of(run), on_cluster(**cluster_options), export.destination
    if checked.rules.log != served.log.id:
        checked = check_export(export, served.log)
    if export.kind == "lists":
        answer = list_answer(served, checked.rules)
    else:
        answer = item_answer(served, checked.rules, export.kind, checked.items, runner)
    if not (destination.is_database or destination.is_folder):
        remove_drafts(export.output)
    destination.deliver(replace(answer, for_everyone=True), served, runner)


def export_exists(export: Export) -> bool:
    """Whether an earlier night has written it. A prefix of a bucket is no object, so a folder is known by LATEST."""
    if export.table is not None:
        return databases.has_table(export.output, export.table)
    return latest_version(export.output) is not None if export.destination.is_folder else exists(export.output)


def erase_forgotten(export: Export, store: Store) -> None:
    """Takes forgotten users out of what an earlier night wrote, for a night that does not replace it."""
    if export.kind in ("similar", "together") or not store.has(FORGOTTEN):
        return
    forgotten = ForgottenUsers(store)
    if export.table is not None:
        databases.delete_users(export.output, export.table, lambda users: without_forgotten(users, forgotten))
    elif export.destination.is_folder:
        erase_from_versions(export.output, forgotten)
    elif exists(export.output):
        remove_drafts(export.output)
        rows = _scan(export.output)
        users = rows.select("user").unique().collect(engine="streaming")
        if len(without_forgotten(users, forgotten)) < len(users):
            write_parts(_kept(rows, forgotten), export.output)


def _scan(location: str) -> pl.LazyFrame:
    source: str | io.BytesIO = location
    if is_url(location):
        bucket, key = bucket_and_key(location)
        with failing_clearly(f"read {location}"):
            source = io.BytesIO(bucket.get(key).bytes())
    suffix = check_destination(location)
    if suffix == ".csv":
        return pl.scan_csv(source, infer_schema=False, glob=False)
    return (
        pl.scan_parquet(source, glob=False)
        if suffix == ".parquet"
        else pl.scan_ndjson(source, infer_schema_length=None)
    )


def _kept(rows: pl.LazyFrame, forgotten: ForgottenUsers) -> Iterator[pl.DataFrame]:
    return (without_forgotten(batch, forgotten) for batch in rows.collect_batches())
