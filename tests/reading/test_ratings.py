"""What a ratings table means, and the tables that must not be guessed at."""

import gzip

import pytest

from dwpz.errors import InputError
from dwpz.io import limits
from tests.data.helpers import written
from tests.reading.helpers import built, ratings_of, scanned, sheet, zipped

HEAD = "user,item,rating\n"
TIMED = "user,item,rating,date\n"
LONG = HEAD + "".join(f"{user},{user * 7},4\n" for user in range(3000))

REFUSED = {
    "word": (HEAD + "a,1,4\n\nb,1,five\n", r"row 4: 'five' in column 'rating'"),
    "yes among stars": (HEAD + "a,1,4\nb,1,yes\n", r"row 3: 'yes'"),
    "infinity": (HEAD + "a,1,inf\n", r"row 2: 'inf'"),
    "row below a title": ("Ratings\n\n" + HEAD + "a,1,4\nb,1,x\n", r"row 5: 'x'"),
    "long row": (HEAD + "a,1,4\nb,1,4,5\nc,1,2\n", r"row 3: 'b,1,4,5' has 4 cells"),
    "short row": (LONG + "b,1\n", r"row 3,002: 'b,1' has 2 cells"),
    "short first row": ("1,2\n1,3,4\n2,3,5\n2,4,5\n", r"row 1: '1,2'"),
    "open quote": (HEAD + 'a,1,4\nb,"2,3\nc,1,2\n', r"row 3: 'b,\"2,3' cannot be read"),
    "open quote below escaped ones": (HEAD + 'a,"\\"x\\"",4\nb,2,3\nc,"1,2\n', "row 4: 'c,.* cannot be read"),
    "JSON by columns": ('{"user": {"0": 1}, "item": {"0": 2}}', "orient='records'"),
    "stray": (HEAD + "a,1,4\na,2,55\na,3,1\na,4,5\n", r"row 3: '55' .* from 1 to 5.*--skip-bad-rows"),
    "near stray": (LONG + "b,1,1\nb,2,5\nb,3,6\n", r"row 3,004: '6' .* far from"),
    "item first": ("B00ABCDEF1,A1XY,5,1700000000\n012345678X,A2ZZ,4,1700000001\n", "--user-column 2 --item-column 1"),
    "orders without items": ("order_id,user_id,order_number,order_dow\n7,1,1,2\n", "known to hold the item"),
    "play counts": ("1\t7\t993\n1\t5\t48211\n2\t7\t2\n", r"is column 3 a count.*--count-column 3"),
    "few plays": ("".join(f"{n % 3 + 5} {n} {30 // (n + 1)}\n" for n in range(30)), "is column 3 a count"),
    "cut gzip": (gzip.compress(LONG.encode())[:-200], r"cut short or damaged near row 2,9\d\d"),
    "cut Parquet": (b"PAR1" + bytes(100), "cannot be read as Parquet"),
    "cut xlsx": (sheet([["user"]])[:500], "cut short"),
    "zip of several": (zipped(HEAD, HEAD), "holds 2 files: 'data/0.csv', 'data/1.csv'"),
    "two sheets": (sheet([["user"]], [["item"]]), "several sheets"),
    "cut JSON": ('{"user": 1, "item": 2, "rating": 3}\n{"user": 1, "it', r"row 2: .* is not a JSON object"),
    "binary": (bytes(range(256)), "zero byte"),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header only": (HEAD, "no ratings"),
    "no item": (HEAD + "a,1,4\nb,,3\n", r"row 3: the empty cell in column 'item'"),
    "no user at all": (HEAD + ",1,4\n", "no user in column 'user'"),
    "rounded id": (HEAD + "a,9.78032E+12,4\n", "rounded"),
    "-1": (HEAD + "a,1,-1\na,2,1\na,3,10\n", r"row 2: '-1' .* --unrated -1"),
    "99": (HEAD + "a,1,-9.5\na,2,99\na,3,8.25\n", r"row 3: '99' .* --unrated 99"),
    "0 of 10": (HEAD + "a,1,0\na,2,1\na,3,10\n", "--unrated 0"),
    "many 0 of 5": (HEAD + "".join(f"a,{n},{max(0, n % 10 - 4)}\n" for n in range(50)), "--unrated 0"),
    "an item's average": ("user,item,average_rating\na,1,3.3\n", "is column 'average_rating' a rating"),
    "wide": ("user,10,20,30\na,1,,3\nb,,2,5\n", "wide user-by-item matrix"),
    "wide by title": (",Heat,Up,Alien,Big\nann,1,,3,2\nbob,,2,5,\n", "wide user-by-item matrix"),
    "wide, no header": ("1,5,99,2,4,4\n2,99,1,2,3,1\n", "wide user-by-item matrix"),
    "unknown names": ("who,what,rating\na,1,4\n", "--user-column"),
    "two users": ("user,user_id,item,rating\na,1,1,4\n", "could be any of the columns 'user', 'user_id'"),
    "two of one name": ("user,item,rating,rating\na,1,1,4\n", "more than one column named 'rating'"),
    "perhaps a rating": ("user,item,note\na,1,4\n", "is column 'note' a rating"),
    "day or month": (TIMED + "a,1,4,03/03/2024\na,2,4,01/02/2024\n", r"row 3: '01/02/2024' .* --time-format"),
    "day and month": (TIMED + "a,1,4,13/01/2024\na,2,4,01/13/2024\n", "--time-format"),
    "no time": (TIMED + "a,1,4,2024-01-01\na,2,4,soon\n", r"row 3: 'soon' .* is not a time"),
    "word for a count": ("user,item,quantity\na,1,few\n", "is not a count"),
    "long id": (HEAD + f"{'a' * 1001},1,4\n", "longer than an id may be"),
    "long cell": (f"user,item,rating,text\na,1,4,{'a' * 1_000_001}\n", r"row 2: .*1,000,000 characters"),
    "many columns": ("user," + ",".join(map(str, range(6000))) + "\n", "the limit is 5,000"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_input_is_refused_with_its_file_and_cause(case, tmp_path):
    content, message = REFUSED[case]
    with pytest.raises(InputError, match=message) as refusal:
        built(tmp_path, content)
    assert "ratings.csv" in str(refusal.value)


def test_an_error_names_the_part_that_holds_it(tmp_path):
    written(tmp_path, "a.csv", HEAD + "a,1,4\n")
    written(tmp_path, "b.csv", HEAD + "b,1,4\nb,2,five\n")
    with pytest.raises(InputError, match=r"b\.csv, row 3: 'five'"):
        scanned(tmp_path)
    written(tmp_path, "b.csv", "user,item\nb,1\n")
    with pytest.raises(InputError, match="parts of one table"):
        scanned(tmp_path)
    with pytest.raises(InputError, match="no file at"):
        scanned(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ("true False TRUE", {}, [1, 0, 1]),
        ("up down 👍", {}, [1, 0, 1]),
        ("0 1 1", {}, [0, 1, 1]),
        ("-1 0 1", {}, [-1, 0, 1]),
        ("-10 -1 0 10", {}, [-10, -1, 0, 10]),
        ("0 1 2 3 4 5 " * 9, {}, [0, 1, 2, 3, 4, 5] * 9),
        ("0 70 99", {}, [0, 70, 99]),
        ("0 1 10", {"unrated": ["none"]}, [0, 1, 10]),
        ("0 1 10 -1", {"unrated": [0, "-1"]}, [1, 10]),
        ("4 NA nan 2", {}, [4, 2]),
    ],
)
def test_scales(cells, options, expected, tmp_path):
    read = built(
        tmp_path, HEAD + "".join(f"a,{item:02},{cell}\n" for item, cell in enumerate(cells.split())), **options
    )
    assert (read.schema.feedback, read.events["value"].to_list()) == ("ratings", expected)


def test_rows_with_no_rating_are_counted_and_repeats_are_kept(tmp_path, caplog):
    read = built(tmp_path, HEAD + "a,1,4\na,2,\nb,1,\na,1,1\na,3,2\n")
    assert read.rows("item", "value") == [("1", 1), ("1", 4), ("3", 2)]
    assert f"Left out 2 row(s) with no rating; the first is {tmp_path}/ratings.csv, row 3" in caplog.text
    assert (
        len(built(tmp_path, '{"user": 1, "item": 2, "rating": NaN}\n{"user": 1, "item": 3, "rating": 2}').events) == 1
    )


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [("01/02/2024", "%d/%m/%Y"), ("20240201", None), ("45323", None), ("1 Feb 2024", None), ("February 1, 2024", None)],
)
def test_dates(cell, time_format, tmp_path):
    assert built(tmp_path, f'{TIMED}a,1,4,"{cell}"\n', time_format=time_format).rows("time") == [(1_706_745_600,)]


@pytest.mark.parametrize(
    "content",
    [
        "customer_id,product_id,order_id,price\na,x,1,9.5\na,x,2,9.5\nb,y,3,2\n",
        "user,item,plays\na,x,2\nb,y,1\nb,x,0\n",
        "a,2024-05-01T10:00:00Z,x\na,2024-05-01T11:00:00Z,x\nb,2024-05-01T12:00:00Z,y\n",
        "a\tx\t1700000000\na\tx\t1700000001\nb\ty\t1700000002\n",
    ],
)
def test_without_a_rating_column_repeats_are_events(content, tmp_path):
    read = built(tmp_path, content)
    assert (read.schema.feedback, ratings_of(read)) == ("implicit", {("a", "x"): 2, ("b", "y"): 1})


@pytest.mark.parametrize("header", ["review_id,user_id,title,rating", "order_id,user_id,wine_id,rating"])
def test_the_id_of_a_row_is_not_the_item(header, tmp_path):
    assert ratings_of(built(tmp_path, f"{header}\n1,a,x,4\n")) == {("a", "x"): 4}


def test_options_name_or_number_the_columns(tmp_path):
    named = built(tmp_path, "Film,Wer,Note\nx,a,4\n", user_column="wer", item_column="Film", rating_column="note")
    numbered = built(tmp_path, "x,a,4\n", user_column="2", item_column="1")
    assert ratings_of(named) == ratings_of(numbered) == {("a", "x"): 4}
    assert built(tmp_path, HEAD + "a,x,4\n", rating_column="none").schema.feedback == "implicit"
    with pytest.raises(InputError, match="no column 'stars'"):
        built(tmp_path, HEAD + "a,x,4\n", rating_column="stars")


@pytest.mark.parametrize("limit", ["RATINGS", "TABLE_BYTES", "FEATURES"])
def test_what_exceeds_a_limit_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        built(tmp_path, HEAD + "a,1,4\na,2,3\nb,1,2\n", "item,size,price\n1,2,3\n")
