import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve as reference_curve

from dwpz.evaluation import baselines
from dwpz.evaluation.comparison import calibration_curve
from dwpz.evaluation.metrics import Tally, score_lists, score_probabilities
from dwpz.models.events import Events
from dwpz.numerics.auc import auc_by_row
from dwpz.numerics.rows import Rows
from tests.evaluation.cases import people, random_rows


def test_auc_matches_scikit_learn_with_ties_and_marks_rows_that_lack_a_class():
    test = random_rows(60, 30, seed=0)
    scores = np.random.default_rng(0).integers(4, size=len(test.values))
    aucs = auc_by_row(test.starts, scores, test.values > 0)
    assert 0 < np.isnan(aucs).sum() < 40
    for user, auc in enumerate(aucs):
        liked = test.values[test.span(user)]
        expected = reference.roc_auc_score(liked, scores[test.span(user)]) if len(set(liked)) == 2 else np.nan
        assert auc == pytest.approx(expected, nan_ok=True)


def test_log_loss_and_soft_accuracy_match_scikit_learn():
    test = random_rows(30, 30, seed=1)
    p_like = np.random.default_rng(1).uniform(0.01, 0.99, len(test.values))
    ours = score_probabilities(test, p_like).metrics
    assert np.array_equal(np.isnan(ours["log_loss"]), test.lengths == 0)
    for user in np.flatnonzero(test.lengths):
        liked, p = test.values[test.span(user)], p_like[test.span(user)]
        assert ours["log_loss"][user] == pytest.approx(reference.log_loss(liked, p, labels=[0, 1]))
        assert ours["soft_accuracy"][user] == pytest.approx(1 - reference.mean_absolute_error(liked, p))


def test_a_certain_miss_has_a_finite_loss():
    test = Rows.from_lengths([2], [0, 1], [1, 0], 2)
    assert score_probabilities(test, np.array([0.0, 1.0])).metrics["log_loss"] == pytest.approx([np.log(1e6)])


def test_calibration_matches_scikit_learn_when_users_have_equally_many_ratings():
    random = np.random.default_rng(2)
    p_like = random.random(2000)
    test = Rows.from_lengths([20] * 100, np.tile(np.arange(20), 100), random.random(2000) < p_like**2, 20)
    curve = calibration_curve(score_probabilities(test, p_like).calibration)
    observed, predicted = reference_curve(test.values, p_like, n_bins=10)
    assert [point["observed"] for point in curve] == pytest.approx(observed, abs=1e-6)
    assert [point["predicted"] for point in curve] == pytest.approx(predicted, abs=1e-6)


def test_calibration_counts_every_user_equally():
    test = Rows.from_lengths([9, 1], [*range(9), 0], [1] * 9 + [0], 9)
    [point] = calibration_curve(score_probabilities(test, np.full(10, 0.55)).calibration)
    assert point["observed"] == pytest.approx(0.5)


def test_list_metrics_match_scikit_learn():
    test = random_rows(40, 30, seed=4)
    scores = np.random.default_rng(4).random((40, 30))
    lists = Rows.from_lengths([8] * 40, np.argsort(-scores)[:, :8].ravel(), np.zeros(320), 30)
    ours = score_lists(test, lists, top=5)
    likes = test.csr().toarray()
    assert np.array_equal(np.isnan(ours.metrics["ndcg"]), likes.sum(axis=1) == 0)
    shown = scores >= np.sort(scores)[:, [-5]]
    assert np.array_equal(ours.listed.items, np.flatnonzero(shown.any(axis=0)))
    for user in np.flatnonzero(likes.any(axis=1)):
        assert ours.metrics["ndcg"][user] == pytest.approx(reference.ndcg_score(likes[[user]], scores[[user]], k=5))
        assert ours.metrics["recall"][user] == pytest.approx(reference.recall_score(likes[user], shown[user]))
        assert ours.metrics["precision"][user] == pytest.approx(reference.precision_score(likes[user], shown[user]))


def test_a_user_with_no_list_scores_zero_and_a_short_list_gains_no_precision():
    test = Rows.from_lengths([1, 1], [3, 3], [1, 1], 5)
    ours = score_lists(test, Rows.from_lengths([0, 1], [3], [1], 5), top=4).metrics
    assert {name: values.tolist() for name, values in ours.items()} == {
        "ndcg": [0, 1],
        "recall": [0, 1],
        "precision": [0, 0.25],
    }


def test_blocks_stack_to_the_whole():
    test = random_rows(20, 30, seed=5)
    p_like = np.random.default_rng(5).random(len(test.values))
    blocks = [np.arange(7), np.arange(7, 20)]
    parts = Tally.stack([score_probabilities(test.take(rows), p_like[test.entries_of(rows)]) for rows in blocks])
    whole = score_probabilities(test, p_like)
    np.testing.assert_array_equal(parts.metrics["auc"], whole.metrics["auc"])
    np.testing.assert_array_equal(parts.calibration, whole.calibration)


def test_baseline_lists_hold_the_best_allowed_unseen_items():
    seen = random_rows(30, 25, seed=6)
    counts, allowed = baselines.popularity(seen), np.arange(25) % 5 > 0
    order = baselines.best_first(counts, people(seen)[1], allowed, seed=0)
    assert sorted(order) == np.flatnonzero(allowed).tolist()
    assert (np.diff(counts[order]) <= 0).all()
    lists = baselines.same_for_all(order, seen, top=6)
    for user in range(30):
        unseen = [item for item in order if item not in seen.columns[seen.span(user)]]
        assert lists.columns[lists.span(user)].tolist() == unseen[:6]


def test_item_means_shrink_to_the_overall_mean():
    ratings = Rows.from_lengths([2, 1], [0, 1, 0], [5, 2, 5], 3)
    totals = baselines.ItemTotals.of(Events.from_rows(ratings), np.ones(3, bool), np.inf, like_at=4)
    assert totals.mean(totals.ratings) == pytest.approx([30 / 7, 22 / 6, 4])
