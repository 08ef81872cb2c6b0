"""A log gives the same events however it is cut into pieces and blocks, and is never held whole."""

import bz2
import gzip
import lzma
import random
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace

import polars as pl
import pytest

from dwpz.errors import InputError
from dwpz.io import limits
from dwpz.io.formats import opening, text
from dwpz.io.formats.packing import zstd
from dwpz.io.formats.tables import read_table
from dwpz.io.options import ReadOptions
from dwpz.io.scan import plan, sample
from dwpz.io.scan.batches import read_piece
from dwpz.io.table import Reading
from tests.data.helpers import written
from tests.reading.helpers import built, delimited, json_lines, parquet, scanned, zipped

HEADER = ["user", "item", "rating", "timestamp", "review"]
# The lines of some reviews would pass for rows.
REVIEWS = ["fine", "", 'a "good" one, café', "one\n1,2,3,4,five\n6,7,8,9,ten", '"\n', "x\n\ny"]
_DRAWS = random.Random(0)
ROWS = [[f"u{n % 37}", f"i{n}", 1 + n % 5, 1_700_000_000 + n, _DRAWS.choice(REVIEWS)] for n in range(1200)]
EXPECTED = sorted(tuple(row[:4]) for row in ROWS)
CSV = delimited(ROWS, HEADER)
PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstd.compress}


@pytest.fixture(autouse=True)
def _everything_small(monkeypatch):
    monkeypatch.setattr(sample, "PIECE_ROWS", 200)
    monkeypatch.setattr(sample, "SAMPLE_BYTES", 500)
    monkeypatch.setattr(plan, "Reading", lambda *given, **more: Reading(*given, **more, block_bytes=4000))
    for module in text, opening:
        monkeypatch.setattr(module, "WINDOW_BYTES", 2000)


def changed(row, column, value):
    return [[*each[:column], value, *each[column + 1 :]] if n == row else each for n, each in enumerate(ROWS)]


SPLIT = {
    "CSV": CSV,
    "a title, CRLF and Windows-1252": ("Our ratings\r\n\r\n" + delimited(ROWS, HEADER, ";", "\r\n")).encode("cp1252"),
    "old Mac, no header": delimited([row[:4] for row in ROWS], None, "\t", "\r"),
    "double colons": delimited([row[:4] for row in ROWS], None, "\t").replace("\t", "::"),
    "totals": CSV + f"Total,,{sum(row[2] for row in ROWS)},,\n",
    "JSON Lines": json_lines(ROWS, HEADER),
    "Parquet": parquet(pl.DataFrame(ROWS, HEADER, orient="row"), row_group_size=170),
}
STREAMED = {name: pack(CSV[:9000].encode()) + pack(CSV[9000:].encode()) for name, pack in PACKERS.items()} | {
    "zip": zipped(CSV),
    "UTF-16": CSV.encode("utf-16"),
    "gzip of Parquet": gzip.compress(SPLIT["Parquet"]),
}


@pytest.mark.parametrize("form", SPLIT | STREAMED)
def test_pieces_hold_each_row_once(form, tmp_path):
    read = built(tmp_path, (SPLIT | STREAMED)[form])
    assert read.rows("user", "item", "value", "time") == EXPECTED
    assert len(read.scan.pieces) > 4 if form in SPLIT else len(read.scan.pieces) == 1
    assert 0.4 < read.scan.estimated_rows / len(ROWS) < 2.5


def test_frames_and_queries_are_read_in_batches_too(tmp_path):
    frame = pl.DataFrame(ROWS, HEADER, orient="row")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        frame.to_pandas().to_sql("ratings", database, index=False)
    queried = scanned(f"sqlite:///{tmp_path}/shop.db", query="SELECT * FROM ratings;")
    for read in scanned(frame), scanned(frame.to_pandas()), queried:
        assert (read.rows("user", "item", "value", "time"), read.scan.fingerprint) == (EXPECTED, None)
    with pytest.raises(InputError, match=r"is a SQLite database.*--query"):
        scanned(tmp_path / "shop.db")


def test_small_parts_share_a_piece(tmp_path):
    for part in range(40):
        written(tmp_path, f"parts/{part}.csv", delimited(ROWS[30 * part : 30 * part + 30], HEADER))
    read = scanned(tmp_path / "parts")
    assert read.rows("user", "item", "value", "time") == EXPECTED
    assert 3 < len(read.scan.pieces) < 15


@pytest.mark.parametrize("write", [delimited, json_lines, lambda *table: parquet(pl.DataFrame(*table, orient="row"))])
def test_a_fault_in_a_late_piece_names_its_row_in_the_file(write, tmp_path):
    content, row = write(changed(1111, 1, "9.7E+12"), HEADER), 1112 + (write is delimited)
    with pytest.raises(InputError, match=rf"ratings.csv, row {row:,}: '9.7E\+12'.*--skip-bad-rows"):
        built(tmp_path, content)
    assert len(built(tmp_path, content, skip_bad_rows=True).events) == len(ROWS) - 1
    assert pl.read_csv("ratings.bad-rows.csv")["row"].to_list() == [row]


def test_what_the_sample_missed_is_still_caught(tmp_path):
    with pytest.raises(InputError, match="row 779: '55' in column 'rating' is far"):
        built(tmp_path, gzip.compress(delimited(changed(777, 2, 55), HEADER).encode()))
    rows = [[*row[:2], "poke" if n == 777 else "view"] for n, row in enumerate(ROWS)]
    with pytest.raises(InputError, match="not known: 'poke'"):
        built(tmp_path, gzip.compress(delimited(rows, ["user", "item", "event"]).encode()))


def test_a_sorted_log_is_not_judged_by_its_first_rows(tmp_path):
    rows = sorted(
        ([*row[:3], f"{1 + n // 95}/01/2024"] for n, row in enumerate(ROWS)),
        key=lambda row: (row[3][:2] == "13", row[2]),
    )
    read = built(tmp_path, gzip.compress(delimited(rows, HEADER[:4]).encode()))
    assert (read.schema.scale, read.schema.time_format) == ((1, 5), "day first")
    assert read.events["time"].max() - read.events["time"].min() == 12 * 86_400


def test_the_fingerprint_follows_the_files_and_the_options(tmp_path):
    path = written(tmp_path, "log.csv", CSV)
    prints = [plan.plan_scan(path, ReadOptions(**options)).fingerprint for options in ({}, {}, {"unrated": 1})]
    path.write_text(CSV + "u,i,1,1700000000,\n")
    assert prints[0] == prints[1]
    assert len({*prints, plan.plan_scan(path, ReadOptions()).fingerprint}) == 3


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("damage", [lambda packed: b"\xff" + packed[1:], lambda packed: packed[:-9]])
def test_a_damaged_second_stream_is_not_dropped(packer, damage, tmp_path):
    pack = PACKERS[packer]
    with pytest.raises(InputError, match="cut short or damaged"):
        built(tmp_path, pack(b"user,item\na,1\n") + damage(pack(b"b,2\nc,3\n")))


def test_a_packed_file_is_streamed_or_refused_but_never_held(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_BYTES", 2**22)
    monkeypatch.setattr(limits, "ROW_BYTES", 2**22)
    rows = written(
        tmp_path, "rows.gz", gzip.compress(b"user,item\n") + gzip.compress((b"a" * 507 + b",item\n") * 2048) * 80
    )
    line = written(tmp_path, "line.gz", gzip.compress(b"user,item\n") + gzip.compress(b"a" * 2**20) * 80)
    scan = plan.plan_scan(rows, ReadOptions())
    scan = replace(scan, reading=replace(scan.reading, block_bytes=2**21))
    tracemalloc.start()
    try:
        assert sum(len(frame) for frame, _ in read_piece(scan, scan.pieces[0])) == 2048 * 80
        with pytest.raises(InputError, match="in a row"):
            scanned(line)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
    with pytest.raises(InputError, match="when unpacked"):
        read_table(rows)
