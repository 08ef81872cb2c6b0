"""Ways to compare and damage runs."""

import numpy as np

from dwpz.models.records import concatenate
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.records.layout import split
from dwpz.store.store import Store


def served(store):
    return RecommenderRun.published(Store.open(store))


def everyones(store, part):
    """The served run's "fits" or "lists", whatever the blocks."""
    run = served(store)
    return concatenate([getattr(run, part)(block) for block in run.blocks])


def results(store):
    arrays = {}
    split((everyones(store, "fits"), everyones(store, "lists")), arrays)
    return arrays


def assert_same_results(store, other):
    np.testing.assert_equal(results(store), results(other))


def finished_records(store, pattern):
    """When each whole record of any run was written."""
    return {path: path.stat().st_mtime_ns for path in store.glob(f"runs/*/{pattern}/zarr.json")}


def flip_a_bit(folder):
    """In the largest file under the folder."""
    path = max((path for path in folder.rglob("c*") if path.is_file()), key=lambda path: path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)
