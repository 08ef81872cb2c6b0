"""An ingest that is too large for memory: through the store, on workers, and after a kill."""

import polars as pl
import pytest

import dwpz
from dwpz.data.synth.shop import planted_shop
from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.scan import sample
from dwpz.pipeline.ingest import frames, reading
from dwpz.pipeline.ingest.staging import Staging
from tests.store.helpers import flip_a_bit, latest_log, listed, seen_by_models, table


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A folder of four files, and the snapshot that they make in memory."""
    folder, events = tmp_path_factory.mktemp("shop"), planted_shop(150, 60, 4000, 0).events
    (folder / "events").mkdir()
    for number, part in enumerate(events.iter_slices(1000)):
        part.write_parquet(folder / f"events/part-{number}.parquet")
    return folder / "events", dwpz.ingest(events, store=folder / "store").snapshot


@pytest.fixture
def through_the_store(monkeypatch, small_partitions):
    monkeypatch.setattr(frames, "INLINE_ROWS", 0)
    monkeypatch.setattr(sample, "PIECE_ROWS", 1000)
    monkeypatch.setattr(sample, "_PLACES", 2)


def test_workers_write_what_one_process_does(tmp_path, shop, cluster):
    files, snapshot = shop
    assert dwpz.ingest(files, store=tmp_path, cluster=cluster).snapshot == snapshot
    done = dwpz.ingest(files / "part-0.parquet", store=tmp_path, append=True, cluster=cluster)
    assert (done.new, done.had) == (0, 1000)
    erased = dwpz.forget(tmp_path, user := dwpz.events(tmp_path)["user"][0], cluster=cluster).ratings
    assert erased == listed(files.parent / "store", "user")[user,]
    dwpz.drop(tmp_path, 1, cluster=cluster)
    assert len(dwpz.events(tmp_path)) == len(pl.read_parquet(files / "part-0.parquet").filter(pl.col("user") != user))
    assert not (tmp_path / "staging").exists()


def test_a_killed_ingest_goes_on_from_what_is_still_sound(tmp_path, shop, through_the_store, monkeypatch):
    files, snapshot = shop
    pieces, sorts, read, load = [], [], reading.read_piece, Staging.load

    def load_or_die(self, buckets, keys):
        sorts.append(keys)
        if len(sorts) == 3:
            raise KeyboardInterrupt
        return load(self, buckets, keys)

    monkeypatch.setattr(reading, "read_piece", lambda scan, piece: pieces.append(piece) or read(scan, piece))
    monkeypatch.setattr(Staging, "load", load_or_die)
    with pytest.raises(KeyboardInterrupt):
        dwpz.ingest(files, store=tmp_path)
    assert len(pieces) == 4
    flip_a_bit(next(tmp_path.glob("staging/*/rows/2-0-3.arrow")))
    assert dwpz.ingest(files, store=tmp_path).snapshot == snapshot
    assert (pieces[4:], len(sorts)) == ([pieces[2]], 3 + 2)
    assert seen_by_models(latest_log(tmp_path), "times") == seen_by_models(latest_log(files.parent / "store"), "times")
    assert not (tmp_path / "staging").exists()


def test_a_robot_is_refused_before_its_rows_fill_the_memory(tmp_path, through_the_store, monkeypatch):
    monkeypatch.setattr(limits, "RATINGS_PER_USER", 1000)
    for part in range(8):
        table("user item", *["robot x"] * 1000).write_parquet(tmp_path / f"part-{part}.parquet")
    with pytest.raises(InputError, match=r"User 'robot' has [2-4],000 events"):
        dwpz.ingest(tmp_path / "*.parquet", store=tmp_path / "store")
    assert not (tmp_path / "store/staging").exists()
