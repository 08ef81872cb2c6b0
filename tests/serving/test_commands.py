"""What reaches a pipe, a file and a terminal."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import dwpz
from dwpz.cli.main import main

COMMAND = [sys.executable, "-c", "from dwpz.cli.main import main; main()"]


def invoke(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_every_format_holds_the_same_lists(paper_store, tmp_path):
    expected = dwpz.recommend(paper_store, top=3).select("user", "item", "run")
    piped = invoke("recommend", paper_store, "--top", 3)
    assert piped.startswith("user,rank,item,score,p_like,")
    assert pl.read_csv(io.StringIO(piped), infer_schema=False).select(expected.columns).equals(expected)
    for suffix, read in [("parquet", pl.read_parquet), ("jsonl", pl.read_ndjson)]:
        assert invoke("recommend", paper_store, "--top", 3, "-o", tmp_path / f"top.{suffix}") == ""
        assert read(tmp_path / f"top.{suffix}").select(expected.columns).equals(expected)


def test_the_other_commands_print_their_columns(paper_store, ratings, tmp_path):
    user, item, _ = ratings.row(0)
    (tmp_path / "pairs.csv").write_text(f"user,item\n{user},{item}\n{user},what\n")
    header, known, unknown = invoke("predict", paper_store, tmp_path / "pairs.csv").splitlines()
    assert header == "user,item,p_like,basis,run"
    assert unknown.startswith(f"{user},what,,unknown item,")
    assert json.loads(invoke("explain", paper_store, user, item, "--json"))["p_like"] == float(known.split(",")[2])
    assert "chance of a like" in invoke("explain", paper_store, user, item)
    assert invoke("weights", paper_store, "--user", user).startswith("user,source,weight,rest_weight,run\n")
    assert invoke("similar", paper_store, item, "--titles").startswith("item,rank,similar,similarity,run,title\n")


@pytest.mark.parametrize("options", [[], ["--user", "007", "--titles"]])
def test_stored_lists_need_no_heavy_library(shop, options):
    arguments = [sys.executable, "-X", "importtime", *COMMAND[1:], "recommend", shop, *options]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in imported
    assert not imported & {"numba", "scipy", "distributed", "sklearn", "pandas", "pyarrow"}


def test_a_closed_pipe_is_quiet(paper_store):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "recommend", paper_store], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has a device that is always full")
def test_a_full_disk_behind_standard_output_exits_6(paper_store):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "recommend", paper_store], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 6 and b"Traceback" not in done.stderr


def test_a_terminal_gets_titles_as_plain_text(shop, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    main(["recommend", str(shop), "--user", "-x7Qz", "--top", "2"], standalone_mode=False)
    shown = capsys.readouterr().out
    assert shown.split()[:5] == ["user", "rank", "item", "score", "title"]
    assert shown.count(r"[red]Thing\x1b[2J") == shown.count("-x7Qz") == 2


def test_the_placements_print_their_columns(market_store, tmp_path):
    def header(*arguments):
        return invoke(arguments[0], market_store, *arguments[1:]).partition("\n")[0]

    controls = "--only-repeats", "--because", "--max-per", "brand=2", "--columns", "price"
    assert header("recommend", "--user", 1, *controls) == "user,rank,item,score,p_like,basis,run,price,because"
    assert header("similar", "--together") == "item,rank,similar,similarity,run"
    assert header("audience", "launch", "--top", 3) == "item,rank,user,score,run"
    (tmp_path / "basket.csv").write_text("item\n3\n4\n")
    assert header("explain", 5, "--history", tmp_path / "basket.csv").startswith("This history, item 5")
