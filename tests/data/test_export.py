import csv
import io
import resource

import numpy as np
import polars as pl
import pytest

from dwpz.errors import InputError, StoreError
from dwpz.io.export import replacing, stream_csv, write_parts, write_table
from dwpz.io.formats.tables import read_table

IDS = ["007", "NA", "-x7Qz", "@ann", "+15551234", "-12", 'a,"b"']


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_ids_come_back_as_given(suffix, tmp_path):
    write_table(pl.DataFrame({"user": IDS, "score": -1.5}), tmp_path / "new" / f"out.{suffix}")
    assert read_table(tmp_path / "new").frame.rows() == [(id_, "-1.5") for id_ in IDS]


def test_titles_are_inert_in_csv():
    stream, titles = io.BytesIO(), ["=1+1", "\t@SUM(A1)", "-2+3", "\x1b[2JUp", "Heat"]
    stream_csv([pl.DataFrame({"item": "1", "title": titles})], stream)
    rows = csv.DictReader(io.StringIO(stream.getvalue().decode()))
    assert [row["title"] for row in rows] == ["'=1+1", "' @SUM(A1)", "'-2+3", " [2JUp", "Heat"]


@pytest.mark.parametrize("id_", ["=1+1", "=A1", "-2+3", "@SUM(A1)", "+cmd|' /C calc'!A0", "a\x1b[2J"])
def test_an_id_that_would_run_stops_a_csv_but_not_parquet(id_, tmp_path):
    frame = pl.DataFrame({"item": ["1", id_]})
    with pytest.raises(InputError, match="Parquet"):
        write_table(frame, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    write_table(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(StoreError, match="No space left"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]
    with pytest.raises(InputError, match=r"End it in \.csv"):
        write_table(pl.DataFrame({"item": ["1"]}), tmp_path / "out.xls")


def test_an_id_that_would_run_costs_only_its_own_rows_in_an_answer_for_everyone(tmp_path, caplog):
    parts = [pl.DataFrame({"user": ["=1+1"], "because": "a"}), pl.DataFrame({"user": ["b"], "because": [None]})]
    write_parts(parts, tmp_path / "out.csv", skip_active=True)
    assert (tmp_path / "out.csv").read_text() == "user,because\nb,\n"
    assert "'=1+1'" in caplog.text


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_a_disk_that_fills_is_a_store_error_in_every_format(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("dwpz.io.export._ROWS_HELD", 1)
    parts = [pl.DataFrame({"score": np.random.default_rng(seed).random(100_000)}) for seed in range(6)]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, limits[1]))
    try:
        with pytest.raises(StoreError, match="Free some space"):
            write_parts(parts, tmp_path / f"out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
