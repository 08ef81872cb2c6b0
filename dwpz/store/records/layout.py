"""Splits a record into JSON and arrays, and joins them again by its type hints."""

import math
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np


def split(value: Any, arrays: dict[str, np.ndarray], name: str = "") -> Any:
    """The value as JSON. Each array moves to `arrays`, and its name there takes its place."""

    def inner(part: Any, key: object) -> Any:
        return split(part, arrays, f"{name}/{key}".lstrip("/"))

    if isinstance(value, np.ndarray):
        arrays[name] = np.asarray(value, np.dtypes.StringDType() if value.dtype.kind in "OU" else None, order="C")
        return name
    if is_dataclass(value):
        return {field.name: inner(getattr(value, field.name), field.name) for field in fields(value)}
    if isinstance(value, dict):  # a key may be a user's text, so it never becomes a file's name
        return {key: inner(part, place) for place, (key, part) in enumerate(value.items())}
    if isinstance(value, tuple | list):
        return [inner(part, place) for place, part in enumerate(value)]
    if isinstance(value, np.generic):
        value = value.item()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def join(kind: Any, value: Any, array: Callable[[str], Any], build: bool = True) -> Any:
    """The inverse of `split`. Without `build` it only visits the arrays, and makes no dataclass."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if value is None:
        return None
    if origin in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        return join(options[0], value, array, build) if len(options) == 1 else value
    if origin is np.ndarray:
        return array(value)
    if isinstance(origin, type) and is_dataclass(origin):
        parts = {name: join(_hints(origin)[name], part, array, build) for name, part in value.items()}
        return origin(**parts) if build else parts
    if origin is dict and arguments:
        return {key: join(arguments[1], part, array, build) for key, part in value.items()}
    if origin in (tuple, list) and arguments:
        kinds = arguments if origin is tuple and arguments[-1] is not ... else arguments[:1] * len(value)
        return origin(join(inner, part, array, build) for inner, part in zip(kinds, value, strict=True))
    if origin is float or (isinstance(origin, type) and issubclass(origin, Enum)):
        return origin(value)
    return value


def from_json(kind: Any, value: Any) -> Any:
    """A record that has no arrays."""
    return join(kind, value, dict[str, Any]().__getitem__)


def array_names(kind: Any, value: Any) -> list[str]:
    names: list[str] = []
    join(kind, value, names.append, build=False)
    return names


def parents(path: str) -> Iterator[str]:
    """For a/b/c: a/b, then a."""
    while path := path.rpartition("/")[0]:
        yield path


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
