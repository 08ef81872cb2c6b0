"""Folders and globs give the same files on disk and on S3."""

import gzip
import os
import threading

import polars as pl
import pytest

from dwpz.errors import InputError
from dwpz.io.formats.tables import read_table
from dwpz.io.locations import bucket_and_key
from dwpz.io.scan import sample
from tests.data.helpers import written
from tests.reading.helpers import parquet, scanned


@pytest.fixture(params=["disk", "S3"])
def place(request, tmp_path):
    """`place(files)` is a folder that holds them."""
    root = f"{request.getfixturevalue('bucket')}/in" if request.param == "S3" else f"{tmp_path}/in"

    def put(files):
        for name, content in files.items():
            if request.param == "S3":
                bucket, key = bucket_and_key(f"{root}/{name}")
                bucket.put(key, content.encode() if isinstance(content, str) else content)
            else:
                written(tmp_path, f"in/{name}", content)
        return root

    return put


def one(user):
    return f"user,item\n{user},1\n"


def test_globs(place):
    names = {"a.csv": "a", "x/b.csv": "b", "x/y/c.csv": "c", "_temporary/0/d.csv": "d", "x/e.txt": "e"}
    root = place({name: one(user) for name, user in names.items()})
    for pattern, users in {
        "*.csv": "a",
        "**/*.csv": "abc",
        "*/*.csv": "b",
        "x/**": "bec",
        "x": "bec",
        "": "abec",
    }.items():
        assert "".join(read_table(f"{root}/{pattern}").frame["user"]) == users


def test_what_spark_leaves_in_a_folder(place):
    frame = pl.DataFrame({"user": ["a"], "item": ["1"]})
    root = place(
        {
            "_SUCCESS": "",
            "day=2024-05-01_$folder$": "",
            "day=2024-05-01/0.parquet": b"",
            "day=2024-05-01/1.parquet": parquet(frame.clear()),
            "day=2024-05-01/2.csv.gz": gzip.compress(b""),
            "day=2024-05-01/3.parquet": parquet(frame),
            "day=__HIVE_DEFAULT_PARTITION__/0.parquet": parquet(frame),
        }
    )
    assert scanned(root).rows("time") == [(None,), (1_714_521_600,)]


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")])
def test_a_table_with_deleted_files_is_refused_by_name(place, log, kind):
    root = place({log: "{}", "day=1/part-0.csv": one("a")})
    for source in root, f"{root}/**/*.csv", f"{root}/day=1":
        with pytest.raises(InputError, match=f"{kind} table"):
            read_table(source)


def test_one_large_file_is_read_in_ranges(place, monkeypatch):
    monkeypatch.setattr(sample, "PIECE_ROWS", 100)
    read = scanned(place({"a.csv": "user,item\n" + "".join(f"u,{n}\n" for n in range(300))}) + "/a.csv")
    assert (len(read.scan.pieces), sorted(read.events["item"].cast(int))) == (3, list(range(300)))


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[one("a")], daemon=True).start()
    assert scanned(pipe).rows("user") == [("a",)]
