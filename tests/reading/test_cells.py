"""Ids, times and text come out the same from every type and encoding; bad rows can be left out."""

import io
import json
import uuid
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dwpz.data.ids import find_ids, text_array
from dwpz.data.queries.pairs import read_ids
from dwpz.errors import InputError
from dwpz.io.ids import id_text, spelling_of, spellings
from tests.data.helpers import written
from tests.reading.helpers import built, columns_of, ratings_of, scanned, sheet

UUID = uuid.UUID("00112233-4455-4677-8899-aabbccddeeff")
MAY_DAY = 1_714_521_600


def arrow(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


WHOLE = {
    "CSV": "user,item\n17001.0,100.000\n",
    "NumPy": "user,item\n1.700100000000000000e+04,1.000000000000000000e+02\n",
    "DECIMAL": arrow(user=pa.array([Decimal(17001)], pa.decimal128(38, 10)), item=pa.array([Decimal(100)])),
    "floats": arrow(user=pa.array([17001], pa.float32()), item=[100.0]),
    "JSON Lines": '{"user": 17001.0, "item": "100.0"}\n',
    "JSON array": '[{"user": 17001.0, "item": 1e2}]',
    "xlsx": sheet([["user", "item"], [17001.0, 100]]),
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_whole_number_is_one_id_in_every_form(form, tmp_path):
    assert ratings_of(built(tmp_path, WHOLE[form])) == {("17001", "100"): 1}
    assert read_ids(tmp_path / "ratings.csv").to_list() == ["100"]


def test_ids_from_python():
    given = [17001, 17001.0, " 17001 ", "17001.00", Decimal("17001.0000"), Decimal("1.7001E4"), np.float32(17001)]
    assert {id_text(each) for each in given} == {"17001"}
    assert scanned(pd.DataFrame({"user": [*given, np.int8(8), UUID], "item": 1})).events[
        "user"
    ].unique().sort().to_list() == [str(UUID), "17001", "8"]
    assert [id_text(each) for each in ("007", "007.0", "1.10", UUID, UUID.bytes)] == [
        "007",
        "007.0",
        "1.10",
        *[str(UUID)] * 2,
    ]
    with pytest.raises(InputError, match="too large"):
        id_text(2.0**60)


def test_a_store_that_holds_decimals_is_still_found():
    assert spellings(17001) == ["17001", "17001.0"]
    assert find_ids(text_array(["17001.0", "5"]), ["17001", "5.0", "6"]).tolist() == [0, 1, -1]
    assert [spelling_of(pl.Series(ids)) for ids in (["1", "x"], ["1.0", "x"], ["1", "1.0"])] == [
        "plain",
        "decimal",
        "written",
    ]


def test_beside_other_fractions_a_decimal_is_a_name(tmp_path):
    assert built(tmp_path, "user,item\na,2.0\na,2.1\na,2.10\n").items.ids.to_list() == ["2.0", "2.1", "2.10"]


@pytest.mark.parametrize(
    "content",
    [
        arrow(user=pa.array([2.0**24 + 2], pa.float32()), item=[1]),
        arrow(user=[2.0**53 + 2], item=[1]),
        arrow(user=[1], item=[[2.0**60]]),
        '[{"user": 1234567890123456789.0, "item": 1}]',
        '{"user": 1.2345678901234567e18, "item": 1}\n',
        "user,item\n9007199254740994.0,1\n",
    ],
)
def test_a_float_too_large_to_be_exact_is_no_id(content, tmp_path):
    with pytest.raises(InputError, match="rounded"):
        built(tmp_path, content)


def test_long_integers_beside_a_float_stay_exact(tmp_path):
    records = [{"user": 2**60 + 1, "item": 1}, {"user": 12.0, "item": 1}]
    for content in json.dumps(records), "\n".join(map(json.dumps, records)):
        assert built(tmp_path, content).rows("user") == [(str(2**60 + 1),), ("12",)]


def test_any_type_of_parquet_column(tmp_path):
    others = {
        "blob": [b"\xff\x00"],
        "sizes": pa.array([[("s", b"\xff")]], pa.map_(pa.string(), pa.binary())),
        "extra": pa.array(['{"a": 1}'], pa.json_()),
        "nested": [[{"a": b"\xfe", "b": [1]}]],
        "nothing": [None],
        "wait": pa.array([5], pa.duration("s")),
    }
    month = pa.Table.from_pandas(pd.DataFrame({"date": pd.period_range("2024-05", periods=1, freq="M")}))["date"]
    events = arrow(user=pa.array([UUID.bytes], pa.uuid()), item=[b"sku-1"], rating=[4], date=month, **others)
    read = built(tmp_path, events, arrow(item=["sku-1"], **others))
    assert read.rows("user", "item", "time") == [(str(UUID), "sku-1", MAY_DAY)]


@pytest.mark.parametrize(
    ("header", "cells", "seconds"),
    [
        ("date", ["01-May-24"], 0),
        ("date", ["1 May 24 08:30"], 30_600),
        ("date", ["May 1st, 2024"], 0),
        ("timestamp", [45_413], 0),
        ("time", [45_413.5], 43_200),
        ("date", [20_240_501], 0),
        ("created_at", ["2024-05-01 04:30:00 -0400"], 30_600),
        ("date,time", [date(2024, 5, 1), time(8, 30)], 30_600),
        ("order_date,order_time", ["2024-05-01", "8:30 PM"], 73_800),
        ("day,time", [datetime(2024, 5, 1), "12:00:01 am"], 1),
    ],
)
def test_times_in_a_spreadsheet(header, cells, seconds, tmp_path):
    read = built(tmp_path, sheet([["user", "item", *header.split(",")], ["a", "x", *cells]]))
    assert (read.rows("time"), read.schema.dates_only) == ([(MAY_DAY + seconds,)], not seconds)


def test_a_time_of_day_without_a_date_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'08:30:00' .* has no date"):
        built(tmp_path, sheet([["user", "item", "time"], ["a", "x", time(8, 30)]]))
    with pytest.raises(InputError, match=r"row 3: '08:30:00' .* is not a time"):
        built(tmp_path, sheet([["user", "item", "time"], ["a", "x", date(2024, 5, 1)], ["a", "x", time(8, 30)]]))


@pytest.mark.parametrize(
    "cells", [["1995-01-01", "1954-07-02"], ["01-Jan-95", "02-Jul-54"], [34_700, 19_907], [19_950_101, 19_540_702]]
)
def test_a_release_date_is_a_date_and_gives_the_year(cells, tmp_path):
    read = built(tmp_path, "user,item\na,1\n", "item,release_date\n1,{}\n2,{}\n".format(*cells))
    assert columns_of(read) == {"release_date": ("number", [1995, 1954 + 182 / 365]), "year": ("number", [1995, 1954])}
    assert [column.form for column in read.columns] == ["date", "plain"]


TITLES = {
    "cp1251": ["Старый маяк", "Дорога на север"],
    "shift_jis": ["古い灯台のうた", "北へ向かう道"],
    "gbk": ["古老的灯塔", "向北的道路"],
    "big5": ["古老的燈塔", "向北的道路"],
    "euc_kr": ["오래된 등대", "북쪽으로 가는 길"],
    "cp1252": ["£5 gift", "Tin"],
    "cp1250": ["Stará łódź", "Příliš tichá"],
    "mac_roman": ["Café désert", "Über Nacht"],
    "utf-16-le": ["Café", "道"],
}


@pytest.mark.parametrize("encoding", TITLES)
def test_encodings(encoding, tmp_path, caplog):
    filler = "".join(f"x{n},Plain words that say nothing of any encoding\n" for n in range(6000))
    items = ("item,title\n" + filler + "y,{}\nz,{}\n".format(*TITLES[encoding])).encode(encoding)
    given = encoding if encoding in ("cp1250", "mac_roman", "utf-16-le") else None
    assert built(tmp_path, "user,item\né,y\n", items, encoding=given).items.titles[-2:].tolist() == TITLES[encoding]
    assert ("is not Unicode, and is read as" in caplog.text) == (encoding != "utf-16-le")


def test_a_wrong_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="--encoding klingon is not known"):
        built(tmp_path, "user,item\na,1\n", encoding="klingon")
    with pytest.raises(InputError, match=r"row 2: the bytes e9 are not ascii"):
        built(tmp_path, b"user,item\na,\xe9\n", encoding="ascii")


def test_a_few_bad_rows_are_listed_and_many_are_refused(tmp_path, caplog):
    good = "".join(f"a,{n},{1 + n % 5},2024-05-01\n" for n in range(200))
    bad = [
        "=b,9.78E+12,4,2024-05-01",
        "b,1,five,2024-05-01",
        "b,2,4,soon",
        "b,3",
        'b,"4"x,4,2024-05-01',
        "b,5,55,2024-05-01",
    ]
    content, items = "user,item,rating,date\n" + good + "\n".join(bad), "item,size\n1,1\n2,2\n3,3\n9.7E+12,4\n"
    read = built(tmp_path, content, items, skip_bad_rows=True)
    assert (len(read.events), read.schema.scale, len(read.items.ids)) == (200, (1, 5), 200)
    listing = pl.read_csv("ratings.bad-rows.csv")
    assert listing.select("row", "text").rows() == list(enumerate(["'" + bad[0], *bad[1:]], 202))
    assert "Left out 6 bad row(s)" in caplog.text
    assert pl.read_csv("items0.bad-rows.csv")["row"].to_list() == [5]
    with pytest.raises(InputError, match=r"at least 17 bad rows.*row 202"):
        built(tmp_path, content + "\nb,3" * 11, skip_bad_rows=True)
    written(tmp_path, "parts/a.csv", "user,item\na,1\n")
    written(tmp_path, "parts/a.bad-rows.csv", listing.write_csv())
    assert len(scanned(tmp_path / "parts").events) == 1


def test_a_time_format_is_pythons_and_holds_for_typed_numbers(tmp_path):
    fraction = built(tmp_path, "user,item,time\na,1,01/05/24 00:00:01.5\n", time_format="%d/%m/%y %H:%M:%S.%f")
    assert fraction.rows("time") == [(MAY_DAY + 1.5,)]
    days = pl.DataFrame({"user": pl.int_range(60_000, eager=True), "item": 1, "date": 240_501})
    assert scanned(days, time_format="%y%m%d").events["time"].unique().to_list() == [MAY_DAY]
    with pytest.raises(InputError, match=r"row 3: '2024' .* is not a time"):
        built(tmp_path, "user,item,date\na,1,2024-05-01\na,2,2024\n")
