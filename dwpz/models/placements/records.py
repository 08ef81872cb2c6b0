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
    """Counts of baskets, in which a basket weighs less the older and the larger it is."""

    together: Annotated[Rows, Array("items, items", "sparse", "The baskets that hold both, for the strongest pairs.")]
    mass: Annotated[np.ndarray, Array("items", "float64", "Each item's row of pairs added up, before any was dropped.")]
    baskets: Annotated[np.ndarray, Array("items", "int64", "How many baskets hold the item and another.")]


@dataclass(frozen=True)
class Placements:
    sales: Sales
    pairs: Pairs
