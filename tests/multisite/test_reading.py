"""What a grouped table becomes, and what is refused."""

import polars as pl
import pytest

from dwpz import DwpzError
from dwpz.data.grouped import build_grouped_snapshot
from tests.multisite.helpers import clinic_table

TABLE = clinic_table()


def test_each_row_keeps_its_set_label_and_features(tmp_path, caplog):
    lines = [
        "Site,x,smoker,scan_id,sick",
        *(f"{'007' if n % 2 else '7'},{n},yes,s{n},{n % 3 or ''}" for n in range(1, 13)),
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    snapshot = build_grouped_snapshot(tmp_path / "t.csv", "site", "sick")
    data, rows = snapshot.data, snapshot.data.ratings
    assert "left out 4 row(s) with no sick" in caplog.text
    assert [(column.name, column.kind) for column in snapshot.columns] == [("x", "number"), ("smoker", "category")]
    found = {
        snapshot.ids.items[row]: (snapshot.ids.users[owner], snapshot.columns[0].values[row], data.classes[int(label)])
        for owner, row, label in zip(rows.owners, rows.columns, rows.values, strict=True)
    }
    assert found == {str(n): ("007" if n % 2 else "7", n, str(n % 3)) for n in range(1, 13) if n % 3}


def test_a_label_that_may_be_a_gap_is_pointed_out(caplog):
    build_grouped_snapshot(TABLE.with_columns(pl.col("grade").replace("mild", "NA")), "site", "grade")
    assert "Taking 'NA' for a class" in caplog.text


def test_kinds_can_be_given():
    snapshot = build_grouped_snapshot(TABLE, "site", "grade", "visit", None, {"patient": "category", "age": "ignore"})
    kinds = {column.name: column.kind for column in snapshot.columns}
    assert kinds == {"patient": "category", "ward": "category", "dose": "number"}


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (TABLE, ("hospital", "grade"), "no column 'hospital'"),
        (TABLE, ("site", "site"), "a column of their own"),
        (TABLE, ("site", "age"), "380 different labels in column 'age'"),
        (TABLE, ("site", "grade", "patient"), "row 2: '0' in column 'patient' names an earlier row"),
        (TABLE, ("dose", "grade"), "the empty cell in column 'dose'"),
        (TABLE, ("site", "grade", None, None, {"ward": "text"}), "cannot be 'text'"),
        (TABLE, ("site", "grade", None, None, {"grade": "category"}), "it is no feature"),
        (TABLE.filter(pl.col("grade") == "mild"), ("site", "grade"), "only the label 'mild'"),
        (TABLE.clear(), ("site", "grade"), "no labels"),
        (TABLE.select("site", "grade", "visit"), ("site", "grade"), "no column of numbers or categories"),
        (TABLE.with_columns(AGE="age"), ("site", "grade"), "differ only in letter case"),
    ],
)
def test_bad_tables_are_refused(table, arguments, message):
    with pytest.raises(DwpzError, match=message):
        build_grouped_snapshot(table, *arguments)
