"""A URL's query as a message. FastAPI's own way inspects every field's type anew, and costs more than a stored list."""

from functools import cache
from typing import Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

Query = TypeVar("Query", bound=BaseModel)


def parameters_of(kind: type[BaseModel]) -> dict[str, Any]:
    """For the OpenAPI description of a route."""
    schema = kind.model_json_schema()
    required = schema.get("required", ())
    return {
        "parameters": [
            {"name": name, "in": "query", "required": name in required, "schema": field}
            | {"description": field.get("description", "")}
            for name, field in schema["properties"].items()
        ]
    }


def parsed(request: Request, kind: type[Query]) -> Query:
    given: dict[str, Any] = {}
    for name, value in request.query_params.multi_items():
        given.setdefault(name, []).append(value)
    # Any other field that is given twice stays a list, and so is refused.
    lists = _list_fields(kind)
    given = {name: values if name in lists or len(values) > 1 else values[0] for name, values in given.items()}
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


@cache
def _list_fields(kind: type[BaseModel]) -> frozenset[str]:
    fields = kind.model_json_schema()["properties"].items()
    return frozenset(name for name, field in fields if field.get("anyOf", [field])[0]["type"] == "array")
