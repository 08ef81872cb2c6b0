import numpy as np
import pytest
from scipy.stats import bootstrap

from dwpz.evaluation.comparison import compare
from dwpz.evaluation.coverage import Listed
from dwpz.evaluation.intervals import Bootstrap, intervals
from dwpz.evaluation.metrics import Tally


@pytest.mark.parametrize("users", [200, 9000])
def test_intervals_match_scipy_whether_or_not_users_share_lots(users):
    values = np.sort(np.random.default_rng(0).exponential(size=users))
    values[::7] = np.nan
    means = Bootstrap(np.arange(users), seed=0).mean(values)
    expected = bootstrap([values[np.isfinite(values)]], np.mean, n_resamples=1000, method="percentile", rng=0)
    assert means[0] == pytest.approx(np.nanmean(values))
    assert intervals({"auc": means})["auc"] == pytest.approx(
        expected.confidence_interval, abs=0.4 * expected.standard_error
    )


def test_intervals_over_four_sets_are_wide_enough():
    random, sampler = np.random.default_rng(0), Bootstrap(np.arange(4), seed=0)
    ends = np.array([intervals({"auc": sampler.mean(random.normal(size=4))})["auc"] for _ in range(400)])
    assert 0.9 < np.mean((ends[:, 0] < 0) & (ends[:, 1] > 0)) < 0.99


def test_two_users_give_no_interval():
    figures = compare({"learned": Tally({"auc": np.array([0.6, 0.8])})}, np.ones(2, int), 5, 0)["learned"]
    assert (figures["auc"], figures["intervals"]) == (pytest.approx(0.7), {})


def test_differences_are_paired():
    auc = np.random.default_rng(1).random(100)
    systems = compare({"learned": Tally({"auc": auc + 0.01}), "own": Tally({"auc": auc})}, np.ones(100, int), 5, 0)
    assert np.ptp(systems["own"]["intervals"]["auc"]) > 0.05
    assert systems["own"]["learned_minus_this"]["auc"] == pytest.approx([0.01, 0.01])


def test_coverage_in_blocks_is_the_jackknife_of_all_lists():
    lists = np.random.default_rng(0).random((30, 200)).argsort(axis=1)[:, :4]
    blocks = [Listed.of(part.ravel(), np.arange(part.size) // 4, len(part)) for part in np.split(lists, [7, 20])]
    without = np.array([len(np.unique(np.delete(lists, user, 0))) for user in range(30)])
    expected = (len(np.unique(lists)) + 29 * (without.mean() - without)) / 200
    np.testing.assert_allclose(Listed.stack(blocks).coverage(200), expected)


def test_coverage_intervals_hold_what_other_users_would_cover():
    random, ends, values = np.random.default_rng(0), [], []
    for _ in range(100):
        items = random.geometric(random.uniform(0.002, 0.05, 80)).clip(max=999)[:, None] + 1000 * np.arange(3)
        tally = Tally(listed=Listed.of(items.ravel(), np.arange(240) // 3, 80))
        figures = compare({"learned": tally}, np.ones(80, int), 3000, 0)["learned"]
        ends.append(figures["intervals"]["coverage"])
        values.append(figures["coverage"])
    low, high = np.transpose(ends)
    assert np.mean((low < np.mean(values)) & (np.mean(values) < high)) > 0.9
    assert np.mean(high - low) < 2 * np.ptp(np.percentile(values, [2.5, 97.5]))


def test_breakdown_by_history_leaves_out_what_no_user_of_a_band_has():
    tally = Tally({"auc": np.array([np.nan, 0.2, 0.4, 1.0])}, listed=Listed.of(np.array([1, 4]), np.array([0, 0]), 4))
    figures = compare({"learned": tally}, np.array([0, 5, 10, 2000]), items=8, seed=0)["learned"]
    assert figures["coverage"] == pytest.approx(0.25) and "coverage" not in figures["by_history"][0]
    assert [(band["history"], band["users"], band.get("auc")) for band in figures["by_history"]] == [
        ("0", 1, None),
        ("5 to 10", 2, pytest.approx(0.3)),
        ("2,000", 1, 1.0),
    ]
