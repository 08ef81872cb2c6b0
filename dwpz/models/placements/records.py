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
    """Sums over baskets of several items. An older basket has less recency, and its weight is that over its size."""

    together: Annotated[Rows, Array("items, items", "sparse", "The weight of the baskets with both, for strong pairs.")]
    weights: Annotated[np.ndarray, Array("items", "float64", "The weight of the baskets that hold the item.")]
    recencies: Annotated[np.ndarray, Array("items", "float64", "Their recencies, added up.")]
    baskets: Annotated[np.ndarray, Array("items", "int64", "Their number.")]
    all_recencies: float  # of all baskets

    @staticmethod
    def empty(items: int) -> "Pairs":
        return Pairs(Rows.empty(items, items), np.zeros(items), np.zeros(items), np.zeros(items, np.int64), 0.0)


@dataclass(frozen=True)
class Placements:
    sales: Sales
    pairs: Pairs
