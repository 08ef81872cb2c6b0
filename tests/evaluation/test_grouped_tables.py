import re

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.errors import InputError
from dwpz.evaluation.sites.splits import turns_of, units_of
from dwpz.reporting.terminal import in_words
from dwpz.store.sites_runs import SitesRun
from dwpz.store.store import Store
from tests.reporting.pages import Page

SITES = ["north", "south", "east", "<b>flipped</b>"]


def visits(labels_of_patients=False):
    """Three visits for each patient. The last site's labels follow the opposite rule, or else all are noise."""
    random = np.random.default_rng(0)
    site, x = np.repeat(SITES, 40), random.normal(size=(160, 3))
    ill = random.random(160) < 0.5 if labels_of_patients else (x[:, 0] > 0) != (site == SITES[-1])
    patients = pl.DataFrame({"site": site, "patient": np.arange(160), "label": np.where(ill, "ill", "well")})
    patients = patients.hstack(pl.DataFrame(x, ["a", "b", "c"]))
    return pl.concat([patients] * 3).with_row_index("visit").with_columns(pl.col("visit").cast(pl.String))


def ingested(path, table, **options):
    dwpz.ingest(table, store=path, set_column="site", label_column="label", id_column="visit", **options)
    return path


@pytest.fixture(scope="module")
def store(made_once):
    return made_once("sites", lambda path: dwpz.fit(ingested(path, visits(), group_column="patient")))


def test_learning_beats_pooling_when_one_site_misleads_and_the_report_shows_the_matrix(store, copy_of):
    store = copy_of(store)
    evaluation = dwpz.evaluate(store)
    assert evaluation["learned"]["auc"] > 0.9
    assert evaluation["learned"]["log_loss"] < evaluation["pooled"]["log_loss"]
    assert evaluation["class_shares"]["auc"] == 0.5

    page = Page(store)
    assert f"{evaluation['learned']['auc']:.3f}" in page.sections["accuracy"]
    shown = re.findall(r"\d\.\d\d", page.sections["weights"])
    assert shown == [f"{weight:.2f}" for weight in dwpz.weights(store).sort("user", "source")["weight"]]
    assert SITES[-1] in page.sections["weights"]

    by_set = evaluation["learned"]["by_set"]
    assert [(each["set"], each["rows"], each["hidden"]) for each in by_set] == [
        (site, 96, 24) for site in sorted(SITES)
    ]
    assert evaluation["learned"]["auc"] == pytest.approx(np.mean([each["auc"] for each in by_set]))
    for each in by_set:
        assert "{:.3f} to {:.3f}".format(*each["intervals"]["auc"]) in page.sections["accuracy"]
        assert re.search(rf"{each['set']} \(24\) +{each['auc']:.3f} ±", in_words(evaluation))
    dwpz.forget(store, "south")
    assert "south" not in Page(store).source and not (store / "evaluations").exists()


def test_the_report_finds_the_columns_that_matter_though_the_kernel_is_idle(tmp_path):
    random = np.random.default_rng(0)
    x, ward = random.normal(size=(900, 3)), random.choice(["x", "y", "z"], 900)
    label = 2 * x[:, 1] + 2 * (ward == "y") + random.logistic(size=900) > 0
    table = pl.DataFrame(x, ["a", "b", "c"]).with_columns(ward=ward, label=label, site=np.arange(900) % 12)
    dwpz.fit(ingested(tmp_path / "store", table.with_row_index("visit")))
    page = Page(tmp_path / "store")
    shares = {name: int(share) for name, share in re.findall(r"(\w+)\s+(\d+)%", page.sections["features"])}
    assert shares["b"] > shares["ward"] > 2 * (shares["a"] + shares["c"])
    key, weights = re.findall(r"\d\.\d\d", page.sections["weights"]), dwpz.weights(tmp_path / "store")["weight"]
    assert (key[0], key[-1]) == (f"{weights.min():.2f}", f"{weights.max():.2f}")  # too many sets to number each cell


def test_a_patients_other_visits_do_not_give_away_their_label(tmp_path):
    table = visits(labels_of_patients=True).with_columns(pl.col("a") + pl.int_range(pl.len()) / 1e6)
    whole = dwpz.evaluate(ingested(tmp_path / "whole", table, group_column="patient"))
    parted = dwpz.evaluate(ingested(tmp_path / "parted", table.drop("patient")))
    assert whole["learned"]["auc"] < 0.7 < 0.85 < parted["learned"]["auc"]


def test_reversing_the_hidden_labels_changes_no_prediction(store, copy_of, tmp_path):
    stored = SitesRun.published(Store.open(store)).table
    hidden = stored.row_ids[next(turns_of(stored, units_of(stored), "warm", np.ones(4, bool), 0))[0]].tolist()
    other = pl.col("label").replace({"ill": "well", "well": "ill"})
    table = visits().with_columns(label=pl.when(pl.col("visit").is_in(hidden)).then(other).otherwise("label"))
    true, reverse = (
        dwpz.evaluate(copy_of(store)),
        dwpz.evaluate(ingested(tmp_path / "s", table, group_column="patient")),
    )
    for system in ("own", "pooled", "learned", "class_shares"):
        assert true[system]["soft_accuracy"] + reverse[system]["soft_accuracy"] == pytest.approx(1, abs=1e-6)


def test_only_the_fitted_targets_are_tested_and_shown(store, copy_of):
    store = copy_of(store)
    dwpz.fit(store, target="north", force=True)
    about = dwpz.evaluate(store, "few")["about"]
    assert (about["users"], about["hidden"]) == (1, 120 - 21)
    assert len(re.findall(r"\d\.\d\d", Page(store).sections["weights"])) == 3


def test_protocols_for_ratings_are_refused(store, copy_of):
    with pytest.raises(InputError, match="warm or the few"):
        dwpz.evaluate(copy_of(store), "cold")
