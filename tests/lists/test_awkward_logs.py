"""Logs too small or too odd to learn from still give whole, ordered lists."""

import numpy as np
import pytest

from dwpz.models.events import Events
from dwpz.models.inputs import Content, Embedding, People, Settings, Terms
from dwpz.numerics.algebra import as_rows, unit
from dwpz.numerics.rows import Rows
from tests.driver import people_of, prepare

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# Rows of (user, item, time, weight).
LOGS = {
    "one event": [(0, 0, 5, 1)],
    "one user": [(0, 0, 1, 1), (0, 1, 2, 1), (0, 0, 3, 1)],
    "one item, again and again": [(time % 3, 0, time, 1) for time in range(40)],
    "one instant": [(0, 0, 7, 1), (0, 1, 7, 1), (1, 1, 7, 1), (2, 3, 7, 1)],
    "only dislikes": [(0, 0, 1, -1), (1, 1, 2, -1), (1, 2, 3, -1)],
    "some times unknown": [(0, 0, np.nan, 1), (0, 1, 4, 1), (2, 1, np.nan, 1), (2, 2, np.nan, 0.2), (1, 3, 9, 1)],
}


def every_kind_of_content(items):
    random = np.random.default_rng(0)
    numbers = np.column_stack([np.arange(items), np.full(items, np.nan)])
    terms = (Terms("genre", as_rows(np.eye(2, dtype=np.float32)[np.arange(items) % 2])),)
    embeddings = (Embedding("vector", unit(random.normal(size=(items, 3))).astype(np.float32)),)
    return Content(numbers, ("price", "gaps"), terms, embeddings, np.zeros((items, 0), np.float32), ())


@pytest.mark.parametrize("described", [False, True])
@pytest.mark.parametrize("clock", ["time", "position", "none"])
@pytest.mark.parametrize("name", LOGS)
def test_everyone_gets_every_item_that_qualifies(name, clock, described):
    users, items, times, weights = np.array(LOGS[name]).T
    times = np.nan if clock == "none" else times
    events = Events.from_entries(users.astype(int), items.astype(int), (4, 6), times=times, weights=weights)
    attributes = as_rows(np.eye(2, dtype=np.float32)[[0, 1, 0, 1]]) if described else None
    content = every_kind_of_content(6) if described else None
    fitted = prepare(people_of(events, "implicit", attributes), content, Settings(), clock=clock)
    model, people, fits = fitted.model, fitted.people, fitted.fits
    for barred in (people.barred(False), people.barred(True)):
        lists = model.rank(people, fits, 10, None, barred).scores
        np.testing.assert_array_equal(lists.lengths, 6 - barred.lengths)
        assert ((lists.values > 0) & (lists.values < 1)).all()
        np.testing.assert_array_equal(model.score(people, fits, lists), lists.values)
    assert len(model.rank(people, fits, 3, np.zeros(6, bool), barred).scores.columns) == 0
    nobody = People.newcomers(Events.empty(0, 6), fitted.context.summary)
    assert len(model.rank(nobody, model.fit(nobody), 3, None, Rows.empty(0, 6)).scores) == 0
    assert (model.similar(np.arange(6), 3, None).lengths == 3).all()
    for row in (0, 3):
        person = people.take(np.array([row]))
        assert np.isfinite([reason.effect for reason in model.explain(person, model.fit(person), 0).reasons]).all()
