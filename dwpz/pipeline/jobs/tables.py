"""Makes a job file's tables from the functions that they stand for, so that no option is stated twice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from inspect import Parameter, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    model_validator,
)

from dwpz.io import databases
from dwpz.io.locations import is_url


def _beside_the_job(location: str, info: ValidationInfo) -> str:
    assert info.context is not None
    if databases.is_database(location):
        return databases.resolved(location, info.context["folder"])
    if is_url(location):
        return location
    path = info.context["folder"] / Path(location).expanduser()
    return str(path.parent.resolve() / path.name) + "/" * location.endswith("/")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _ids_or_place(value: object, info: ValidationInfo) -> object:
    return _beside_the_job(value, info) if isinstance(value, str) and value else value


Place = Annotated[str, Field(min_length=1), AfterValidator(_beside_the_job)]
Places = Annotated[list[Place], BeforeValidator(_as_list)]
IdsOrPlace = Annotated[Any, AfterValidator(_ids_or_place)]


class JobTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, 1)
                hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(cls.model_fields)}."
                raise ValueError(f"there is no key {key!r}. {hint}")
        return table

    def keywords(self, *without: str) -> dict[str, Any]:
        """The keys that the file gives. The others keep the defaults of the function that takes them."""
        return self.model_dump(exclude_none=True, exclude=set(without))

    def keywords_of(self, function: Callable[..., Any]) -> dict[str, Any]:
        return {name: value for name, value in self.keywords().items() if name in signature(function).parameters}


def table_for(*functions: Callable[..., Any], without: Iterable[str] = (), only: Iterable[str] = ()) -> Any:
    """A base class with an optional key for each keyword of these functions or dataclasses."""
    keys: dict[str, Any] = {
        name: (_toml_type(parameter), None)
        for function in functions
        for name, parameter in signature(function).parameters.items()
        if parameter.kind != Parameter.VAR_KEYWORD and name not in without and (name in only or not only)
    }
    return create_model("Keys", __base__=JobTable, **keys)


def _toml_type(parameter: Parameter) -> Any:
    """Anything that is not plain is left to the function's own checks."""
    hint = parameter.annotation
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    options = tuple(option for option in options if option is not NoneType)
    if options == (str, Sequence[str]):
        return Annotated[list[str], BeforeValidator(_as_list)]
    if len(options) == 1 and get_origin(options[0]) is Mapping:
        return dict[str, Any]
    if len(options) == 1 and (options[0] in (bool, int, float) or get_origin(options[0]) is Literal):
        return options[0]
    return bool if isinstance(parameter.default, bool) else Any
