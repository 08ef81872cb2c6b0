"""Floors on planted data, so that no change loses accuracy unnoticed."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.ablation import regions
from dwpz.data.synth.planted import planted
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.base.profiles import Profiles
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.inputs import Embedding
from dwpz.numerics.algebra import unit
from tests.hybrid.helpers import World, calibration_error, fit, ordinary, ordinary_world
from tests.parzen.worlds import content_of, opposed_tastes, users_of


@pytest.mark.parametrize(
    ("protocol", "auc", "log_loss"), [("warm", 0.80, 0.515), ("few", 0.76, 0.57), ("cold", 0.715, 0.58)]
)
def test_accuracy_stays_above_its_floor(protocol, auc, log_loss):
    found = ordinary(protocol)
    assert found.auc > auc
    assert found.log_loss < log_loss
    assert calibration_error(found) < 0.045


def test_probabilities_are_calibrated():
    """Over all three splits: on one alone, chance gives an error of about 0.02."""
    assert calibration_error(*map(ordinary, ("warm", "few", "cold"))) < 0.03


def test_the_base_model_knows_the_mean_and_the_variance_of_its_errors_on_new_items():
    """Half of an item's merit is hidden from its content, and that half draws its raters."""
    random = np.random.default_rng(0)
    features, appeal = random.normal(size=(2000, 1)), random.normal(size=2000)
    table = 3 + 0.6 * (features[:, 0] + appeal) + random.normal(0, 0.6, (300, 2000))
    ratings = users_of(np.where(random.random(table.shape) < 0.04 * np.exp(0.6 * appeal), table, np.nan)).histories
    found = World(ratings, content_of(features)).tested(ratings.columns % 4 == 0, like_at=3.5)
    base, test = found.fitted.model.kernel.base, found.test
    profiles = Profiles.of(base, RatingHistories.of(found.fitted.people))
    errors = base.scale.standard(test.values) - predicted(test, profiles.factors.mean, base.factorization.items)
    expected = base.factorization.noise * (1 + np.add(*profiles.leverages(base, test)))
    assert abs(errors.mean()) < 0.1
    assert errors.var() == pytest.approx(expected.mean(), rel=0.2)


def test_sharing_beats_both_extremes_and_optimising_costs_nothing():
    learned, auc = ordinary("warm").auc, {name: ordinary("warm", name).auc for name in ("own", "pooled", "prior")}
    assert learned > max(auc["own"], auc["pooled"]) + 0.01
    assert learned > auc["prior"] - 0.001


@pytest.mark.parametrize(("shape", "floor", "gain"), [("box", 0.87, 0.05), ("bump", 0.9, 0.02)])
def test_optimising_finds_each_users_region_and_sharing_does_no_harm(shape, floor, gain):
    world = World.of(*regions(shape))
    learned, prior, own, pooled = (world.tested("warm", sharing=name) for name in ("learned", "prior", "own", "pooled"))
    assert learned.auc > max(floor, prior.auc + gain, own.auc - 0.003, pooled.auc - 0.003)
    assert learned.log_loss < prior.log_loss


def test_nine_of_the_ten_highest_weights_are_in_the_users_own_group():
    data = planted(users=200, items=300, ratings=8000, groups=2)
    world, groups = World.of(data.ratings, data.items), data.groups["group"].to_numpy()
    weights = fit(world.people(np.zeros(8000, bool)), world.content).fits.weights
    highest = np.argsort(-weights.csr().toarray(), axis=1)[:, :10]
    assert (weights.lengths >= 10).all()
    assert (groups[highest] == groups[:, None]).mean() >= 0.9


def test_a_useless_embedding_costs_new_items_next_to_nothing():
    world = ordinary_world()
    noise = Embedding("noise", unit(np.random.default_rng(0).normal(0.05, 0.05, (1500, 384)).astype(np.float32)))
    assert (
        replace(world, content=replace(world.content, embeddings=(noise,))).tested("cold").auc
        > ordinary("cold").auc - 0.005
    )


def test_times_reveal_a_change_of_taste_and_later_ratings_stay_calibrated():
    """Every user turns against their old taste, some time in the middle of their history."""
    table, features = opposed_tastes(users=200, items=300, density=0.25)
    ratings, random = users_of(table).histories, np.random.default_rng(0)
    times = random.random(len(ratings.values))
    turned = times > random.uniform(0.2, 0.55, len(ratings))[ratings.owners]
    world = World(ratings.with_values(np.where(turned, 6 - ratings.values, ratings.values)), content_of(features))
    timed, untimed = (replace(world, times=given).tested(times > 0.8, like_at=3.25) for given in (1e7 * times, np.nan))
    assert timed.auc > max(0.85, untimed.auc + 0.1)
    assert calibration_error(timed) < 0.045
    assert "time" in timed.fitted.model.feature_names
    assert "time" not in untimed.fitted.model.feature_names


def test_items_learn_from_the_users_beyond_the_panel():
    data = planted(users=1500, items=600, ratings=60_000, seed=2)
    world, small = World.of(data.ratings, data.items), HybridConfig(panel_events=12_000)
    sizes = replace(small.rating.factorization, newton_steps=0, final_newton_steps=0)
    panel_only = replace(small, rating=replace(small.rating, factorization=sizes))
    whole, sampled, unaided = (world.tested("warm", config=config) for config in (HybridConfig(), small, panel_only))
    assert whole.auc - sampled.auc < 0.5 * (whole.auc - unaided.auc)
    assert whole.auc - sampled.auc < 0.01
    assert sampled.fitted.fits.weights.width == len(sampled.fitted.context.panel) < 500
    counts = np.bincount(sampled.fitted.people.histories.columns, minlength=600)
    np.testing.assert_array_equal(sampled.fitted.results["rating-factors"].counts, counts)
