"""Finds a recommender's class, importing no other model's kernels."""

from pkgutil import resolve_name

from dwpz.models.base import Recommender
from dwpz.models.inputs import ModelName

_RECOMMENDERS = {"hybrid": "hybrid.model:Hybrid", "paper": "parzen.recommender.model:Paper"}


def recommender_class(name: ModelName) -> type[Recommender]:
    return resolve_name(f"dwpz.models.{_RECOMMENDERS[name]}")
