import json
import os
import re
import shutil
import sqlite3
from contextlib import closing, nullcontext
from inspect import signature
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import dwpz
from dwpz.cli.main import main
from dwpz.errors import GateError, InputError
from dwpz.io.databases import read_query
from dwpz.io.options import ReadOptions
from dwpz.pipeline import exports
from dwpz.pipeline.jobs.job_file import Evaluate, ExportTable, Fit, GateTable, Ingest, read_job
from dwpz.store.store import Store
from tests.pipeline.helpers import served

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path, planted_data, paper_store):
    planted_data.ratings.write_csv(tmp_path / "ratings.csv")
    planted_data.items.write_csv(tmp_path / "items.csv")
    shutil.copytree(paper_store, tmp_path / "store")
    return tmp_path


def job_in(folder, rest="", mode="replace"):
    path = folder / "job.toml"
    path.write_text(
        f'store = "store"\nmetrics = "job.prom"\n[ingest]\nratings = "ratings.csv"\nitems = "items.csv"\n'
        f'mode = "{mode}"\n[fit]\nmodel = "paper"\n{rest}'
    )
    return path


def test_appending_to_a_store_that_has_gone_spares_the_exports(folder):
    shutil.rmtree(folder / "store")
    (folder / "top.csv").write_text("yesterday")
    with pytest.raises(GateError, match="mounted"):
        dwpz.run(job_in(folder, '[[export]]\noutput = "top.csv"', mode="append"))
    assert (folder / "top.csv").read_text() == "yesterday"


def run_command(job, *options):
    result = CliRunner().invoke(main, ["run", str(job), "--json", *options])
    outcome = json.loads(result.stdout)
    assert outcome["exit_code"] == result.exit_code
    return outcome


def in_order(lists):
    return lists.sort("user", "rank")


def gauges(path):
    return {
        family.name: family.samples[0] for family in text_string_to_metric_families(path.read_text()) if family.samples
    }


def test_the_nightly_job_runs_as_shipped_from_another_folder(folder):
    shutil.rmtree(folder / "store")
    outcome = run_command(shutil.copy(ROOT / "jobs/nightly.toml", folder))
    run = served(folder / "store").plan.run
    assert (outcome["error"], outcome["served"]["plan"]["run"]) == (None, run)
    exported = pl.read_parquet(folder / "exports/top10.parquet")
    assert in_order(exported).equals(in_order(dwpz.recommend(folder / "store")))
    assert set(exported["run"]) == {run}
    assert gauges(folder / "dwpz.prom")["dwpz_job_exit_code"].value == 0


def test_every_shipped_and_documented_job_is_valid(tmp_path):
    documented = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)
    for text in [*documented, *(path.read_text() for path in ROOT.glob("jobs/*.toml"))]:
        (tmp_path / "job.toml").write_text(text)
        assert read_job(tmp_path / "job.toml").ingest


def test_a_truncated_export_is_reported_and_poisons_no_later_night(folder, planted_data):
    ratings, yesterday = planted_data.ratings, served(folder / "store").plan.run
    ratings.head(2000).write_csv(folder / "ratings.csv")
    outcome = run_command(job_in(folder, '[[export]]\noutput = "top.csv"'))
    assert (outcome["exit_code"], outcome["served"]["plan"]["run"]) == (3, yesterday)
    assert "58% fewer" in outcome["error"]
    assert not (folder / "top.csv").exists()
    metrics = gauges(folder / "job.prom")
    assert (metrics["dwpz_job_exit_code"].value, metrics["dwpz_served_info"].labels["run"]) == (3, yesterday)

    ratings.head(10).with_columns(user=pl.lit("new")).unique("item").head(1).write_csv(folder / "ratings.csv")
    assert run_command(job_in(folder, mode="append"))["served"]["counts"]["ratings"] == len(ratings) + 1

    ratings.head(2000).write_csv(folder / "ratings.csv")
    assert run_command(job_in(folder), "--force")["served"]["counts"]["ratings"] == 2000


def test_a_job_that_resumes_still_sets_refused_input_aside(folder, planted_data, monkeypatch):
    planted_data.ratings.head(2000).write_csv(folder / "ratings.csv")
    with monkeypatch.context() as patch:
        patch.setattr(dwpz, "fit", Mock(side_effect=KeyboardInterrupt), raising=False)
        assert run_command(job_in(folder))["exit_code"] == 130
    assert run_command(job_in(folder))["exit_code"] == 3
    assert dwpz.status(folder / "store")["snapshot"] == served(folder / "store").plan.snapshot


def test_a_bad_append_left_by_an_interrupted_job_costs_no_sound_night(folder, planted_data, monkeypatch):
    job, ratings = job_in(folder, mode="append"), planted_data.ratings
    ratings.with_columns(user="bad" + pl.col("user"), rating=6 - pl.col("rating")).write_csv(folder / "ratings.csv")
    with monkeypatch.context() as patch:
        patch.setattr(dwpz, "fit", Mock(side_effect=KeyboardInterrupt), raising=False)
        assert run_command(job)["exit_code"] == 130
    ratings.head(300).with_columns(user="new" + pl.col("user")).write_csv(folder / "ratings.csv")
    umask = os.umask(0o077)
    try:
        outcome = run_command(job)
    finally:
        os.umask(umask)
    assert (outcome["exit_code"], outcome["served"]["counts"]["ratings"], outcome["refused_nights"]) == (0, 5100, [2])
    assert outcome["live"]["arrived"] == 300
    assert (folder / "job.prom").stat().st_mode & 0o777 == 0o644
    assert gauges(folder / "job.prom")["dwpz_refused_nights"].value == 1
    assert 'dwpz_live{metric="agreement"' in (folder / "job.prom").read_text()
    printed = CliRunner().invoke(main, ["status", str(folder / "store")]).stdout
    assert all(words in printed for words in ("Night 2: refused", "dwpz admit", "300 new, 0.0% rewritten"))


def test_a_refused_night_still_takes_forgotten_users_out_of_yesterdays_export(folder, planted_data):
    tables = "".join(f'\n[[export]]\noutput = "sqlite:///shop.db"\ntable = "{name}"' for name in ("top", "not_yet"))
    job, url = job_in(folder, '[[export]]\noutput = "top.csv"' + tables), f"sqlite:///{folder}/shop.db"
    dwpz.recommend(folder / "store", output=url, table="top").write_csv(folder / "top.csv")
    dwpz.forget(folder / "store", "8")
    planted_data.ratings.head(2000).write_csv(folder / "ratings.csv")
    assert run_command(job)["exit_code"] == 3
    assert set(pl.read_csv(folder / "top.csv")["user"]) == set(range(1, 121)) - {8}
    assert set(pl.concat(read_query(url, "SELECT user FROM top"))["user"].cast(int)) == set(range(1, 121)) - {8}


def test_the_shops_job_writes_every_placement(tmp_path):
    dwpz.synth(tmp_path, users=150, items=100, ratings=4000, shop=True)
    dwpz.run(shutil.copy(ROOT / "jobs/shop.toml", tmp_path))
    store, written = (
        tmp_path / "store",
        {path.stem: pl.read_csv(path, infer_schema=False) for path in tmp_path.glob("exports/*.csv")},
    )
    wanted = {
        "for-you": dwpz.recommend(store, max_per="category=3", new_items=1),
        "buy-again": dwpz.recommend(store, only_repeats=True, top=5),
        "together": dwpz.similar(store, together=True, top=4),
        "similar": dwpz.similar(store, top=8),
        "audience": dwpz.audience(store, ["1", "2"], top=50),
    }
    for name, rows in wanted.items():
        keys = rows.columns[:3]
        assert sorted(written[name][keys].rows()) == sorted(rows[keys].cast(pl.String).rows()) != []


def test_a_job_reads_a_query_and_replaces_a_table_beside_it(folder, planted_data):
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.execute("create table ratings (user, item, rating, timestamp)")
        database.executemany("insert into ratings values (?, ?, ?, ?)", planted_data.ratings.rows())
    job = job_in(folder, '[[export]]\noutput = "sqlite:///shop.db"\ntable = "lists"')
    source = 'events = "sqlite:///shop.db"\nquery = "select * from ratings"'
    job.write_text(job.read_text().replace('ratings = "ratings.csv"', source))
    dwpz.run(job)
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        assert database.execute("select count(distinct user), count(*) from lists").fetchone() == (120, 1200)


@pytest.mark.parametrize(
    "rest", ["[[export]]\noutput = {url}", "[[export]]\noutput = [{url}]", "[report]\noutput = {url}"]
)
def test_a_faulty_job_file_does_not_show_its_passwords(folder, rest):
    outcome = run_command(job_in(folder, rest.format(url="'postgresql://me:hun\\ter2@127.0.0.1:1/shop'")))
    assert outcome["exit_code"] == 2
    assert "ter2" not in outcome["error"]


def test_workers_write_filtered_parts_and_old_exports_are_pruned(folder, cluster):
    (folder / "deny.csv").write_text("item\n1\n2\n")
    (folder / "lists/mine").mkdir(parents=True)
    job = job_in(folder, '[[export]]\noutput = "lists/"\ntop = 5\ndeny = "deny.csv"\nwhere = "minutes>=100"')
    versions = []
    for _ in range(3):
        dwpz.run(job, cluster=cluster)
        versions.append((folder / "lists/LATEST").read_text().strip())
    assert {path.name for path in (folder / "lists").iterdir()} == {*versions[1:], "LATEST", "mine"}
    parts = sorted((folder / "lists" / versions[-1]).iterdir())
    assert len(parts) == len(served(folder / "store").blocks)
    wanted = dwpz.recommend(folder / "store", top=5, deny=["1", "2"], where="minutes>=100")
    assert in_order(pl.read_parquet(parts)).equals(in_order(wanted))
    assert not wanted.equals(dwpz.recommend(folder / "store", top=5))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("incremetal = true", "fit: there is no key 'incremetal'. Did you mean incremental?"),
        ('incremental = "yes"', "fit.incremental: Input should be a valid boolean, not 'yes'"),
        ("top = 0", "fit: top must be from 1"),
        ('memory = "lots"', "fit: memory must be a size"),
        ("[gate]\nmax_shrink = 20", "gate: max_shrink must be from 0 to 1, not 20"),
        ("[evaluate]\ntop = 0", "evaluate: top must be from 1"),
        ("[gat]", "Did you mean gate?"),
        ('[export]\noutput = "a.csv"', "two brackets"),
        ("[[export]]\ntop = 3", "export.1.output is missing"),
        ('[[export]]\noutput = "a.xls"', "End it in .csv"),
        ('[[export]]\noutput = "ratings.csv"', "would be written over"),
        ('[[export]]\noutput = "store/runs/"', "would be written over"),
        ('[[export]]\noutput = "a.csv"\nwhere = "colour=red"', "colour"),
        ('[report]\noutput = "report.pdf"', "must end in .html"),
        ('[report]\noutput = "store/report.html"', "would be written over"),
        ('[evaluate]\nprotocol = "warm"\ncutoff = 2024-01-01', "--cutoff belongs to the time protocol"),
        ('[[export]]\noutput = "a.csv"\nkind = "similar"\nbecause = true', "because does not apply to similar"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_faulty_job_file_is_refused_before_the_fit(folder, rest, message):
    with pytest.raises(InputError, match=re.escape(message)):
        dwpz.run(job_in(folder, f"extremes = 0.2\n{rest}"))
    assert len(dwpz.status(folder / "store")["runs"]) == 1


@pytest.mark.parametrize(
    ("ratings", "output", "refused"),
    [("*.csv", "top.csv", True), ("in/**/*.csv", "in/top.csv", True), ("*.csv", "out/top.csv", False)],
)
def test_an_export_may_not_become_the_next_input(tmp_path, ratings, output, refused):
    job = tmp_path / "job.toml"
    job.write_text(f'store = "s"\n[ingest]\nratings = "{ratings}"\nmode = "append"\n[[export]]\noutput = "{output}"')
    with pytest.raises(InputError, match="its own place") if refused else nullcontext():
        read_job(job)


def test_metrics_cannot_go_to_a_url(tmp_path):
    (tmp_path / "job.toml").write_text('store = "s"\nmetrics = "s3://bucket/job.prom"')
    with pytest.raises(InputError, match="must be a local file"):
        read_job(tmp_path / "job.toml")


def test_a_job_file_has_a_key_for_every_option():
    given_by_the_job = {"store", "append", "replace", "force", "options", "cluster_options"}
    for functions, tables in [
        ([dwpz.ingest, ReadOptions], [Ingest]),
        ([dwpz.fit], [Fit, GateTable]),
        ([dwpz.evaluate], [Evaluate]),
        ([exports.Export], [ExportTable]),
    ]:
        keys = {key for table in tables for key in table.model_fields} - {"mode", "event", "memory"}
        assert keys == {name for function in functions for name in signature(function).parameters} - given_by_the_job


def test_a_job_must_say_whether_it_replaces_or_appends(tmp_path):
    (tmp_path / "job.toml").write_text('store = "s"\n[ingest]\nratings = "r.csv"')
    outcome = run_command(tmp_path / "job.toml", "--metrics", tmp_path / "job.prom")
    assert 'mode = "replace"' in outcome["error"]
    assert gauges(tmp_path / "job.prom")["dwpz_job_exit_code"].value == 2


def test_credentials_in_a_refused_location_reach_no_monitor(tmp_path):
    result = CliRunner().invoke(main, ["fit", "s3://me:hunter2@bucket", "--json", "--metrics", tmp_path / "job.prom"])
    assert json.loads(result.stdout)["exit_code"] == 2
    assert "hunter2" not in result.output + (tmp_path / "job.prom").read_text()


def test_a_job_evaluates_and_reports(folder):
    dwpz.run(job_in(folder, '[evaluate]\nprotocol = "paper"\n[report]\noutput = "report.html"'))
    assert "pooled" in (folder / "report.html").read_text().lower()


def test_exports_reach_an_object_store(folder, bucket):
    dwpz.run(job_in(folder, f'[[export]]\noutput = "{bucket}/lists/"\n[[export]]\noutput = "{bucket}/top.parquet"'))
    files = Store(bucket).files
    latest, whole = files.get(["lists/LATEST", "top.parquet"])
    version = f"lists/{latest.decode().strip()}"
    parts = files.get([f"{version}/{name}" for name in files.children(version)])
    wanted = dwpz.recommend(folder / "store")
    assert in_order(pl.concat(map(pl.read_parquet, parts))).equals(in_order(wanted))
    assert in_order(pl.read_parquet(whole)).equals(in_order(wanted))

    shutil.rmtree(folder / "store")
    with pytest.raises(GateError, match="mounted"):
        dwpz.run(job_in(folder, f'[[export]]\noutput = "{bucket}/lists/"', mode="append"))
    assert files.get(["lists/LATEST"]) == [latest]
