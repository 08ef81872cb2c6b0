"""Whatever our own parsers are given, they give a result or an InputError."""

import os
from contextlib import suppress

import numpy as np
import polars as pl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dwpz.data.ids import text_array
from dwpz.data.items.columns import as_numbers
from dwpz.data.items.matching import match_titles
from dwpz.data.log import Catalogue
from dwpz.data.queries.pairs import read_ids, read_pairs
from dwpz.errors import InputError
from dwpz.io.formats.tables import read_table
from dwpz.io.schema.times import order_of, read_times, unit_of
from tests.data.helpers import written
from tests.reading.helpers import built
from tests.reading.test_histories import history_reader

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "50")),
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
NAMES = [
    *("user", "item", "rating", "date", "time", "event", "qty", "title", "year", "id", "order_id", "event_id", "tag"),
    *("genres", "0", "1", "2", "index", "V1", "^a$", "*", "É", "items", "count", "position", ""),
]
WORDS = [
    *("1", "2", "0", "-1", "4.5", "99", "1e400", "nan", "a", "b", "view", "refund", "yes", "Total", "-", "$", "(kg)"),
    *("#", "[1,2]", "[]", "1|2", "{}", "17.0", "9.7E+12", "٣", "²", "\\", '\\"', "'", "", " ", '"', '"x\ny"'),
    *("2024-05-01", "01/02/2024", "13/02/24 8:30", "08:30", "45413", "1700000000", "Up (2009)"),
]
CELLS = st.sampled_from(WORDS)


@st.composite
def tables(draw, likely):
    header = draw(st.sampled_from([[], likely, likely])) + draw(st.lists(st.sampled_from(NAMES), max_size=3))
    width = len(header) or draw(st.integers(1, 5))
    columns = [st.sampled_from(draw(st.lists(CELLS, min_size=1, max_size=3))) for _ in range(width)]
    rows = draw(st.lists(st.tuples(*columns), max_size=5)) + draw(st.lists(st.lists(CELLS, max_size=4), max_size=1))
    separator = draw(st.sampled_from([",", ",", ";", "\t", " ", "::"]))
    return "\n".join(separator.join(row) for row in [header, *rows])


@seeded
@given(tables(["user", "item"]), st.booleans())
def test_logs(tmp_path, content, skip):
    with suppress(InputError):
        first = built(tmp_path, content, skip_bad_rows=skip)
        assert not first.events["item"].has_nulls()
        assert built(tmp_path, content, skip_bad_rows=skip, stored=first, append=True).events.equals(first.events)


@seeded
@given(tables(["item"]))
def test_item_tables(tmp_path, content):
    with suppress(InputError):
        read = built(
            tmp_path, "user,item\na,1\n", "item\n1\n", content, stored=built(tmp_path, "user,item\na,1\n"), append=True
        )
        assert all(len(column.values) == len(read.items.ids) for column in read.columns)


@seeded
@given(tables(["item", "rating"]) | tables(["title"]))
def test_questions(tmp_path_factory, content):
    folder = tmp_path_factory.getbasetemp()
    for read in read_ids, read_pairs:
        with suppress(InputError):
            read(written(folder, "question.csv", content))
    with suppress(InputError):
        history_reader(folder)(content)


@seeded
@given(
    st.sampled_from([b"", b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b'{"', b'[{"', b"{'"]),
    st.binary(max_size=30),
)
def test_bytes(tmp_path, start, rest):
    with suppress(InputError):
        built(tmp_path, start + rest)


PIECES = [*"01-/.:,TZ+٣é% ", "12", "13", "31", "24", "2024", "0001", "99999", "1e18", "May", "Mon", "PM", "UTC", "th"]
TIMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join)


@seeded
@given(st.lists(TIMES, min_size=1, max_size=4), st.none() | st.text("%dmYHz.f3:/ -+", max_size=6))
def test_times(cells, time_format):
    table = read_table(pl.DataFrame({"time": cells, "item": "1"}))
    order_of(table.frame["time"])
    assert len(as_numbers(table.frame["time"], False, serials=True)) == len(cells)
    with suppress(InputError):
        assert read_times(table, "time", time_format, unit_of(table.frame["time"])).drop_nulls().is_finite().all()


_PARTS = [*"()[],:-&é道\n ", "1999", "The", "a.k.a.", "Up", "19٣٣"]
TITLES = st.lists(st.sampled_from(_PARTS), max_size=7).map("".join)


@seeded
@given(st.lists(TITLES, min_size=1, max_size=4), st.lists(TITLES, min_size=1, max_size=3))
def test_titles(titles, asked):
    catalogue = Catalogue(text_array(titles), text_array(titles), np.zeros(len(titles)), np.ones(len(titles), bool))
    found = match_titles(catalogue, (), pl.Series(asked), pl.Series([None] * len(asked), dtype=pl.Float64))
    assert ((found >= -1) & (found < len(titles))).all()
