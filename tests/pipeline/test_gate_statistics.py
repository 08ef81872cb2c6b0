"""The gate's errors and rules, on figures alone."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from dwpz.pipeline.gate.figures import auc_figure, mean_figure
from dwpz.pipeline.gate.judging import REFUSED, holdout_shortfall, live_shortfalls
from dwpz.store.verdicts import Figure, Verdict


def nights(name, values, error, expected=None):
    promised = {} if expected is None else {name: Figure(expected, 0.005)}
    return [Verdict("", "", "", 1, 0, {name: Figure(value, error)}, promised) for value in values]


def refused(history):
    return any(each.errors >= REFUSED for each in live_shortfalls(history))


def test_the_error_of_a_mean_allows_for_users_and_items_that_repeat():
    random, figures = np.random.default_rng(0), []
    for _ in range(300):
        users, items = random.integers(40, size=600), random.integers(60, size=600)
        values = random.normal(size=40)[users] + random.normal(size=60)[items] + random.normal(size=600)
        figures.append(mean_figure(values, users, items))
    assert np.mean([each.error for each in figures]) == pytest.approx(
        np.std([each.value for each in figures]), rel=0.12
    )


def test_auc_matches_scikit_learn_and_its_error_the_spread_over_samples():
    random, figures = np.random.default_rng(0), []
    for _ in range(300):
        liked = random.random(400) < 0.3
        scores = (liked + random.normal(size=400)).round(1)
        figures.append(auc_figure(scores, liked, np.arange(400), np.arange(400)))
    assert figures[-1].value == pytest.approx(roc_auc_score(liked, scores))
    assert np.mean([each.error for each in figures]) == pytest.approx(
        np.std([each.value for each in figures]), rel=0.12
    )


@pytest.mark.parametrize("error", [0.01, 0.05, 0.15])
def test_a_year_of_sound_nights_passes_at_any_sample_size(error):
    random = np.random.default_rng(0)
    history = nights("live_popularity", random.normal(0.78, np.hypot(error, 0.02), 365), error, expected=0.8)
    assert not any(refused(history[:end]) for end in range(1, 366))


def test_a_slow_slide_is_refused_though_no_night_is_far_below_the_last():
    history = nights("live_popularity", [0.8] * 5 + list(np.linspace(0.8, 0.5, 12)), 0.01)
    assert refused(history)


def test_a_sound_night_does_not_pay_for_the_bad_ones_before_it():
    history = nights("live_popularity", [0.5, 0.5, 0.5, 0.5, 0.75], 0.1, expected=0.8)
    assert refused(history[:-1])
    assert not live_shortfalls(history)


def test_a_forced_night_sets_the_standard_only_until_good_ones_have_followed():
    low, *sound = nights("live_popularity", [0.55, 0.8, 0.8, 0.8], 0.01, expected=0.8)
    assert not refused([replace(low, forced=True), low])
    assert refused([replace(low, forced=True), *sound, low])


@pytest.mark.parametrize(
    ("name", "earlier", "value", "error", "passes"),
    [
        ("holdout_auc", [0.8], 0.76, 0.002, False),
        ("holdout_auc", [0.8], 0.78, 0.002, True),
        ("holdout_auc", [0.8], 0.76, 0.020, True),
        ("holdout_auc", [0.8, 0.8, 0.78], 0.76, 0.002, False),
        ("holdout_ndcg", [0.15, 0.14], 0.10, 0.004, True),
        ("holdout_ndcg", [0.15, 0.14], 0.05, 0.004, False),
    ],
)
def test_a_holdout_falls_if_it_is_far_below_the_usual_and_beyond_noise(name, earlier, value, error, passes):
    assert (holdout_shortfall(nights(name, earlier, error), {name: Figure(value, error)}, 0.03) is None) == passes
