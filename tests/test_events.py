"""Events against the same operations on plain Python lists."""

from collections import defaultdict
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwpz.models.events import Events

PEOPLE, ITEMS = 4, 5
ROWS = st.lists(
    st.tuples(st.integers(0, PEOPLE - 1), st.integers(0, ITEMS - 1), st.integers(0, 3), st.integers(-1, 5)), max_size=30
)


def events_of(rows):
    """Time 0 stands for an unknown one."""
    owners, items, times, values = np.array(rows, np.int64).reshape(-1, 4).T
    return Events.from_entries(owners, items, (PEOPLE, ITEMS), times=np.where(times, times, np.nan), values=values)


def as_dict(rows):
    return dict(zip(zip(rows.owners.tolist(), rows.columns.tolist(), strict=True), rows.values.tolist(), strict=True))


@settings(derandomize=True, deadline=None)
@given(ROWS)
def test_pairs_get_their_latest_rating_or_their_total(rows):
    by_pair = defaultdict(list)
    for owner, item, time, value in rows:
        by_pair[owner, item].append((time, value))
    latest = {pair: mean(value for time, value in seen if time == max(seen)[0]) for pair, seen in by_pair.items()}
    totals = {pair: sum(max(value, 0) for _, value in seen) for pair, seen in by_pair.items()}
    events = events_of(rows)
    assert as_dict(events.latest_ratings()) == pytest.approx(latest)
    assert as_dict(events.totals(events.values)) == {pair: total for pair, total in totals.items() if total}


@settings(derandomize=True, deadline=None)
@given(ROWS)
def test_one_instant_is_one_basket_whatever_the_order_of_rows(rows):
    events = events_of(rows)
    np.testing.assert_equal(vars(events), vars(events_of(rows[::-1])))
    moments = [sorted({time for owner, _, time, _ in rows if owner == person}) for person in range(PEOPLE)]
    expected = sorted((owner, moments[owner].index(time), item) for owner, item, time, _ in rows)
    assert list(zip(events.owners.tolist(), events.baskets.tolist(), events.items.tolist(), strict=True)) == expected
    np.testing.assert_equal(vars(Events.stack([events.take(np.array([p])) for p in range(PEOPLE)])), vars(events))
