import numpy as np
import pytest

from dwpz.data.ids import text_array
from dwpz.data.queries.conditions import meeting
from dwpz.data.snapshot import Column
from dwpz.errors import InputError

COLUMNS = (
    Column("Genres", "list", text_array(["Comedy|Drama", "Dark Comedy", "Horror", ""])),
    Column("year", "number", np.array([1989, 1990, 2001, np.nan])),
    Column("plot", "text", text_array(["a (new) hope", "x=y", "Hopeless", ""])),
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
    ],
)
def test_conditions_pick_the_right_items(condition, items):
    assert np.flatnonzero(meeting(condition, COLUMNS)).tolist() == items


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("Comedy", "Cannot read"),
        ("genres=", "Cannot read"),
        ("year>=", "'=' is not one"),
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
