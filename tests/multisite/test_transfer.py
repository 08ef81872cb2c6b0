"""The classifier finds what was planted."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dwpz import ParzenTransferClassifier
from tests.multisite.helpers import FLIPPED, NOISE, RULES, SAME, planted_sets


def auc(model, planted):
    return roc_auc_score(planted.test_y, model.predict_proba(planted.test_x)[:, 1])


def transferred(planted, **options):
    return ParzenTransferClassifier(0, **options).fit(planted.x, planted.y, sets=planted.sets)


def oracle(planted):
    """Pools just the sets that share the target's rule."""
    rows = planted.kinds[planted.sets] == SAME
    return ParzenTransferClassifier().fit(planted.x[rows], planted.y[rows])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", RULES)
def test_sets_with_the_targets_rule_are_singled_out(rule, seed):
    planted = planted_sets([SAME, NOISE, FLIPPED] * 3, rule, seed=seed)
    model = transferred(planted)
    weights = np.array([model.set_weights_[source] for source in range(1, 10)])
    assert weights[::3].min() > 5 * np.delete(weights, np.s_[::3]).max()
    assert auc(model, planted) > auc(oracle(planted), planted) - 0.02
    assert auc(model, planted) > roc_auc_score(planted.test_y, RULES[rule](planted.test_x)) - 0.04


def test_small_sets_are_told_apart_under_a_fine_rule():
    cases = [planted_sets([SAME, NOISE, FLIPPED], "checks", rows=100, seed=seed) for seed in range(6)]
    assert np.mean([auc(transferred(case), case) - auc(oracle(case), case) for case in cases]) > -0.02


@pytest.mark.parametrize("sources", [[FLIPPED] * 4, [NOISE] * 4, [FLIPPED, NOISE] * 2])
@pytest.mark.parametrize("rule", RULES)
def test_misleading_sets_do_no_harm(rule, sources):
    cases = [planted_sets(sources, rule, seed=seed) for seed in range(8)]
    assert np.mean([auc(transferred(case), case) - auc(oracle(case), case) for case in cases]) > -0.02


def test_a_sources_base_rate_is_not_borrowed():
    planted = planted_sets([SAME] * 3, rows=600)
    kept = (planted.sets == 0) | (planted.y == 0) | (np.arange(len(planted.y)) % 10 == 0)
    x, y = np.r_[planted.x[kept], planted.test_x[:100]], np.r_[planted.y[kept], planted.test_y[:100]]
    model = ParzenTransferClassifier(0).fit(x, y, sets=np.r_[planted.sets[kept], np.zeros(100, int)])
    assert y.mean() < 0.15
    assert model.predict_proba(planted.test_x)[:, 1].mean() == pytest.approx(planted.test_y.mean(), abs=0.07)


def test_features_suggest_the_cluster_when_labels_cannot():
    planted = planted_sets([SAME, FLIPPED] * 4)
    planted.x[:, 3] += 2 * planted.kinds[planted.sets]
    blank = planted.sets == 0
    planted.x[blank, :3] = 0  # where both rules say the same
    weights = transferred(planted).set_weights_
    assert min(weights[source] for source in (1, 3, 5, 7)) > 5 * max(weights[source] for source in (2, 4, 6, 8))


def test_a_patients_other_visits_are_left_out_too():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(100), 4)
    x, y = random.normal(size=(100, 2))[patients], random.integers(2, size=100)[patients]
    x += random.normal(scale=1e-3, size=x.shape)
    fooled, careful = (ParzenTransferClassifier().fit(x, y, groups=groups) for groups in (None, patients))
    assert careful.bandwidths_.min() > 2 * fooled.bandwidths_.max()


def test_a_patients_visits_count_as_one_piece_of_evidence():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2060, 8)), random.integers(2, size=2060)
    once = ParzenTransferClassifier().fit(x[:60], y[:60])
    patients = np.repeat(np.arange(60), 8)
    visits = x[patients] + random.normal(scale=1e-3, size=(480, 8))
    fooled, careful = (
        ParzenTransferClassifier().fit(visits, y[patients], groups=groups) for groups in (None, patients)
    )
    losses = [log_loss(y[60:], model.predict_proba(x[60:])) for model in (once, careful, fooled)]
    assert losses[1] == pytest.approx(losses[0], abs=0.03)
    assert losses[2] > losses[0] + 0.3


def test_groups_whose_rows_are_unalike_cost_nothing():
    planted = planted_sets([SAME] * 2)
    wards = ParzenTransferClassifier(0).fit(planted.x, planted.y, sets=planted.sets, groups=np.arange(320) % 3)
    assert auc(wards, planted) == pytest.approx(auc(transferred(planted), planted), abs=0.005)


def test_among_many_like_sets_twenty_unlucky_rows_do_not_overturn_the_rule():
    random, sets = np.random.default_rng(0), np.arange(3000) // 20
    x = random.normal(size=(3000, 2))
    y = 0.7 * x[:, 0] + random.logistic(size=3000) > 0
    unluckiest = np.argmin(np.bincount(sets, x[:, 0] * (y - 0.5)))
    low, high = ParzenTransferClassifier(unluckiest).fit(x, y, sets=sets).predict_proba([[-1, 0], [1, 0]])[:, 1]
    assert high > low + 0.15


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_breast_cancer])
def test_it_keeps_up_with_logistic_regression_on_plain_tables(load):
    x, test_x, y, test_y = train_test_split(*load(return_X_y=True), random_state=0)
    models = ParzenTransferClassifier(), make_pipeline(StandardScaler(), LogisticRegression())
    ours, theirs = (log_loss(test_y, model.fit(x, y).predict_proba(test_x)) for model in models)
    assert ours < theirs + 0.03


def test_a_table_too_large_to_learn_from_whole():
    planted = planted_sets([SAME, SAME, FLIPPED], rows=22_000, seed=1)
    model = transferred(planted)
    best = log_loss(planted.test_y, 1 / (1 + np.exp(-RULES["linear"](planted.test_x))))
    assert log_loss(planted.test_y, model.predict_proba(planted.test_x)) < best + 0.02


def test_more_sets_than_can_be_listed():
    planted = planted_sets([SAME] * 1100, rows=4)
    model = transferred(planted)
    assert len(model.set_weights_) == 1100 and min(model.set_weights_.values()) > 0
    assert auc(model, planted) > 0.87


def test_pooling_everything_is_a_true_baseline():
    planted = planted_sets([SAME, FLIPPED, FLIPPED])
    assert auc(transferred(planted, sharing="pooled"), planted) < 0.3


def test_each_sets_own_slopes_are_learned():
    random, sets = np.random.default_rng(0), np.arange(6000) % 100
    x = random.normal(size=(6000, 3))
    truth = 1.5 * x[:, 0] + random.normal(size=100)[sets] * x[:, 1]
    y = truth + random.logistic(size=6000) > 0
    model = ParzenTransferClassifier(sharing="prior").fit(x[:4000], y[:4000], sets=sets[:4000])
    ours, shared, best = (
        roc_auc_score(y[4000:], score)
        for score in (model.predict_proba(x[4000:], sets[4000:])[:, 1], x[4000:, 0], truth[4000:])
    )
    assert ours - shared > 0.55 * (best - shared)
