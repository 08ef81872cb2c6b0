from dataclasses import replace

import numpy as np
import pytest
from distributed import Client

from dwpz.errors import InputError
from dwpz.models.inputs import Dataset, Settings
from dwpz.models.registry import model_class
from dwpz.numerics.rows import Rows
from dwpz.pipeline.cluster import memory
from dwpz.pipeline.cluster.memory import block_bytes, shared_bytes
from dwpz.pipeline.fit.planning import make_plan

GB = 10**9


def users_with(lengths):
    entries = np.zeros(int(np.sum(lengths)))
    return Dataset(Rows.from_lengths(np.asarray(lengths), entries, entries, 5000), "ratings", entries, entries)


@pytest.fixture(scope="module")
def long_tailed():
    return users_with(np.sort(np.random.default_rng(0).lognormal(3.5, 1, 20_000).astype(int) + 1))


@pytest.mark.parametrize("model", ["hybrid", "paper"])
def test_blocks_cost_the_same_though_users_do_not(long_tailed, model):
    bounds = make_plan("s", long_tailed, Settings(model)).bounds
    costs = np.add.reduceat(model_class(model, "ratings").cost(long_tailed.ratings.lengths), bounds[:-1])
    assert costs.max() < 1.05 * costs.min()
    assert np.diff(bounds).max() > 2 * np.diff(bounds).min()


@pytest.mark.parametrize("lengths", [[1], [1, 1], [3000, 1, 1], [1, 1, 1, 1, 3000]])
def test_no_block_is_empty_and_nobody_is_left_out(lengths):
    bounds = make_plan("s", users_with(lengths), Settings()).bounds
    assert (bounds[0], bounds[-1]) == (0, len(lengths))
    assert np.diff(bounds).min() > 0


def test_a_budget_makes_blocks_smaller(long_tailed):
    room = 20_000_000
    sizes = block_bytes(long_tailed, Settings())
    free, held = (make_plan("s", long_tailed, Settings(), memory=m) for m in (None, shared_bytes(long_tailed) + room))
    assert np.add.reduceat(sizes, held.bounds[:-1]).max() <= room < np.add.reduceat(sizes, free.bounds[:-1]).max()


def test_the_id_follows_what_the_results_depend_on():
    data, settings = users_with([3, 4]), Settings(like_at=4.0)
    plans = [
        make_plan("s", data, settings),
        make_plan("t", data, settings),
        make_plan("s", data, replace(settings, seed=1)),
        make_plan("s", data, settings, parent="p"),
    ]
    assert len({plan.run for plan in plans}) == 4
    assert make_plan("s", data, settings) == plans[0]


def test_a_machine_starts_only_the_workers_that_fit(monkeypatch):
    monkeypatch.setattr(memory, "MEMORY_LIMIT", 10 * GB)
    monkeypatch.setattr(memory, "CPU_COUNT", 8)
    assert [memory.local_workers(size * GB, None) for size in (1, 3, 10)] == [None, 3, 1]
    for needed, asked, share in [(11, None, "10.00"), (3, 4, "2.50")]:
        with pytest.raises(InputError, match=f"needs about {needed}.00 GB.* {share} GB"):
            memory.local_workers(needed * GB, asked)


def test_a_cluster_whose_workers_are_too_small_is_refused(cluster, monkeypatch):
    worker = next(iter(cluster.scheduler.workers.values()))
    monkeypatch.setattr(worker, "memory_limit", 2 * GB)
    with Client(cluster, set_as_default=False) as client:
        memory.check_workers(client, GB)
        with pytest.raises(InputError, match=f"the limit of {worker.address} is 2.00 GB"):
            memory.check_workers(client, 3 * GB)
