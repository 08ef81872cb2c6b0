"""Every form of a table gives the events that a clean CSV gives."""

import bz2
import csv
import gzip
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dwpz.data.queries.pairs import read_pairs
from dwpz.errors import InputError
from tests.data.helpers import written
from tests.reading.helpers import built, delimited, json_lines, parquet, ratings_of, scanned, sheet, zipped

HEADER = ["user", "item", "rating", "timestamp"]
ROWS = [
    ["007", "12", 4.5, 1_700_000_000],
    ["7", "12", 3.0, 1_700_000_100],
    ["NA", "0345", 1.5, 1_600_000_000],
    ["9223372036854775809", "Amélie, 2", 5.0, 1_650_000_000],
    ["9223372036854775808", "-x7Qz", 2.0, 1_650_000_001],
]


def text(rows=ROWS, header=HEADER, *form, **more):
    return delimited(rows, header, *form, **more)


def frame(rows=ROWS):
    return pl.DataFrame(rows, HEADER, orient="row")


def timed(write):
    return [[*row[:3], write(datetime.fromtimestamp(row[3], UTC))] for row in ROWS]


COMMAS = [[*row[:2], str(row[2]).replace(".", ","), row[3]] for row in ROWS]
FORMS = {
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "decimal commas": text(COMMAS, separator=";"),
    "decimal commas, no header": text(COMMAS, None, ";"),
    "quoted decimal commas": text(COMMAS),
    "MovieLens 100K": text(header=None, separator="\t"),
    "MovieLens 1M": text(header=None, separator="\t").replace("\t", "::"),
    "Book-Crossing": text(header=["User-ID", "ISBN", "Book-Rating", "Time"], separator=";", quoting=csv.QUOTE_ALL),
    "RecBole": text(header=["user_id:token", "item_id:token", "rating:float", "timestamp:float"], separator="\t"),
    "shop": text(header=["customer_id", "product_id", "stars", "created_at"]),
    "Amazon": json_lines(
        ROWS,
        header=["reviewerID", "asin", "overall", "unixReviewTime"],
        reviewTime="09 1, 2009",
        vote="2",
        helpful=[0, 1],
        style={"Size": "M"},
    ),
    "JSON array": frame().write_json(),
    "reordered capitals": text([row[::-1] for row in ROWS[::-1]], [name.upper() for name in HEADER[::-1]]),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t", ending="\r\n").encode("utf-16"),
    "Windows-1252": text(ending="\r\n").encode("cp1252"),
    "old Mac": text(ending="\r"),
    "blank rows": "\n" + text(ending="\n\n") + ",,,\n  \n",
    "title": "Ratings, as exported on Monday\n\n" + text(separator=";"),
    "padded title": "Our ratings,,,\n,,,\n" + text(),
    "spaces": text(separator="\t").replace("\t", " ; "),
    "spaces before quotes": text(separator="\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "trailing separator": text(ending=",\n"),
    "index": text([[place, *row] for place, row in enumerate(ROWS)], ["", *HEADER]),
    "numbered by pandas": text(header=[0, 1, 2, 3]),
    "numbered by pandas, in Parquet": parquet(pl.DataFrame(ROWS, list("0123"), orient="row")),
    "named by polars": parquet(pl.DataFrame(ROWS, orient="row")),
    "indexed and numbered by pandas": pd.DataFrame(ROWS).to_csv(),
    "Python dicts": "".join(f"{dict(zip(HEADER, row, strict=True))}\n" for row in ROWS),
    "named by R": text(header=["V1", "V2", "V3", "V4"]),
    "units": text([["(id)", "-", "[stars]", ""], *ROWS]),
    "Amazon with variants": json_lines(ROWS, header=["user_id", "parent_asin", "rating", "timestamp"], asin="B01"),
    "spreadsheet days": text([[*row[:3], row[3] / 86_400 + 25_569] for row in ROWS]),
    "joined files": text(ROWS[:2]) + text(ROWS[2:]),
    "gzip": gzip.compress(text().encode()),
    "bzip2": bz2.compress(text().encode(), 1),
    "zip": zipped(text()),
    "separated by spaces": text(separator=" "),
    "row of totals": text([*ROWS, ["Total", "", 16, ""]]),
    "xlsx with totals and notes": sheet([["Read me"]], [HEADER, *ROWS, [None, "Sum", 16]]),
    "date and clock apart": text(
        [[*row[:3], *row[3].split("T")] for row in timed(lambda time: time.strftime("%Y-%m-%dT%H:%M:%S"))],
        [*HEADER[:3], "Date", "Time"],
    ),
    "Parquet": parquet(frame()),
    "Parquet with dates": parquet(frame(timed(lambda time: time))),
    "xlsx": sheet([HEADER, *ROWS], []),
    "xlsx with title and dates": sheet([["Ratings"], [], HEADER, *timed(lambda time: time.replace(tzinfo=None))]),
    "milliseconds": text(timed(lambda time: int(time.timestamp() * 1000))),
    "ISO": text(timed(lambda time: time.strftime("%Y-%m-%dT%H:%M:%SZ"))),
    "ISO with offsets": text(timed(lambda time: pd.Timestamp(time).tz_convert("+05:30").isoformat())),
    "day first": text(timed(lambda time: time.strftime("%d.%m.%Y %H:%M:%S"))),
    "month first": text(timed(lambda time: time.strftime("%m/%d/%y %I:%M:%S %p"))),
}


@pytest.fixture
def clean(tmp_path):
    return built(tmp_path, text())


def test_a_clean_csv_is_read_as_written(clean):
    assert ratings_of(clean) == {(user, item): rating for user, item, rating, _ in ROWS}
    assert clean.events["time"].to_list() == [row[3] for row in sorted(ROWS)]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_events(form, clean, tmp_path):
    assert built(tmp_path, FORMS[form]).content == clean.content


def test_frames_give_the_same_events(clean):
    theirs = pd.DataFrame(ROWS, columns=HEADER)
    dated = theirs.assign(timestamp=pd.to_datetime(theirs.timestamp, unit="s"), item=theirs.item.astype("category"))
    for source in frame(), frame().lazy(), theirs, theirs.set_index(["user", "item"]), pd.DataFrame(ROWS), dated:
        assert scanned(source).content == clean.content


def test_numeric_ids_read_the_same_from_every_form(tmp_path):
    rows = [[123456789012, 12.0, 4, 1_700_000_000], [2, 13.0, 2.5, 1_700_000_001]]
    for content in (
        sheet([HEADER, *rows]),
        json_lines(rows, HEADER),
        parquet(pl.DataFrame(pd.DataFrame(rows, columns=HEADER))),
    ):
        assert ratings_of(built(tmp_path, content)) == {("123456789012", "12"): 4, ("2", "13"): 2.5}


def test_long_ids_in_a_spreadsheet_must_be_text(tmp_path):
    long = 1_234_567_890_123_456_768  # exact as a float, so only the cell's type tells
    assert ratings_of(built(tmp_path, sheet([[], HEADER[:3], ["a", str(long), 4]]))) == {("a", str(long)): 4}
    with pytest.raises(InputError, match=r"row 4: .* rounded"):
        built(tmp_path, sheet([[], HEADER[:3], ["a", "x", 4], ["a", long, 4]]))


def test_aligned_columns_and_guarded_zeros(tmp_path):
    for content in " 1   007  4\n12     8  3.5\n", 'user,item,rating\n1,"=""007""",4\n12,"=""8""",3.5\n':
        assert ratings_of(built(tmp_path, content)) == {("1", "007"): 4, ("12", "8"): 3.5}


def test_a_first_row_of_0_1_2_is_data_only_if_there_is_a_user_0(tmp_path, caplog):
    assert ratings_of(built(tmp_path, "0,1,2\n5,1,4\n")) == {("5", "1"): 4}
    assert ratings_of(built(tmp_path, "0,1,2\n0,3,4\n")) == {("0", "1"): 2, ("0", "3"): 4}
    assert "row 1: taking this row for data" in caplog.text


def test_a_user_called_total_is_kept(tmp_path):
    assert ratings_of(built(tmp_path, "a,x,4\nb,x,3\nTotal,x,5\n"))["Total", "x"] == 5


def test_parts_in_a_folder_or_glob_are_one_table(clean, tmp_path):
    written(tmp_path, "parts/part-0.csv", text(ROWS[:2]))
    written(tmp_path, "parts/part-1.csv.gz", gzip.compress(text(ROWS[2:4], None).encode()))
    written(tmp_path, "parts/part-2.parquet", parquet(frame(ROWS[4:])))
    written(tmp_path, "parts/part-3.csv", text([]))
    written(tmp_path, "parts/_SUCCESS", "")
    for source in tmp_path / "parts", f"{tmp_path}/parts/part-*":
        assert scanned(source).content == clean.content


def test_a_column_kept_in_folder_names_is_read(clean, tmp_path):
    for row in ROWS:
        written(tmp_path, f"parts/rating={row[2]}/0.parquet", parquet(frame([row]).drop("rating")))
    assert scanned(tmp_path / "parts").content == clean.content


IDS = st.text("0179aNAé€-_=.,;|'\" ", min_size=1, max_size=6).filter(lambda id_: id_ == id_.strip())
TABLES = st.dictionaries(
    st.tuples(IDS, IDS), st.integers(2, 10).map(lambda halves: halves / 2), min_size=1, max_size=12
)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(TABLES, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.data())
def test_any_table_in_any_form_reads_back(tmp_path_factory, table, separator, encoding, data):
    order = data.draw(st.permutations(range(3)))
    header = [HEADER[place] for place in order]
    rows = [[(*pair, rating)[place] for place in order] for pair, rating in table.items()]
    delimited = text(
        rows,
        header,
        separator,
        data.draw(st.sampled_from(["\n", "\r\n"])),
        data.draw(st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])),
    )
    writers = [
        lambda: delimited.encode(encoding),
        lambda: gzip.compress(delimited.encode(encoding)),
        lambda: json_lines(rows, header).encode(encoding),
        lambda: parquet(pl.DataFrame(rows, header, orient="row")),
        lambda: sheet([header, *rows]),
    ]
    assert ratings_of(built(tmp_path_factory.getbasetemp(), data.draw(st.sampled_from(writers))())) == table


def test_an_item_id_that_heads_its_rows_is_not_skipped_as_a_title(tmp_path):
    with pytest.raises(InputError, match=r"row 1.*12:"):
        built(tmp_path, "12:\n" + "".join(f"{user},4,2005-09-06\n" for user in range(100, 120)))


@pytest.mark.parametrize("first", [0, 1])
def test_row_numbers_without_a_header_are_not_taken_for_users(tmp_path, first):
    rows = "".join(f"{first + row},{row % 3},{row % 5 + 1}\n" for row in range(15))
    with pytest.raises(InputError, match=r"row numbers.*--user-column 1"):
        built(tmp_path, rows)
    with pytest.raises(InputError, match=r"row numbers.*add a header"):
        read_pairs(tmp_path / "ratings.csv")
    assert built(tmp_path, rows, user_column="1").events["user"].n_unique() == 15


def test_an_unknown_header_over_words_is_not_taken_for_a_click(tmp_path):
    rows = "".join(f"{user},{item}\n" for user in "abcd" for item in ("fig", "kiwi", "lime", "plum"))
    clean = built(tmp_path, rows).content
    with pytest.raises(InputError, match=r"row 1 may be a header: 'who'.*--user-column"):
        built(tmp_path, "who,what\n" + rows)
    assert built(tmp_path, "who,what\n" + rows, user_column="who", item_column="what").content == clean
    assert ("who", "what") in ratings_of(built(tmp_path, "who,what\n" + rows, user_column="1"))
