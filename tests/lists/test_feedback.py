"""Ratings, kinds of event, play counts, new items and people with no events."""

from functools import cache

import numpy as np
import polars as pl
import pytest

from dwpz.data.synth.planted import planted
from dwpz.models.events import Events
from dwpz.models.inputs import Settings
from dwpz.numerics.algebra import as_rows
from tests.driver import people_of, prepare
from tests.lists.helpers import best_ten, content_of, dense, events_of, had, ndcg, visitors_lists

ITEMS, AISLE = 1500, 30


@cache
def opinions():
    data = planted(users=400, items=ITEMS, ratings=20_000, seed=1)
    table = data.items.sort(pl.col("item").cast(int))
    columns = {
        name: values.to_numpy() if values.dtype.is_numeric() else list(values)
        for name, values in table.to_dict().items()
    }
    users, items = (data.ratings[name].cast(int).to_numpy() - 1 for name in ("user", "item"))
    events = Events.from_entries(users, items, (400, ITEMS), values=data.ratings["rating"].to_numpy())
    return events, content_of(ITEMS, **{name: values for name, values in columns.items() if name != "item"})


@cache
def split(protocol, feedback="ratings"):
    """The fit without some ratings, and a mask of the hidden likes."""
    (events, content), random = opinions(), np.random.default_rng(0)
    luck = random.random(len(events.items))
    hidden = {
        "warm": luck < 0.2,
        "few": (events.owners % 3 == 0) & (luck * events.lengths[events.owners] > 10),
        "cold": events.items % 5 == 0,
    }[protocol]
    known = events.keep(~hidden)
    known = known if feedback == "ratings" else Events.from_entries(known.owners, known.items, (400, ITEMS))
    settings = Settings(like_at=4.0 if feedback == "ratings" else None)
    return prepare(people_of(known, feedback), content, settings), had(events.keep(hidden & (events.values >= 4)))


@pytest.mark.parametrize(("protocol", "floor"), [("warm", 0.18), ("few", 0.26), ("cold", 0.18)])
def test_lists_from_ratings_without_times_stay_above_their_floor(protocol, floor):
    fitted, likes = split(protocol)
    lists = fitted.lists(10, np.arange(ITEMS) % 5 == 0 if protocol == "cold" else None)
    assert ndcg(lists.scores.columns.reshape(-1, 10), likes) > floor


def test_a_likely_dislike_does_not_lead_a_list():
    first = split("warm")[0].lists(1).p_like
    assert (first < 0.4).mean() < 0.02


def test_new_items_reach_lists_without_flooding_them():
    new = split("cold")[0].lists(20).scores.columns % 5 == 0
    assert 0 < new.mean() < 0.25


def test_without_ratings_lists_beat_popularity_and_give_no_chance_of_a_like():
    fitted, likes = split("warm", "implicit")
    lists, known = fitted.lists(), had(fitted.people.events)
    assert ndcg(lists.scores.columns.reshape(-1, 10), likes) > 1.3 * ndcg(best_ten(known.sum(axis=0), known), likes)
    assert np.isnan(lists.p_like).all()
    assert np.isnan(fitted.p_like()).all()


def test_a_new_sequel_reaches_the_lists_of_those_who_follow_its_series():
    random = np.random.default_rng(0)
    followed = np.array([random.choice(150, 6, replace=False) for _ in range(300)])
    items = (3 * followed[:, :, None] + np.arange(3)).reshape(300, -1)
    titles = [f"Saga{number // 3}x episode {number % 3}" for number in range(450)] + [
        f"Saga{series}x episode 3" for series in range(10)
    ]
    events = events_of(list(items), 460, times=np.nan, values=random.integers(2, 6, items.size))
    lists = prepare(people_of(events), content_of(460, title=titles), Settings(like_at=4.0)).lists(20).scores
    shown, follows = dense(lists)[:, 450:] > 0, (followed[:, :, None] == np.arange(10)).any(axis=1)
    assert shown[follows].mean() > 0.9
    assert shown[~follows].mean() < 0.1


@cache
def two_aisles():
    """Each shopper keeps to one aisle, has one item ten times, and mostly lives in the town of that aisle."""
    random = np.random.default_rng(0)
    aisle = np.arange(300)[:, None] % 2 == np.arange(2 * AISLE) // AISLE
    users, items = np.nonzero(aisle & (random.random(aisle.shape) < 0.3))
    events = Events.from_entries(users, items, aisle.shape, values=np.where(np.diff(users, append=300), 10, 1))
    towns = as_rows(np.eye(2, dtype=np.float32)[(np.arange(300) + (random.random(300) < 0.1)) % 2])
    return prepare(people_of(events, "implicit", towns), settings=Settings(repeats=True))


@pytest.mark.parametrize(
    "columns",
    [{"values": [20, 1]}, {"weights": [1, 0.1]}, {"weights": [1, -1]}, {"weights": [0.1, -1]}],
    ids=["plays against one", "purchases against views", "purchases against dislikes", "views against dislikes"],
)
def test_the_stronger_events_decide(columns):
    columns = {name: np.repeat([*pair, *pair[::-1]], 4) for name, pair in columns.items()}
    history = [0, 1, 2, 3, *(AISLE + np.arange(4))]
    first, second = visitors_lists(two_aisles(), events_of([history] * 2, 2 * AISLE, times=np.nan, **columns)) < AISLE
    assert first.mean() >= 0.9
    assert second.mean() <= 0.1


def test_a_dislike_alone_turns_a_list_away_from_what_goes_with_it():
    events = events_of([[0, 1, 2]], 2 * AISLE, times=np.nan, weights=-1)
    assert (visitors_lists(two_aisles(), events) >= AISLE).all()


def test_with_repeats_the_item_played_most_comes_first():
    fitted = two_aisles()
    assert (fitted.lists(1).scores.columns == dense(fitted.people.histories).argmax(axis=1)).mean() > 0.9


def test_someone_with_no_events_gets_what_people_like_them_have():
    lists = visitors_lists(two_aisles(), Events.empty(2, 2 * AISLE), attributes=as_rows(np.eye(2, dtype=np.float32)))
    np.testing.assert_array_equal(lists // AISLE, [[0] * 10, [1] * 10])


def test_someone_with_no_ratings_gets_popular_items_that_people_like():
    fitted = split("warm")[0]
    events = fitted.people.events
    counts, likes = (np.bincount(events.items, weights, ITEMS) for weights in (None, events.values >= 4))
    listed = visitors_lists(fitted, Events.empty(1, ITEMS))[0]
    assert (counts[listed] >= 30).all()
    assert likes[listed].sum() / counts[listed].sum() > likes.sum() / counts.sum()
