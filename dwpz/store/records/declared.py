"""Holds records to the declarations of their arrays, and lists those for the manual."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np

from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows


def check_declared(value: Any, declaration: Array | None = None, name: str = "a record") -> None:
    """A mismatch is a fault in dwpz, and must not reach a store."""
    if isinstance(value, np.ndarray | Rows):
        if declaration is None:
            raise TypeError(f"{name} is stored, but has no Array declaration")
        if not (declaration.dtype == "sparse" if isinstance(value, Rows) else declaration.admits(value)):
            found = "sparse" if isinstance(value, Rows) else f"{value.dtype} of shape {value.shape}"
            raise TypeError(f"{name} is {found}, but is declared as {declaration.dtype} of ({declaration.dimensions})")
    if is_dataclass(value):
        kind: type = type(value)
        for field, hint in _hints(kind).items():
            check_declared(getattr(value, field), _declaration(hint), f"{kind.__name__}.{field}")
    elif isinstance(value, dict | tuple | list):
        for part in value.values() if isinstance(value, dict) else value:
            if not isinstance(part, str | int | float):
                check_declared(part, declaration, name)


def declared_arrays(kind: Any, path: str = "") -> Iterator[tuple[str, Array]]:
    """Each array that a record of this type can hold, by its path in the record. N stands for a number."""
    several = getattr(kind, "__origin__", None) in (tuple, list, dict)
    if not several and (declaration := _declaration(kind)):
        yield path, declaration
    elif isinstance(kind, type) and is_dataclass(kind):
        for field, hint in _hints(kind).items():
            yield from declared_arrays(hint, f"{path}/{field}".lstrip("/"))
    else:
        for argument in get_args(kind):
            yield from declared_arrays(argument, f"{path}/N" if several else path)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _declaration(hint: Any) -> Array | None:
    """On the hint itself, or on what it is a tuple, a dict or an option of."""
    if isinstance(hint, Array):
        return hint
    return next(filter(None, map(_declaration, get_args(hint))), None)
