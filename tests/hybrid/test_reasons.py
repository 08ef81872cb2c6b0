"""Each part of an explanation, against taking that evidence away and reading the model again."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

from dwpz.models.hybrid.blend import OWN_FACTORS, read
from dwpz.models.hybrid.fits import parameters_of
from dwpz.models.hybrid.steps import assemble
from dwpz.models.records import take
from dwpz.numerics.rows import Rows
from tests.hybrid.helpers import ordinary


class Case:
    """One user and an item that they have not rated. Only the signals are read again: the gates stay as they are."""

    def __init__(self, user, raters):
        fitted, row = ordinary()[1], np.array([user])
        self.model, self.context, self.lessons = fitted.model, fitted.context, fitted.context.shared("lessons")
        self.person, self.fit = fitted.people.take(row), take(fitted.fits, row)
        counts, histories = self.context.shared("start").counts, self.person.histories
        unseen = np.setdiff1d(np.arange(histories.width), histories.columns)
        self.item = int(unseen[np.abs(counts[unseen] - raters).argmin()])
        self.asked = Rows.from_lengths(np.array([1]), [self.item], [0], histories.width)
        self.parts = self.model.explain(self.person, self.fit, self.item)
        self.crowd = self.context.shared("crowd")
        self.parzen = self.with_crowd(self.crowd)
        self.profile = self.parzen.profiler.of(self.person)
        self.gates = self.lessons.blend.gates(self.reading(self.parzen, self.profile).context)[:, 0]

    def with_crowd(self, crowd):
        return assemble(self.context, self.context.shared("start"), crowd)

    def reading(self, parzen, profile):
        shared = self.lessons.shared
        sums = parzen.sums(profile, parameters_of(self.fit, shared), shared, self.asked)
        return read(parzen, profile, shared, self.asked, sums, self.context.settings.like_at)

    def logit(self, parzen, profile):
        return self.gates.astype(np.float64) @ self.reading(parzen, profile).signals[:, 0]

    def rate(self):
        """Probability for each unit of logit, on the way from the prior to the prediction."""
        whole, prior = self.logit(self.parzen, self.profile), self.parts.prior
        return (expit(whole) - prior) / (whole - np.log(prior / (1 - prior)))


CASES = [(3, 100), (50, 10), (120, 0)]


def _set(values, place, value):
    return np.where(np.arange(len(values)) == place, value, values).astype(np.float32)


def _through_factors(case, place):
    """What is lost from the start when one label says only what was expected of it."""
    profiler, profile = case.parzen.profiler, case.profile
    factors, labels = profiler.start.factors, profile.labels
    inputs = profiler.partner.mean[labels.columns].astype(np.float64)
    precision = inputs.T @ inputs + np.diag(profiler.partner.variance[labels.columns].sum(axis=0))
    penalty = factors.noise / factors.user_side.spread

    def solved(values):
        moment = inputs.T @ (values - profiler.quality[labels.columns]) + penalty * profile.prior[0]
        return np.linalg.solve(precision + np.diag(penalty), moment)

    expected = profiler.expected(labels, profile.prior)[place]
    return profiler.partner.mean[case.item] @ (solved(labels.values) - solved(_set(labels.values, place, expected)))


@pytest.mark.parametrize(("user", "raters"), CASES)
def test_an_own_part_is_what_silencing_that_rating_takes_away(user, raters):
    case = Case(user, raters)
    profile, whole = case.profile, case.logit(case.parzen, case.profile)
    taste = case.parzen.profiler.tastes(case.asked, profile.factors).values[0]
    lost = []
    for place in range(len(profile.tastes)):
        residuals = profile.residuals.with_values(_set(profile.residuals.values, place, 0))
        silenced = replace(profile, residuals=residuals, tastes=_set(profile.tastes, place, taste))
        lost.append(whole - case.logit(case.parzen, silenced) + case.gates[OWN_FACTORS] * _through_factors(case, place))
    np.testing.assert_array_equal(case.parts.own_items, case.person.histories.columns)
    np.testing.assert_allclose(case.parts.own, case.rate() * np.array(lost), rtol=0.05, atol=1e-5)


@pytest.mark.parametrize(("user", "raters"), CASES)
def test_deleting_a_rating_moves_the_prediction_as_its_part_says(user, raters):
    case = Case(user, raters)
    count = len(case.parts.own)
    copies = case.person.take(np.zeros(count, int))
    copies = replace(copies, histories=copies.histories.keep(~np.eye(count, dtype=bool).ravel()))
    without = case.model.predict(copies, case.model.fit(copies), Rows.stack([case.asked] * count))
    assert np.corrcoef(case.parts.own, -without)[0, 1] > 0.7


def test_the_other_users_named_are_the_items_raters_and_their_parts_follow_their_ratings():
    case = Case(3, 100)
    said = case.context.data.ratings.csr()[:, [case.item]].toarray()[:, 0]
    np.testing.assert_array_equal(case.parts.sources, np.flatnonzero(said))
    assert case.parts.others_evidence == np.count_nonzero(said)
    assert spearmanr(case.parts.others, said[case.parts.sources]).statistic > 0.4


def test_other_users_add_nothing_to_an_item_that_nobody_rated():
    parts = Case(120, 0).parts
    assert (len(parts.sources), parts.others_evidence) == (0, 0)
    assert parts.rest == pytest.approx(0, abs=1e-3)


def test_listing_a_source_adds_what_silencing_it_takes_away():
    case = Case(3, 100)
    residuals, weights = case.crowd.residuals, case.fit.weights
    unlisted = replace(case.fit, weights=Rows.empty(1, weights.width))
    before = case.model.explain(case.person, unlisted, case.item)
    listed = np.isin(case.parts.sources, weights.columns)
    # A rater's share of the item's average, which listing changes only by a factor common to all.
    averaged = before.others * np.median(case.parts.others[~listed] / before.others[~listed])
    whole, lost = case.logit(case.parzen, case.profile), []
    for source in case.parts.sources[listed]:
        crowd = replace(case.crowd, residuals=residuals.with_values(residuals.values * (residuals.owners != source)))
        lost.append(whole - case.logit(case.with_crowd(crowd), case.profile))
    assert len(lost) > 5
    np.testing.assert_allclose((case.parts.others - averaged)[listed], case.rate() * np.array(lost), 0.05, 1e-5)
