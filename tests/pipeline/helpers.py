"""Small data sets, and ways to compare and damage runs."""

import numpy as np

from dwpz.models.inputs import Dataset
from dwpz.numerics.rows import Rows
from dwpz.store.records.layout import split
from dwpz.store.runs import Run
from dwpz.store.store import Store


def dataset(histories, feedback="ratings"):
    """From one {item: rating} for each user."""
    columns = np.array([item for history in histories for item in history])
    values = np.array([rating for history in histories for rating in history.values()])
    ratings = Rows.from_lengths(np.array([len(history) for history in histories]), columns, values, columns.max() + 1)
    keys = [np.arange(count, dtype=np.uint64) for count in (len(ratings), ratings.width)]
    return Dataset(ratings, feedback, *keys)


def served(store):
    return Run.published(Store.open(store))


def results(store):
    """Every array of the served fits and lists, whatever the blocks."""
    run, arrays = served(store), {}
    everyone = np.arange(len(run.ids.users))
    split((run.fits_of(everyone), run.lists_of(everyone)), arrays)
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
