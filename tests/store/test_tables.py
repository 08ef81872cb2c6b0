"""Item tables and users tables across nights."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.features import embedding
from dwpz.data.log import KeyRange
from dwpz.errors import InputError
from dwpz.pipeline.ingest import tables
from tests.store.helpers import NOON, latest_log, table

EVENTS = table("user item timestamp", *(f"u{item % 3} i{item} {NOON + item}" for item in range(20)))
ITEMS = table("item title", *(f"i{item} Title{item}" for item in range(20)))


def columns_of(folder):
    return {each.name: (each.kind, [str(cell) for cell in each.values]) for each in latest_log(folder).item_columns}


def unavailable(folder):
    catalogue = latest_log(folder).catalogue
    return catalogue.ids[~catalogue.available].tolist()


def attributes_of(folder):
    log = latest_log(folder)
    users = log.users(KeyRange())
    rows = users.people.attributes
    return {
        user: {log.summary.attributes[at] for at in rows.columns[rows.span(row)]} for row, user in enumerate(users.ids)
    }


def test_items_may_come_alone_and_their_columns_keep_their_kinds(tmp_path):
    with pytest.raises(InputError, match="Name a table of events"):
        dwpz.ingest(items=ITEMS, store=tmp_path, append=True)
    dwpz.ingest(
        table("user item", "a 1"), table("item title zip", "1 Up 100"), store=tmp_path, columns={"zip": "category"}
    )
    before = columns_of(tmp_path)
    done = dwpz.ingest(items=table("item title zip size", "1 - 200 -", "2 Big 300 5"), store=tmp_path, append=True)
    assert (done.ratings, done.items, done.changed) == (1, 2, True)
    assert columns_of(tmp_path) == {
        "size": ("number", ["nan", "5.0"]),
        "title": ("text", ["Up", "Big"]),
        "zip": ("category", ["200", "300"]),
    }
    dwpz.drop(tmp_path, done.night)
    assert columns_of(tmp_path) == before


@pytest.mark.parametrize("append", [False, True])
def test_an_item_that_leaves_the_item_table_is_unavailable_until_it_returns(tmp_path, append):
    for items, gone in (ITEMS, []), (ITEMS[3:], ["i0", "i1", "i2"]), (ITEMS[2:-1], ["i0", "i1", "i19"]), (ITEMS, []):
        dwpz.ingest(EVENTS, items, store=tmp_path, append=append)
        assert unavailable(tmp_path) == gone


def test_a_first_table_of_nearly_all_items_is_the_whole_catalogue(tmp_path):
    dwpz.ingest(EVENTS, ITEMS[3:], store=tmp_path)
    assert unavailable(tmp_path) == ["i0", "i1", "i2"]


def test_a_partial_item_table_bars_nothing_and_nor_does_a_night_without_one(tmp_path):
    dwpz.ingest(EVENTS, ITEMS[:8], store=tmp_path)
    assert unavailable(tmp_path) == []
    dwpz.ingest(items=ITEMS, store=tmp_path, append=True)
    dwpz.ingest(items=table("item title", "i4 Renamed"), store=tmp_path, append=True)
    dwpz.ingest(table("user item timestamp", f"u1 novel {NOON}"), store=tmp_path, append=True)
    assert unavailable(tmp_path) == []


def test_old_item_tables_are_merged_without_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_REMOVABLE", 2)
    dwpz.ingest(EVENTS, ITEMS, store=tmp_path)
    for item in range(4):
        last = dwpz.ingest(items=table("item title", f"i{item} Renamed"), store=tmp_path, append=True)
    assert len(latest_log(tmp_path).reader.layout.item_tables.nightly) == 3
    dwpz.drop(tmp_path, last.night)
    catalogue = latest_log(tmp_path).catalogue
    assert catalogue.ids[catalogue.titles == "Renamed"].tolist() == ["i0", "i1", "i2"]


def test_a_users_table_becomes_bounded_attributes(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_USERS_IN_A_PART", 100)
    countries = ["France" if user % 2 else f"Land{user % 300}" for user in range(800)]
    users = pl.DataFrame({"user": [f"u{user}" for user in range(800)], "country": countries, "age": range(800)})
    assert dwpz.ingest(EVENTS, users=users, store=tmp_path, columns={"country": "category"}).users == 800
    found, names = attributes_of(tmp_path), latest_log(tmp_path).summary.attributes
    assert (found["u1"], found["u799"]) == ({"country=France", "age=0..99"}, {"country=France", "age=700..799"})
    assert len(names) == 64 + 8
    dwpz.ingest(users=table("user country", "u1 Land0"), store=tmp_path, append=True)
    assert attributes_of(tmp_path)["u1"] == {"country=Land0", "age=0..99"}


def test_the_embedding_model_is_remembered_and_sees_each_text_once(tmp_path, monkeypatch):
    texts = []
    model = SimpleNamespace(width=2, vector=lambda text: texts.append(text) or np.array([len(text), 1], np.float16))
    monkeypatch.setattr(embedding, "_SentenceModel", lambda name: model)
    with pytest.raises(InputError, match="needs --items"):
        dwpz.ingest(EVENTS, store=tmp_path, embed="tiny")
    dwpz.ingest(EVENTS, ITEMS, store=tmp_path, embed="tiny")
    dwpz.ingest(table("user item timestamp", f"u1 a-novelty {NOON}"), store=tmp_path, append=True)
    dwpz.ingest(items=table("item title", "i0 Rechristened"), store=tmp_path, append=True)
    vectors = latest_log(tmp_path).item_columns[-1].values
    np.testing.assert_array_equal(vectors[:3, 0], [np.nan, len("Rechristened"), len("Title1")])
    dwpz.ingest(EVENTS, ITEMS.with_columns(pl.col("title").replace("Title0", "Rechristened")), store=tmp_path)
    assert (len(texts), len(latest_log(tmp_path).item_columns)) == (21, 2)
    dwpz.ingest(store=tmp_path, append=True, embed="none")
    assert list(columns_of(tmp_path)) == ["title"]
