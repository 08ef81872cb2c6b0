import numpy as np
import pytest
from scipy.stats import bootstrap

from dwpz.scoring.comparison import compare
from dwpz.scoring.intervals import Bootstrap, interval
from dwpz.scoring.metrics import Tally


@pytest.mark.parametrize("users", [200, 9000])
def test_intervals_match_scipy_whether_or_not_users_share_lots(users):
    values = np.sort(np.random.default_rng(0).exponential(size=users))
    values[::7] = np.nan
    means = Bootstrap(np.arange(users), seed=0).mean(values)
    expected = bootstrap([values[np.isfinite(values)]], np.mean, n_resamples=1000, method="percentile", rng=0)
    assert means[0] == pytest.approx(np.nanmean(values))
    assert interval(means) == pytest.approx(expected.confidence_interval, abs=0.4 * expected.standard_error)


def test_differences_are_paired():
    auc = np.random.default_rng(1).random(100)
    systems = compare({"learned": Tally({"auc": auc + 0.01}), "own": Tally({"auc": auc})}, np.ones(100, int), 5, 0)
    assert np.ptp(systems["own"]["intervals"]["auc"]) > 0.05
    assert systems["own"]["learned_minus_this"]["auc"] == pytest.approx([0.01, 0.01])


def test_breakdown_by_history_leaves_out_what_no_user_of_a_band_has():
    tally = Tally({"auc": np.array([np.nan, 0.2, 0.4, 1.0])}, listed=np.array([1, 4]))
    figures = compare({"learned": tally}, np.array([0, 5, 10, 2000]), items=8, seed=0)["learned"]
    assert figures["coverage"] == 0.25
    assert [(band["history"], band["users"], band.get("auc")) for band in figures["by_history"]] == [
        ("0", 1, None),
        ("5 to 10", 2, pytest.approx(0.3)),
        ("2,000", 1, 1.0),
    ]
