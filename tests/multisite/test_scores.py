"""An evaluation's splits, metrics and intervals."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from dwpz.data.grouped.table import GroupedTable, Roles
from dwpz.evaluation.sites.comparison import compare_sets
from dwpz.evaluation.sites.metrics import HiddenRows, class_shares
from dwpz.evaluation.sites.splits import turns_of, units_of


def visits(groups=None):
    sets, ids = [f"s{row // 200}" for row in range(1200)], list(map(str, range(1200)))
    return GroupedTable.of(sets, ["a", "b"] * 600, ids, {"x": np.zeros(1200)}, Roles("set", "label"), groups)


def compared(sets, labels, units=None, **answers):
    rows = HiddenRows(sets, np.arange(len(sets)) if units is None else units, labels)
    return compare_sets(rows, answers, list(map(str, range(sets.max() + 1))), np.bincount(sets))


@pytest.mark.parametrize("seed", range(3))
def test_no_patient_is_on_both_sides_even_if_they_visit_two_sets(seed):
    patients = ((np.arange(1200) + np.random.default_rng(0).integers(9, size=1200)) // 3).astype(np.uint64)
    table, everyone = visits(patients), np.ones(6, bool)
    [warm], few = (list(turns_of(table, patients, protocol, everyone, seed)) for protocol in ("warm", "few"))
    assert np.bincount(table.sets[warm[1]]) == pytest.approx([40] * 6, abs=8)
    for hidden, scored in [warm, *few]:
        assert set(patients[hidden]) == set(patients[scored])
        assert not set(patients[hidden]) & set(patients[~hidden])


def test_each_target_set_has_one_turn_with_twenty_rows():
    table = visits()
    kept = np.array(
        [np.bincount(table.sets[~hidden]) for hidden, _ in turns_of(table, units_of(table), "few", np.arange(6) < 5, 0)]
    )
    assert set(kept.ravel()) == {20, 200}
    assert (kept == 20).sum(axis=0).tolist() == [1, 1, 1, 1, 1, 0]


def test_class_shares_count_one_more_row_of_each():
    assert class_shares(np.array([0, 0]), np.array([1, 1]), (2, 2)).tolist() == [[0.25, 0.75], [0.5, 0.5]]


@pytest.mark.parametrize("classes", [2, 3])
def test_each_sets_metrics_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    sets, labels = random.integers(3, size=150), random.integers(classes, size=150)
    chances = softmax(random.integers(3, size=(150, classes)) + np.eye(classes)[labels], axis=1)  # with ties
    for at, figures in enumerate(compared(sets, labels, learned=chances)["learned"]["by_set"]):
        y, p = labels[sets == at], chances[sets == at]
        auc = roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr")
        expected = auc, log_loss(y, p), accuracy_score(y, p.argmax(axis=1))
        assert (figures["auc"], figures["log_loss"], figures["accuracy"]) == pytest.approx(expected)


@pytest.mark.parametrize("visits_each", [1, 4])
def test_intervals_cover_the_truth_as_often_as_they_claim(visits_each):
    """Each of 800 sets is one more draw of the same 120 patients."""
    random, units = np.random.default_rng(0), np.repeat(np.arange(96_000), visits_each)
    x, noise = random.normal(size=(2, 96_000))
    labels = (1.5 * x + random.logistic(size=len(x)) > 0).astype(int)[units]
    learned, own = (np.c_[expit(-logits), expit(logits)][units] for logits in (1.5 * x, x + noise))
    figures = compared(units // 120, labels, units, learned=learned, own=own)
    for metric in ("auc", "log_loss", "accuracy"):
        for kind, truth in [
            ("intervals", figures["own"][metric]),
            ("learned_minus_this", figures["learned"][metric] - figures["own"][metric]),
        ]:
            low, high = np.array([each[kind][metric] for each in figures["own"]["by_set"]]).T
            assert 0.92 < np.mean((low <= truth) & (truth <= high)) < 0.98
    widths = np.ptp([each["intervals"]["auc"] for each in figures["own"]["by_set"]], axis=1)
    assert np.ptp(figures["own"]["intervals"]["auc"]) == pytest.approx(widths.mean() / 800**0.5, rel=0.1)


def test_a_few_rows_that_are_all_right_claim_no_certainty():
    labels = np.array([0, 0, 0, 1, 1])
    figures = compared(0 * labels, labels, learned=0.1 + 0.8 * np.eye(2)[labels])["learned"]
    assert figures["auc"] == 1 and figures["intervals"]["auc"][0] < 0.5
