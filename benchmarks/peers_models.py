"""The peers, each fitted as its documentation advises. Each imports its library only when it runs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dwpz.data.features.encoding import learn_and_encode
from dwpz.data.log import Column
from dwpz.numerics.rows import Rows

Scorer = Callable[[np.ndarray], np.ndarray]  # from some users to their scores for every item
MOST_CELLS = 400_000_000  # of EASE's dense matrix


class Inputs:
    """Ratings, or counts of events, as matrices."""

    def __init__(self, ratings: Rows, columns: Sequence[Column], like_at: float | None) -> None:
        self._columns = columns
        self.users, self.items, self.ratings = ratings.owners, ratings.columns, ratings.values.astype(np.float64)
        self.shape = len(ratings), ratings.width
        self.liked = self.ratings >= (-np.inf if like_at is None else like_at)

    def matrix(self, values: np.ndarray) -> sparse.csr_matrix:
        matrix = sparse.csr_matrix((values.astype(np.float32), (self.users, self.items)), self.shape)
        matrix.eliminate_zeros()
        return matrix

    @property
    def standard(self) -> np.ndarray:
        """The peers' usual settings suit ratings that vary by about 1."""
        return (self.ratings - self.ratings.mean()) / self.ratings.std()

    @cached_property
    def item_blocks(self) -> list[sparse.csr_matrix]:
        """Each item's id, then the features that dwpz gets."""
        from scipy.stats import rankdata

        content = learn_and_encode(self._columns, self.shape[1], topics=False)[1]
        ranks = (rankdata(column, nan_policy="omit") for column in content.numbers.T)
        blocks = [
            sparse.identity(self.shape[1]),
            *(terms.weights.csr() for terms in content.terms),
            *(np.nan_to_num(2 * rank / np.isfinite(rank).sum() - 1)[:, None] for rank in ranks),
            *(embedding.vectors for embedding in content.embeddings),
        ]
        return [sparse.csr_matrix(block) for block in blocks]


def _unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    return sparse.diags(np.maximum(matrix.getnnz(axis=1), 1) ** -0.5) @ matrix


def myfm(inputs: Inputs, rank: int, sweeps: int, raters: bool) -> Scorer:
    """With the implicit features of Rendle, Zhang and Koren (2019): what a user rated and, optionally, who rated."""
    from myfm import MyFMRegressor, RelationBlock

    met = inputs.matrix(np.ones(len(inputs.ratings)))
    of_users = [sparse.identity(inputs.shape[0]), _unit_rows(met)]
    of_items = [*inputs.item_blocks, *[_unit_rows(met.T.tocsr())] * raters]
    user_side, item_side = (sparse.hstack(blocks, "csr", np.float64) for blocks in (of_users, of_items))
    model = MyFMRegressor(rank, random_seed=0).fit(
        None,
        inputs.standard,
        [RelationBlock(inputs.users, user_side), RelationBlock(inputs.items, item_side)],
        n_iter=sweeps,
        n_kept_samples=sweeps - 10,
        group_shapes=[block.shape[1] for block in (*of_users, *of_items)],
    )
    # myFM predicts pair by pair. The mean of its samples is one long dot product, which is far quicker.
    draws, first = model.predictor_.samples, user_side.shape[1]
    factors = np.hstack([draw.V for draw in draws], dtype=np.float32)
    weights, squares = np.mean([draw.w for draw in draws], axis=0), np.einsum("ij,ij->i", factors, factors)

    def embedded(side: sparse.csr_matrix, span: slice) -> tuple[np.ndarray, np.ndarray]:
        vectors = side.astype(np.float32) @ factors[span]
        within = np.einsum("ij,ij->i", vectors, vectors) - side.power(2) @ squares[span]
        return vectors, side @ weights[span] + within / (2 * len(draws))

    item_vectors, item_levels = embedded(item_side, slice(first, None))

    def scores(users: np.ndarray) -> np.ndarray:
        vectors, levels = embedded(user_side[users], slice(first))
        return vectors @ item_vectors.T / len(draws) + levels[:, None] + item_levels

    return scores


def lightfm(inputs: Inputs, loss: str, epochs: int) -> Scorer:
    from lightfm import LightFM

    features = sparse.hstack(inputs.item_blocks, "csr", np.float32)
    labels = inputs.matrix(2.0 * inputs.liked - 1 if loss == "logistic" else inputs.liked)
    model = LightFM(32, loss=loss, item_alpha=1e-6, user_alpha=1e-6, random_state=0)
    model.fit(labels, item_features=features, epochs=epochs, num_threads=os.cpu_count())
    levels, vectors = model.get_item_representations(features)
    return lambda users: model.user_embeddings[users] @ vectors.T + levels + model.user_biases[users, None]


def surprise_svd(inputs: Inputs, ridge: float) -> Scorer:
    from surprise import SVD, Trainset

    def by_row(rows: np.ndarray, columns: np.ndarray, count: int) -> dict[int, list[tuple[int, float]]]:
        lists: dict[int, list[tuple[int, float]]] = {row: [] for row in range(count)}
        for row, column, rating in zip(rows.tolist(), columns.tolist(), inputs.standard.tolist(), strict=True):
            lists[row].append((column, rating))
        return lists

    users, items = inputs.shape
    by_user, by_item = by_row(inputs.users, inputs.items, users), by_row(inputs.items, inputs.users, items)
    trainset = Trainset(by_user, by_item, users, items, len(inputs.ratings), (-np.inf, np.inf), {}, {})
    model = SVD(n_epochs=40, lr_all=0.01, reg_all=ridge, random_state=0).fit(trainset)
    # Surprise gives no factors to a user or an item that it has not seen.
    model.pu[-1], model.qi[np.bincount(inputs.items, minlength=items) == 0] = 0, 0
    return lambda users: model.pu[users] @ model.qi.T + model.bi + model.bu[users, None]


def implicit_als(inputs: Inputs, factors: int, ridge: float, alpha: float) -> Scorer:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # implicit has threads of its own
        model = AlternatingLeastSquares(factors, ridge, alpha, random_state=0)
        model.fit(inputs.matrix(1.0 + inputs.liked), show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def ease(inputs: Inputs, ridge: float) -> Scorer:
    """Steck (2019): X - X P / diag(P), where P inverts X'X + ridge. Whichever Gram matrix is smaller is inverted."""
    met, (users, items) = inputs.matrix(0.5 + 0.5 * inputs.liked), inputs.shape
    if min(users, items) * items > MOST_CELLS:
        raise MemoryError(f"its dense matrix would have over {MOST_CELLS:,} cells")
    narrow = met if users < items else met.T
    inverse = np.linalg.inv((narrow @ narrow.T).toarray() + ridge * np.eye(narrow.shape[0], dtype=np.float32))
    if users >= items:
        return lambda rows: met[rows].toarray() - met[rows] @ inverse / inverse.diagonal()
    solved = inverse @ met
    diagonal = (1 - met.multiply(solved).sum(axis=0).A1) / ridge
    return lambda rows: met[rows].toarray() - solved[rows] / diagonal


@dataclass(frozen=True)
class Peer:
    fit: Callable[..., Scorer]
    settings: tuple[tuple[Any, ...], ...]  # all are scored, and the first is timed
    needs_ratings: bool = False
    takes_content: bool = False


PEERS = {
    "myFM": Peer(myfm, ((16, 80, True), (10, 150, False), (24, 150, True), (24, 150, False)), False, True),
    "LightFM": Peer(lightfm, (("warp", 15), ("logistic", 4), ("logistic", 12)), takes_content=True),
    "Surprise SVD": Peer(surprise_svd, ((0.1,), (0.05,)), needs_ratings=True),
    "implicit ALS": Peer(implicit_als, ((64, 60, 2), (32, 20, 1), (128, 100, 3))),
    "EASE": Peer(ease, ((300,), (100,), (1000,))),
}
