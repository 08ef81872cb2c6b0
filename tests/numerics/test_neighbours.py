import numpy as np
import pytest

from dwpz.numerics.neighbours import EXACT_UP_TO, build_index, search


def clustered(count, seed=0):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(40, 16))[random.integers(40, size=count)] + random.normal(size=(count, 16))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def test_a_small_index_is_exact():
    vectors, queries = clustered(EXACT_UP_TO), clustered(50, seed=1)
    rows, similarities = search(build_index(vectors), queries, 20)
    truth = queries @ vectors.T
    np.testing.assert_allclose(similarities, -np.sort(-truth, axis=1)[:, :20], atol=5e-4)
    np.testing.assert_allclose(similarities, np.take_along_axis(truth, rows, axis=1), atol=5e-4)


def test_a_large_index_finds_most_true_neighbours_whoever_else_asks():
    vectors = clustered(30_000)
    index, queries = build_index(vectors), vectors[:200]
    rows, similarities = search(index, queries, 30)
    truth = np.argsort(-(queries @ vectors.T), axis=1)[:, :30]
    assert np.mean([np.isin(wanted, found).mean() for wanted, found in zip(truth, rows, strict=True)]) > 0.9
    for part in (slice(7, 8), slice(100, 133)):
        np.testing.assert_array_equal(search(index, queries[part], 30)[0], rows[part])
        np.testing.assert_array_equal(search(index, queries[part], 30)[1], similarities[part])


@pytest.mark.parametrize("value", [0.0, 0.5])
def test_identical_vectors_still_make_small_cells(value):
    index = build_index(np.full((20_000, 4), value))
    assert np.diff(index.starts).max() <= 512
    np.testing.assert_array_equal(search(index, np.full((1, 4), 0.5), 5)[0], [np.arange(5)])


@pytest.mark.parametrize(("stored", "asked", "k"), [(0, 3, 5), (3, 0, 5), (3, 2, 5), (3, 2, 0), (5000, 2, 6000)])
def test_lists_are_no_longer_than_the_index(stored, asked, k):
    rows, similarities = search(build_index(clustered(stored)), clustered(asked), k)
    assert rows.shape == similarities.shape == (asked, min(k, stored))
    assert all(sorted(row) == list(range(len(row))) for row in rows)
