import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

import dwpz
from dwpz.cli.main import main
from dwpz.data.log import KeyRange
from dwpz.errors import InputError
from dwpz.evaluation import splits
from dwpz.pipeline.cluster.tasks import InlineTasks
from dwpz.pipeline.evaluate import recommenders
from dwpz.pipeline.evaluate.protocols import choose_split
from dwpz.pipeline.fit import planning
from dwpz.store.log import EventLog
from dwpz.store.snapshots import latest_snapshot
from dwpz.store.store import Store

SHARINGS = ["own", "pooled", "learned"]


def ingested(path, ratings, items=()):
    dwpz.ingest(ratings, items=items, store=path)
    return path


def divided(store, protocol):
    log = EventLog(Store.open(store), latest_snapshot(Store.open(store)))
    return log, *choose_split(InlineTasks(), log, protocol, 0, None, None).divide(log, KeyRange())


def hidden_by(store, protocol):
    """The (user, item) pairs that the protocol tests."""
    log, users, hidden = divided(store, protocol)
    pairs = {"user": users.ids[hidden.owners].tolist(), "item": log.catalogue.ids[hidden.items].tolist()}
    return pl.DataFrame(pairs | {"hidden": True})


def files_of(store):
    """When each file was last written, but for the job lock, the cluster's check and the saved evaluations."""
    times = {str(path.relative_to(store)): path.stat().st_mtime_ns for path in store.rglob("*") if path.is_file()}
    return {name: time for name, time in times.items() if not name.startswith(("lock", "probes", "evaluations"))}


@pytest.fixture(scope="module")
def warm(made_once, planted_data):
    def make(path):
        ingested(path / "store", planted_data.ratings, planted_data.items)
        (path / "warm.json").write_text(json.dumps(dwpz.evaluate(path / "store", "warm", like_at=4, ablation=True)))

    return json.loads((made_once("evaluated", make) / "warm.json").read_text())


def test_the_model_beats_the_baselines_on_planted_tastes_before_any_fit(warm):
    assert list(warm) == [*SHARINGS, "prior", "item_average", "popularity", "about"]
    for rival in ("own", "item_average", "popularity"):
        assert warm[rival]["learned_minus_this"]["auc"][0] > 0
    for metric, (low, high) in warm["learned"]["intervals"].items():
        assert low < warm["learned"][metric] < high
    assert sum(band["users"] for band in warm["learned"]["by_history"]) == warm["about"]["users"]


@pytest.mark.parametrize("sharing", ["learned", "own"])
def test_figures_are_those_of_a_plain_fit_on_the_training_split(sharing, warm, ingested_store, planted_data, tmp_path):
    hidden = hidden_by(ingested_store, "warm")
    store = ingested(
        tmp_path / "store", planted_data.ratings.join(hidden, ["user", "item"], "anti"), planted_data.items
    )
    dwpz.fit(store, like_at=4, sharing=sharing)
    test = planted_data.ratings.join(hidden, ["user", "item"]).with_columns(liked=pl.col("rating") >= 4)
    test = test.join(dwpz.predict(store, test.select("user", "item")), ["user", "item"])
    lists = dwpz.recommend(store, top=10)
    aucs, losses, ndcgs = [], [], []
    for (user,), rows in test.group_by("user"):
        losses.append(log_loss(rows["liked"], rows["p_like"], labels=[False, True]))
        if rows["liked"].n_unique() == 2:
            aucs.append(roc_auc_score(rows["liked"], rows["p_like"]))
        if likes := set(rows.filter("liked")["item"]):
            listed = lists.filter(user=user).sort("rank")["item"].to_list()
            relevant = [item in likes for item in [*listed, *likes.difference(listed)]]
            ndcgs.append(ndcg_score([relevant], [-np.arange(len(relevant))], k=10))
    expected = [np.mean(aucs), np.mean(losses), np.mean(ndcgs), lists["item"].n_unique() / 150]
    ours = [warm[sharing][metric] for metric in ("auc", "log_loss", "ndcg", "coverage")]
    assert ours == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("protocol", "model"), [("warm", "hybrid"), ("few", "paper"), ("cold", "hybrid"), ("time", "paper")]
)
def test_reversing_the_hidden_labels_changes_no_prediction(protocol, model, ingested_store, planted_data, tmp_path):
    """The new labels are far off the scale, so a threshold, mean or feature that saw them would move."""
    marked = planted_data.ratings.join(hidden_by(ingested_store, protocol), ["user", "item"], "left")
    results = []
    for name, like, dislike in [("true", 5, 1), ("reversed", -40, 90)]:
        label = pl.when(pl.col("rating") >= 4).then(like).otherwise(dislike)
        ratings = marked.with_columns(rating=pl.when("hidden").then(label).otherwise("rating")).drop("hidden")
        results.append(dwpz.evaluate(ingested(tmp_path / name, ratings, planted_data.items), protocol, model=model))
    true, reverse = results
    assert true["about"]["like_at"] == reverse["about"]["like_at"]
    for system in [*SHARINGS, "item_average"]:
        assert true[system]["auc"] + reverse[system]["auc"] == pytest.approx(1, abs=1e-9)
        assert true[system]["soft_accuracy"] + reverse[system]["soft_accuracy"] == pytest.approx(1, abs=1e-9)
        assert true[system]["coverage"] == reverse[system]["coverage"]


def test_worker_processes_give_the_same_figures_and_no_run_is_touched(paper_store, copy_of, cluster):
    store = copy_of(paper_store)
    before = files_of(store)
    on_workers = dwpz.evaluate(store, "few", cluster=cluster)
    assert on_workers["about"]["model"] == "paper"
    assert on_workers == dwpz.evaluate(store, "few")
    assert files_of(store) == before


def test_a_threshold_given_to_fit_is_kept(ingested_store, copy_of):
    store = copy_of(ingested_store)
    dwpz.fit(store, model="paper", like_at=5)
    assert dwpz.evaluate(store, "few")["about"]["like_at"] == 5


def test_the_paper_protocol_prints_its_three_systems_first(ingested_store, copy_of):
    done = CliRunner().invoke(main, ["evaluate", str(copy_of(ingested_store)), "--protocol", "paper", "--json"])
    printed = json.loads(done.stdout)
    assert list(printed)[:3] == SHARINGS
    assert all(printed[system].keys() >= {"soft_accuracy", "auc", "log_loss"} for system in SHARINGS)
    assert printed["learned"]["soft_accuracy"] > printed["pooled"]["soft_accuracy"]


def test_the_paper_protocol_can_score_the_default_model(ingested_store, copy_of):
    result = dwpz.evaluate(copy_of(ingested_store), "paper", model="hybrid")
    assert result["about"]["model"] == "hybrid"
    assert result["learned"]["intervals"]["auc"][0] > 0.5


def test_the_paper_protocol_hides_half_of_each_class_of_the_most_active(ingested_store, planted_data, monkeypatch):
    monkeypatch.setattr(splits, "PAPER_USERS", 30)
    _, users, hidden = divided(ingested_store, "paper")
    counts = dict(planted_data.ratings["user"].value_counts().iter_rows())
    assert sorted(counts[user] for user in users.ids) == sorted(counts.values())[-30:]
    for label in (0, 1):
        shown, held = (events.keep(events.values == label).lengths for events in (users.people.events, hidden))
        assert np.array_equal(held, (shown + held) // 2)


def test_a_huge_log_is_scored_on_a_sample_of_its_blocks(paper_store, copy_of, monkeypatch):
    monkeypatch.setattr(planning, "_FEWEST_BLOCKS", 8)
    monkeypatch.setattr(recommenders, "MOST_TESTED", 30)
    about = dwpz.evaluate(copy_of(paper_store), "warm")["about"]
    assert about["eligible_users"] == 120
    assert 15 < about["users"] < 50


def test_users_who_arrive_after_the_cut_off_are_scored_as_newcomers(planted_data, tmp_path):
    late = pl.when(pl.col("user").is_in(["1", "2", "3"])).then(pl.max("timestamp")).otherwise("timestamp")
    store = ingested(tmp_path / "store", planted_data.ratings.with_columns(timestamp=late))
    newcomers = dwpz.evaluate(store, "time")["learned"]["by_history"][0]
    assert (newcomers["history"], newcomers["users"]) == ("0", 3)
    assert newcomers["log_loss"] < 1


def test_events_without_ratings_get_list_metrics_alone(planted_data, tmp_path):
    store = ingested(tmp_path / "store", planted_data.ratings.select("user", "item"))
    table = CliRunner().invoke(main, ["evaluate", str(store), "--top", "5"]).stdout
    assert all(word in table for word in ("NDCG@5", "Recall@5", "Precision@5", "Coverage", "Popularity"))
    assert not any(word in table for word in ("AUC", "Log loss", "Item average", "nan"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "hot"}, "one of warm"),
        ({"protocol": "time"}, "timestamp column"),
        ({"protocol": "few"}, "over 10 ratings"),
        ({"protocol": "paper"}, "about twenty ratings"),
        ({"protocol": "paper", "like_at": 4}, "Leave out --like-at"),
        ({"like_at": 9}, "no rating a like"),
        ({"protocol": "warm", "horizon": 7}, "--horizon belongs to the time protocol"),
        ({"top": 0}, "top must be"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_with_a_remedy(options, message, tmp_path):
    ratings = pl.DataFrame({"user": list("aaaaabbbbb"), "item": list("vwxyz" * 2), "rating": [1, 2, 3, 4, 5] * 2})
    with pytest.raises(InputError, match=message):
        dwpz.evaluate(ingested(tmp_path / "store", ratings), **options)
