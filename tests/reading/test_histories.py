"""Pairs, lists of ids and histories."""

from functools import cache

import numpy as np
import pytest

from dwpz.data.ids import keys_of, positions, text_array
from dwpz.data.log import Catalogue
from dwpz.data.queries.history import read_history
from dwpz.data.queries.pairs import read_ids, read_pairs
from dwpz.errors import InputError
from dwpz.models.inputs import LogSummary, People
from tests.data.helpers import written
from tests.reading.helpers import built

TITLES = [
    "Matrix, The (1999)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Hamlet (1948)",
    "Hamlet (1996)",
    "Seven (a.k.a. Se7en) (1995)",
    "Lord of the Rings: The Two Towers, The (2002)",
    "Fast & Furious (2009)",
]


ITEMS = "item\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(TITLES))
SHOP = "user,item,timestamp,event\na,0,1700000000,view\na,1,1700000001,buy\n"


@cache
def store_of(folder, ratings, items):
    read = built(folder, ratings, items)
    ids, schema, times = text_array(read.items.ids), read.schema, read.events["time"]
    catalogue = Catalogue(ids, read.items.titles, keys_of(ids), np.ones(len(ids), bool))
    span = (times.min(), times.max()) if times.count() else None
    return (
        catalogue,
        read.columns,
        LogSummary(schema.feedback, schema.clock, 1, len(ids), 1, 1, span, schema.scale),
        schema,
    )


def history_reader(folder):
    def read(content, scale=None, ratings="user,item,rating\na,0,0.5\na,1,5\n", items=ITEMS):
        catalogue, columns, summary, schema = store_of(folder, ratings, items)
        found = read_history(written(folder, "history.csv", content), catalogue, columns, summary, schema, scale)
        rows = People.newcomers(found.events, summary).histories
        return dict(zip(rows.columns.tolist(), rows.values.tolist(), strict=True)), found

    return read


@pytest.fixture
def history(tmp_path):
    return history_reader(tmp_path)


def test_keys_never_change_and_positions_agree_with_a_dictionary():
    assert keys_of(["007"]).tolist() == [13655456112802015817]
    ids = sorted({f"{'é' * (n % 20)}{n}" for n in range(500)})
    for wanted in [*ids[::-1], "zz", ""], [ids[77], "0x"]:
        assert positions(text_array(ids), wanted).tolist() == [ids.index(id_) if id_ in ids else -1 for id_ in wanted]


@pytest.mark.parametrize(
    "content", ["user,item\n007,NA\n7,1\n", "movieId;x;userId\nNA;;007\n1;;7\n", "007\tNA\n7\t1\n"]
)
def test_pairs_keep_their_order_and_spelling(content, tmp_path):
    assert read_pairs(written(tmp_path, "pairs.csv", content)).rows() == [("007", "NA"), ("7", "1")]


@pytest.mark.parametrize(
    "content",
    [
        "abc\n007\nx|1\n",
        "item\r\nabc\r\n\r\n007\r\nx|1\r\nabc",
        "# Denied\n# by us\nitem\nabc\n007\nx|1",
        "item;why\nabc;\n007;old\nx|1;\n",
        ",item\n0,abc\n1,007\n2,x|1\n",
        "title,movieId\nA,abc\nB,007\nC,x|1\n",
    ],
)
def test_lists_of_ids_lose_and_split_none(content, tmp_path):
    assert read_ids(written(tmp_path, "ids.txt", content)).to_list() == ["abc", "007", "x|1"]


def test_tables_without_the_needed_columns_are_refused(tmp_path):
    path = written(tmp_path, "table.csv", "title,year\nUp,2009\n")
    for read in read_pairs, read_ids:
        with pytest.raises(InputError, match=r"needs .* but has 'title', 'year'"):
            read(path)


def test_a_film_sites_export_is_matched_by_title_and_year(history):
    ratings, found = history(
        "Date,Name,Year,Letterboxd URI,Rating\n01/02/2024,The Matrix,1999,u,5\n,Amélie,2001,u,4.5\n,Hamlet,1997,u,3\n"
        ",Se7en,1995,u,2\n,The Lord of the Rings: The Two Towers,2002,u,1\n,fast and furious,,u,0.5\n"
        ",Hamlet,,u,4\n,The Matrix,2021,u,4\n"
    )
    assert ratings == {0: 5, 1: 4.5, 3: 3, 4: 2, 5: 1, 6: 0.5}
    assert found.unmatched == ("row 8: 'Hamlet'", "row 9: 'The Matrix, 2021'")
    assert found.users.tolist() == ["new"]


def test_a_sites_own_ids_are_not_taken_for_the_stores_and_its_zero_is_no_rating(history):
    ratings, _ = history("Book Id,Title,My Rating,Average Rating\n3,The Matrix (Matrix #1),4,3.9\n0,Seven,0,4.1\n")
    assert ratings == {0: 4}


def test_a_book_is_found_by_either_year_or_any_of_its_ids(history):
    years = "Title,My Rating,Year Published,Original Publication Year\nMatrix,4,2015,1999\nHamlet,3,1996,1603\n"
    assert history(years)[0] == {0: 4, 3: 3}
    assert history('Book Id,ISBN,My Rating\n901,"=""2""",4\n902,"=""""",3\n903,"=""3""",1\n')[0] == {2: 4, 3: 1}


def test_a_subtitle_may_be_missing_only_in_the_same_year(history):
    ratings, found = history(
        "title,year,rating\nSeven: A Tale,1995,4\nThe Matrix: Reloaded,2000,1\nLord of the Rings: Extras,2002,1\n"
        "Furious,2009,1\nII: Hamlet,1948,2\n"
    )
    assert (ratings, len(found.unmatched)) == ({4: 4, 2: 2}, 3)


@pytest.mark.parametrize(
    "content",
    [
        "item,rating\n0,5\n3,1\n",
        "0,5\n3,1\n",
        "The Matrix;1999;5\nHamlet;1996;1\n",
        "item,stars\nHamlet (1996),1\nMatrix,5\n",
    ],
)
def test_other_forms_of_history(content, history):
    assert history(content)[0] == {0: 5, 3: 1}


def test_several_people_and_repeated_ratings(history):
    _, found = history("user,item,rating,date\nb,1,2,2024-02-01\nb,1,5,2024-01-01\na,2,3,2024-01-01\n")
    assert found.users.tolist() == ["a", "b"]
    np.testing.assert_array_equal(found.events.latest_ratings().csr().toarray()[:, 1:3], [[0, 3], [2, 0]])


def test_another_scale_must_be_stated(history):
    imdb = "Const,Your Rating,Title,IMDb Rating,Year\ntt1,10,The Matrix,8.7,1999\ntt2,1,Hamlet,7.6,1948\n"
    with pytest.raises(InputError, match=r"row 2: '10' .* --scale"):
        history(imdb)
    assert history(imdb, "1-10")[0] == history(imdb, (1, 10))[0] == {0: 5, 2: 0.5}
    with pytest.raises(InputError, match="no rating above 5"):
        history("title,rating\nMatrix,5\nSeven,4\nAmelie,3\n", ratings="user,item,rating\na,0,1\na,1,10\n")
    with pytest.raises(InputError, match="not a lowest and a highest"):
        history(imdb, "10-1")


def test_clicks_need_no_rating_and_a_history_must_match_something(history):
    assert history("item\n1\n1\n2\n", ratings="user,item\na,0\n")[0] == {1: 2, 2: 1}
    for content in "title,rating\nNope,4\n", "title,rating\n":
        with pytest.raises(InputError, match="no rated row that matches"):
            history(content)


def test_a_translated_title_is_matched_by_the_original(history):
    ratings, _ = history("Title,Original Title,Year,Your Rating\nSieben,Se7en,1995,4\nHamlet,Gamlet,1948,2\n")
    assert ratings == {4: 4, 2: 2}


@pytest.mark.parametrize("content", ["", "\n\n", "user,item\n", "# nobody yet\n"])
def test_a_table_of_pairs_may_be_empty(content, tmp_path):
    assert read_pairs(written(tmp_path, "pairs.csv", content)).is_empty()


@pytest.mark.parametrize("header", ["id,nameEng,rating", "id,film,rating", "movie_id,what,rating"])
@pytest.mark.parametrize("numbers", [(1, 2, 3), (5, 3, 1)])
def test_row_numbers_are_no_item_ids(header, numbers, history):
    rows = "{},Seven,5\n{},Fast & Furious,4\n{},The Matrix,2\n".format(*numbers)
    assert history(f"{header}\n{rows}")[0] == {4: 5, 6: 4, 0: 2}


def test_row_numbers_beside_unknown_titles_are_refused(history):
    with pytest.raises(InputError, match="may only number the rows"):
        history("id,nazwa,rating\n1,Siedem,5\n2,Szybcy,4\n3,Macierz,2\n")
    assert history("item,note,rating\n1,so good,5\n2,not bad,4\n")[0] == {1: 5, 2: 4}


def test_a_release_date_tells_a_film_from_its_remake(history):
    items = "item,title,release_date\n0,Ferry,1995-01-01\n1,Comet,1961-04-20\n2,Comet,2012-12-31\n"
    ratings, found = history("Name,Year,Rating\nFerry,1954,5\nComet,2012,4\n", items=items)
    assert (ratings, found.unmatched) == ({2: 4}, ("row 2: 'Ferry, 1954'",))
    assert history("title,release date,rating\nComet,20-Apr-61,3\n", items=items)[0] == {1: 3}


def test_a_history_is_read_as_the_log_is(history):
    rows = "b,2.0,2024-01-03,buy\nb,1,2024-01-01,view\nb,3,2024-01-02,buy\nb,3,2024-01-04,refund\n"
    events = history("user,item,date,event\n" + rows, ratings=SHOP)[1].events
    assert (events.items.tolist(), events.times.tolist()) == ([1, 2], [1_704_067_200, 1_704_240_000])
    assert (events.weights.tolist(), events.consumed.tolist()) == (pytest.approx([0.2, 1]), [False, True])


def test_positions_against_a_log_with_dates_are_its_last_moments(history):
    for content in "item,time\n4,2\n5,1\n", 'user,items\nb,"[5, 4]"\n':
        events = history(content, ratings=SHOP)[1].events
        assert (events.items.tolist(), events.times.tolist()) == ([5, 4], [1_700_000_000, 1_700_000_001])


def test_items_without_ratings_are_favourites_unless_a_column_may_hold_them(history):
    assert history("2\n4\n")[0] == {2: 5, 4: 5}
    with pytest.raises(InputError, match="is column 'mark' a rating"):
        history("item,mark\n2,1\n")


def test_a_cancelled_order_is_no_purchase_in_a_history_either(history):
    orders = "user,item,status\na,0,paid\na,1,cancelled\n"
    assert list(history(orders, ratings=orders)[0]) == [0]
