"""The rows of a query, a batch at a time."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from dwpz.errors import InputError
from dwpz.io.databases.connections import connected, is_sqlite, quoted

_SQLITE_ROWS_AT_ONCE = 100_000


def read_query(url: str, query: str) -> Iterator[pl.DataFrame]:
    """At least one frame, and the same schema in each. The query cannot change the database.

    SQLite gives text, since a column there may hold any mix of types. PostgreSQL gives its own types where Arrow
    has them, and text for the others, such as numeric, uuid and json.
    """
    if not isinstance(query, str) or not (query := query.strip().rstrip("; \t\r\n")):
        raise InputError('A database needs a query, such as --query "SELECT * FROM purchases".')
    with connected(url, "run the query on") as cursor:
        fields = _fields(cursor, query, is_sqlite(url))
        places = [f"c{place}" for place in range(len(fields))]
        readable = map(_sqlite_text, places) if is_sqlite(url) else map(_postgresql_value, places, fields)
        columns = ", ".join(f"{value} AS {quoted(field.name)}" for value, field in zip(readable, fields, strict=True))
        if is_sqlite(url):
            cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_SQLITE_ROWS_AT_ONCE)})
        cursor.execute(f"WITH dwpz_rows({', '.join(places)}) AS (\n{query}\n) SELECT {columns} FROM dwpz_rows")
        batches, is_empty = cursor.fetch_record_batch(), True
        for batch in batches:
            frame, is_empty = pl.DataFrame(batch), False
            yield frame.with_columns(pl.all().replace("", None)) if is_sqlite(url) else frame
        if is_empty:
            nothing = pl.DataFrame(batches.schema.empty_table())
            yield nothing.cast(pl.String) if is_sqlite(url) else nothing


def _fields(cursor: Any, query: str, sqlite: bool) -> list[Any]:
    fields = list(cursor.execute(f"SELECT * FROM (\n{query}\n) AS dwpz_rows LIMIT 0").fetch_arrow_table().schema)
    # SQLite tells two columns of one name apart as id and id:1.
    names = [field.name.removesuffix(":1") if sqlite else field.name for field in fields]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The query gives two columns named {twice[0]!r}. Leave one out, or rename it with AS.")
    return fields


def _sqlite_text(column: str) -> str:
    """Never null: the driver takes a column's type from its first rows, and would take nulls for integers."""
    return f"CASE typeof({column}) WHEN 'blob' THEN lower(hex({column})) ELSE ifnull(CAST({column} AS TEXT), '') END"


def _postgresql_value(column: str, field: Any) -> str:
    """The driver hands over types that it does not know in PostgreSQL's own binary form."""
    from pyarrow import types

    is_list = types.is_list(field.type)
    kind = field.type.value_type if is_list else field.type
    if any(test(kind) for test in (types.is_integer, types.is_floating, types.is_boolean, types.is_date)):
        return column
    return column if types.is_timestamp(kind) else f"CAST({column} AS text{'[]' if is_list else ''})"
