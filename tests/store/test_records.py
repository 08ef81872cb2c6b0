import json
import pickle
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest
import zarr

from dwpz.errors import InputError, StoreError
from dwpz.models.results import Flag
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows
from dwpz.store.records import zarr_files as arrays
from dwpz.store.records.cache import Cache
from dwpz.store.records.declared import declared_arrays
from dwpz.store.store import Store
from tests.pipeline.helpers import served
from tests.store.helpers import files_under, flip_a_bit

ANYTHING = Array("...", "text|bool|int32|int64|uint64|float32|float64", "Whatever a test stores.")


@dataclass(frozen=True)
class One:
    values: Annotated[np.ndarray, ANYTHING]


@dataclass(frozen=True)
class Mixed:
    parts: tuple[One, ...]
    named: dict[str, Annotated[np.ndarray, ANYTHING]]
    absent: One | None
    pair: tuple[str, float]
    numbers: dict[str, float]
    flag: Flag


ARRAYS = [
    np.array(["007", "7", "NA", "", "naïve\n\x00字"], np.dtypes.StringDType()),
    np.array([], np.dtypes.StringDType()),
    np.array([0, 2**64 - 1], np.uint64),
    np.array([np.nan, -np.inf, 1e-45], np.float32),
    np.zeros((3, 0)),
    np.zeros(5, np.int32),
    np.array(2.5),
    np.asfortranarray(np.arange(12.0).reshape(3, 4)),
    np.array([[True], [False]]),
]


def test_a_record_comes_back_as_it_went_in(any_store):
    named = {"../../up": np.arange(2)}
    record = Mixed(tuple(map(One, ARRAYS)), named, None, ("nan", np.float32(0.5)), {"x": np.inf}, Flag.FAILED)
    any_store.write("a/b", record)
    back = pickle.loads(pickle.dumps(any_store)).read("a/b", Mixed)
    for part, array in zip(back.parts, ARRAYS, strict=True):
        np.testing.assert_array_equal(part.values, array, strict=True)
        assert part.values.flags.writeable
    assert (back.absent, back.pair, back.numbers) == (None, ("nan", 0.5), {"x": np.inf})
    assert back.flag is Flag.FAILED
    assert any_store.read("a/b", dict[str, np.ndarray], "named")["../../up"].tolist() == [0, 1]
    assert any_store.children("a") == ["b"]
    any_store.remove("a")
    assert not any_store.has("a/b")


def test_large_arrays_span_chunks_and_a_chunk_in_the_wrong_place_is_noticed(store, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 100)
    values = np.arange(70.0).reshape(35, 2)
    store.write("r", One(values))
    np.testing.assert_array_equal(store.read("r", One).values, values)
    shutil.copy(tmp_path / "store/r/values/c.0.0", tmp_path / "store/r/values/c.1.0")
    with pytest.raises(StoreError, match=r"r/values/c\.1\.0 is damaged"):
        store.read("r", One)


@pytest.mark.parametrize("name", ["zarr.json", "values/zarr.json", "values/c.0"])
def test_no_flipped_bit_or_lost_file_is_ever_read_as_data(store, tmp_path, name):
    store.write("r", One(np.zeros(4)))
    path = tmp_path / "store/r" / name
    for place in range(path.stat().st_size):
        flip_a_bit(path, place)
        with pytest.raises(StoreError, match=f"r/{name} is damaged"):
            store.read("r", One)
        flip_a_bit(path, place)
    assert store.intact("r")
    path.unlink()
    with pytest.raises(StoreError, match=f"r/{name} is missing"):
        store.read("r", One)


def test_plain_zarr_opens_a_store_of_arrays_and_strict_json(hybrid_store, copy_of):
    store = Store(copy_of(hybrid_store))
    run = served(store)
    store.write("odd", Mixed((), {}, None, ("", np.nan), {}, Flag(0)))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        root = zarr.open_group(store.location, mode="r")
        members = dict(root.members(max_depth=None))
    assert root.attrs["dwpz_format"] == 2
    assert members[run.path("blocks/1/lists/scores/values")][:].tolist() == run.lists(1).scores.values.tolist()
    assert members[run.path("blocks/1/members/ids")][:].tolist() == run.members(1).ids.tolist()
    for path in files_under(store.location):
        if path.name == "zarr.json":
            json.loads(path.read_text(), parse_constant=pytest.fail)
        else:
            assert path.name.startswith("c.")


@pytest.mark.parametrize(("found", "remedy"), [(1, "dwpz migrate"), (3, "version of dwpz that wrote it")])
def test_another_format_is_refused(store, tmp_path, found, remedy):
    (tmp_path / "store/zarr.json").write_bytes(arrays.group({"dwpz_format": found}))
    for opener in (Store.open, Store.create):
        with pytest.raises(StoreError, match=f"has format {found}, and this dwpz reads format 2.*{remedy}"):
            opener(store.location)


@dataclass(frozen=True)
class Declared:
    counts: Annotated[np.ndarray, Array("items", "int32", "Counts.")]
    links: tuple[Annotated[Rows, Array("items, items", "sparse", "Links.")], ...] = ()
    undeclared: np.ndarray | None = None


@pytest.mark.parametrize(
    ("record", "fault"),
    [
        (Declared(np.zeros(2, np.int64)), "counts is int64"),
        (Declared(np.zeros((2, 2), np.int32)), r"of shape \(2, 2\)"),
        (Declared(np.zeros(2, np.int32), (Rows(np.zeros(1, int), np.zeros(0, int), np.zeros(0), 1),)), "Rows.columns"),
        (Declared(np.zeros(2, np.int32), undeclared=np.zeros(1)), "no Array declaration"),
    ],
)
def test_an_array_that_departs_from_its_declaration_is_not_stored(store, record, fault):
    with pytest.raises(TypeError, match=fault):
        store.write("r", record)
    assert not store.has("r")
    assert [path for path, _ in declared_arrays(Declared)] == ["counts", "links/N"]


def test_unpickling_a_store_touches_nothing(tmp_path):
    assert pickle.loads(pickle.dumps(Store(tmp_path / "unmounted"))).location == str(tmp_path / "unmounted")


@pytest.mark.parametrize("name", ["thesis.tex", "zarr.json", "runs/notes.txt", ".git/HEAD"])
def test_a_folder_of_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        Store.create(tmp_path)
    assert [(path, path.read_text()) for path in files_under(tmp_path)] == [(tmp_path / name, "mine")]


def test_a_file_or_nothing_is_not_a_store(tmp_path):
    (tmp_path / "ratings.csv").write_text("mine")
    with pytest.raises(StoreError, match="Not a directory"):
        Store.create(tmp_path / "ratings.csv")
    with pytest.raises(StoreError, match="no dwpz store"):
        Store.open(tmp_path / "typo")
    assert [path.name for path in tmp_path.iterdir()] == ["ratings.csv"]


def test_threads_share_one_load_and_a_reused_path_is_not_confused(store):
    store.write("r", One(np.arange(3)))
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(lambda _: Store.open(store.location).cached("r", One).values, range(8)))
    assert all(values is loaded[0] for values in loaded)
    shutil.rmtree(store.location)
    Store.create(store.location).write("r", One(np.arange(3) + 1))
    assert store.cached("r", One).values.tolist() == [1, 2, 3]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Cache(limit=4, size=len)
    cache.add(1, "aa")
    cache.add(2, "bb")
    cache.get(1)
    cache.add(3, "c")
    assert [cache.get(key) for key in (1, 2, 3)] == ["aa", None, "c"]
