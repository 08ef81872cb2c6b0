import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import dwpz
from dwpz.data.log import KeyRange, part_of
from dwpz.errors import InputError
from dwpz.models.inputs import LogSummary, Settings
from dwpz.pipeline.cluster import checks, connection
from dwpz.pipeline.cluster.memory import machine_bytes
from dwpz.pipeline.fit.memory import worker_bytes
from dwpz.pipeline.fit.planning import identified, make_plan

GB = 10**9


def log_of(users, items=20_000, name="s"):
    summary = LogSummary("ratings", "time", users, items, events=100 * users, baskets=10 * users)
    return SimpleNamespace(id=name, summary=summary, partitions=1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2**64 - 1)), st.integers(0, 6))
def test_every_key_is_in_exactly_one_block(keys, bits):
    keys, count = np.array(sorted([0, 2**64 - 1, *keys]), np.uint64), 2**bits
    blocks = [keys[KeyRange.part(block, count).within(keys)] for block in range(count)]
    assert np.concatenate(blocks).tolist() == keys.tolist()
    assert part_of(keys, count).tolist() == np.repeat(np.arange(count), list(map(len, blocks))).tolist()


@pytest.mark.parametrize("model", ["hybrid", "paper"])
def test_more_users_make_more_blocks_and_no_larger_workers(model):
    logs = [log_of(users) for users in (10**5, 10**6, 10**8)]
    plans = [make_plan(log, Settings(model)) for log in logs]
    sizes = [log.summary.events / plan.blocks for log, plan in zip(logs, plans, strict=True)]
    assert max(sizes) < 2 * min(sizes)
    needs = [worker_bytes(log.summary, plan) for log, plan in zip(logs, plans, strict=True)]
    assert max(needs) < min(1.1 * min(needs), 2 * GB)


def test_the_id_follows_what_the_results_depend_on():
    log, asked = log_of(2), Settings(like_at=4.0)
    plans = [
        make_plan(log, asked),
        make_plan(log_of(2, name="t"), asked),
        make_plan(log, replace(asked, seed=1)),
        make_plan(log, asked, {"panel_events": 1000}),
        identified(replace(make_plan(log, asked), parent="p")),
        identified(replace(make_plan(log, asked), version=99)),
    ]
    assert len({plan.run for plan in plans}) == len(plans)
    assert make_plan(log, asked) == plans[0]


def test_a_fit_stays_within_the_memory_that_it_asks_for(ingested_store, hybrid_store, copy_of):
    store = copy_of(ingested_store)
    with pytest.raises(InputError, match="needs about") as refusal:
        dwpz.fit(store, memory="400MB")
    needed = float(re.search(r"about (\S+) GB", str(refusal.value))[1]) * GB + 5e6
    script = (
        "import resource as r, sys, dwpz; dwpz.fit(sys.argv[1], memory=int(sys.argv[2]));"
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", script, store, str(int(needed))]))
    assert 0.2 * needed < peak * (1 if sys.platform == "darwin" else 1024) < needed


def test_a_machine_starts_only_the_workers_that_fit(monkeypatch):
    monkeypatch.setattr(connection, "machine_bytes", lambda: 10 * GB)
    monkeypatch.setattr(connection, "CPU_COUNT", 8)
    assert [connection._local_workers(size * GB, None) for size in (1, 3, 10)] == [8, 3, 1]
    for needed, asked, share in [(11, None, "10.00"), (3, 4, "2.50")]:
        with pytest.raises(InputError, match=f"needs about {needed}.00 GB.* {share} GB"):
            connection._local_workers(needed * GB, asked)


def test_a_cluster_whose_workers_are_too_small_is_refused_with_or_without_a_limit(cluster, monkeypatch):
    with Client(cluster, set_as_default=False) as client:
        with pytest.raises(InputError, match="the machine or container of"):
            checks.check_memory(client, machine_bytes() // 2 + 1)
        worker = next(iter(cluster.scheduler.workers.values()))
        monkeypatch.setattr(worker, "memory_limit", GB)
        checks.check_memory(client, GB // 2)
        with pytest.raises(InputError, match=f"the limit of {worker.address} is 1.00 GB"):
            checks.check_memory(client, GB + 1)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        (
            "0::/system.slice/dwpz.service",
            {"system.slice/memory.max": 5000, "system.slice/dwpz.service/memory.max": "max"},
        ),
        ("0::/", {"memory.max": 5000}),
        ("5:cpu:/other\n4:memory:/job/step", {"memory/job/step/memory.limit_in_bytes": 5000}),
    ],
)
def test_the_limit_of_any_enclosing_cgroup_counts(tmp_path, membership, limits):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{path}": limit for path, limit in limits.items()}
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{content}\n")
    assert machine_bytes(tmp_path) == 5000
