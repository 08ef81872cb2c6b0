"""Small runs written without a model, so that the store is tested by itself."""

from pathlib import Path

import numpy as np

from dwpz.data.ids import keys_of, text_array
from dwpz.data.snapshot import Ids, Snapshot
from dwpz.models.inputs import Dataset, Settings
from dwpz.models.results import Lists
from dwpz.numerics.rows import Rows
from dwpz.store.history import publish
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.runs import Run
from dwpz.store.snapshots import save_snapshot, set_latest

USERS = ("ann", "bob", "cy")


def snapshot(night=0, users=USERS):
    items = text_array(["x", "y"])
    ratings = Rows.from_lengths(np.full(len(users), 2), np.tile([0, 1], len(users)), np.full(2 * len(users), night), 2)
    data = Dataset(ratings, "ratings", keys_of(users), keys_of(items))
    return Snapshot(Ids(text_array(users), items, items), data, None, ())


def written(store, night, users=USERS, finished=True):
    """A run of two blocks in which user u's one score is 10 * night + u."""
    snapshot_id = save_snapshot(store, snapshot(night, users))
    set_latest(store, snapshot_id)
    bounds = (0, 1, len(users))
    run = Run(store, Plan(f"night{night}", snapshot_id, None, "ratings", Settings(), bounds, "0"))
    store.write(run.path("plan"), run.plan)
    for block in run.blocks:
        who = run.users_of(block)
        scores = Rows.from_lengths(np.ones(len(who), int), np.zeros(len(who)), 10 * night + who, 2)
        store.write(run.path(f"lists/{block}"), Lists(scores, np.full(len(who), 0.5, np.float32)))
    if finished:
        manifest = Manifest(run.plan, "2030-01-01T00:00:00+00:00", {"users": len(users)}, {"coverage": 0.5}, {"a": 1.0})
        store.write(run.path("manifest"), manifest)
    return run


def published(store, night, users=USERS):
    run = written(store, night, users)
    publish(store, run.plan.run)
    return run


def files_under(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def flip_a_bit(path, place=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1
    path.write_bytes(content)
