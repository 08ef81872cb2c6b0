"""The sets that a target may borrow from, laid out once for all targets."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.lanes import LANES
from dwpz.numerics.rows import Rows
from dwpz.numerics.tiles import blank, cell_of, fill, tile_count


@dataclass(frozen=True)
class Background:
    points: Annotated[np.ndarray, Array("tiles, features, lanes", "float32", "The points, in tiles.")]
    sets: Annotated[Rows, Array("sets, cells", "sparse", "Each set's mass on each point and class.")]
    total: Annotated[np.ndarray, Array("cells", "float64", "The mass of all sets together.")]
    classes: int

    @staticmethod
    def of(points: np.ndarray, sets: Rows, classes: int) -> "Background":
        """From (points, features) coordinates and each set's masses, in column `point * classes + class`.

        Many sets may share a point, and a soft label is several entries. No mass may be negative.
        """
        tiles = blank(tile_count(len(points)), points.shape[1])
        fill(tiles, points)
        size = len(tiles) * classes * LANES
        cells = cell_of(sets.columns // classes, sets.columns % classes, classes)
        total = np.bincount(cells, sets.values, size).astype(np.float64)
        return Background(tiles, Rows.from_lengths(sets.lengths, cells, sets.values, size), total, classes)
