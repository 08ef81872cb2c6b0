"""The layout that kernels read: points in tiles of LANES, one row of lanes for each feature or class."""

import math

import numpy as np

from dwpz.numerics.lanes import LANES

_CACHE_LINE = 64


def tile_count(points: int) -> int:
    return -(-points // LANES)


def blank(tiles: int, rows: int, zeroed: bool = True) -> np.ndarray:
    """(tiles, rows, LANES) float32, starting on a cache line: a load that straddles two costs double."""
    size = math.prod((tiles, rows, LANES))
    room = (np.zeros if zeroed else np.empty)(size + _CACHE_LINE // 4, np.float32)
    first = -room.__array_interface__["data"][0] % _CACHE_LINE // 4
    return room[first : first + size].reshape(tiles, rows, LANES)


def tiled(matrix: np.ndarray) -> np.ndarray:
    """A (rows, width) matrix as (rows, tiles, LANES), padded with zeros. It is copied only if need be."""
    rows, width = matrix.shape
    if width % LANES == 0:
        return np.ascontiguousarray(matrix, np.float32).reshape(rows, width // LANES, LANES)
    tiles = blank(rows, tile_count(width))
    tiles.reshape(rows, tiles.shape[1] * LANES)[:, :width] = matrix
    return tiles


def untiled(tiles: np.ndarray, width: int) -> np.ndarray:
    return np.ascontiguousarray(tiles.reshape(len(tiles), tiles.shape[1] * LANES)[:, :width])


def fill(tiles: np.ndarray, table: np.ndarray) -> None:
    """Write a (points, rows) table into tiles."""
    whole, left = divmod(len(table), LANES)
    by_point = tiles.transpose(0, 2, 1)
    by_point[:whole] = table[: whole * LANES].reshape(whole, LANES, table.shape[1])
    if left:
        by_point[whole, :left] = table[whole * LANES :]


def cell_of(points: np.ndarray, rows: np.ndarray | int, height: int) -> np.ndarray:
    """Positions in flattened tiles that have `height` rows."""
    return (points // LANES * height + rows) * LANES + points % LANES


def point_and_row(cells: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    return cells // (LANES * height) * LANES + cells % LANES, cells // LANES % height
