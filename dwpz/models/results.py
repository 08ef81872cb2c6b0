"""What a recommender gives back."""

from dataclasses import dataclass
from enum import IntFlag
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

_NO_ROWS = Rows.empty(0, 0)


class Flag(IntFlag):
    """Why a user's fit leans on other users."""

    FEW_RATINGS = 1  # fewer than two events, so none can be left out
    ONE_CLASS = 2  # identical ratings, or only likes, or only dislikes
    FAILED = 4  # the fit raised an error or was not finite


@dataclass(frozen=True)
class Fits:
    """All that is learned for each user. Nothing in it is NaN. Sparse fields have a column for each panel row."""

    bandwidths: Annotated[np.ndarray, Array("users, features", "float32", "The widths of each user's kernel.")]
    weights: Annotated[Rows, Array("users, panel", "sparse", "The weight of each source that a user lists.")]
    rest_weight: Annotated[np.ndarray, Array("users", "float32", "The weight of every source that is not listed.")]
    flags: Annotated[np.ndarray, Array("users", "uint8", "1 for too few events, 2 for one class, 4 for a failed fit.")]
    accuracy: Annotated[np.ndarray, Array("users", "float32", "Leave-one-out soft accuracy, where no flag is set.")]
    gain: Annotated[np.ndarray, Array("users", "float32", "How much of that accuracy is owed to other users' data.")]
    steps: Annotated[np.ndarray, Array("users", "int32", "The optimiser's steps.")]
    # With ratings, `weights` are those behind p_like, and `hybrid` keeps those behind its lists here.
    list_weights: Annotated[Rows, Array("users, panel", "sparse", "The weight of each neighbour in lists.")] = _NO_ROWS

    def __post_init__(self) -> None:
        if self.list_weights is _NO_ROWS:
            object.__setattr__(self, "list_weights", Rows.empty(len(self.weights), self.weights.width))


@dataclass(frozen=True)
class Lists:
    scores: Annotated[Rows, Array("users, items", "sparse", "Each user's list with its scores, best first.")]
    p_like: Annotated[np.ndarray, Array("entries", "float32", "The chance of a like, or NaN without ratings.")]
    because: Annotated[np.ndarray, Array("entries", "int32", "The user's own item that did most for the row, or -1.")]


@dataclass(frozen=True)
class Holdout:
    """Accuracy on events that were hidden from the fit. What a model does not measure is empty."""

    auc: Annotated[np.ndarray, Array("tested users", "float32", "AUC, for each user with both classes hidden.")]
    baseline_auc: Annotated[np.ndarray, Array("tested users", "float32", "The same for items' average ratings.")]
    p_like: Annotated[np.ndarray, Array("hidden ratings", "float32", "The chance that each was given.")]
    liked: Annotated[np.ndarray, Array("hidden ratings", "bool", "Whether each was a like.")]
    ndcg: Annotated[np.ndarray, Array("listed users", "float32", "NDCG@10 of each user's list.")]
    baseline_ndcg: Annotated[np.ndarray, Array("listed users", "float32", "The same for the best sellers.")]
    candidate_recall: Annotated[np.ndarray, Array("listed users", "float32", "The share that retrieval found.")]

    @staticmethod
    def empty() -> "Holdout":
        nothing = np.zeros(0, np.float32)
        return Holdout(nothing, nothing, nothing, np.zeros(0, bool), nothing, nothing, nothing)


@dataclass(frozen=True)
class LikeParts:
    """One probability in parts: prior + own.sum() + others.sum() + rest is what `predict` gives."""

    prior: float
    own_items: np.ndarray  # (n,) the items that the user rated
    own: np.ndarray  # (n,) float64
    sources: np.ndarray  # (m,) rows of the panel
    others: np.ndarray  # (m,) float64
    rest: float  # all sources that are not listed
    own_evidence: float  # kernel mass, in ratings' worth
    others_evidence: float


@dataclass(frozen=True)
class ListReason:
    """One kind of evidence that moves an item up or down a list. It never names another user."""

    text: str  # in plain words, such as "it sells well now"; "{item}" stands for the title of `item`
    effect: float  # on the logarithm of the score
    item: int = -1  # the user's own item that it rests on, if any


@dataclass(frozen=True)
class Explanation:
    like: LikeParts | None  # None where there are no ratings
    score_factors: dict[str, float]  # named factors whose product is the item's score
    reasons: tuple[ListReason, ...]  # what counts most for the item comes first
