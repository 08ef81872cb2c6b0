"""The leading singular vectors of a sparse matrix, by subspace iteration."""

import numpy as np

from dwpz.numerics.algebra import times
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows


def random_directions(keys: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """(keys, rank) a first guess, in which each row depends on its key alone."""
    return (draw(seed, "directions", keys[:, None], np.arange(rank)) - 0.5).astype(np.float32)


def principal_axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From vectors.T @ vectors: their axes, longest first, and 1 / the length along each, or 0 along an empty one."""
    squares, axes = np.linalg.eigh(gram.astype(np.float64))
    squares, axes = squares[::-1], axes[:, ::-1]
    real = squares > max(1e-6 * squares[0], 1e-20)
    return axes.astype(np.float32), (real / np.sqrt(np.where(real, squares, 1))).astype(np.float32)


def inverse_root(gram: np.ndarray) -> np.ndarray:
    """The matrix that makes those vectors orthonormal while turning them least."""
    axes, inverse = principal_axes(gram)
    return (axes * inverse) @ axes.T


def leading_directions(rows: Rows, guess: np.ndarray, rounds: int) -> np.ndarray:
    """(columns, rank) orthonormal directions: the leading right singular vectors, apart from a common rotation.

    They stay as near to the guess as they can, so that what was learned on an orthonormal guess still fits.
    """
    directions, columns = guess, rows.transpose()
    for _ in range(rounds):
        directions = times(columns, times(rows, directions))
        directions = directions @ inverse_root(directions.T @ directions)
    return directions


def singular_vectors(rows: Rows, guess: np.ndarray, rounds: int) -> np.ndarray:
    """(columns, rank) the leading right singular vectors, strongest first."""
    directions = leading_directions(rows, guess, rounds)
    projected = times(rows, directions)
    return directions @ principal_axes(projected.T @ projected)[0]
