"""What a source is made of: files, a query or a frame."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.databases import is_database, read_query
from dwpz.io.formats import typed
from dwpz.io.formats.files import Keys, list_files
from dwpz.io.formats.spans import FileSpan
from dwpz.io.formats.tidying import tidied
from dwpz.io.locations import redacted
from dwpz.io.table import Reading, Table

Source = str | os.PathLike[str] | pl.DataFrame | Any  # Any: a pandas frame, which is not a dependency


class Part(Protocol):
    """Something to read a table at a time: a span of a file, a query or a frame."""

    @property
    def name(self) -> str: ...

    @property
    def keys(self) -> Keys: ...

    def tables(self, reading: Reading) -> Iterator[Table]: ...


@dataclass(frozen=True)
class Query:
    url: str = field(repr=False)
    sql: str
    keys: Keys = ()

    @property
    def name(self) -> str:
        return redacted(self.url)

    def tables(self, reading: Reading) -> Iterator[Table]:
        return _typed_tables(self.name, (frame.get_columns() for frame in read_query(self.url, self.sql)), reading)

    def count(self) -> int:
        counting = f"SELECT count(*) AS n FROM (\n{self.sql.strip().rstrip(';')}\n) AS counted"
        return int(pl.concat(read_query(self.url, counting)).item())


@dataclass(frozen=True, eq=False)
class Frame:
    frame: Any
    name: str = "the data frame"
    keys: Keys = ()

    def tables(self, reading: Reading) -> Iterator[Table]:
        frame, step = self.frame, max(1, reading.block_bytes // max(2 * len(self.frame.columns), 1))
        if not len(frame.columns):
            raise InputError(f"{self.name} is empty: it has no columns.")
        slices = (
            frame.slice(start, step).get_columns()
            if isinstance(frame, pl.DataFrame)
            else typed.from_pandas(frame.iloc[start : start + step])
            for start in range(0, max(len(frame), 1), step)
        )
        with typed.reading(self.name, "a table"):
            yield from _typed_tables(self.name, slices, reading)


def _typed_tables(name: str, batches: Iterable[list[pl.Series]], reading: Reading) -> Iterator[Table]:
    rows = 0
    for columns in batches:
        columns = [column for column in columns if names.label(column.name) in reading.columns] or columns
        numbers = pl.int_range(rows + 1, rows + 1 + len(columns[0]), eager=True)
        yield tidied(name, columns, [column.name for column in columns], numbers, reading)
        rows += len(numbers)


def parts_of(source: Source, query: str | None = None) -> tuple[str, list[Part]]:
    """The source's name, and its files, query or frame."""
    part: Part
    if is_database(source):
        if not query:
            raise InputError(
                f"{redacted(str(source))} is a database. Give a query too, such as --query 'SELECT * FROM t'."
            )
        part = Query(str(source), query)
    elif query:
        raise InputError("A query needs a database URL, such as sqlite:///shop.db or postgresql://host/shop.")
    elif isinstance(source, str | os.PathLike):
        files = list_files(os.fspath(source))
        return files[0].name if len(files) == 1 else os.fspath(source), [FileSpan(file) for file in files if file.size]
    elif isinstance(source, pl.DataFrame | pl.LazyFrame):
        part = Frame(source.collect() if isinstance(source, pl.LazyFrame) else source)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        part = Frame(source)
    else:
        raise InputError(f"Expected a path, or a pandas or polars data frame, but got a {type(source).__name__}.")
    return part.name, [part]
