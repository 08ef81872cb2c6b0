"""Inputs and outputs on S3, against moto's server on loopback."""

import polars as pl
import pytest

import dwpz
from dwpz.errors import InputError
from dwpz.io.export import write_table
from dwpz.io.formats.tables import read_table


@pytest.fixture
def url(bucket):
    return bucket


def test_objects_folders_and_globs(url):
    for name, user in (
        ("parts/a.csv", "007"),
        ("parts/b.parquet", "7"),
        ("parts/_temporary/c.csv", "x"),
        ("parts2.csv", "y"),
    ):
        write_table(pl.DataFrame({"user": [user], "item": "1"}), f"{url}/{name}")
    for source, users in ("parts/a.csv", ["007"]), ("parts/", ["007", "7"]), ("parts/*.parquet", ["7"]):
        assert read_table(f"{url}/{source}").frame["user"].to_list() == users
    with pytest.raises(InputError, match="no file at"):
        read_table(f"{url}/absent.csv")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pl.DataFrame({"user": ["1"]}), f"{url}-absent/out.csv")


def test_s3_and_disk_give_the_same_snapshot(url, tmp_path):
    snapshots = set()
    for root in url, tmp_path:
        dwpz.synth(root, 10, 10, 40)
        for _ in range(2):
            snapshots.add(
                dwpz.ingest(f"{root}/ratings.csv", f"{root}/items.csv", store=f"{root}/store", append=True).snapshot
            )
    assert len(snapshots) == 1


def test_credentials_in_a_url_are_refused_and_not_repeated():
    with pytest.raises(InputError, match="must not carry credentials") as refusal:
        read_table("s3://key:hunter2@bucket/ratings.csv")
    assert "hunter2" not in str(refusal.value)
