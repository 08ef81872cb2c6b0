"""`hybrid` fitted in this process, without a store or a cluster."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from dwpz.data.build import build_snapshot
from dwpz.data.features.encoding import learn_and_encode
from dwpz.data.synth.planted import planted
from dwpz.evaluation.intervals import Bootstrap
from dwpz.evaluation.metrics import Tally, score_lists, score_probabilities
from dwpz.models.base import Context
from dwpz.models.inputs import Settings
from dwpz.numerics.rows import Rows
from dwpz.pipeline.evaluate.folds import trials_of
from tests.parzen.worlds import all_items, everyone, prepare


@dataclass
class Fitted:
    model: Any
    context: Context

    @staticmethod
    def of(data, content, settings):
        model, results = prepare(data, content, settings)
        return Fitted(model, Context(data, content, settings, results.__getitem__))

    @cached_property
    def people(self):
        return everyone(self.context.data)

    @cached_property
    def fits(self):
        return self.model.fit(self.people)

    def lists(self, top=10, allowed=None):
        return self.model.rank(self.people, self.fits, top, allowed, self.people.histories)

    def p_like(self):
        """Users by items."""
        return self.model.predict(self.people, self.fits, all_items(self.people)).reshape(len(self.people), -1)


def fit_snapshot(snapshot, settings):
    _, content = learn_and_encode(snapshot.columns, snapshot.data.ratings.width, topics=False)
    return Fitted.of(snapshot.data, content, settings)


@cache
def ordinary_data():
    """With more items than are ever scored whole."""
    return planted(users=400, items=1500, ratings=20_000, seed=1)


@cache
def ordinary_snapshot():
    return build_snapshot(ordinary_data().ratings, ordinary_data().items)


@cache
def ordinary(protocol="warm", sharing="learned"):
    """A trial on planted taste groups, and the model that was fitted without its hidden ratings."""
    return fit_trial(ordinary_snapshot(), protocol, sharing)


def fit_trial(snapshot, protocol, sharing="learned", like_at=None):
    (trial,) = trials_of(snapshot, protocol, Settings(top=10, like_at=like_at))
    return trial, fit_snapshot(trial.training, replace(trial.settings, sharing=sharing))


def tally_of(trial, fitted):
    exam, model = trial.exam, fitted.model
    people = exam.people(trial.training.data, np.arange(len(exam.users)))
    fits, tally = model.fit(people), Tally()
    if trial.settings.like_at is not None:
        asked = exam.answers.with_values(0 * exam.answers.values)
        tally = score_probabilities(exam.answers, model.predict(people, fits, asked))
    return tally | score_lists(exam.answers, model.rank(people, fits, 10, exam.allowed, people.histories).scores, 10)


def means(tally):
    users = np.arange(len(tally.metrics["ndcg"]))
    return {name: values[0] for name, values in Bootstrap(users, seed=0).means(tally).items()}


def random_rows(random, lengths, width):
    """Ascending columns, and values from 0.1 to 1."""
    columns = np.concatenate([np.sort(random.choice(width, length, replace=False)) for length in lengths])
    return Rows.from_lengths(np.array(lengths), columns, random.uniform(0.1, 1, len(columns)), width)


def dense(rows):
    return rows.csr().toarray().astype(np.float64)
