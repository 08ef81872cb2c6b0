"""Finds a model's class, importing no other model's kernels."""

from importlib import import_module

from dwpz.model.contract import Model
from dwpz.model.inputs import Feedback, ModelName


def model_class(name: ModelName, feedback: Feedback) -> type[Model]:
    package = "grouped" if feedback == "classes" else name
    return getattr(import_module(f"dwpz.model.{package}.model"), package.capitalize())
