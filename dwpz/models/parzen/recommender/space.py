"""Where the items lie, and the bounded number of points on which the other users' classes are pooled."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.models.base import Context
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import leading_directions, random_directions, singular_vectors

_CHUNK = 1024


@dataclass(frozen=True)
class ItemCoordinates:
    features: Annotated[np.ndarray, Array("items, features", "float32", "Where each item lies.")]
    names: tuple[str, ...]


def locate_items(context: Context) -> ItemCoordinates:
    content = context.content
    if content.topics.shape[1]:
        return ItemCoordinates(content.topics, content.topic_names)
    features = _audiences(context)
    return ItemCoordinates(features, tuple(f"audience {number + 1}" for number in range(features.shape[1])))


def _audiences(context: Context) -> np.ndarray:
    """With nothing known of the items, the leading singular vectors of who rated what stand in for their content.

    An incremental fit takes one step from its parent's vectors, so that each keeps its place and meaning.
    """
    ratings, parent = context.panel.histories, context.parent
    rated = ratings.with_values(np.maximum(ratings.lengths, 1)[ratings.owners] ** -0.5)
    if parent is None:
        count = min(context.config.audience_features, ratings.width)
        vectors = singular_vectors(rated, random_directions(context.item_keys, count, context.settings.seed), rounds=6)
    else:
        before = np.where(parent.items[:, None] >= 0, parent.shared("space").features[parent.items], 0)
        vectors = leading_directions(rated, before, rounds=1)
    return vectors * np.float32(np.sqrt(ratings.width))


def merge_items(features: np.ndarray, classes: Rows, most_points: int) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the point of each entry of `classes`.

    Items with equal features share a point, which changes nothing. Past `most_points`, the points with the fewest
    ratings hand them to the nearest one that stays.
    """
    counts = np.bincount(classes.columns, minlength=classes.width)
    used = np.flatnonzero(counts)
    points, point_of_used = np.unique(features[used], axis=0, return_inverse=True)
    point_of = np.zeros(classes.width, np.int32)
    point_of[used] = point_of_used
    if len(points) > most_points:
        kept = points[np.argsort(-np.bincount(point_of_used, counts[used]), kind="stable")[:most_points]]
        points, point_of = kept, _nearest(points, kept)[point_of]
    return points, point_of[classes.columns]


def _nearest(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    half_squares = 0.5 * (points**2).sum(axis=1)
    chunks = (queries[first : first + _CHUNK] for first in range(0, len(queries), _CHUNK))
    return np.concatenate([(chunk @ points.T - half_squares).argmax(axis=1).astype(np.int32) for chunk in chunks])
