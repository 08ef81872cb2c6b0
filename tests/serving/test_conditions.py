from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwpz.data.ids import text_array
from dwpz.data.log import Column
from dwpz.data.queries.attributes import as_year
from dwpz.data.queries.conditions import meeting
from dwpz.errors import InputError

DATES = [as_year(datetime.fromisoformat(day)) for day in ("1994-12-31", "1995-01-01", "1995-12-31T18:00")]
COLUMNS = (
    Column("Genres", "list", text_array(["Comedy|Drama", "Dark Comedy", "Horror", ""])),
    Column("year", "number", np.array([1989, 1990, 2001, np.nan])),
    Column("plot", "text", text_array(["a (new) hope", "x=y", "Hopeless", ""])),
    Column("released", "number", np.array([*DATES, np.nan]), "date"),
    Column("stock", "number", np.array([1, 0, 1, np.nan]), "truth"),
    Column("status", "category", text_array([""] * 4)),
)


@pytest.mark.parametrize(
    ("condition", "items"),
    [
        ("genres=Comedy", [0]),
        (" GENRES == dark comedy ", [1]),
        ("genres=Drama|Horror", [0, 2]),
        ("genres!=Drama|Horror", [1, 3]),
        ("genres!=Western", [0, 1, 2, 3]),
        ("genres~comedy", [0, 1]),
        ("plot~(new", [0]),
        ("plot=x=y", [1]),
        ("year>=1990", [1, 2]),
        ("year>1990", [2]),
        ("year<1990", [0]),
        ("year<=1990", [0, 1]),
        ("year=1989|2001.0", [0, 2]),
        ("year!=1990", [0, 2, 3]),
        ("year>=1990-01-01", [1, 2]),
        ("released>=1995", [1, 2]),
        ("released=1995", [1, 2]),
        ("released<=1995", [0, 1, 2]),
        ("released>1994", [1, 2]),
        ("released>1995", []),
        ("released<1995-01-01", [0]),
        ("released=1995-12|1994-12-31", [0, 2]),
        ("released<=1995-12-31", [0, 1, 2]),
        ("released>1995-12-31 17:00", [2]),
        ("released=1995-12-31T19:00+01:00", [2]),
        ("stock=true", [0, 2]),
        ("stock=No", [1]),
        ("stock!=false", [0, 2, 3]),
        ("status!=banned", [0, 1, 2, 3]),
        ("status=sale", []),
        ("status>3", []),
    ],
)
def test_conditions_pick_the_right_items(condition, items):
    assert np.flatnonzero(meeting(condition, COLUMNS)).tolist() == items


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("Comedy", "Cannot read"),
        ("genres=", "Cannot read"),
        ("year>=", "Cannot read"),
        ("year>nan", "'nan' is not one"),
        ("released>1995-02-30", "holds dates"),
        ("stock=maybe", "true or false"),
        ("genres=Western", "No item's Genres"),
        ("genre=Comedy", "Genres, year, plot"),
        ("genres=Comdy", "nearest is 'Comedy'"),
        ("genres>3", "list column"),
        ("year~19", "number column"),
        ("year>recent", "'recent' is not one"),
    ],
)
def test_mistakes_are_named(condition, message):
    with pytest.raises(InputError, match=message):
        meeting(condition, COLUMNS)


def test_a_standing_order_may_be_unmet_but_not_mistyped():
    assert not meeting("genres=Western", COLUMNS, may_be_unmet=True).any()
    with pytest.raises(InputError, match="nearest is 'Comedy'"):
        meeting("genres=Comdy", COLUMNS, may_be_unmet=True)


NAMES = st.sampled_from([column.name for column in COLUMNS])
RELATIONS = st.sampled_from(["=", "!=", ">=", "<", "~", "==", "=>", " "])
PIECES = ["0000", "9999", "1995", "12", "31", "-", "/", "|", "T", ":", "+", "e", "inf", "true", "İ", "\0", "\ud800"]
VALUES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join) | st.text(max_size=8)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=20) | st.tuples(NAMES, RELATIONS, VALUES).map("".join), st.booleans())
def test_any_condition_gives_a_mask_or_a_clear_error(condition, may_be_unmet):
    with suppress(InputError):
        mask = meeting(condition, COLUMNS, may_be_unmet)
        assert (mask.shape, mask.dtype) == ((4,), bool)
