"""Random sequences of nights, kills and upkeep, against a plain account of what the store should hold and serve."""

import shutil
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import dwpz
from dwpz.pipeline.cluster.session import open_session
from dwpz.pipeline.forget import latest_data
from dwpz.pipeline.ingest import layers
from dwpz.store.backends.disk import Disk
from dwpz.store.events import layout
from dwpz.store.history import publish
from dwpz.store.log import EventLog
from dwpz.store.nights import list_nights, pending
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import Run
from dwpz.store.store import Store
from tests.store.helpers import NOON, files_under, latest_log, listed, refuse, run_of, seen_by_models, table

USERS = ("first-user", "second-user", "third-user")
DAY = 86_400
# Everyone can be forgotten but the owner of the anchor, who is in every night.
ANCHOR = ("anchor", "x", 0)
EXPORTS = st.lists(st.tuples(st.sampled_from(USERS), st.sampled_from("xy"), st.integers(0, 1)), min_size=1, max_size=6)
KILLS = st.none() | st.integers(0, 12)


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class Night:
    number: int
    rows: Counter
    replaces: bool
    replaced: tuple = ()  # the nights before it


class Nights(RuleBasedStateMachine):
    """Runs are published without a model, and the gate's part is played by `bad_night`."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = Store.create(self.folder)
        self.nights, self.refused, self.unjudged, self.forgotten = (), {}, set(), set()
        self.runs, self.served, self.count = {}, None, 0

    def teardown(self):
        shutil.rmtree(self.folder)

    def truth(self, nights):
        """An event counts as often as it is in the export that has it most often."""
        rows = reduce(or_, (night.rows for night in nights), Counter())
        return Counter({row: count for row, count in rows.items() if row[0] not in self.forgotten})

    def joined(self, nights, night):
        return (replace(night, replaced=nights),) if night.replaces else (*nights, night)

    def without(self, nights, number):
        [night] = (each for each in nights if each.number == number)
        return (*night.replaced, *(each for each in nights if each is not night))

    def do(self, command, kill=None):
        """If the command is killed at one of its writes, the store is sound, and the command can be given again."""
        before = read_pointer(self.store)
        with suppress(Killed), killed_at(kill):
            return command()
        assert dwpz.verify(self.store).ok
        assert read_pointer(self.store).run == before.run
        return command()

    def ingest(self, rows, replaces, kill=None):
        rows = [*rows, ANCHOR]
        events = table("user item timestamp", *(f"{user} {item} {NOON + day * DAY}" for user, item, day in rows))
        done = self.do(lambda: dwpz.ingest(events, store=self.store, append=not replaces, replace=replaces), kill)
        night, before = Night(done.night, Counter(rows), replaces), self.truth(self.nights)
        after = self.truth(self.joined(self.nights, night))
        assert (done.changed, done.new) == (after != before, (after - before).total())
        if done.night is not None:
            self.nights = self.joined(self.nights, night)
            self.unjudged.add(done.night)
            self.refused = {n: each for n, each in self.refused.items() if self.truth([each]) != self.truth([night])}
        return done.night

    @initialize(rows=EXPORTS)
    def first_night(self, rows):
        self.ingest(rows, True)
        self.fit(None)

    @rule(rows=EXPORTS, kill=KILLS)
    def append(self, rows, kill):
        self.ingest(rows, False, kill)

    @rule(exports=st.lists(EXPORTS, min_size=2, max_size=3))
    def ordinary_nights(self, exports):
        for rows in exports:
            self.ingest(rows, False)
        self.fit(None)

    @rule(rows=EXPORTS, kill=KILLS)
    def replace_all(self, rows, kill):
        self.ingest(rows, True, kill)

    @rule(rows=EXPORTS, replaces=st.booleans(), later=st.none() | EXPORTS, kill=KILLS)
    def bad_night(self, rows, replaces, later, kill):
        """With `later`, the job died before the gate, and the next night came first."""
        self.count += 1
        number = self.ingest([*rows, ("anchor", f"bad{self.count}", 0)], replaces)
        if later:
            self.ingest(later, False)
        self.do(lambda: refuse(self.store, number), kill)
        [self.refused[number]] = (night for night in self.nights if night.number == number)
        self.nights = self.without(self.nights, number)
        self.unjudged.remove(number)

    @precondition(lambda self: self.refused)
    @rule(pick=st.integers(0, 9), admits=st.booleans(), kill=KILLS)
    def settle_refused(self, pick, admits, kill):
        night = self.refused.pop(sorted(self.refused)[pick % len(self.refused)])
        number = self.do(lambda: (dwpz.admit if admits else dwpz.drop)(self.store, night.number), kill)
        if admits:
            self.nights = self.joined(self.nights, replace(night, number=number))

    @precondition(lambda self: len(self.nights) > 1)
    @rule(pick=st.integers(0, 9), kill=KILLS)
    def drop(self, pick, kill):
        number = self.nights[1 + pick % (len(self.nights) - 1)].number
        self.do(lambda: dwpz.drop(self.store, number), kill)
        self.nights = self.without(self.nights, number)
        self.unjudged.discard(number)

    @rule(user=st.sampled_from(USERS), kill=KILLS)
    def forget(self, user, kill):
        self.do(lambda: dwpz.forget(self.store, user, unknown=True), kill)
        self.forgotten.add(user)

    @rule(kill=KILLS)
    def fit(self, kill):
        self.count += 1
        self.served = self.do(self.fit_and_publish, kill)
        self.runs[self.served], self.unjudged = self.nights, set()

    def fit_and_publish(self):
        with open_session() as session:
            run = run_of(self.store, f"run{self.count}", latest_data(self.store, session))
        publish(self.store, run.plan.run)
        return run.plan.run

    @rule(pick=st.integers(0, 9), with_data=st.booleans())
    def rollback(self, pick, with_data):
        self.served = dwpz.rollback(self.store, sorted(self.runs)[pick % len(self.runs)], with_data)
        if with_data:
            self.nights, self.unjudged = self.runs[self.served], set()

    @rule(keep=st.integers(1, 3), after_fit=st.booleans())
    def gc(self, keep, after_fit):
        if after_fit:
            self.fit(None)
        kept = dwpz.gc(self.store, keep).kept
        self.runs = {name: nights for name, nights in self.runs.items() if name in kept}
        assert self.served in self.runs and len(self.runs) <= keep
        assert dwpz.verify(self.store).ok
        if after_fit:
            contents = b"".join(path.read_bytes() for path in files_under(self.folder))
            assert [user for user in self.forgotten if user.encode() in contents] == []

    @invariant()
    def holds_and_serves_what_the_account_says(self):
        if not self.nights:
            return
        expected = self.truth(self.nights)
        assert listed(self.store, "user", "item") == Counter(row[:2] for row in expected.elements())
        served = Run.published(self.store).plan
        assert served.run == self.served
        for log, nights in (
            (latest_log(self.store), self.nights),
            (EventLog(self.store, served.snapshot), self.runs[served.run]),
        ):
            seen = seen_by_models(log, "times")
            assert (log.summary.events, log.summary.users) == (sum(map(len, seen.values())), len(seen))
            rows = (
                (user, item, (time - NOON) // DAY) for user in seen.keys() - self.forgotten for item, time in seen[user]
            )
            assert Counter(rows) == self.truth(nights)
        assert [each["night"] for each in list_nights(self.store)] == sorted(
            [*self.refused, *(n.number for n in self.nights)]
        )
        assert {each.night for each in pending(self.store)} == self.unjudged


class FittedNights(Nights):
    """The same with real fits, whose lists are checked too."""

    def fit_and_publish(self):
        return dwpz.fit(self.store, force=True, repeats=True).plan.run

    @invariant()
    def lists_are_for_the_served_users_and_items(self):
        if self.served:
            lists, rows = dwpz.recommend(self.store.location), self.truth(self.runs[self.served])
            assert set(lists["user"]) == {user for user, _, _ in rows}
            assert set(lists["item"]) <= {item for night in self.runs[self.served] for _, item, _ in night.rows}


@contextmanager
def killed_at(write):
    """Nothing reaches the disk from that write on, as if the process were gone."""
    left, put = iter(range(10**9 if write is None else write)), Disk.put

    def put_until_killed(self, files, durable=False):
        if files and next(left, None) is None:
            put(self, dict(list(files.items())[: len(files) // 2]), durable)
            raise Killed
        put(self, files, durable)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Disk, "put", put_until_killed)
        yield


@pytest.fixture(autouse=True)
def _small_and_unsynced(monkeypatch):
    monkeypatch.setattr(layout, "PARTITION_EVENTS", 10)
    monkeypatch.setattr(layers, "_MOST_LAYERS", 3)
    monkeypatch.setattr(Disk, "flush", lambda self, folder: None)


TestNights = Nights.TestCase
TestNights.settings = settings(
    max_examples=8,
    stateful_step_count=15,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
TestFittedNights = FittedNights.TestCase
TestFittedNights.settings = settings(TestNights.settings, max_examples=2, stateful_step_count=8)
