"""Floors on planted sequences, trends, seasons and repeat cycles, all with the default settings."""

from functools import cache

import numpy as np
import pytest

from dwpz.models.events import Events
from dwpz.models.inputs import Settings
from tests.driver import people_of, prepare
from tests.lists.helpers import DAY, best_ten, dense, events_of, had, ndcg, shop, visitors_lists

SHELF, SHELVES = 50, 8
ITEMS = SHELF * SHELVES


def walks(count, seed):
    """Mostly the next item on the shelf, sometimes another there, and now and then one on another shelf."""
    random, items = np.random.default_rng(seed), np.zeros((count, 21), int)
    items[:, 0] = random.integers(ITEMS, size=count)
    for step in range(1, 21):
        shelf, luck, anywhere = (
            items[:, step - 1] // SHELF * SHELF,
            random.random(count),
            random.integers(ITEMS, size=count),
        )
        choices = shelf + (items[:, step - 1] + 1) % SHELF, shelf + anywhere % SHELF
        items[:, step] = np.select([luck < 0.5, luck < 0.9], choices, anywhere)
    return items


@cache
def on_walks():
    return prepare(people_of(events_of(list(walks(600, 0)), ITEMS), "implicit"), clock="position")


def test_the_next_item_of_a_sequence_leads_the_list():
    items = walks(400, 1)
    items = items[(items[:, :-1] != items[:, -1:]).all(axis=1)]
    lists = visitors_lists(on_walks(), events_of(list(items[:, :-1]), ITEMS))
    follows = items[:, -1] == items[:, -2] + 1
    assert (lists[follows, 0] == items[follows, -1]).mean() > 0.97
    assert ndcg(lists, np.eye(ITEMS, dtype=bool)[items[:, -1]]) > 0.5


def test_moving_from_one_taste_to_another_differs_from_moving_back():
    first, second = np.arange(0, 24, 4), SHELF + np.arange(0, 24, 4)
    there, back = visitors_lists(on_walks(), events_of([[*first, *second], [*second, *first]], ITEMS)) // SHELF
    assert (there == 1).sum() >= 9
    assert (back == 0).sum() >= 9


def test_a_history_without_times_draws_on_all_of_it():
    shelves = visitors_lists(on_walks(), events_of([[3, 9, 15, 103, 109, 115]], ITEMS, times=np.nan))[0] // SHELF
    assert set(shelves) == {0, 2}


def peaks(days, peak_days, users, seed=0):
    """Everyone buys on twelve days: three items each time, by how near each is to its yearly peak."""
    random = np.random.default_rng(seed)
    when = np.repeat(random.uniform(0, days, users * 12), 3)
    distances = np.abs((when[:, None] - peak_days + 182) % 365.25 - 182)
    items = np.argmax(np.log(np.exp(-((distances / 12) ** 2)) + 0.01) + random.gumbel(size=distances.shape), axis=1)
    events = Events.from_entries(np.arange(len(when)) // 36, items, (users, len(peak_days)), times=when * DAY)
    return prepare(people_of(events, "implicit"))


def test_what_sells_now_leads_for_everyone_and_for_a_newcomer():
    peak_days = np.linspace(0, 364, 300)
    fitted = peaks(300, peak_days, 300)
    for lists in fitted.lists().scores.columns, visitors_lists(fitted, Events.empty(1, 300)):
        assert (np.abs(peak_days[lists] - 300) < 25).mean() > 0.8  # by chance, 0.14


def test_with_last_year_in_the_log_the_coming_season_leads_the_one_that_is_passing():
    peak_days = np.linspace(0, 364, 300)
    lists = peaks(365.25 + 200, peak_days, 400).lists().scores.columns
    assert (peak_days[lists] > 200).mean() > 0.8
    assert (peak_days[lists] < 235).mean() > 0.95


def test_what_is_due_comes_before_what_was_just_bought():
    """Each item has its own cycle, of 40 to 100 days."""
    random, users, end = np.random.default_rng(0), 400, 400
    cycles, items = random.uniform(40, 100, 120), np.argsort(random.random((users, 120)))[:, :12]
    days = cycles[items][..., None] * (random.random((*items.shape, 1)) + np.arange(12)) + random.normal(
        0, 2, (*items.shape, 12)
    )
    user, staple, _ = np.nonzero(days <= end)
    events = Events.from_entries(user, items[user, staple], (users, 120), times=days[days <= end] * DAY)
    fitted = prepare(people_of(events, "implicit"), settings=Settings(repeats=True))
    due = np.zeros((users, 120), bool)
    np.put_along_axis(due, items, ((days > end) & (days <= end + 28)).any(axis=2), axis=1)
    people = fitted.people
    again = fitted.model.rank(people, fitted.fits, 10, None, people.barred(True), among=people.barred(False)).scores
    assert ndcg(again.columns.reshape(users, 10), due) > 0.95
    assert ndcg(best_ten(dense(people.histories)), due) < 0.85
    np.testing.assert_array_equal(fitted.lists(1).scores.columns, again.columns[::10])


@pytest.mark.parametrize(("repeats", "floor"), [(False, 0.43), (True, 0.63)])
def test_a_shops_next_four_weeks(repeats, floor):
    fitted, later = shop().fitted, had(shop().later)
    people, events = fitted.people, fitted.people.events
    barred = had(events) & (not repeats)
    lists = fitted.model.rank(people, fitted.fits, 10, None, people.barred(repeats)).scores.columns.reshape(-1, 10)
    recent = dense(events.totals(np.exp2((events.times - events.times.max()) / (30 * DAY))))
    baselines = [
        ndcg(best_ten(scores, barred), later & ~barred) for scores in (recent.sum(axis=0) + 0 * recent, recent)
    ]
    assert ndcg(lists, later & ~barred) > max(floor, 1.3 * max(baselines))
