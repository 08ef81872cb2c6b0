"""Each part of an explanation, against taking that evidence away and reading the model again."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.blend import blend_inputs
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.records import take
from dwpz.numerics.rows import Rows
from tests.hybrid.helpers import ordinary, ordinary_world

OF_LIKES = ("own likes", "own unexpected likes")


@cache
def timed():
    world = ordinary_world()
    return replace(world, times=np.random.default_rng(0).random(len(world.ratings.values))).tested("warm")


class Case:
    """One user and an item that they have not rated. Only the signals are read again: the gates stay as they are."""

    def __init__(self, user, raters, outcome=ordinary):
        fitted, row = outcome().fitted, np.array([user])
        self.model, self.panel, self.learned = (
            fitted.model,
            fitted.context.panel,
            fitted.results["rating-hyperparameters"],
        )
        self.person, self.fit, self.kernel = fitted.people.take(row), take(fitted.fits, row), fitted.model.kernel
        counts, histories = self.kernel.base.counts, self.person.histories
        unseen = np.setdiff1d(np.arange(histories.width), histories.columns)
        self.item = int(unseen[np.abs(counts[unseen] - raters).argmin()])
        self.asked = Rows.from_lengths(np.array([1]), [self.item], [0], histories.width)
        self.parts = self.model.explain(self.person, self.fit, self.item)
        self.rater = self.kernel.raters(RatingHistories.of(self.person))
        self.whole = self.inputs(self.kernel, self.rater)
        gates = self.learned.blend.gates(self.whole.context)
        self.gates = {name: gate * self.whole.scale for name, gate in gates.items()} | {
            name: gates[name] for name in ("constant", "unrated")
        }

    def inputs(self, kernel, rater):
        prior = self.learned.prior
        return blend_inputs(kernel, rater, kernel.restored(prior, self.fit), prior, self.asked, 4.0)

    def logit(self, kernel, rater):
        """The likes stay as they are too."""
        signals = self.inputs(kernel, rater).signals | {name: self.whole.signals[name] for name in OF_LIKES}
        return sum(float(self.gates[name][0]) * float(signal[0]) for name, signal in signals.items())

    def rate(self):
        """Probability for each unit of logit, on the way from the prior to the prediction."""
        whole, prior = self.logit(self.kernel, self.rater), self.parts.prior
        return (expit(whole) - prior) / (whole - np.log(prior / (1 - prior)))


CASES = [(3, 100), (50, 10), (120, 0)]


def _set(values, place, value):
    return np.where(np.arange(len(values)) == place, value, values).astype(np.float32)


def _through_factors(case, place):
    """What is lost from the base model when one label says only what was expected of it."""
    whole, profile = case.kernel.base.factorization, case.rater.profiles
    items, labels = whole.items, profile.labels
    inputs = items.as_inputs.mean[labels.columns].astype(np.float64)
    precision = inputs.T @ inputs + np.diag(items.as_inputs.variance[labels.columns].sum(axis=0))
    penalty = whole.noise / whole.user_prior.variance

    def solved(values):
        moment = inputs.T @ (values - items.bias[labels.columns]) + penalty * profile.prior[0]
        return np.linalg.solve(precision + np.diag(penalty), moment)

    expected = predicted(labels, profile.prior, items)[place]
    return items.as_inputs.mean[case.item] @ (solved(labels.values) - solved(_set(labels.values, place, expected)))


@pytest.mark.parametrize("outcome", [ordinary, timed])
@pytest.mark.parametrize(("user", "raters"), CASES)
def test_the_parts_add_up_to_the_prediction(user, raters, outcome):
    case = Case(user, raters, outcome)
    parts, p_like = case.parts, case.model.predict(case.person, case.fit, case.asked)[0]
    assert parts.prior + parts.own.sum() + parts.others.sum() + parts.rest == pytest.approx(p_like, abs=1e-9)
    assert 0 < parts.prior < 1


@pytest.mark.parametrize("outcome", [ordinary, timed])
@pytest.mark.parametrize(("user", "raters"), CASES)
def test_an_own_part_is_what_silencing_that_rating_takes_away(user, raters, outcome):
    case = Case(user, raters, outcome)
    profile, points, whole = case.rater.profiles, case.rater.points, case.logit(case.kernel, case.rater)
    taste, lost = profile.tastes(case.kernel.base, case.asked)[0], []
    bias = case.kernel.base.factorization.items.bias[case.item]
    for place in range(len(points.tastes)):
        residuals = points.residuals.with_values(_set(points.residuals.values, place, 0))
        silenced = replace(
            case.rater,
            profiles=replace(profile, residuals=residuals),
            points=replace(
                points,
                residuals=residuals,
                tastes=_set(points.tastes, place, taste),
                biases=_set(points.biases, place, bias),
            ),
        )
        lost.append(
            whole - case.logit(case.kernel, silenced) + case.gates["own factors"][0] * _through_factors(case, place)
        )
    lost = lost + sum(case.gates[name] * case.whole.levels[name] for name in OF_LIKES)
    likes = np.count_nonzero(case.person.histories.values >= 4)
    assert case.whole.levels["own likes"].sum() == pytest.approx(
        np.log((likes + 1) / (len(lost) - likes + 1)) / 2, abs=1e-6
    )
    np.testing.assert_array_equal(case.parts.own_items, case.person.histories.columns)
    np.testing.assert_allclose(case.parts.own, case.rate() * np.array(lost), rtol=0.05, atol=1e-5)


@pytest.mark.parametrize(("user", "raters"), CASES)
def test_deleting_a_rating_moves_the_prediction_as_its_part_says(user, raters):
    case = Case(user, raters)
    count = len(case.parts.own)
    copies = case.person.take(np.zeros(count, int))
    copies = replace(copies, events=copies.events.keep(~np.eye(count, dtype=bool).ravel()))
    without = case.model.predict(copies, case.model.fit(copies), Rows.stack([case.asked] * count))
    assert np.corrcoef(case.parts.own, -without)[0, 1] > 0.7


def test_the_other_users_named_are_the_items_raters_and_their_parts_follow_their_ratings():
    case = Case(3, 100)
    said = case.panel.histories.csr()[:, [case.item]].toarray()[:, 0]
    np.testing.assert_array_equal(case.parts.sources, np.flatnonzero(said))
    assert case.parts.others_evidence == np.count_nonzero(said)
    assert spearmanr(case.parts.others, said[case.parts.sources]).statistic > 0.4


def test_other_users_add_nothing_to_an_item_that_nobody_rated():
    parts = Case(120, 0).parts
    assert (len(parts.sources), parts.others_evidence) == (0, 0)
    assert parts.rest == pytest.approx(0, abs=1e-3)


def test_listing_a_source_adds_what_silencing_it_takes_away():
    case = Case(3, raters=400)
    residuals, weights = case.kernel.neighbours.residuals, case.fit.weights
    unlisted = replace(case.fit, weights=Rows.empty(1, weights.width))
    before = case.model.explain(case.person, unlisted, case.item)
    listed = np.isin(case.parts.sources, weights.columns)
    # A rater's share of the item's average, which listing changes only by a factor common to all.
    averaged = before.others * np.median(case.parts.others[~listed] / before.others[~listed])
    whole, lost = case.logit(case.kernel, case.rater), []
    for source in case.parts.sources[listed]:
        silenced = residuals.with_values(residuals.values * (residuals.owners != source))
        kernel = replace(case.kernel, neighbours=replace(case.kernel.neighbours, residuals=silenced))
        lost.append(whole - case.logit(kernel, case.rater))
    assert len(lost) > 5
    np.testing.assert_allclose((case.parts.others - averaged)[listed], case.rate() * np.array(lost), 0.05, 1e-5)
