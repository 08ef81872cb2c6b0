"""Format 1 stores with a past. The archive holds the script that wrote them, their inputs and their answers."""

import shutil
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dwpz
from dwpz.errors import InputError, StoreError
from dwpz.io.locations import object_store
from dwpz.pipeline.fit import api as fitting
from dwpz.pipeline.gate.checks import Gate
from dwpz.pipeline.gate.history import history_of
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.reporting.saved import saved_evaluations
from dwpz.store.backends.memory import Memory
from dwpz.store.runs import Run
from dwpz.store.store import Store
from tests.store.test_released import RELEASED, assert_as_saved

TIME = pl.col("timestamp")


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(RELEASED / "format-1-history.tar.xz", tmp_path, filter="data")
    return tmp_path


def log_of(old):
    return pl.read_csv(old / "events.csv", schema_overrides={"user": pl.String, "item": pl.String})


def files_of(store):
    return {str(path.relative_to(store)): path.read_bytes() for path in store.rglob("*") if path.is_file()}


def assert_totals(store, true_log):
    """Each pair's count and last time, without the forgotten users."""
    stored = dwpz.events(store).group_by("user", "item").agg(pl.sum("count").cast(int), pl.max("time"))
    last = TIME.max().str.to_datetime().dt.strftime("%FT%T").alias("time")
    true = (
        true_log.filter(~pl.col("user").is_in(["3", "5"])).group_by("user", "item").agg(last, count=pl.sum("quantity"))
    )
    stored = stored.with_columns(pl.col("time").cast(pl.String).str.replace(" ", "T").str.head(19))
    assert_frame_equal(stored, true, check_row_order=False, check_column_order=False)


def test_purchases_keep_their_counts_items_runs_evaluations_and_forgotten_users(old):
    store = old / "purchases"
    for read in dwpz.status, dwpz.recommend, dwpz.events, dwpz.verify:
        with pytest.raises(StoreError, match="dwpz migrate"):
            read(store)
    assert dwpz.migrate(store) and not dwpz.migrate(store)
    assert_totals(store, log_of(old).filter(TIME < "2024-11"))
    listed = dwpz.recommend(store, history=["1"], top=50, titles=True, columns=["brand", "price"])
    items = pl.read_csv(old / "items.csv", schema_overrides={"item": pl.String})
    assert len(listed.join(items, on=["item", "title", "brand"])) == 50

    status = dwpz.status(store)
    assert status["forgotten"] == 2 and len(status["runs"]) == 3
    assert {
        (run["settings"]["top"], run["settings"]["repeats"], run["settings"]["seed"]) for run in status["runs"]
    } == {(12, True, 3)}
    assert len(saved_evaluations(Store(store), status["runs"][0]["snapshot"], "hybrid")) == 2
    dwpz.report(store, old / "report.html")
    with pytest.raises(InputError, match="forget"):
        dwpz.recommend(store, "5")
    for name in "served", "earlier":
        dwpz.rollback(store)
        assert_as_saved(dwpz.recommend(store), old / f"purchases-{name}-lists.parquet")
        assert_as_saved(dwpz.weights(store), old / f"purchases-{name}-weights.parquet")
    assert dwpz.verify(store).ok
    with pytest.raises(StoreError, match="dwpz fit"):
        dwpz.explain(store, "1", "1")


def test_a_nightly_job_goes_on_and_counts_an_overlapping_export_once(old):
    log = log_of(old)
    job = 'store = "purchases"\n[ingest]\nratings = "tonight.csv"\nmode = "append"\n[fit]\nincremental = true\n'
    (old / "job.toml").write_text(job + '[[export]]\noutput = "lists.csv"\n')
    log.filter((TIME >= "2024-10") & (TIME < "2024-12")).write_csv(old / "tonight.csv")
    dwpz.run(old / "job.toml")
    assert_totals(old / "purchases", log.filter(TIME < "2024-12"))
    assert pl.read_csv(old / "lists.csv")["user"].n_unique() == 28
    dwpz.ingest(log, store=old / "purchases", append=True)  # a backfill leaves no total standing
    assert len(dwpz.events(old / "purchases")) == len(log.filter(~pl.col("user").is_in(["3", "5"])))


def test_a_job_that_replaces_its_log_goes_on_too(old):
    (old / "job.toml").write_text(
        'store = "purchases"\n[ingest]\nratings = "events.csv"\nitems = "items.csv"\nmode = "replace"\n'
    )
    dwpz.run(old / "job.toml")
    assert_totals(old / "purchases", log_of(old))


def test_the_gate_does_not_hold_later_fits_to_a_holdout_of_totals(old):
    def remembered():
        run = Run.published(Store.open(old / "purchases"))
        measured = replace(run.manifest, metrics={"holdout_ndcg": 0.2, "holdout_ndcg_error": 0.01})
        run = SimpleNamespace(store=run.store, plan=run.plan, manifest=measured)  # too small for a real holdout
        Gate(run.store, None, 0.2, 0.03, force=False).record(run)
        return history_of(run)[-1].figures

    dwpz.migrate(old / "purchases")
    assert "holdout_ndcg" not in remembered()
    dwpz.ingest(log_of(old), old / "items.csv", store=old / "purchases")
    dwpz.fit(old / "purchases")
    assert "holdout_ndcg" in remembered()


def test_a_store_that_was_never_fitted_keeps_counts_without_times(old):
    dwpz.migrate(old / "untimed")
    stored = dwpz.events(old / "untimed").select("user", "item", pl.col("count").cast(int))
    true = log_of(old).group_by("user", "item").agg(count=pl.len().cast(int))
    assert_frame_equal(stored, true, check_row_order=False)
    assert not dwpz.status(old / "untimed")["runs"]
    clicks = log_of(old).select("user", "item")
    for sent, total in (clicks.reverse(), 900), (clicks[:100], 1000), (clicks, 1000):  # the same file is known again
        dwpz.ingest(sent, store=old / "untimed", append=True)
        assert dwpz.events(old / "untimed")["count"].sum() == total


def test_ratings_keep_their_spelling_and_scale_and_the_refit_leaves_out_unjudged_data(old):
    store, ratings = old / "ratings", pl.read_csv(old / "ratings.csv", infer_schema=False)
    assert dwpz.ingest(old / "ratings.csv", store=store, append=True).new == 0
    stored = dwpz.events(store).select("user", "item", pl.col("rating").cast(int).cast(str))
    assert_frame_equal(stored, ratings.drop("timestamp"), check_row_order=False)
    run = dwpz.status(store)["runs"][0]
    assert (run["settings"]["like_at"], run["settings"]["sharing"], run["state"]) == (5, "prior", "served")
    assert run["counts"]["ratings"] == len(ratings.filter(TIME < "2024-12"))
    with pytest.raises(InputError, match="rating"):
        dwpz.ingest(ratings.drop("rating"), store=store, append=True)


def test_a_grouped_table_keeps_its_targets_and_takes_more_rows(old):
    store = old / "sites"
    dwpz.migrate(store)
    run = dwpz.status(store)["runs"][0]
    assert list(run["settings"]["targets"]) == ["s1", "s4"] and run["counts"]["users"] == 5
    table = pl.read_csv(old / "table.csv")
    assert dwpz.predict(store, old / "table.csv")["row"].n_unique() == len(table)
    dwpz.report(store, old / "report.html")
    dwpz.rollback(store)
    assert_as_saved(dwpz.weights(store), old / "sites-served-weights.parquet")
    roles = {"set_column": "site", "label_column": "liked", "id_column": "row", "group_column": "item"}
    assert dwpz.ingest(table, store=store, **roles).users == 5


def test_a_rollback_steps_back_from_the_run_that_was_served(old):
    dwpz.rollback(old / "purchases")
    assert_as_saved(dwpz.recommend(old / "purchases"), old / "purchases-earlier-lists.parquet")


def test_damage_loses_an_old_run_but_never_the_data(old):
    store = old / "purchases"
    served = pl.read_parquet(old / "purchases-served-lists.parquet")["run"][0]
    next(path for path in store.glob("runs/*/lists/0/p_like/c*") if served not in str(path)).unlink()
    migrate_if_needed(store, refit=False)
    assert [run["run"] for run in dwpz.status(store)["runs"]] == [served]

    next(old.glob("untimed/snapshots/*/data/ratings/values/c*")).unlink()
    before = files_of(old / "untimed")
    with pytest.raises(StoreError, match="nothing was migrated"):
        dwpz.migrate(old / "untimed")
    assert {name: content for name, content in files_of(old / "untimed").items() if "lock" not in name} == before


def test_on_s3(old, bucket):
    objects = object_store(bucket)
    for name, content in files_of(old / "untimed").items():
        objects.put(name, content)
    assert dwpz.migrate(bucket) and dwpz.verify(bucket).ok and dwpz.events(bucket)["count"].sum() == 900


def test_a_kill_at_any_step_is_resumed_to_the_same_store(old, monkeypatch):
    """Each state that the store passes through is copied, and a sample of them migrated again."""
    original, memory, states, refits = files_of(old / "purchases"), Memory(), [], count()
    monkeypatch.setattr(fitting, "fit_snapshot", lambda *_, **__: next(refits))
    memory.put(original)

    class Watched(dict):
        def update(self, files):
            for name, content in files.items():
                self[name] = content
                states.append(dict(self))

        def pop(self, *arguments):
            if super().pop(*arguments) is not None:
                states.append(dict(self))

    memory._files = Watched(memory._files)
    dwpz.migrate(memory.location)
    marks = [state["zarr.json"] for state in states]
    halfway, converted = (marks.index(mark) for mark in list(dict.fromkeys(marks))[1:])
    assert original.items() <= states[halfway - 1].items()

    def essentials(files):  # a snapshot's own record says when it was made
        return {name: None if name.startswith("snapshots/") else content for name, content in files.items()}

    chosen = {
        *range(0, halfway, halfway // 6),
        *range(halfway - 2, converted, 17),
        *range(converted - 12, converted + 1),
    }
    for step in sorted(chosen):
        (copy := Memory()).put(states[step])
        if step < converted:
            with pytest.raises(StoreError, match="dwpz migrate"):
                dwpz.status(copy.location)
        assert dwpz.migrate(copy.location)
        assert essentials(copy._files) == essentials(states[-1]), step
    assert next(refits) == len(chosen) + 1
