"""What the columns of item tables are taken for."""

import polars as pl
import pytest

from dwpz.data.items.describe import describe, with_remarks
from dwpz.data.synth.planted import planted
from dwpz.errors import InputError
from dwpz.io.options import ReadOptions
from tests.data.helpers import written
from tests.reading.helpers import built, columns_of, json_lines, parquet, scanned, sheet

RATINGS = "userId,movieId,rating\na,1,4\na,2,3\nb,3,5\n"
MOVIES = 'movieId,title,genres\n1,"Matrix, The (1999)",Sci-Fi|Action\n2,Amélie (2001),Comedy|Romance\n4,1984,Drama\n'


def test_titles_years_and_lists_and_the_items_of_either_table(tmp_path):
    read = built(tmp_path, RATINGS, MOVIES)
    assert read.items.ids.to_list() == ["1", "2", "3", "4"]
    assert read.items.titles.tolist() == ["Matrix, The (1999)", "Amélie (2001)", "", "1984"]
    assert columns_of(read) == {
        "genres": ("list", ["Action|Sci-Fi", "Comedy|Romance", "", "Drama"]),
        "title": ("text", ["Matrix, The", "Amélie", "", "1984"]),
        "year": ("number", [1999, 2001, "nan", "nan"]),
    }


def test_the_start_of_a_text_stands_in_for_titles_but_never_replaces_one(tmp_path):
    long = "A man walks into a bar with a duck " * 3
    jokes = f'movieId,text\n1,"Knock  knock,\nwho is there at the door?"\n2,{long}\n'
    read = built(tmp_path, RATINGS, jokes)
    assert read.items.titles.tolist() == ["Knock knock, who is there at the door?", f"{long[:60]}...", ""]
    assert [column.name for column in read.columns] == ["text"]
    assert not any(built(tmp_path, RATINGS, jokes, stored=built(tmp_path, RATINGS, MOVIES), append=True).items.titles)


@pytest.mark.parametrize(
    "content",
    [
        "1::Matrix, The (1999)::Sci-Fi|Action\n2::Amélie (2001)::Comedy|Romance\n4::1984::Drama\n".encode("cp1252"),
        "GENRES;Name;ID\nDrama;1984;4\nAction, Sci-Fi;Matrix, The (1999);1\nComedy, Romance;Amélie (2001);2\n",
        ",title,genres\n1,\"Matrix, The (1999)\",\"['Sci-Fi', 'Action']\"\n"
        "2,Amélie (2001),\"['Comedy', 'Romance']\"\n4,1984,['Drama']\n",
        "item_id:token\tmovie_title:token_seq\tgenres:token_seq\n1\tMatrix, The (1999)\tSci-Fi Action\n"
        "2\tAmélie (2001)\tComedy Romance\n4\t1984\tDrama\n",
        json_lines(
            [
                [1, "Matrix, The (1999)", ["Sci-Fi", "Action"]],
                [2, "Amélie (2001)", ["Comedy", "Romance"]],
                [4, "1984", ["Drama"]],
            ],
            ["item", "title", "genres"],
        ),
    ],
)
def test_other_ways_to_write_the_same_items(content, tmp_path):
    assert built(tmp_path, RATINGS, content).content == built(tmp_path, RATINGS, MOVIES).content


def test_a_full_item_table_reads_the_same_in_any_form_and_order(tmp_path):
    data = planted(20, 60, 300)
    expected, shuffled = (
        scanned(data.ratings, data.items).content,
        data.items.sample(fraction=1, shuffle=True, seed=0),
    )
    forms = shuffled.write_csv(separator=";", decimal_comma=True), parquet(shuffled), shuffled.write_ndjson()
    for content in *forms, sheet([shuffled.columns, *shuffled.rows()]):
        assert scanned(data.ratings.reverse(), written(tmp_path, "items", content)).content == expected
    assert scanned(data.ratings, shuffled.to_pandas()).content == expected
    assert scanned(data.ratings, shuffled[:25], shuffled[25:]).content == expected


def test_the_item_file_of_movielens_100k(tmp_path):
    flags = ["|".join("1" if genre in (item, 9) else "0" for genre in range(19)) for item in (1, 2, 3)]
    lines = [
        f"{n + 1}|Film{', The' * (n == 1)} ({1995 + n})|01-Jan-{1995 + n}||http://example.org/?{n}|{flags[n]}\n"
        for n in range(3)
    ]
    columns = columns_of(built(tmp_path, RATINGS, "".join(lines)))
    assert {name: kind for name, (kind, _) in columns.items()} == {
        "column_3": "number",
        "genres": "list",
        "title": "text",
        "year": "number",
    }
    assert columns["column_3"][1] == pytest.approx([1995, 1996, 1997], abs=0.01)
    assert len(set.intersection(*(set(genres.split("|")) for genres in columns["genres"][1]))) == 1


def test_tags_with_many_rows_an_item_join_the_movies(tmp_path):
    tags = "userId,movieId,tag,timestamp\nb,1,kung fu,1445714994\na,1,cult,1445714995\n"
    tags += "c,1,cult,1445714996\na,3,slow,1445714997\n"
    columns = columns_of(built(tmp_path, RATINGS, MOVIES, tags))
    assert list(columns) == ["genres", "tag", "title", "year"]
    assert columns["tag"] == ("list", ["cult|kung fu", "", "slow", ""])


@pytest.mark.parametrize(
    ("name", "cells", "kind", "values"),
    [
        ("episodes", ["12", "Unknown", "1"], "number", [12, "nan", 1]),
        ("price", ["$1,299.50", "$5", None], "number", [1299.5, 5, "nan"]),
        ("price", ["1.299,50 €", "5,5", "7"], "number", [1299.5, 5.5, 7]),
        ("ratio", ["1.5", "#DIV/0!", "inf"], "number", [1.5, "nan", "nan"]),
        ("adult", ["True", "False", None], "number", [1, 0, "nan"]),
        ("thyroid", ["3", "3", "7"], "number", [3, 3, 7]),
        ("year", ["1999", "0", "2001"], "number", [1999, "nan", 2001]),
        ("author", ["Lee, Al", "Lee, Di", "Poe, Al"], "category", ["Lee, Al", "Lee, Di", "Poe, Al"]),
        ("country", ["NA", "FR", "FR"], "category", ["NA", "FR", "FR"]),
        ("moods", ["a, b", "b, c", "c, a"], "list", ["a|b", "b|c", "a|c"]),
        ("genres", ["[{'id': 1, 'name': 'War'}, {'id': 2, 'name': 'Epic'}]", "[]", None], "list", ["Epic|War", "", ""]),
        (
            "blurb",
            ["One day, a man goes far away from home"] * 3,
            "text",
            ["One day, a man goes far away from home"] * 3,
        ),
        ("look", [[0.5, 1.0], None, [-1.0, 0.25]], "embedding", [[0.5, 1], ["nan", "nan"], [-1, 0.25]]),
        ("look", ["[0.5 1.]", "[]", "[-1, 2.5e-1]"], "embedding", [[0.5, 1], ["nan", "nan"], [-1, 0.25]]),
    ],
)
def test_kinds(name, cells, kind, values, tmp_path):
    items = pl.DataFrame({"item": [1, 2, 3], name: cells})
    assert columns_of(scanned(written(tmp_path, "r.csv", RATINGS), items)) == {name: (kind, values)}


def test_numbered_columns_are_one_embedding(tmp_path):
    read = built(tmp_path, RATINGS, "item,emb_10,emb_2\n1,0.5,1\n2,,\n3,2,3\n")
    assert columns_of(read) == {"emb": ("embedding", [[1, 0.5], ["nan", "nan"], [3, 2]])}


def test_ids_and_links_are_not_features(tmp_path):
    items = ",movieId,imdbId,tmdbid,poster,Image-URL-S,EAN\n" + "".join(
        f"{n},{n + 1},01{n},8{n},https://x.org/{n},x{n},40{n}\n" for n in range(3)
    )
    assert built(tmp_path, RATINGS, items).columns == ()


def test_options_override_kinds(tmp_path):
    items = "code,label,zip,brand_id,size\n1,Red,100,7,1\n2,Blue,200,7,2\n3,Pink,100,8,3\n"
    kinds = {"Label": "title", "zip": "category", "brand_id": "category", "size": "ignore"}
    read = built(tmp_path, RATINGS, items, columns=kinds, item_key="code")
    assert read.items.titles.tolist() == ["Red", "Blue", "Pink"]
    assert {c.name: c.kind for c in read.columns} == {"brand_id": "category", "title": "text", "zip": "category"}
    for wrong, message in (
        ({"zap": "text"}, "has a column 'zap'"),
        ({"zip": "date"}, "not a kind"),
        ({"label": "embedding"}, "no embedding"),
    ):
        with pytest.raises(InputError, match=message):
            built(tmp_path, RATINGS, items, columns=wrong)


@pytest.mark.parametrize(
    "items",
    ['1\t"Great" Cats\tx\n2\t"Open\tx\n3\tUp\tx\n', 'item;title\n"1";"\\"Great\\" Cats"\n"2";"\\"Open"\n"3";"Up"\n'],
)
def test_quotes_inside_titles_swallow_no_row(items, tmp_path):
    assert built(tmp_path, RATINGS, items).items.titles.tolist() == ['"Great" Cats', '"Open', "Up"]


@pytest.mark.parametrize(
    ("title", "cell"), [('A "B"', b'A \\"B\\"'), ("\u201cé\u201d €", b"\x93\xe9\x94 \x80"), ("é\x81", b"\xe9\x81")]
)
def test_the_quotes_and_bytes_of_book_crossing(title, cell, tmp_path):
    items = b'"ISBN";"Book-Title"\n"1";"%s"\n"2";"Up"\n"3";"Big"\n' % cell
    assert built(tmp_path, RATINGS, items).items.titles.tolist() == [title, "Up", "Big"]


@pytest.mark.parametrize("header", ["", "id,year,movie\n", "wine_id,year,wine_name\n", "tconst,year,primaryTitle\n"])
def test_where_the_title_may_be(header, tmp_path):
    read = built(tmp_path, RATINGS, header + "1,1995,Heat\n2,2009,Up\n3,1988,Big\n")
    assert read.items.titles.tolist() == ["Heat", "Up", "Big"]


def test_words_in_a_row_are_not_taken_for_a_header(tmp_path):
    read = built(tmp_path, "user,item,rating\na,x,4\n", "code,title,form\nx,Up,TV\ny,Time,Movie\n")
    assert read.items.titles.tolist() == ["Up", "Time"]


@pytest.mark.parametrize(
    ("respelled", "message"),
    [
        (lambda id_: id_.lstrip("0"), r"'1', '2', '3'.* '01', '02', '03'.*leading zeros"),
        (lambda id_: f"{id_}.0" if id_ < "10" else id_, r"'01\.0'.* '01'.*decimals"),
        (lambda id_: f"tt{id_}", r"share only 0 item ids.*'tt01'.* '01'"),
    ],
)
def test_ids_that_do_not_meet_are_shown_from_both_sides(respelled, message, tmp_path):
    ids = [f"{n:02}" for n in range(1, 60)]
    ratings = "user,item,rating\n" + "".join(f"a,{id_},4\n" for id_ in ids)
    with pytest.raises(InputError, match=message):
        built(tmp_path, ratings, "item,size\n" + "".join(f"{respelled(id_)},1\n" for id_ in ids))


def test_tags_without_a_header_go_to_the_item_and_not_the_user(tmp_path):
    tags = "1::2::funny::1215184630\n1::3::dark::1188263867\n2::3::slow::1188263868\n"
    assert columns_of(built(tmp_path, RATINGS, tags)) == {"column_3": ("list", ["", "funny", "dark|slow"])}


@pytest.mark.parametrize(
    "images", [[{"thumb": "https://a/1.jpg", "variant": "MAIN"}], "['https://a/1', 'https://a/2']"]
)
def test_links_inside_lists_and_objects_are_no_features(images, tmp_path):
    rows = [[item, images, "On sale at https://a/shop"] for item in (1, 2, 3)]
    assert list(columns_of(built(tmp_path, RATINGS, json_lines(rows, ["item", "images", "summary"])))) == ["summary"]


def test_what_a_user_wrote_stays_theirs(tmp_path):
    tags = "userId,movieId,tag,title,genres\na,1,secret,Loved it,Noir\nb,1,cult,So so,\nb,3,slow,Dull,\n"
    items = built(tmp_path, RATINGS, MOVIES, tags).items
    assert items.listed.tolist() == [True, True, False, True]
    left = with_remarks(items.ids, items.columns, items.remarks.filter(pl.col("user") != "a"))
    assert {column.name: column.values[0] for column in left if column.kind != "number"} == {
        "genres": "Action|Sci-Fi",
        "review title": "So so",
        "tag": "cult",
        "title": "Matrix, The",
    }
    assert with_remarks(items.ids, items.columns, items.remarks)[0].values[0] == "Action|Noir|Sci-Fi"
    assert built(tmp_path, RATINGS, tags).items.listed is None


def test_an_items_own_cells_are_nobodys(tmp_path):
    sales = "userId,movieId,title,brand\n" + "".join(f"{u},{n},Film {n},B{n % 2}\n" for u in "ab" for n in range(30))
    for table in sales, "movieId,title,email\n1,Inn,inn@example.org\n2,Bar,bar@example.org\n":
        items = built(tmp_path, RATINGS, table).items
        assert items.remarks.is_empty()
        assert items.titles[1]


def test_a_users_table_is_read_as_an_item_table_is_but_without_names(tmp_path):
    users = written(tmp_path, "users.csv", "id;Name;Email;age;country\n1.0;Al;a@b.c;30;FR\n3;Di;d@b.c;;FR\n")
    read = built(tmp_path, "user,item\n1,x\n2,x\n")
    found = describe(users, "user", pl.Series(["1", "2"]), read.schema, ReadOptions())
    assert found.ids.to_list() == ["1", "2", "3"]
    assert [(column.name, column.kind) for column in found.columns] == [("age", "number"), ("country", "category")]
    with pytest.raises(InputError, match=r"share only 0 user ids.*--user-key"):
        describe(users, "user", pl.Series(["u1", "u2"]), read.schema, ReadOptions())


def test_each_mismatch_of_ids_names_its_own_cause(tmp_path):
    ratings, items = "user,isbn\na,1X\na,2X\na,3X\n", "isbn,title\n1x,A\n2x,B\n3x,C\n"
    with pytest.raises(InputError, match=r"letter case.*--item-case upper"):
        built(tmp_path, ratings, items)
    assert built(tmp_path, ratings, items, item_case="upper").items.titles.tolist() == ["A", "B", "C"]
    with pytest.raises(InputError, match="--user-column 2 --item-column 1"):
        built(tmp_path, "1x,u1,4\n2x,u1,5\n2x,u2,5\n", items)


@pytest.mark.parametrize("units", ["-,,$", ",,EUR", "(id),-,[kg]"])
def test_a_row_of_units_is_no_item(units, tmp_path):
    read = built(tmp_path, RATINGS, f"movieId,prod_name,price\n{units}\n1,Mug,3.5\n2,Lamp,12\n3,Rug,9\n")
    assert (read.items.titles.tolist(), columns_of(read)["price"]) == (["Mug", "Lamp", "Rug"], ("number", [3.5, 12, 9]))


def test_a_blank_column_stays_and_truths_are_marked(tmp_path):
    columns = built(tmp_path, RATINGS, "movieId,promo,stock\n1,,yes\n2,,no\n").columns
    assert [(c.name, c.kind, c.form) for c in columns] == [("promo", "category", "plain"), ("stock", "number", "truth")]
