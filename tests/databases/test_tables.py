"""Queries and table replacement, on SQLite and on a real PostgreSQL server."""

import sqlite3
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import polars as pl
import pytest

from dwpz.errors import InputError
from dwpz.io.databases import delete_users, has_table, read_query, reading, replace_table
from dwpz.io.locations import redacted
from tests.databases.helpers import sql
from tests.servers import PASSWORD

LISTS = pl.DataFrame({"user": ["007", "7", "NA"], "rank": pl.Series([1, 2, 3], dtype=pl.UInt32), "score": 0.5})
ROWS = [("007", 1, 0.5), ("7", 2, 0.5), ("NA", 3, 0.5)]


def test_sqlite_streams_columns_whose_type_changes_late(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_SQLITE_ROWS_AT_ONCE", 2)
    rows = [(1, None), (2, None), (3, None), ("007", 4.5), (b"\xff\x01", 2**62 + 1)]
    with sqlite3.connect(tmp_path / "a b#1.db") as connection:
        connection.execute("CREATE TABLE t (id, late)")
        connection.executemany("INSERT INTO t VALUES (?, ?)", rows)
    frames = list(read_query(f"sqlite:///{tmp_path}/a b#1.db", "SELECT * FROM t -- all of it\n;"))
    assert len(frames) == 3
    assert pl.concat(frames).rows()[2:] == [("3", None), ("007", "4.5"), ("ff01", str(2**62 + 1))]


def test_postgresql_types_arrive_with_their_meaning(postgresql):
    sql(postgresql, "CREATE TYPE mood AS ENUM ('view', 'purchase')")
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    values = {
        f"'{uuid}'::uuid": uuid,
        "17850.00::numeric": "17850.00",
        "'view'::mood": "view",
        "'007'::char(5)": "007",
        "'[1]'::jsonb": "[1]",
        "9007199254740993": 9007199254740993,
        "'2024-03-01'::date": date(2024, 3, 1),
        "'2024-03-01 10:00'::timestamp": datetime(2024, 3, 1, 10),
        "ARRAY[1.5]": ["1.5"],
        "NULL": None,
    }
    [frame] = read_query(postgresql, "SELECT " + ", ".join(f"{value} AS v{at}" for at, value in enumerate(values)))
    assert list(frame.row(0)) == list(values.values())


def test_postgresql_streams_and_a_late_error_is_a_message(postgresql):
    frames = read_query(
        postgresql, "SELECT repeat('x', 1000) AS wide, 1 / (40000 - n) FROM generate_series(1, 40000) n"
    )
    assert 0 < len(next(frames)) < 40_000
    with pytest.raises(InputError, match="division by zero"):
        list(frames)


def test_bad_queries_are_explained_and_change_nothing(database):
    replace_table([LISTS], database, "t")
    [nothing] = read_query(database, "WITH inner_rows AS (SELECT * FROM t) SELECT * FROM inner_rows WHERE rank > 9")
    assert nothing.shape == (0, 3)
    for query, message in [
        ("SELECT * FROM absent", "absent"),
        ("SELECT * FROM t a JOIN t b ON a.rank = b.rank", "two columns named 'user'"),
        ("DELETE FROM t RETURNING *", "syntax error"),
        (None, "needs a query"),
    ]:
        with pytest.raises(InputError, match=message):
            list(read_query(database, query))
    assert sql(database, "SELECT * FROM t") == ROWS


def test_readers_see_the_old_table_until_the_new_one_is_whole(database):
    assert not has_table(database, "lists")
    assert replace_table([LISTS[:1], LISTS[1:]], database, "lists") == 3

    def failing():
        yield LISTS[:1]
        assert sql(database, "SELECT * FROM lists") == ROWS
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        replace_table(failing(), database, "lists")
    assert sql(database, "SELECT * FROM lists") == ROWS
    replace_table([LISTS.select("user", p_like=float("nan"))], database, "lists")
    assert sql(database, "SELECT * FROM lists") == [(user, None) for user in LISTS["user"]]
    assert replace_table([LISTS.clear()], database, "lists") == 0 and has_table(database, "lists")


def test_a_refill_keeps_indexes_and_views_and_is_undone_if_one_objects(database):
    sql(database, 'CREATE TABLE lists ("user" varchar(20), rank integer, score real)')
    sql(database, 'CREATE UNIQUE INDEX once ON lists ("user")')
    sql(database, "CREATE VIEW shown AS SELECT * FROM lists")
    replace_table([LISTS], database, "lists")
    with pytest.raises(InputError, match=r"(?i)unique"):
        replace_table([LISTS[:1], LISTS[:1]], database, "lists")
    assert sql(database, "SELECT * FROM shown") == ROWS


def test_exports_at_the_same_moment_leave_one_of_them(database):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: replace_table([LISTS], database, "lists"), range(8)))
    assert sql(database, "SELECT * FROM lists") == ROWS


@pytest.mark.parametrize("name", ['x"; DROP TABLE orders; --', "My Lists", "select", "no_schema.lists", "a?$1%s'"])
def test_names_of_tables_and_columns_stay_names(database, name):
    replace_table([LISTS], database, "orders")
    for _ in range(2):
        replace_table([LISTS.rename({"score": name})], database, name)
    [frame] = read_query(database, 'SELECT * FROM "{}"'.format(name.replace('"', '""')))
    assert frame.columns == ["user", "rank", name] and len(frame) == 3
    assert sql(database, "SELECT * FROM orders") == ROWS


def test_postgresql_takes_a_schema_and_refuses_a_name_that_it_would_shorten(postgresql):
    sql(postgresql, "CREATE SCHEMA site")
    replace_table([LISTS], postgresql, "site.lists")
    assert sql(postgresql, "SELECT * FROM site.lists") == ROWS
    with pytest.raises(InputError, match="63 bytes"):
        replace_table([LISTS], postgresql, "x" * 64)


def test_a_password_works_however_it_is_given(postgresql, monkeypatch):
    place = postgresql.rpartition("@")[2]
    assert not has_table(f"postgresql+psycopg://shop:{PASSWORD}@{place}", "t")
    assert not has_table(f"postgres://{place}?user=shop&password={postgresql.split(':')[2].split('@')[0]}", "t")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert not has_table(f"postgresql://shop@{place}", "t")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://shop:hunter2@{}",
        "postgresql://shop:a@hunter2/%zz?hunter2@{}?unknown=1",
        "postgresql://shop@{}?password=hunter2%zz",
        "postgresql://shop@{}?password=a&hunter2",
        "postgresql://shop:hunter2@[{}",
        "mysql://shop:hunter2@{}",
        "sqlite://shop:hunter2@{}",
    ],
)
def test_no_failure_shows_the_password(postgresql, url):
    url = url.format(postgresql.rpartition("@")[2])
    with pytest.raises(InputError) as failure:
        list(read_query(url, "SELECT 1"))
    assert "hunter2" not in "".join(traceback.format_exception(failure.value)) + redacted(url)


def test_reading_makes_no_sqlite_file(tmp_path):
    with pytest.raises(InputError, match="no SQLite file"):
        list(read_query(f"sqlite:///{tmp_path}/typo.db", "SELECT 1"))
    assert not list(tmp_path.iterdir())


def test_users_are_deleted_by_their_exact_ids_and_other_tables_are_left_alone(database):
    rows = pl.DataFrame({"user": ["7", "007", "o'x", "7"]})
    for table, frame in {"lists": rows, "empty": rows.clear(), "other": rows.rename({"user": "item"})}.items():
        replace_table([frame], database, table)
    for table in "lists", "empty", "other", "absent":
        delete_users(database, table, lambda users: users.filter(user="007"))
    assert pl.concat(read_query(database, "SELECT * FROM lists")).rows() == [("007",)]
    assert len(pl.concat(read_query(database, "SELECT * FROM other"))) == 4
