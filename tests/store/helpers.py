"""Small logs, and runs written without a model, so that the store is tested by itself."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import dwpz
from dwpz.data.log import KeyRange
from dwpz.models.inputs import Settings
from dwpz.pipeline.cluster.session import open_session
from dwpz.pipeline.ingest.nights import set_aside
from dwpz.store.history import publish
from dwpz.store.log import EventLog
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.recommender_runs import Members
from dwpz.store.runs import Run
from dwpz.store.snapshots import latest_snapshot
from dwpz.store.store import Store

USERS = ("ann", "bob", "cy")
NOON = 1_700_000_000


def table(header, *rows):
    """A frame from words: table("user item", "ann x", "bob y"). A dash is a gap."""
    cells = [[None if cell == "-" else cell for cell in row.split()] for row in rows]
    return pl.DataFrame(cells, dict.fromkeys(header.split(), pl.String), orient="row")


def latest_log(location):
    store = Store.open(location)
    return EventLog(store, latest_snapshot(store))


def listed(location, *columns, **options):
    """How often `dwpz.events` gives each row."""
    return Counter(dwpz.events(location, **options).select(columns or pl.all()).rows())


def seen_by_models(log, *columns):
    """Each user's events in order, as tuples of the item's id and these fields of Events."""
    found = {}
    for index in range(log.partitions):
        users = log.users(KeyRange.part(index, log.partitions))
        events = users.people.events
        fields = [log.catalogue.ids[events.items], *(getattr(events, name) for name in columns)]
        rows = list(zip(*([None if cell != cell else cell for cell in each.tolist()] for each in fields), strict=True))
        found |= {user: rows[events.starts[at] : events.starts[at + 1]] for at, user in enumerate(users.ids.tolist())}
    return found


def refuse(location, night, reason="it looks random"):
    with open_session() as session:
        set_aside(Store.open(location), session, night, reason)


def run_of(store, name, snapshot, finished=True):
    """A run of two blocks, each of which holds the run's name."""
    run = Run(store, Plan(name, snapshot, "recommender", Settings(), {}, 0, 2))
    store.write(run.path("plan"), run.plan)
    for block in range(2):
        store.write(run.path(f"blocks/{block}"), Members(np.array([name]), np.array([block], np.uint64)))
    if finished:
        manifest = Manifest(run.plan, "2030-01-01T00:00:00+00:00", {"users": 3}, {"coverage": 0.5}, {"a": 1.0})
        store.write(run.path("manifest"), manifest)
    return run


def written(store, night, users=USERS, finished=True):
    """The run "night<night>", on data of its own."""
    events = table("user item timestamp", *(f"{user} {item} {NOON + night}" for user in users for item in "xy"))
    return run_of(store, f"night{night}", dwpz.ingest(events, store=store, replace=True).snapshot, finished)


def published(store, night, users=USERS):
    run = written(store, night, users)
    publish(store, run.plan.run)
    return run


def names_in(run):
    return [run.store.read(run.path(f"blocks/{block}"), Members).ids[0] for block in range(2)]


def files_under(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def bytes_in(folder):
    return sum(path.stat().st_size for path in files_under(folder))


def flip_a_bit(path, place=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1
    path.write_bytes(content)
