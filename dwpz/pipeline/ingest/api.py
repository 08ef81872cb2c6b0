"""dwpz.ingest: tables in, a night in the store."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

from dwpz.errors import InputError
from dwpz.io.formats.tables import Source
from dwpz.io.locations import Location
from dwpz.io.options import ReadOptions
from dwpz.pipeline.cluster.session import ClusterOptions, open_session
from dwpz.pipeline.ingest.joining import Ingested, ingest_night
from dwpz.pipeline.ingest.reading import Request
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.store.events.layout import Overlap
from dwpz.store.lock import writing
from dwpz.store.log import load_layout
from dwpz.store.snapshots import latest_snapshot, load_snapshot
from dwpz.store.store import Store


def ingest(
    ratings: Source | None = None,
    items: Source | Sequence[Source] | None = None,
    *,
    store: Location | Store,
    users: Source | Sequence[Source] | None = None,
    append: bool = False,
    replace: bool = False,
    overlap: Overlap | None = None,
    embed: str | None = None,
    set_column: str | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    **options: Any,
) -> Ingested:
    """Make these tables the data that the next fit starts from, or add them to it. After an error nothing has changed.

    Parameters
    ----------
    ratings : path, URL or data frame
        The events: ratings, purchases, views and so on. With `append`, it may be left out.
    items, users : path, URL or data frame, or a list of them
        Tables that describe the items, and the users.
    store : str or path
        A folder or an s3:// URL, which is made if it is not there.
    append : bool
        Add to the stored data. Events that it already has are not counted again.
    replace : bool
        Take the place of the stored data even if that drops more than a quarter of its events.
    overlap : {"skip", "add"}, optional
        For events with only a date or no time: whether a row that equals a stored one is the same event, or another.
        The store remembers it.
    embed : str, optional
        A sentence model that turns the items' texts into vectors, or "none". The store remembers it.
    set_column, label_column, id_column, group_column : str, optional
        With the first two, the first table is a grouped table rather than events.
    **options
        How to read the tables, named as the command's options are: `user_column`, `time_format`, `unrated`,
        `events={"view": 0.1}`, `columns={"zip": "category"}` and so on. And where to run: `workers`, `scheduler`,
        `tls`, `cluster`, `memory`.

    Returns
    -------
    Ingested
        The size of the stored data, the night's number, and how many of its rows were `new` or the store `had`.

    Examples
    --------
    >>> dwpz.ingest("data/ratings.csv", items="data/items.csv", store="films").users
    150
    >>> dwpz.ingest("data/ratings.csv", store="films", append=True).new
    0
    """
    reading = ReadOptions(**{each.name: options.pop(each.name) for each in fields(ReadOptions) if each.name in options})
    cluster_options: ClusterOptions = options  # type: ignore[assignment]  # open_session refuses any others
    items, users = (None if isinstance(given, list | tuple) and not given else given for given in (items, users))
    if append and replace:
        raise InputError("Give either --append or --replace, not both.")
    if overlap not in (None, "skip", "add"):
        raise InputError(f"--overlap takes skip or add, not {overlap!r}.")
    names_cluster = any(value is not None for value in options.values())
    request = Request(ratings, items, users, reading, append, replace, overlap, embed, names_cluster)
    roles = {
        "set_column": set_column,
        "label_column": label_column,
        "id_column": id_column,
        "group_column": group_column,
    }
    with open_session(**cluster_options) as session:
        migrate_if_needed(store, cluster=session)
        opened = store if isinstance(store, Store) else Store(store)
        # A new store is made only once the input has proved readable.
        with writing(Store.create(opened)) if opened.files.children("") else nullcontext():
            if any(roles.values()) or (append and _holds_grouped_table(opened)):
                return _ingest_grouped_table(opened, request, roles)
            return ingest_night(session, opened, request)


def _holds_grouped_table(store: Store) -> bool:
    latest = latest_snapshot(store)
    return latest is not None and load_snapshot(store, latest).task == "classifier"


def _ingest_grouped_table(store: Store, request: Request, roles: dict[str, Any]) -> Ingested:
    from dwpz.pipeline.sites.ingest import ingest_sites

    options = request.options
    if not request.append and not (roles["set_column"] and roles["label_column"]):
        raise InputError("A grouped table needs both --set-column and --label-column.")
    others = request.items, request.users, request.overlap, request.embed
    if (
        request.events is None
        or any(other is not None for other in others)
        or options != ReadOptions(columns=options.columns, encoding=options.encoding)
    ):
        raise InputError("A grouped table comes in one table: leave out --items, --users and the options for events.")
    if not request.replace and (latest := latest_snapshot(store)) and not _holds_grouped_table(store):
        events = load_layout(store, latest).counts.events
        raise InputError(
            f"A grouped table would drop all {events:,} events in {store.location}. Use another store, or --replace."
        )
    done = ingest_sites(
        request.events, store, **roles, kinds=options.columns, append=request.append, encoding=options.encoding
    )
    return Ingested(done.snapshot, done.sets, done.rows, done.rows, done.changed)
