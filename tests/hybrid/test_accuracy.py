"""Floors on planted data, so that no change loses accuracy unnoticed."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ablation import regions
from dwpz.data.build import build_snapshot
from dwpz.data.synth.planted import planted
from dwpz.evaluation.metrics import Tally
from dwpz.models.inputs import Settings
from tests.hybrid.helpers import fit_snapshot, fit_trial, means, ordinary, tally_of


@pytest.mark.parametrize(
    ("protocol", "auc", "log_loss", "ndcg"),
    [("warm", 0.80, 0.515, 0.18), ("few", 0.76, 0.57, 0.26), ("cold", 0.715, 0.58, 0.18)],
)
def test_accuracy_stays_above_its_floor(protocol, auc, log_loss, ndcg):
    """Over three fits: the seed alone moves the cold split's NDCG by about 0.03."""
    trial, first = ordinary(protocol)
    others = [fit_snapshot(trial.training, replace(trial.settings, seed=seed)) for seed in (1, 2)]
    found = means(Tally.stack([tally_of(trial, fitted) for fitted in (first, *others)]))
    assert found["auc"] > auc
    assert found["log_loss"] < log_loss
    assert found["ndcg"] > ndcg
    assert found["calibration_error"] < 0.045


def test_probabilities_are_calibrated():
    """Over all three splits: on one alone, chance gives an error of about 0.02."""
    tallies = [tally_of(*ordinary(protocol)) for protocol in ("warm", "few", "cold")]
    assert means(Tally.stack(tallies))["calibration_error"] < 0.03


def test_sharing_beats_both_extremes_and_optimising_costs_nothing():
    auc = {name: means(tally_of(*ordinary("warm", name)))["auc"] for name in ("own", "pooled", "prior")}
    learned = means(tally_of(*ordinary("warm")))["auc"]
    assert learned > max(auc["own"], auc["pooled"]) + 0.01
    assert learned > auc["prior"] - 0.001


@pytest.mark.parametrize(("shape", "floor", "gain"), [("box", 0.87, 0.05), ("bump", 0.9, 0.02)])
def test_optimising_finds_each_users_region(shape, floor, gain):
    snapshot = build_snapshot(*regions(shape))
    learned, prior = (means(tally_of(*fit_trial(snapshot, "warm", sharing, 4))) for sharing in ("learned", "prior"))
    assert learned["auc"] > max(floor, prior["auc"] + gain)
    assert learned["log_loss"] < prior["log_loss"]


def test_nine_of_the_ten_highest_weights_are_in_the_users_own_group():
    data = planted(users=200, items=300, ratings=8000, groups=2)
    snapshot = build_snapshot(data.ratings, data.items)
    groups = data.groups.sort("user")["group"].to_numpy()
    weights = fit_snapshot(snapshot, Settings(like_at=4)).fits.weights
    highest = np.argsort(-weights.csr().toarray(), axis=1)[:, :10]
    assert (weights.lengths >= 10).all()
    assert (groups[highest] == groups[:, None]).mean() >= 0.9
