import subprocess
import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from dwpz.data.features.encoding import encode, learn_and_encode, learn_basis
from dwpz.data.ids import text_array
from dwpz.data.log import Column
from dwpz.data.synth.planted import planted
from dwpz.store.store import Store
from tests.data.helpers import plain
from tests.hybrid.helpers import columns_of


@pytest.fixture(scope="module")
def columns():
    return {column.name: column for column in columns_of(planted(10, 600, 100).items)}


def rows_of(columns, rows):
    return [Column(column.name, column.kind, column.values[rows]) for column in columns]


def test_weights_are_scikit_learns_sublinear_tf_idf(columns):
    basis, content = learn_and_encode([columns["synopsis"]], 600, topics=False)
    theirs = TfidfVectorizer(sublinear_tf=True, min_df=2, max_df=0.5)
    expected = theirs.fit_transform(columns["synopsis"].values.tolist())
    assert basis.vocabularies[0].terms.tolist() == theirs.get_feature_names_out().tolist()
    np.testing.assert_allclose(content.terms[0].weights.csr().toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "texts",
    [
        ["Война и мир", "МИР труда", "Идиот"],
        ["東京物語", "新東京の夜", "七人の侍"],
        ["हिन्दी फ़िल्म", "हिन्दी गीत", "नमस्ते"],
        ["Caf\u00e9<br>noir", "cafe\u0301 au lait", "Tea<br>"],
    ],
)
def test_texts_in_any_script_meet_on_shared_words(texts):
    weights = learn_and_encode([Column("text", "text", text_array(texts))], 3, False)[1].terms[0].weights.csr()
    assert (weights @ weights.T).toarray()[0] == pytest.approx([1, 1, 0])


def test_a_very_long_text_keeps_a_bounded_number_of_terms():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.zipf(1.2, 30_000) % 50_000) for _ in range(12)]
    weights = learn_and_encode([Column("text", "text", text_array(texts))], 12, False)[1].terms[0].weights
    assert list(weights.lengths) == [128] * 12
    np.testing.assert_allclose(np.bincount(weights.owners, weights.values**2), 1, rtol=1e-5)


def test_each_topic_tells_its_genre_on_items_that_it_was_not_learned_from(columns):
    basis = learn_basis(rows_of(columns.values(), slice(400)), topics=True)
    unseen = rows_of([columns["synopsis"]], slice(400, None))
    content = encode(basis, unseen, 200)
    assert len(content.topic_names) == 10
    for name, topic in zip(content.topic_names, content.topics.T, strict=True):
        members = [name in genres.lower().split("|") for genres in columns["genres"].values[400:]]
        assert roc_auc_score(members, topic) > 0.95


@pytest.mark.parametrize(
    ("names", "count"),
    [(["synopsis", "genres"], 10), (["genres"], 10), (["synopsis"], 10), (["minutes", "budget"], 2), ([], 0)],
)
def test_topics_come_from_the_columns_that_exist(names, count, columns):
    topics = learn_and_encode([columns[name] for name in names], 600, topics=True)[1].topics
    assert topics.shape == (600, count)
    np.testing.assert_allclose(topics.std(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize("values", [[1.0], [2.0, 2.0], [np.nan, np.nan]])
def test_columns_that_tell_nothing_give_no_topics(values):
    content = learn_and_encode([Column("size", "number", np.array(values))], len(values), topics=True)[1]
    assert content.topics.shape == (len(values), 0)


def test_a_stored_basis_encodes_old_items_as_before_among_new_ones(columns, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(600, 3))
    vectors[0] = np.nan
    every = [*columns.values(), Column("look", "embedding", vectors)]
    basis, before = learn_and_encode(rows_of(every, slice(300)), 300, topics=True)
    store = Store.create(tmp_path)
    store.write("basis", basis)
    after, old = encode(store.read("basis", type(basis)), every, 600), np.arange(300)
    assert [plain(block.weights.take(old)) for block in after.terms] == [plain(block.weights) for block in before.terms]
    np.testing.assert_array_equal(after.topics[old], before.topics)
    np.testing.assert_allclose(np.linalg.norm(after.embeddings[0].vectors, axis=1), [0] + [1] * 599, atol=1e-6)


def test_ingest_and_encoding_load_no_heavy_library(tmp_path):
    script = f"""
import sys, dwpz, dwpz.data.features.encoding
dwpz.synth({str(tmp_path)!r}, 5, 5, 10)
dwpz.ingest({str(tmp_path / "ratings.csv")!r}, {str(tmp_path / "items.csv")!r}, store={str(tmp_path / "store")!r})
print(sorted({{"sklearn", "scipy", "pandas", "pyarrow", "numba", "distributed"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
