"""What a log's columns hold, judged from a sample, and the pieces in which to read it."""

import logging
from dataclasses import dataclass, replace
from hashlib import blake2b

import polars as pl

from dwpz.errors import InputError
from dwpz.io import limits, names
from dwpz.io.formats.parts import Part, Source, parts_of
from dwpz.io.formats.spans import FileSpan
from dwpz.io.formats.tables import aligned, joined, leading
from dwpz.io.formats.tidying import without_empty_columns, without_index
from dwpz.io.ids import id_text, spelling_for
from dwpz.io.options import ReadOptions
from dwpz.io.scan.sample import LogSample, Piece, naming_rows, take_sample
from dwpz.io.schema.choosing import ROLES, Roles, option_of
from dwpz.io.schema.event_types import event_types, read_types
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.roles import find_roles
from dwpz.io.schema.scales import Range, parse_scale, scale_without_strays, unrated_codes, usual_scale
from dwpz.io.schema.sequences import POSITION, list_separator, unlisted
from dwpz.io.schema.times import order_of, unit_of
from dwpz.io.table import Reading, Table, listed
from dwpz.io.values import parse_numbers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    name: str
    schema: EventSchema  # as far as the sample shows; `finish_scan` gives the one to store
    estimated_rows: int
    pieces: tuple[Piece, ...]
    fingerprint: str | None  # the same for the same files read in the same way; None for a frame, a query or a pipe
    options: ReadOptions
    stored: EventSchema | None
    append: bool
    reading: Reading
    heading: Table  # no rows: the column names that every part takes
    bounds: Range | None  # a rating outside them makes a bad row
    list_separator: str | None  # if a cell holds several items

    @property
    def item_column(self) -> str:
        return self.schema.roles["item"]

    @property
    def rescaled_to(self) -> Range | None:
        """The store's scale, if the ratings that join it are said to be on another."""
        before = self.stored.scale if self.stored and self.append and self.options.scale else None
        return before if before and self.bounds and usual_scale(before) != usual_scale(self.bounds) else None


def plan_scan(source: Source, options: ReadOptions, stored: EventSchema | None = None, *, append: bool = False) -> Scan:
    """`stored` is the schema of the log that these events will replace, or with `append` join."""
    name, parts = parts_of(source, options.query)
    before = stored or EventSchema()
    hints = [getattr(options, f"{role}_column") or before.roles.get(role) for role in ROLES]
    reading = Reading(
        tuple(hint for hint in hints if hint and hint != "none"),
        options.encoding,
        sequences=not any(getattr(options, f"{role}_column") not in (None, "none") for role in ROLES),
        skip_bad_rows=options.skip_bad_rows,
    )
    sample = take_sample(parts, reading)
    if sample.estimated_rows > 2 * limits.RATINGS:  # it is only an estimate; ingest counts the rest
        limits.refuse_above(limits.RATINGS, sample.estimated_rows, "rows or so", name, "Ingest the most recent ones.")
    table = without_index(without_empty_columns(joined(name, sample.tables)))
    roles = find_roles(replace(table, bad=None), options, before.roles, sample.is_whole)
    _refuse_nested(table, roles)
    unused = [column for column in table.columns if column not in roles.values()]
    if separator := list_separator(table, roles["item"] or ""):
        table = _with_lists_read(replace(table, bad=[]), roles, separator, before)
    if stored:
        _refuse_lost_columns(name, roles, stored, append)
    schema = _schema(table, roles, options, before, stored is None)
    first = leading(sample.tables)
    if first.has_header:
        used = frozenset(names.label(column) for column in roles.values() if column and column != POSITION)
        numeric = {names.label(column) for role in ("rating", "count", "time") if (column := roles.get(role))}
        reading = replace(reading, columns=used, numeric=frozenset(() if separator else numeric))
    heading = replace(first, frame=first.frame.clear(), origins=first.origins.clear(), bad=None)
    if schema.has("time") and not schema.time_format:
        schema = replace(schema, time_format=_date_order(table, schema.roles["time"], sample, reading, heading))
    _announce(name, schema, unused, separator)
    bounds = _bounds(table, schema, options, stored)
    files = [part.file for part in parts if isinstance(part, FileSpan) and part.file.version]
    digest = blake2b(repr((files, options, schema, append, len(sample.pieces))).encode(), digest_size=16)
    fingerprint = digest.hexdigest() if files else None
    rows = sample.estimated_rows * max(1, round(len(table) / max(sum(len(each) for _, each in sample.tables), 1)))
    return Scan(
        name, schema, rows, sample.pieces, fingerprint, options, stored, append, reading, heading, bounds, separator
    )


def _refuse_nested(table: Table, roles: Roles) -> None:
    for role in "user", "item":
        column = roles[role] or ""
        is_nested = table.frame[column].head(100).str.contains(r"""^\[?\{\s*["'][^"']*["']\s*:""").any()
        if is_nested or (role == "user" and column in table.lists):
            raise InputError(
                f"{table.name}: column {column!r} holds lists or objects rather than {role} ids. Write one flat "
                "record for each event; in pandas, that is json_normalize, and to_json(orient='records')."
            )


def _with_lists_read(table: Table, roles: Roles, separator: str, before: EventSchema) -> Table:
    """A user's only list is their sequence. Of several lists that have no times, each is a basket."""
    item, is_only = roles["item"] or "", not table.frame[roles["user"] or ""].drop_nulls().is_duplicated().any()
    table = unlisted(table, roles, separator)
    if before.roles.get("time") == POSITION or (is_only and before.roles.get("basket") != item):
        roles.setdefault("time", POSITION)
    elif not roles.get("time"):
        roles.setdefault("basket", item)
    return table


def _refuse_lost_columns(name: str, roles: Roles, stored: EventSchema, append: bool) -> None:
    had = {role: stored.has(role) for role in ROLES}
    had |= {"rating": stored.feedback == "ratings", "time": stored.clock != "none"}
    had["count"] &= not roles.get("rating")
    if append and had["rating"] and not roles.get("rating"):
        raise InputError(f"The store holds ratings, but {name} has none. Check the export, or give --rating-column.")
    if append and had["rating"] and had["time"] and "time" not in roles:  # an appended rating wins, so nothing is lost
        log.warning("%s has no times, unlike the store's ratings. Its rows will say nothing of order or trends.", name)
        had["time"] = False
    if lost := [role for role in ROLES if had[role] and role not in roles]:
        what = " and no ".join(f"{role} column ({stored.roles.get(role, role)!r})" for role in lost)
        raise InputError(
            f"{name} has no {what}, as the store's events had. Check the export. If the column has a new name, give it "
            f"to {option_of(lost[0])}; if it is meant to go, give {' '.join(option_of(r) + ' none' for r in lost)}."
        )


def _schema(table: Table, roles: Roles, options: ReadOptions, before: EventSchema, is_new: bool) -> EventSchema:
    cells = {role: table.frame[column] for role, column in roles.items() if column and column in table.frame}
    unrated = tuple(str(code).lower() for code in options.unrated) or before.unrated
    unrated_codes(unrated)
    if options.events and "event" not in cells:
        raise InputError(
            f"--event needs a column of event types, and {table.name} has {listed(table.columns)}. "
            "Name it with --event-column."
        )
    kinds = read_types(table, roles.get("event")).drop_nulls().unique()
    is_dated = "time" in cells and roles["time"] != POSITION and (before.clock != "position" or options.time_column)
    return EventSchema(
        feedback="ratings" if "rating" in cells else "implicit",
        event_types=event_types(table.name, kinds, options.events, before.event_types),
        roles={role: column or "none" for role, column in sorted(roles.items()) if column or role in ROLES},
        time_format=options.time_format or before.time_format,
        time_unit=unit_of(cells["time"]) if is_dated and not options.time_format else None,
        unrated=unrated,
        guests=tuple(map(id_text, options.guests)) or before.guests,
        user_spelling=spelling_for(cells["user"]) if is_new else before.user_spelling,
        item_spelling=spelling_for(cells["item"]) if is_new else before.item_spelling,
        item_case=options.item_case or before.item_case,
    )


def _date_order(table: Table, column: str, sample: LogSample, reading: Reading, heading: Table) -> str | None:
    """A log in order of time may begin with many rows from the first twelve days of a month, so read on."""
    order, matters = order_of(table.frame[column].cast(pl.String))
    parts: list[Part] = [] if order or not matters else [part for piece in sample.pieces for part in piece]
    for part in parts:
        with naming_rows(part, reading):
            for more in part.tables(reading):
                cells = aligned(part, more, heading, reading.columns).frame.get_column(column, default=pl.Series())
                if order := order_of(cells.cast(pl.String))[0]:
                    return order
    return order


def _bounds(table: Table, schema: EventSchema, options: ReadOptions, stored: EventSchema | None) -> Range | None:
    """Unless rows are to be skipped, it is left to the whole log to show which ratings are stray."""
    if options.scale and not schema.has("rating"):
        raise InputError(f"--scale needs a column of ratings, and {table.name} has none. Name it with --rating-column.")
    if options.scale:
        return parse_scale(options.scale)
    if not (options.skip_bad_rows and schema.has("rating")):
        return None
    ratings = parse_numbers(table.frame[schema.roles["rating"]], True).drop_nulls().rename("rating")
    ratings = ratings.filter(~ratings.is_in(unrated_codes(schema.unrated)))
    seen = (stored and stored.scale) or scale_without_strays(dict(ratings.value_counts().rows()))
    if not seen and ratings.n_unique() > 2:
        seen = ratings.sort()[0], ratings.sort()[-1]
    return seen and usual_scale(seen)


def _announce(name: str, schema: EventSchema, unused: list[str], separator: str | None) -> None:
    order = [*ROLES, *(role for role in schema.roles if role not in ROLES)]
    roles = [f"{role.replace('_', ' ')} = {schema.roles[role]}" for role in order if schema.has(role)]
    notes = [
        *(["a row holds a list of items"] if separator else []),
        *([f"dates are read as {schema.time_format}"] if schema.time_format and schema.has("time") else []),
        *(["times are a spreadsheet's day numbers"] if schema.time_unit == "serial" else []),
        *([] if schema.has("rating") else ["no rating"]),
        *([f"not used: {', '.join(unused)}"] if unused else []),
    ]
    log.info("%s: %s", name, "; ".join([", ".join(roles), *notes]))
