import errno
import json
import os
import threading
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.errors import InputError, StoreError
from dwpz.store.history import publish, published_runs
from dwpz.store.runs import Run, from_published
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Store
from tests.store.helpers import files_under, flip_a_bit, names_in, published, written


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_rollback_returns_to_what_was_served_before(any_store):
    published(any_store, 1), published(any_store, 2)
    assert dwpz.rollback(any_store.location) == "night1"
    assert names_in(Run.published(any_store)) == ["night1"] * 2
    with pytest.raises(InputError, match="no earlier run"):
        dwpz.rollback(any_store.location)
    published(any_store, 3)
    assert dwpz.rollback(any_store.location) == "night1"  # not the run that was rejected
    assert dwpz.rollback(any_store.location, to="night3") == "night3"


def test_an_unfinished_or_damaged_run_is_never_served(store):
    first = published(store, 1)
    with pytest.raises(StoreError, match="manifest"):
        publish(store, written(store, 2, finished=False).plan.run)
    flip_a_bit(Path(store.location, written(store, 3).path("blocks/1/keys/c.0")))
    with pytest.raises(StoreError, match=r"keys/c\.0 is damaged"):
        publish(store, "night3")
    with pytest.raises(InputError, match="not a published run"):
        dwpz.rollback(store.location, to="night3")
    assert Run.published(store).plan == first.plan
    published(store, 4)
    store.remove(first.path("blocks/0"))
    with pytest.raises(StoreError, match="night1 cannot be served"):
        dwpz.rollback(store.location)


def test_everything_is_synced_before_the_pointer_moves(store, monkeypatch):
    pointer = Path(store.location, "pointer/zarr.json")
    synced, sync = [], os.fsync

    def spy(handle):
        synced.append((pointer.read_bytes() if pointer.exists() else None, os.fstat(handle).st_ino))
        sync(handle)

    monkeypatch.setattr(os, "fsync", spy)
    run = written(store, 1)
    ingested = pointer.read_bytes()
    publish(store, run.plan.run)
    for before, tops in (None, ["parts", "snapshots"]), (ingested, ["runs"]):
        needed = [path for top in tops for path in Path(store.location, top).glob("*/**/*")]
        folders = [Path(store.location, name) for name in ("", *tops)]
        assert len(needed) > 15
        assert [path for path in [*needed, *folders] if (before, path.stat().st_ino) not in synced] == []
    assert (ingested, pointer.stat().st_ino) in synced
    assert (pointer.read_bytes(), pointer.parent.stat().st_ino) in synced


def test_a_disk_that_fills_at_any_write_leaves_the_served_run_and_gc_working(tmp_path, monkeypatch):
    store = Store.create(tmp_path)
    published(store, 0), published(store, 1)
    write = Path.write_bytes

    def fill_after(count):
        room = iter(range(count))

        def limited(path, content):
            if next(room, None) is None:
                write(path, content[:1])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(path, content)

        monkeypatch.setattr(Path, "write_bytes", limited)

    for count in range(0, 200, 5):
        fill_after(count)
        try:
            published(store, 2)
            break
        except StoreError as error:
            assert "No space left on device. Free some space" in str(error)
        assert names_in(Run.published(store)) == ["night1"] * 2
        assert dwpz.verify(tmp_path).ok
        assert "night0" not in dwpz.gc(tmp_path, keep=1).kept
    assert count > 15
    assert names_in(Run.published(store)) == ["night2"] * 2


def test_a_reader_sees_whole_runs_while_others_publish_and_collect(store):
    published(store, 0)
    seen, failures, ended = [], [], threading.Event()

    def read():
        while not ended.is_set():
            try:
                seen.append(from_published(Store.open(store.location), names_in))
            except StoreError as error:
                failures.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for night in range(1, 8):
            published(store, night)
            dwpz.gc(store.location, keep=1)
    finally:
        ended.set()
        reader.join()
    assert not failures
    assert seen and all(first == second for first, second in seen)


def test_a_reader_whose_run_is_collected_under_it_starts_again(store):
    published(store, 1)

    def answer(run):
        if run.plan.run == "night1":
            published(store, 2)
            dwpz.gc(store.location, keep=1)
        return names_in(run)

    assert from_published(store, answer) == ["night2"] * 2


def test_gc_keeps_the_served_run_the_newest_and_what_can_resume(any_store):
    runs = [published(any_store, night) for night in range(3)]
    unjudged = written(any_store, 3, finished=False)
    resumable = written(any_store, 4, finished=False)
    dwpz.rollback(any_store.location, to="night0")
    any_store.files.put({"scratch/left": b"1", "runs/notes.txt": b"mine", "mine/notes.txt": b"mine"})
    before = any_store.files.sizes("")
    planned = dwpz.gc(any_store.location, keep=2, dry_run=True)
    assert any_store.files.sizes("") == before
    assert dwpz.gc(any_store.location, keep=2) == planned
    assert any_store.children("runs") == ["night0", "night2", "night4", "notes.txt"]
    # The nights that no run has seen can still be undone.
    needed = {run.plan.snapshot for run in (runs[0], runs[2], unjudged, resumable)}
    assert set(any_store.children("snapshots")) == needed
    assert {f"parts/{name}" for name in any_store.children("parts")} == {
        part for snapshot in needed for part in load_snapshot(any_store, snapshot).parts
    }
    assert (any_store.children("scratch"), any_store.children("mine")) == ([], ["notes.txt"])
    assert planned.freed_bytes == sum(before.values()) - sum(any_store.files.sizes("").values())
    assert published_runs(any_store) == ["night0", "night2"]
    assert dwpz.verify(any_store.location).runs == ("night0", "night2")


def test_a_store_that_lost_its_pointer_is_not_taken_for_a_new_one(store):
    published(store, 1)
    store.remove("pointer")
    tonight = pl.DataFrame({"user": ["ann", "bob"], "item": ["x", "y"], "rating": [1, 5]})
    with pytest.raises(StoreError, match=r"pointer/zarr\.json is missing"):
        dwpz.ingest(tonight, store=store, append=True)
    with pytest.raises(StoreError, match=r"pointer/zarr\.json is missing"):
        dwpz.gc(store.location)
    assert store.children("runs") == ["night1"]


def test_a_damaged_format_mark_is_mended_by_the_line_in_the_error(store):
    published(store, 1)
    mark = Path(store.location, "zarr.json")
    flip_a_bit(mark, 0)
    with pytest.raises(StoreError, match="missing or damaged") as caught:
        dwpz.verify(store.location)
    mark.write_text(str(caught.value).partition("that file: ")[2])
    assert dwpz.verify(store.location).runs == ("night1",)


def test_a_rollback_takes_the_data_back_only_if_asked(store):
    first, second = (published(store, night).plan.snapshot for night in (1, 2))
    dwpz.rollback(store.location)
    assert dwpz.status(store.location)["snapshot"] == second
    assert cli("rollback", store.location, "--to", "night1", "--with-data").exit_code == 0
    assert dwpz.status(store.location)["snapshot"] == first


def test_verify_names_any_file_that_is_damaged_or_lost(store):
    published(store, 1), published(store, 2)
    assert dwpz.verify(store.location).ok
    unread = {"zarr.json", "lock/zarr.json", "runs/zarr.json", "snapshots/zarr.json", "parts/zarr.json"}
    unread |= {f"runs/night{night}{folder}/zarr.json" for night in (1, 2) for folder in ("", "/blocks")}
    for path in files_under(store.location):
        name, content = str(path.relative_to(store.location)), path.read_bytes()
        if name in unread:  # these mark folders and hold no data
            continue
        flip_a_bit(path)
        assert [(found.path, found.fault) for found in dwpz.verify(store.location).problems] == [(name, "damaged")]
        path.unlink()
        assert [(found.path, found.fault) for found in dwpz.verify(store.location).problems] == [(name, "missing")]
        path.write_bytes(content)


def test_the_commands_print_text_or_json(store):
    published(store, 1), published(store, 2), written(store, 3), written(store, 4, finished=False)
    runs = json.loads(cli("status", store.location, "--json").stdout)["runs"]
    states = {"night1": "kept", "night2": "served", "night3": "unpublished", "night4": "unfinished"}
    assert {run["run"]: run["state"] for run in runs} == states
    assert (runs[-1]["metrics"], runs[-1]["settings"]["model"]) == ({"coverage": 0.5}, "hybrid")
    assert "Run night2: served now" in cli("status", store.location).stdout
    assert json.loads(cli("rollback", store.location, "--json").stdout) == {"served": "night1"}
    assert "runs/night2" in json.loads(cli("gc", store.location, "--keep", 1, "--json").stdout)["removed"]
    assert cli("verify", store.location).exit_code == 0
    store.remove("runs/night1/blocks/0")
    result = cli("verify", store.location)
    assert (result.exit_code, result.stdout) == (6, "missing: runs/night1/blocks/0/zarr.json\n")
    assert json.loads(cli("verify", store.location, "--json").stdout)["ok"] is False


def test_gc_keeps_all_data_while_a_needed_snapshot_is_damaged(store):
    run = published(store, 1)
    record = Path(store.location, f"snapshots/{run.plan.snapshot}/zarr.json")
    content = record.read_bytes()
    flip_a_bit(record)
    dwpz.gc(store.location)
    record.write_bytes(content)
    assert dwpz.verify(store.location).ok


@pytest.mark.parametrize(
    "victim", ["parts/events-*/columns/times/c.0", "parts/items-*/ids/c.0", "snapshots/*/zarr.json"]
)
def test_ingesting_again_repairs_damaged_data(store, victim):
    published(store, 1)
    flip_a_bit(next(Path(store.location).glob(victim)))
    assert "--replace" in dwpz.verify(store.location).problems[0].remedy
    published(store, 1)
    dwpz.gc(store.location, keep=1)
    assert dwpz.verify(store.location).ok
