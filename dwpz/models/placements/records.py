"""What every run stores for its placements. Reading these needs no kernels."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows

STEP = "placements"


@dataclass(frozen=True)
class Sales:
    users: Annotated[np.ndarray, Array("items", "int64", "How many users have had each item.")]
    is_new: Annotated[np.ndarray, Array("items", "bool", "Whether nobody had it until lately, or nobody has yet.")]


@dataclass(frozen=True)
class Pairs:
    """Sums over baskets of several items.

    A basket's recency fades slowly with its age, and its demand quickly. Its weight is its recency over the root of
    its size.
    """

    together: Annotated[Rows, Array("items, items", "sparse", "The weight of the baskets with both, for strong pairs.")]
    baskets: Annotated[np.ndarray, Array("items", "int64", "How many baskets hold the item.")]
    sums: Annotated[np.ndarray, Array("3, items", "float64", "Those baskets' weights, recencies and demands.")]
    totals: tuple[float, float]  # the recencies and the demands of all baskets

    @staticmethod
    def empty(items: int) -> "Pairs":
        return Pairs(Rows.empty(items, items), np.zeros(items, np.int64), np.zeros((3, items)), (0.0, 0.0))


@dataclass(frozen=True)
class Placements:
    sales: Sales
    pairs: Pairs
