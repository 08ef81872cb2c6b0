"""Refusing, admitting and dropping nights."""

import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main
from dwpz.errors import InputError
from dwpz.store.history import publish
from dwpz.store.nights import list_nights, night_of, pending
from tests.store.helpers import NOON, latest_log, refuse, run_of, table


def night(store, *times, **mode):
    events = table("user item timestamp", *(f"ann i{time} {NOON + time}" for time in times))
    return dwpz.ingest(events, store=store, **(mode or {"append": True})).night


def held(store, **options):
    return [int(item[1:]) for item in dwpz.events(store, **options)["item"]]


def states(store):
    return {each["night"]: each["state"] for each in list_nights(store)}


def publish_latest(store):
    snapshot = latest_log(store).id
    publish(store, run_of(store, snapshot, snapshot).plan.run)
    dwpz.gc(store, keep=1)


def test_what_later_exports_repeated_outlasts_a_dropped_night(store):
    for first in range(12):  # enough to be merged into one layer
        night(store, first, first + 1, 100 + first)
    publish_latest(store)
    dwpz.drop(store, 4)
    assert held(store) == [*range(13), *(time for time in range(100, 112) if time != 103)]
    dwpz.drop(store, 5)
    assert {3, 4, 5, 104} & {*held(store)} == {3, 5}
    assert latest_log(store).summary.items == latest_log(store).summary.events == 22


def test_a_night_that_only_repeats_is_kept_too(store):
    first, _ = night(store, 1, 2, 3), night(store, 2)
    dwpz.drop(store, first)
    assert held(store) == [2]
    with pytest.raises(InputError, match="would hold no events"):
        dwpz.drop(store, 2)


def test_a_night_that_was_never_judged_is_set_aside_without_the_next(store):
    night(store, 1)
    publish_latest(store)
    bad, good = night(store, 66, 2), night(store, 2, 3)
    dwpz.gc(store, keep=1)
    refuse(store, bad)
    assert (held(store), held(store, night=bad)) == ([1, 2, 3], [2, 66])
    assert [each.night for each in pending(store)] == [good]
    publish_latest(store)
    assert states(store) == {1: "published", bad: "refused", good: "published"}
    assert list_nights(store)[1]["reason"] == "it looks random"

    assert CliRunner().invoke(main, ["admit", store.location, str(bad)]).exit_code == 0
    assert (held(store), pending(store)) == ([1, 2, 3, 66], ())
    assert states(store) == {1: "published", good: "published", 4: "admitted"}
    with pytest.raises(InputError, match="not refused"):
        dwpz.admit(store, good)
    assert "no night '2'" in CliRunner().invoke(main, ["drop", store.location, "2"]).stderr


def test_a_refused_replace_gives_way_to_the_data_before_it(store):
    night(store, 1, 2)
    publish_latest(store)
    bad = night(store, 66, replace=True)
    night(store, 3)
    dwpz.gc(store, keep=1)
    refuse(store, bad)
    assert held(store) == [1, 2, 3]
    dwpz.admit(store, bad)
    assert held(store) == [66]


def test_a_sound_replace_is_measured_against_the_data_before_a_refused_one(store):
    night(store, 1, 2, 3, 4)
    publish_latest(store)
    bad, _ = night(store, 66, replace=True), night(store, 2, 3, 4, 5, replace=True)
    assert [night_of(store, each).rewritten for each in pending(store)] == [1, 1]
    refuse(store, bad)
    assert [night_of(store, each).rewritten for each in pending(store)] == [0.25]
    assert held(store) == [2, 3, 4, 5]


def test_a_refused_file_is_listed_once_and_dropping_it_frees_its_space(store):
    night(store, 1)
    publish_latest(store)
    parts = store.children("parts")
    for _ in range(2):
        refuse(store, bad := night(store, 66))
    assert states(store) == {1: "published", bad: "refused"}
    dwpz.drop(store, bad)
    dwpz.gc(store)
    assert (store.children("parts"), states(store)) == (parts, {1: "published"})
