"""What logs really hold: types, returns, guests, baskets and lists; and later nights against the stored schema."""

from dataclasses import replace

import polars as pl
import pytest

from dwpz.errors import InputError
from dwpz.io.schema.events import EventSchema, EventType
from tests.reading.helpers import built, json_lines, parquet, ratings_of

TYPED = "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE\n"
TILL = (
    "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
    '900001,K7,"TIN, 7"" £2",6,3/1/2021 8:26,2.5,501.0,France\n'
    "900001,K8,MUG,2,3/1/2021 8:26,3.25,501.0,France\n"
    "900002,K7,,1,3/2/2021 9:00,0,,France\n"
    "C900003,K7,TIN,-4,3/15/2021 10:03,2.5,501.0,France\n"
).encode("cp1252")


def typed(*kinds):
    return TYPED + "".join(f"u,{n},{1_700_000_000 + n},{kind}\n" for n, kind in enumerate(kinds))


def stars(ratings, users=("1", "2"), header="user,item,rating,timestamp"):
    return f"{header}\n" + "".join(f"{users[n % 2]},{n},{r},{1_700_000_000 + n}\n" for n, r in enumerate(ratings))


def test_usual_types_have_printed_defaults_and_only_interest_is_positive(tmp_path, caplog):
    read = built(tmp_path, typed("Purchase", "view", "Add To Cart", "dislike", "remove-from-cart", "refund"))
    kinds = {kind.name: kind for kind in read.schema.event_types}
    assert kinds["purchase"].weight > kinds["add_to_cart"].weight > kinds["view"].weight > 0
    assert max(kinds[name].weight for name in ("dislike", "remove_from_cart", "refund")) <= 0
    assert [name for name, kind in kinds.items() if kind.consumes] == ["dislike", "purchase"]
    assert dict(read.rows("kind", "value")) == dict.fromkeys(kinds, 1) | {"refund": -1}
    assert "view = 0.2" in caplog.text


def test_other_types_need_a_weight_once(tmp_path):
    with pytest.raises(InputError, match=r"not known: 'poke'.*--event poke="):
        built(tmp_path, typed("view", "poke"))
    first = built(tmp_path, typed("view", "poke"), events={"Poke": 2, "view": 0.05})
    assert first.schema.event_types == (EventType("poke", 2), EventType("view", 0.05, consumes=False))
    assert built(tmp_path, typed("poke"), stored=first).schema.event_types == first.schema.event_types
    assert built(tmp_path, typed("poke")).schema.event_types == (EventType("poke"),)
    assert built(tmp_path, typed("view", "poke"), event_column="none").rows("kind") == [(None,), (None,)]
    with pytest.raises(InputError, match="--event needs a column"):
        built(tmp_path, "user,item\na,1\n", events={"view": 1})


@pytest.mark.parametrize("header", ["user,item,type\n", "user,item,feedback\n", "user,item,what_happened\n", ""])
def test_types_are_known_by_their_values_under_any_name(header, tmp_path):
    assert built(tmp_path, header + "1,1,pv\n1,2,buy\n2,2,pv\n").rows("kind") == [("pv",), ("buy",), ("pv",)]


def test_typed_rows_need_no_rating_quantity_or_item(tmp_path, caplog):
    rated = built(tmp_path, "user,item,event,rating\na,1,view,\na,2,rate,4\na,3,,\na,,search,\n")
    assert rated.rows("item", "value") == [("1", None), ("2", 4)]
    assert "1 row(s) with no item; the first is" in caplog.text
    sold = built(tmp_path, "user,item,event,qty\na,1,view,\na,2,view,0\na,3,buy,0\na,4,buy,3\na,4,return,2\n")
    assert sold.rows("item", "value") == [("1", 1), ("2", 1), ("4", -2), ("4", 3)]


def test_a_till_export_needs_no_options(tmp_path, caplog):
    read = built(tmp_path, TILL)
    assert read.rows("user", "item", "value", "basket", "time") == [
        (None, "K7", 1, "900002", 1_614_675_600),
        ("501", "K7", 6, "900001", 1_614_587_160),
        ("501", "K7", -4, "C900003", 1_615_802_580),
        ("501", "K8", 2, "900001", 1_614_587_160),
    ]
    for notice in "1 row(s) have no user", "1 row(s) are returns", "not used: Description, UnitPrice, Country", "1252":
        assert notice in caplog.text
    for negative in b"(4)", b"4-":
        assert built(tmp_path, TILL.replace(b"-4", negative)).content == read.content
    assert built(tmp_path, TILL, count_column="none").rows("value") == [(1,), (1,), (-1,), (1,)]


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("CustomerEmail,ProductName,Qty,OrderDate", "user item count time"),
        ("user-id,game-title,hours,t_dat", "user item count time"),
        ("buyer_no,prod_code,units,purchased_on", "user item count time"),
        ("Email,Lineitem name,Lineitem quantity,Created at,Name,Paid at", "user item count time basket"),
        ("user,item,plays,date,order_id,event_id", "user item count time basket event_id"),
    ],
)
def test_names(header, roles, tmp_path):
    rows = [["a@b.c", "Red mug", "2", "2024-05-01", "#1", "e1"], ["a@b.c", "Lamp", "1", "2024-05-02", "#1", "e2"]]
    width, roles = header.count(",") + 1, roles.split()
    body = "".join(",".join(row[: len(roles)] + [""] * (width - len(roles))) + "\n" for row in rows)
    read = built(tmp_path, f"{header}\n{body}")
    assert read.schema.roles == dict(zip(roles, header.split(","), strict=False))
    assert (read.schema.feedback, read.schema.dates_only) == ("implicit", True)


def test_an_event_id_that_many_rows_share_settles_nothing(tmp_path):
    assert not built(tmp_path, "user,item,event_id\na,1,7\nb,2,7\nc,3,7\n").schema.has("event_id")


def test_orders_without_customers_are_no_wide_matrix(tmp_path):
    orders = "order_id,product_id,add_to_cart_order,reordered\n1,40,1,1\n1,11,2,0\n"
    with pytest.raises(InputError, match=r"known to hold the user.*--user-column order_id"):
        built(tmp_path, orders)
    assert ratings_of(built(tmp_path, orders, user_column="order_id")) == {("1", "40"): 1, ("1", "11"): 1}


def test_an_empty_column_is_no_rating_and_a_column_of_ones_is_none_either(tmp_path):
    for content in "user,item,rating,note\na,1,,\na,2,,\n", "user,item,feedback\na,1,1\na,2,1\n", "7,1,1\n7,2,1.0\n":
        read = built(tmp_path, content)
        assert (read.schema.feedback, read.schema.scale, read.rows("value")) == ("implicit", None, [(1,), (1,)])
        assert built(tmp_path, content, stored=read, append=True).schema == read.schema


@pytest.mark.parametrize("column", ["time", "position", "step"])
def test_a_time_may_be_a_position(column, tmp_path):
    read = built(tmp_path, f"user,item,{column}\na,x,1\na,y,2\nb,x,1\n")
    assert (read.schema.clock, read.rows("time")) == ("position", [(1,), (2,), (1,)])


SEQUENCES = [["1", [11, 10]], ["2", [13]], ["3", [12, 10, 13, 14, 10, 11]]]


@pytest.mark.parametrize(
    "content",
    [
        json_lines(SEQUENCES, ["user_id", "item_id"]),
        parquet(pl.DataFrame(SEQUENCES, ["user", "items"], orient="row")),
        "user,item_ids\n" + "".join(f'{user},"{items}"\n' for user, items in SEQUENCES),
        "user,products\n" + "".join(f"{user},{'|'.join(map(str, items))}\n" for user, items in SEQUENCES),
        *(
            "".join(f"{user}{first}{rest.join(map(str, items))}\n" for user, items in SEQUENCES)
            for first, rest in ("  ", "\t ", ",,", "\t\t")
        ),
    ],
)
def test_lists_of_items_are_sequences(content, tmp_path):
    expected = [(user, str(item), place) for user, items in SEQUENCES for place, item in enumerate(items, 1)]
    assert built(tmp_path, content).rows("user", "item", "time") == sorted(expected)


def test_lists_beside_lists_and_several_lists_of_one_user(tmp_path):
    header = ["user", "item", "rating", "timestamp"]
    read = built(tmp_path, json_lines([[1, [7, 8], [4, 2], [1_700_000_000, 1_700_000_009]]], header))
    assert read.rows("item", "value", "time") == [("7", 4, 1_700_000_000), ("8", 2, 1_700_000_009)]
    with pytest.raises(InputError, match=r"row 1: .* one entry for each item"):
        built(tmp_path, json_lines([[1, [7, 8], [4], 1_700_000_000]], header))
    read = built(tmp_path, json_lines([[1, [7, 8]], [1, [9]]], header[:2]))
    assert (read.schema.clock, read.rows("item", "basket")) == ("none", [("7", "7|8"), ("8", "7|8"), ("9", "9")])


@pytest.mark.parametrize("ids", [["12|34", "12|35", "13|34"], ["Red mug", "Big red lamp", "Up"], ["[REC]", "Up", "It"]])
def test_ids_that_only_look_like_lists_stay_whole(ids, tmp_path):
    assert built(tmp_path, "user,item\n" + "".join(f"a,{id_}\n" for id_ in ids)).items.ids.to_list() == sorted(ids)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(
    ("night", "message"),
    [
        ("user,item,timestamp\n1,1,1700000000\n", "rating"),
        ("user,item,rating,timestamp\n1,1,,1700000000\n", "rating"),
        ("user,item,rating,timestamp\n1,1,4,3\n", "have dates, but .* has mere positions"),
        (stars([2, 4, 6, 8, 10]), r"another scale.*--scale"),
        (stars([0, 1] * 30), "scale|not rated"),
        (stars([1] * 60), "another scale"),
    ],
)
def test_a_night_that_changes_the_meaning_is_refused(night, message, append, tmp_path):
    with pytest.raises(InputError, match=message):
        built(tmp_path, night, stored=built(tmp_path, stars([1, 2, 3, 4, 5])), append=append)


def test_times_may_go_missing_only_from_appended_ratings(tmp_path, caplog):
    rated, bought = built(tmp_path, stars([1, 2, 3, 4, 5])), built(tmp_path, "user,item,time\n1,1,1700000000\n")
    assert built(tmp_path, "user,item,rating\n1,1,4\n", stored=rated, append=True).events["value"].to_list() == [4]
    assert "has no times" in caplog.text
    for night, stored, append in [("user,item,rating\n1,1,4\n", rated, False), ("user,item\n1,1\n", bought, True)]:
        with pytest.raises(InputError, match=r"no time column.*--time-column none"):
            built(tmp_path, night, stored=stored, append=append)


def test_a_narrower_scale_shows_in_enough_ratings_and_a_stated_one_is_mapped(tmp_path):
    first = built(tmp_path, stars([1, 5, 10, 7]))
    assert built(tmp_path, stars([2, 3]), stored=first, append=True).schema.scale == (1, 10)
    with pytest.raises(InputError, match="end at 5"):
        built(tmp_path, stars([1, 3, 5] * 20), stored=first)
    assert built(tmp_path, stars([1, 3, 5]), stored=first, scale="1-5").schema.scale == (1, 5)
    mapped = built(tmp_path, stars([1, 3, 5]), stored=first, append=True, scale="1-5")
    assert (sorted(mapped.events["value"]), mapped.schema.scale) == ([1, 5.5, 10], (1, 10))


def test_many_ratings_just_past_the_stored_scale_are_another_scale(tmp_path):
    first = built(tmp_path, stars([1, 4, 7]))
    assert built(tmp_path, stars([8]), stored=first, append=True).schema.scale == (1, 8)
    with pytest.raises(InputError, match="another scale"):
        built(tmp_path, stars([2, 6, 10] * 20), stored=first, append=True)


def test_ratings_do_not_slip_into_a_log_without_them(tmp_path):
    first = built(tmp_path, "user,item,timestamp\n1,1,1700000000\n")
    with pytest.raises(InputError, match="--rating-column none"):
        built(tmp_path, stars([1, 5]), stored=first)
    assert built(tmp_path, stars([1, 5]), stored=first, rating_column="rating").schema.feedback == "ratings"


def test_what_was_said_once_holds_for_later_nights(tmp_path):
    options = {"user_column": "wer", "item_column": "was", "rating_column": "note", "time_column": "wann"}
    first = built(tmp_path, "wer,was,note,wann\na,x,4,13.01.2024\na,y,0,14.01.2024\n", **options, unrated=0)
    later = built(tmp_path, "wann;note;was;wer\n01.02.2024;3;z;b\n01.02.2024;0;y;b\n", stored=first, append=True)
    assert later.rows("user", "item", "value", "time") == [("b", "z", 3, 1_706_745_600)]
    with pytest.raises(InputError, match=r"'01\.13\.2024' .* not a time \(day first\)"):
        built(tmp_path, "wer,was,note,wann\na,x,4,01.13.2024\n", stored=first)


def test_ids_keep_the_stores_spelling(tmp_path):
    first = built(tmp_path, stars([1, 5], ("17", "18")))
    assert built(tmp_path, stars([1, 5], ("17.0", "18.0")), stored=first).rows("user") == [("17",), ("18",)]
    migrated = replace(first, schema=EventSchema("ratings", "time", (1, 5), user_spelling="decimal"))
    assert built(tmp_path, stars([1, 5], ("17", "18.0")), stored=migrated).rows("user") == [("17.0",), ("18.0",)]


def test_a_quiet_night_may_be_appended(tmp_path):
    first = built(tmp_path, stars([1, 5]))
    assert built(tmp_path, stars([]), stored=first, append=True).schema == first.schema


def test_a_placeholder_with_a_crowds_rows_is_asked_about(tmp_path):
    log = "user,item\n7,1\n" + "NA,1\n" * 1000
    with pytest.raises(InputError, match=r"1,000 rows of the user 'NA'.*--guest=NA"):
        built(tmp_path, log)
    first = built(tmp_path, log, guests="NA")
    assert built(tmp_path, log, stored=first).events["user"].null_count() == 1000
    assert not built(tmp_path, log, guests="none").events["user"].has_nulls()


@pytest.mark.parametrize(
    "log",
    [
        "user,item,day,time\na,1,2024-05-01,08:30\n",
        json_lines([[1, [7, 8]], [1, [9]]], ["user", "item"]),
        "user,item,source\na,1,search\na,2,browse\n",
        "1,5,3,\n2,6,,\n3,7,4,1700000000\n",
    ],
)
def test_a_file_is_read_the_same_against_its_own_schema(log, tmp_path):
    first = built(tmp_path, log)
    again = built(tmp_path, log, stored=first)
    assert (again.content, again.schema, first.schema.has("event")) == (first.content, first.schema, False)
    assert first.schema.clock != "position"


@pytest.mark.parametrize("cells", [['"tea,jam"', "jam"], ["1 2", "2 3"], ["tea|jam", "jam|bun"]])
def test_a_plural_name_shows_lists_that_are_too_few_or_too_even_to_show_themselves(cells, tmp_path):
    rows = "".join(f"{user},{cell}\n" for user, cell in zip("ab", cells, strict=True))
    assert len(built(tmp_path, "user,items\n" + rows).rows("item")) > 2
    assert len(built(tmp_path, "user,item\n" + rows).rows("item")) == 2


def test_orders_are_in_the_order_of_their_numbers(tmp_path):
    read = built(tmp_path, "user_id,order_id,order_number,product_id\n1,70,2,5\n1,90,1,6\n")
    assert (read.schema.clock, read.rows("item", "time", "basket")) == ("position", [("5", 2, "70"), ("6", 1, "90")])


def test_a_household_and_a_description_will_do_for_ids(tmp_path):
    assert built(tmp_path, "household_key,itemDescription,PIN_CODE\n7,milk,115\n").rows("user", "item") == [
        ("7", "milk")
    ]
