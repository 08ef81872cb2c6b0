"""Moving from run to run when the store does not make it easy."""

import shutil

import dwpz
from dwpz.serving import run as runs
from dwpz.serving.http import following
from dwpz.serving.options import ListOptions
from dwpz.store.store import Store
from tests.cluster.processes import eventually


def test_a_run_that_cannot_be_loaded_waits_and_one_that_is_collected_gives_way(served_store, copy_of, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_EVENTS", 0)  # as for a log too large to keep in memory
    monkeypatch.setattr(following, "POLL_SECONDS", 0.005)
    store = copy_of(served_store)
    polling, waiting = following.Follower(Store.open(store)), following.Follower(Store.open(store))
    first, second = polling.online.run_id, dwpz.fit(store, seed=1).plan.run

    def ask(online):
        return online.run_id, len(online.recommend("7", options=ListOptions(top=30)).items)

    blocks = store / "runs" / second / "blocks"
    moved = shutil.move(blocks, store.parent)
    with polling.following():
        eventually(lambda: polling.is_behind)
        assert polling.answer(ask) == (first, 30)
        shutil.move(moved, blocks)
        eventually(lambda: not polling.is_behind)
        assert polling.answer(ask) == (second, 30)
    dwpz.gc(store, keep=1)
    assert waiting.answer(ask) == (second, 30)
