"""A file of ids is read as meant, or refused."""

import polars as pl
import pytest

import dwpz


@pytest.fixture
def listed(served, tmp_path):
    """The items that user 1 can be given, with a filter from a file."""

    def ask(option=None, content=""):
        (tmp_path / "ids.txt").write_text(content)
        options = {option: tmp_path / "ids.txt"} if option else {}
        return set(served.recommend("1", top=1000, repeats=True, **options)["item"])

    return ask


@pytest.mark.parametrize(
    "content",
    [
        "59\n15\n",
        "59.0\n15.0",
        "[59,15]",
        '["59", "15"]\n',
        "59 # recalled\n15\n",
        "# Recalls\n59\n\n15\t# too\ngone\n",
    ],
)
def test_lists_as_people_write_them_are_read(listed, content):
    assert listed() - listed("deny", content) == listed("allow", content) == {"59", "15"}


@pytest.mark.parametrize("option", ["allow", "deny", "exclude"])
@pytest.mark.parametrize(
    "content",
    [
        "<html>\n<body><h1>502 Bad Gateway</h1></body>\n</html>\n",
        "Service Unavailable",
        '{"error": "expired"}',
        "sku-59\nsku-15\n",
        "059\n015\n016\n17\n",
        "15\n16\n59 recalled\n",
        "59,out of stock\n15,out of stock\n",
    ],
)
def test_a_file_that_would_be_misread_is_refused(listed, option, content):
    with pytest.raises(dwpz.DwpzError) as refusal:
        listed(option, content)
    assert refusal.value.exit_code == 2 and "ids.txt" in str(refusal.value)


@pytest.mark.parametrize("content", ["", "\n", "# none tonight\n", "user,item\n"])
def test_an_empty_file_bars_nothing_and_is_no_allow_list(listed, content):
    assert listed("deny", content) == listed("exclude", content) == listed()
    with pytest.raises(dwpz.DwpzError, match="no items"):
        listed("allow", content)


def test_exclusions_find_their_ids_in_any_spelling_or_are_refused(listed):
    assert listed() - listed("exclude", "user,item\n1.0,59.0\n1,15\n3,16\n") == {"59", "15"}
    with pytest.raises(dwpz.DwpzError, match="user ids are written differently"):
        listed("exclude", "user,item\n01,5\n02,5\n03,5\n")


def test_dates_and_truths_are_compared_and_shown_as_the_item_table_has_them(served, market):
    conditions = ["released>=1995", "released<=1995-01-20", "stock=true", "status!=banned"]
    table = served.recommend("1", top=1000, repeats=True, where=conditions, columns=["released", "stock", "price"])
    wanted = market.items.filter("stock", pl.col("released").is_between(pl.date(1995, 1, 1), pl.date(1995, 1, 20)))
    wanted = wanted.select("item", pl.col("released").cast(pl.String), "stock", "price")
    assert sorted(table.select(wanted.columns).rows()) == sorted(wanted.rows())


def test_an_item_that_the_table_no_longer_lists_is_in_no_answer(served, listed, market):
    assert "2" in market.events["item"]
    assert "2" not in listed()
    for options in {}, {"only_repeats": True}, {"history": ["1"], "top": 200}, {"allow": ["2", "3"]}:
        assert "2" not in served.recommend(**options)["item"]
    for together in False, True:
        table = served.similar(together=together, top=200)
        assert "2" not in {*table["item"], *table["similar"]}
    assert served.audience("2").is_empty()
    assert "does not list it" in str(served.explain("1", "2"))


def test_an_empty_list_gets_a_notice(served, caplog):
    assert served.recommend(["no events", "1"], only_repeats=True)["user"].unique().to_list() == ["1"]
    assert "empty for 1 user, such as 'no events'" in caplog.text
