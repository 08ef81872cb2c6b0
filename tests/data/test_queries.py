"""Pairs, lists of ids and histories."""

import numpy as np
import pytest

from dwpz.data.ids import keys_of, positions, text_array
from dwpz.data.queries.history import read_history
from dwpz.data.queries.pairs import read_ids, read_pairs
from dwpz.errors import InputError
from tests.data.helpers import built, written

TITLES = [
    "Matrix, The (1999)",
    "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",
    "Hamlet (1948)",
    "Hamlet (1996)",
    "Seven (a.k.a. Se7en) (1995)",
    "Lord of the Rings: The Two Towers, The (2002)",
    "Fast & Furious (2009)",
]


@pytest.fixture
def history(tmp_path):
    def read(content, scale=None, ratings="user,item,rating\na,0,0.5\na,1,5\n"):
        snapshot = built(
            tmp_path, ratings, "item\ttitle\n" + "".join(f"{n}\t{title}\n" for n, title in enumerate(TITLES))
        )
        found = read_history(written(tmp_path, "history.csv", content), snapshot, scale)
        return dict(zip(found.ratings.columns.tolist(), found.ratings.values.tolist(), strict=True)), found

    return read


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
    np.testing.assert_array_equal(found.ratings.csr().toarray()[:, 1:3], [[0, 3], [2, 0]])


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
