"""Finds a model's class, importing no other model's kernels."""

from pkgutil import resolve_name

from dwpz.models.base import Model
from dwpz.models.inputs import Feedback, ModelName

_CLASSES = {"hybrid": "hybrid.model:Hybrid", "paper": "parzen.recommender.model:Paper"}


def model_class(name: ModelName, feedback: Feedback) -> type[Model]:
    return resolve_name("dwpz.models." + ("multisite.model:Grouped" if feedback == "classes" else _CLASSES[name]))
