"""`--embed`, with a made-up sentence model that looks each word up in a table."""

import json
import logging

import numpy as np
import polars as pl
import pytest

import dwpz
from dwpz.data.features.embedding import COLUMN_NAME, embed_columns
from dwpz.data.ids import text_array
from dwpz.data.log import Column
from dwpz.errors import InputError
from dwpz.store.log import EventLog
from dwpz.store.pointer import read_pointer
from dwpz.store.store import Store

WORDS = ["[UNK]", ".", "space", "war", "love", "story"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 20)).astype(np.float32)


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number // 128)


def _message(*fields):
    """Protocol Buffers, from (field number, whole number or bytes) pairs."""
    return b"".join(
        _varint(8 * at) + _varint(value)
        if isinstance(value, int)
        else _varint(8 * at + 2) + _varint(len(value)) + value
        for at, value in fields
    )


def _network():
    def tensor(name, kind):
        return _message((1, name), (2, _message((1, _message((1, kind))))))

    gather = _message((1, b"table"), (1, b"input_ids"), (2, b"states"), (4, b"Gather"))
    table = _message(*((1, size) for size in TABLE.shape), (2, 1), (8, b"table"), (9, TABLE.tobytes()))
    graph = _message((1, gather), (2, b"words"), (5, table), (11, tensor(b"input_ids", 7)), (12, tensor(b"states", 1)))
    return _message((1, 8), (7, graph), (8, _message((2, 13))))


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.onnx").write_bytes(_network())
    words = {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def plots(*texts):
    return [Column("plot", "text", text_array(texts))]


def mean_of(*words):
    total = TABLE[[WORDS.index(word) for word in words]].sum(axis=0)
    return total / np.linalg.norm(total)


def test_a_vector_is_the_mean_of_the_title_and_texts_tokens(model):
    column, _ = embed_columns(str(model), plots("space war", "", "love"), text_array(["story", "", ""]))
    np.testing.assert_allclose(
        column.values[[0, 2]], [mean_of("story", ".", "space", "war"), mean_of("love")], atol=1e-3
    )
    assert np.isnan(column.values[1]).all()


def test_a_model_that_pools_by_its_first_token_is_read_that_way(model):
    (model / "1_Pooling").mkdir()
    (model / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    np.testing.assert_allclose(embed_columns(str(model), plots("war story"))[0].values[0], mean_of("war"), atol=1e-3)


def test_only_new_texts_are_embedded(model, caplog):
    _, known = embed_columns(str(model), plots("space war", "love"))
    tonight = plots("love", "war story", "war story", "space war")
    with caplog.at_level(logging.INFO):
        column, known = embed_columns(str(model), tonight, known=known)
    assert "Embedding 1 new texts" in caplog.text
    np.testing.assert_array_equal(column.values, embed_columns(str(model), tonight)[0].values)
    (model / "model.onnx").unlink()
    np.testing.assert_array_equal(embed_columns(str(model), tonight, known=known)[0].values, column.values)


def test_what_cannot_be_embedded_is_refused_with_the_remedy(model):
    with pytest.raises(InputError, match="--items"):
        embed_columns(str(model), [Column("year", "number", np.ones(2))])
    with pytest.raises(InputError, match="is not a folder"):
        embed_columns(str(model / "missing"), plots("love"))
    (model / "model.onnx").write_bytes(b"not a network")
    with pytest.raises(InputError, match=r"(?s)could not be run.*ONNX form"):
        embed_columns(str(model), plots("love"))
    (model / "tokenizer.json").unlink()
    with pytest.raises(InputError, match=r"lacks tokenizer\.json"):
        embed_columns(str(model), plots("love"))


def test_ingest_adds_the_vectors_to_the_items_columns(model, tmp_path):
    ratings = pl.DataFrame({"user": ["a", "a", "b"], "item": ["y", "x", "x"], "rating": [1, 5, 4]})
    items = pl.DataFrame({"item": ["y", "x"], "title": ["love story", "space war"]})
    dwpz.ingest(ratings, items, store=tmp_path / "store", embed=str(model))
    store = Store.open(tmp_path / "store")
    columns = {column.name: column.values for column in EventLog(store, read_pointer(store).snapshot).item_columns}
    np.testing.assert_allclose(columns[COLUMN_NAME], [mean_of("space", "war"), mean_of("love", "story")], atol=1e-3)
