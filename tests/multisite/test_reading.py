"""What a grouped table becomes, and what is refused."""

import logging

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz import DwpzError
from dwpz.data.grouped.reading import read_grouped
from dwpz.data.grouped.table import Roles
from dwpz.store.sites import load_table
from dwpz.store.store import Store
from tests.multisite.helpers import clinic_table

TABLE = clinic_table()
ROLES = {"set_column": "site", "label_column": "grade"}


def read(table, sets="site", label="grade", ids=None, group=None, kinds=()):
    return read_grouped(table, Roles(sets, label, ids, group), dict(kinds))


def kinds_of(table):
    return {column.name: "number" if column.categories is None else "category" for column in table.features.columns}


def test_each_row_keeps_its_set_label_and_features(tmp_path, caplog):
    lines = [
        "Site,x,smoker,scan_id,sick",
        *(f"{'007' if n % 2 else '7'},{n},yes,s{n},{n % 3 or ''}" for n in range(1, 13)),
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    table = read(tmp_path / "t.csv", "site", "sick")
    assert "left out 4 row(s) with no sick" in caplog.text
    assert kinds_of(table) == {"x": "number", "smoker": "category"}
    rows = zip(table.set_names[table.sets], table.columns()["x"], np.array(table.classes)[table.labels], strict=True)
    expected = {str(n): ("007" if n % 2 else "7", n, str(n % 3)) for n in range(1, 13) if n % 3}
    assert dict(zip(table.row_ids, rows, strict=True)) == expected


def test_the_snapshot_depends_on_the_order_of_neither_columns_nor_rows(tmp_path):
    tables = TABLE, TABLE.select(TABLE.columns[::-1]).reverse(), TABLE.with_columns(age=pl.col("age").round())
    one, turned, other = (
        dwpz.ingest(table, store=tmp_path / str(at), id_column="visit", **ROLES).snapshot
        for at, table in enumerate(tables)
    )
    assert one == turned != other


def test_a_label_that_may_be_a_gap_is_pointed_out(caplog):
    read(TABLE.with_columns(pl.col("grade").replace("mild", "NA")))
    assert "Taking 'NA' for a class" in caplog.text


def test_kinds_can_be_given():
    table = read(TABLE, ids="visit", kinds={"patient": "category", "age": "ignore"})
    assert kinds_of(table) == {"patient": "category", "ward": "category", "dose": "number"}


@pytest.mark.parametrize(
    ("labels", "continuous"),
    [
        (pl.col("age"), True),
        (pl.col("age").round(), True),
        (pl.col("dose").round(1), True),
        ((pl.col("age") / 5).round() / 10, True),
        (pl.col("patient") % 26, False),
        (pl.col("patient") % 10 / 2, False),
        (pl.col("patient") % 3 * 100, False),
    ],
)
def test_a_continuous_label_is_refused_but_grades_and_codes_are_not(labels, continuous):
    table = TABLE.with_columns(grade=labels)
    if continuous:
        with pytest.raises(DwpzError, match=r"label column 'grade' of .* is continuous"):
            read(table)
    else:
        assert len(read(table).classes) == table["grade"].n_unique()


def test_numbers_can_be_declared_classes():
    table = TABLE.with_columns(grade=pl.col("age").round())
    assert len(read(table, kinds={"grade": "category"}).classes) == table["grade"].n_unique()


def test_appended_rows_are_added_or_replace_by_id(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    whole = dwpz.ingest(TABLE, store=tmp_path / "whole", id_column="visit", **ROLES)
    mistaken = TABLE.head(200).with_columns(ward=pl.when(pl.col("visit") == "v199").then(pl.lit("z")).otherwise("ward"))
    dwpz.ingest(mistaken, store=tmp_path / "parts", id_column="visit", **ROLES)
    assert (
        dwpz.ingest(TABLE[190:].select(TABLE.columns[::-1]), store=tmp_path / "parts", append=True).snapshot
        == whole.snapshot
    )
    assert "180 row(s) are new, 1 correct a stored row, and 9 were stored already" in caplog.text
    with pytest.raises(DwpzError, match="no column 'dose'"):
        dwpz.ingest(TABLE.drop("dose"), store=tmp_path / "parts", append=True)
    with pytest.raises(DwpzError, match="ingested without --group-column"):
        dwpz.ingest(TABLE, store=tmp_path / "parts", append=True, group_column="patient")


@pytest.mark.parametrize("measured", [True, False])
def test_rows_without_ids_are_never_counted_twice_in_silence(tmp_path, caplog, measured):
    table = TABLE.select("site", "grade", "ward", *["age"] * measured)

    def append(rows):
        return dwpz.ingest(table[rows], store=tmp_path, append=True, **ROLES)

    assert [append(rows).ratings for rows in (slice(140), slice(140, 200), slice(140, 200), slice(300))] == [
        140,
        200,
        200,
        300,
    ]
    last = append(slice(290, 380))
    assert last.ratings == (380 if measured else 390)
    assert ("equal to stored ones" in caplog.text) != measured
    assert load_table(Store.open(tmp_path), last.snapshot).row_ids.tolist() == list(
        map(str, range(1, last.ratings + 1))
    )


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (TABLE, ("hospital", "grade"), "no column 'hospital'"),
        (TABLE, ("site", "site"), "a column of their own"),
        (TABLE, ("site", "visit"), "380 different labels"),
        (TABLE, ("site", "grade", "patient"), "row 2: '0' in column 'patient' names an earlier row"),
        (TABLE, ("dose", "grade"), "the empty cell in column 'dose'"),
        (TABLE, ("site", "grade", None, None, {"ward": "text"}), "cannot be 'text'"),
        (TABLE, ("site", "grade", None, None, {"site": "category"}), "it is no feature"),
        (TABLE.filter(pl.col("grade") == "mild"), ("site", "grade"), "only the label 'mild'"),
        (TABLE.clear(), ("site", "grade"), "no labels"),
        (TABLE.select("site", "grade", "visit"), ("site", "grade"), "no column of numbers or categories"),
        (TABLE.with_columns(AGE="age"), ("site", "grade"), "differ only in letter case"),
    ],
)
def test_bad_tables_are_refused(table, arguments, message):
    with pytest.raises(DwpzError, match=message):
        read(table, *arguments)
