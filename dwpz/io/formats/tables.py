"""The one path by which every file, query and frame is read."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.parts import Part, Source, parts_of
from dwpz.io.formats.spans import FileSpan
from dwpz.io.formats.tidying import tidied, without_empty_columns, without_index
from dwpz.io.table import Reading, Table, listed

log = logging.getLogger(__name__)


def read_table(
    source: Source,
    hints: Sequence[str | None] = (),
    *,
    encoding: str | None = None,
    query: str | None = None,
    keep_index: bool = False,
    one_column: bool = False,
    if_empty: Sequence[str] | None = None,
    skip_bad_rows: bool = False,
) -> Table:
    """Read all of a file, a folder or glob of parts, a URL or a frame. A table may have a header and no rows.

    `hints` are column names that the user gave; they help to find the header. With `one_column`, lines are split
    only under a header that names several columns. A file with no cells is refused, or has the columns `if_empty`.
    """
    name, parts = parts_of(source, query)
    reading = Reading(tuple(hint for hint in hints if hint), encoding, one_column, skip_bad_rows=skip_bad_rows)
    packed_bytes = sum(part.file.size for part in parts if isinstance(part, FileSpan))
    tables, size = [], 0
    for part in parts:
        for table in part.tables(reading):
            tables.append((part, table))
            size += int(table.frame.estimated_size()) + 16 * len(table) * (table.frame.width + 1)
            if packed_bytes:
                limits.refuse_unpacked(name, packed_bytes, size)
    if not tables and if_empty:
        return tidied(name, [pl.Series(dtype=pl.String)] * len(if_empty), if_empty, pl.Series(), reading)
    table = without_empty_columns(joined(name, tables))
    report([note for _, each in tables for note in each.notes], {(each.name, each.encoding) for _, each in tables})
    return table if keep_index else without_index(table)


def report(notes: Iterable[str], encodings: Iterable[tuple[str, str | None]]) -> None:
    """Tell what reading had to decide. `encodings` are pairs of a file and an encoding met in it."""
    for note in sorted(set(notes))[:10]:
        log.warning("%s", note)
    files: dict[str, list[str]] = {}
    for file, encoding in sorted((file, encoding) for file, encoding in encodings if encoding):
        files.setdefault(encoding, []).append(file)
    if len(files) > 1:
        found = " and ".join(f"{names[0]} looks like {encoding}" for encoding, names in files.items())
        raise InputError(
            f"The text is not Unicode, and its parts disagree: {found}. Name the right one with --encoding."
        )
    for encoding, (first, *_) in files.items():
        log.warning("%s is not Unicode, and is read as %s. If that is wrong, use --encoding.", first, encoding)


def leading(tables: Sequence[tuple[Part, Table]]) -> Table:
    """The table whose column names the others take."""
    return next((table for _, table in tables if table.has_header and table.frame.width), tables[0][1])


def joined(name: str, tables: Sequence[tuple[Part, Table]]) -> Table:
    """The tables of these parts as one, under the first one's column names."""
    if not tables:
        raise InputError(f"{name} is empty. Check the export that wrote it.")
    first = leading(tables)
    alike = [aligned(part, table, first) for part, table in tables if len(table) or table is first]
    parts = tuple(dict.fromkeys(table.name for table in alike))
    places = {part: place for place, part in enumerate(parts)}
    return replace(
        first,
        name=name,
        frame=pl.concat([table.frame for table in alike], how="diagonal"),
        origins=pl.concat(table.origins.with_columns(part=pl.lit(places[table.name], pl.UInt32)) for table in alike),
        parts=parts,
        lists=frozenset().union(*(table.lists for table in alike)),
        bad=None if first.bad is None else [frame for _, table in tables for frame in table.bad or ()],
    )


def aligned(part: Part, table: Table, first: Table, compared: frozenset[str] = frozenset()) -> Table:
    """The table under the first one's column names, with the columns that its folders' names hold.

    With `compared`, only columns with those labels have to agree.
    """
    spelling = {names.label(column): column for column in first.columns}
    keys = dict(part.keys)
    if not table.has_header and table.frame.width == first.frame.width:
        renamed = dict(zip(table.columns, first.columns, strict=True))
    else:
        respelled = {spelling.get(names.label(column), column): column for column in table.columns}
        renamed = {column: name for name, column in respelled.items() if name not in table.frame}
        differing = spelling.keys() ^ {names.label(column) for column in table.columns}
        differing = (differing & compared if compared else differing) - set(map(names.label, keys))
        # Parts may differ in columns that have no role, and JSON leaves out keys that have no value.
        has_role = any(compared or names.is_known(label) for label in differing)
        if (has_role and not (table.is_sparse and first.is_sparse)) or (
            differing and not (table.has_header and first.has_header)
        ):
            raise InputError(
                f"{table.name} has the columns {listed(table.columns)}, but {first.name} has {listed(first.columns)}. "
                "Name only parts of one table."
            )
    frame = table.frame.rename(renamed)
    added = [pl.lit(value, pl.String).alias(key) for key, value in keys.items() if key not in frame.columns]
    lists = frozenset(renamed.get(column, column) for column in table.lists)
    return replace(table, frame=frame.with_columns(added), lists=lists)
