"""Changes some of the defaults in a model's Config."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from dwpz.errors import InputError


def configured(kind: type, changes: Mapping[str, Any]) -> Any:
    """`changes` is nested as the config is: {"panel_events": 10**6, "rating": {"rank": 16}}."""
    return _changed(kind(), changes, "config")


def _changed(default: Any, change: Any, name: str) -> Any:
    if is_dataclass(default) and not isinstance(default, type) and isinstance(change, Mapping):
        names = [field.name for field in fields(default)]
        if unknown := [key for key in change if key not in names]:
            raise InputError(f"{name} has no setting {unknown[0]!r}. It has {', '.join(names)}.")
        return replace(default, **{k: _changed(getattr(default, k), v, f"{name}.{k}") for k, v in change.items()})
    if (type(default), type(change)) in ((float, int), (tuple, list)):
        return type(default)(change)
    if default is not None and type(change) is not type(default):
        raise InputError(f"{name} must be like its default, {default!r}, not {change!r}.")
    return change
