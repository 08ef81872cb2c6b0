"""Replaces a table in one transaction, so that its readers see the old rows or the new ones."""

import re
import secrets
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from dwpz.errors import InputError
from dwpz.io.databases.connections import connected, is_sqlite, quoted

_NAME_BYTES = 63  # PostgreSQL would cut a longer name short, and so replace another table


def check_table(url: str, table: str) -> None:
    """Refuse a bad name or an unreachable database before any long work."""
    has_table(url, table)


def has_table(url: str, table: str) -> bool:
    with connected(url, "reach", writing=True) as cursor:
        return _exists(cursor, url, table, _identifier(cursor, url, table))


def replace_table(frames: Iterable[pl.DataFrame], url: str, table: str) -> int:
    """Write at least one frame, all of one schema, and return the number of rows.

    A table that already has these columns is refilled, so it keeps its indexes, grants and views.
    """
    rows, mode, staging = 0, "create", f"dwpz_{secrets.token_hex(8)}"
    with connected(url, f"write the table {table!r} in", writing=True) as cursor:
        target = _identifier(cursor, url, table)
        # The rows gather in a temporary table, so nothing is locked while they are being computed.
        for frame in frames:
            cursor.adbc_ingest(staging, _storable(frame), mode=mode, temporary=True)
            rows, mode = rows + len(frame), "append"
        cursor.connection.commit()
        if is_sqlite(url):
            # SQLite waits for another writer only in a transaction that has read nothing yet.
            cursor.execute("COMMIT")
            cursor.execute("BEGIN IMMEDIATE")
        else:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext($1))::text", [target]).fetchall()
        if _exists(cursor, url, table, target) and _columns(cursor, target) == _columns(cursor, staging):
            cursor.execute(f"DELETE FROM {target}")
            cursor.execute(f"INSERT INTO {target} SELECT * FROM {staging}")
        else:
            cursor.execute(f"DROP TABLE IF EXISTS {target}")
            cursor.execute(f"CREATE TABLE {target} AS SELECT * FROM {staging}")
        cursor.connection.commit()
    return rows


def delete_users(url: str, table: str, kept: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
    """Delete the rows of all but the users whom `kept` leaves in a frame of them, if there is such a table."""
    with connected(url, f"change the table {table!r} in", writing=True) as cursor:
        target = _identifier(cursor, url, table)
        if not _exists(cursor, url, table, target) or "user" not in dict(_columns(cursor, target)):
            return
        user, parameter = 'CAST("user" AS text)', "?" if is_sqlite(url) else "$1"
        query = f'SELECT DISTINCT {user} AS "user" FROM {target} WHERE "user" IS NOT NULL'
        users = pl.DataFrame(cursor.execute(query).fetch_arrow_table()).cast(pl.String)
        cursor.connection.commit()  # SQLite waits for another writer only in a transaction that has read nothing yet
        if gone := users.join(kept(users), on="user", how="anti").rows():
            cursor.executemany(f"DELETE FROM {target} WHERE {user} = {parameter}", gone)
            cursor.connection.commit()


def _identifier(cursor: Any, url: str, table: str) -> str:
    """The name, quoted. In PostgreSQL, what comes before a dot is a schema if there is one of that name."""
    if not isinstance(table, str) or not table.strip():
        raise InputError("A database needs the name of a table to write, such as --table recommendations.")
    parts = [table]
    if not table.isprintable():
        raise InputError(f"{table!r} cannot be a table's name, because it holds a control character.")
    if not is_sqlite(url):
        schema, _, name = table.partition(".")
        if name and cursor.execute("SELECT 1 FROM pg_namespace WHERE nspname::text = $1", [schema]).fetchall():
            parts = [schema, name]
        if len(parts[-1].encode()) > _NAME_BYTES:
            raise InputError(f"{table!r} is longer than PostgreSQL's limit for a name, {_NAME_BYTES} bytes.")
    return ".".join(map(quoted, parts))


def _exists(cursor: Any, url: str, table: str, identifier: str) -> bool:
    if is_sqlite(url):
        return bool(cursor.execute("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", [table]).fetchall())
    return bool(cursor.execute("SELECT 1 WHERE to_regclass($1) IS NOT NULL", [identifier]).fetchall())


def _columns(cursor: Any, identifier: str) -> list[tuple[str, str]]:
    """Names, and types without their widths: a table that was made by hand may well have narrower numbers."""
    schema = cursor.execute(f"SELECT * FROM {identifier} LIMIT 0").fetch_arrow_table().schema
    return [(field.name, re.sub(r"\d", "", str(field.type)).replace("double", "float")) for field in schema]


def _storable(frame: pl.DataFrame) -> Any:
    """An Arrow table of types that both databases have. Neither has unsigned integers, nor text with a NUL."""
    columns = pl.selectors
    frame = frame.with_columns(
        columns.integer().cast(pl.Int64),
        columns.float().cast(pl.Float64).fill_nan(None),
        (columns.string() | columns.categorical() | columns.enum() | columns.by_dtype(pl.Null))
        .cast(pl.String)
        .str.replace_all("\0", "\ufffd", literal=True),
    )
    return frame.to_arrow(compat_level=pl.CompatLevel.oldest())
