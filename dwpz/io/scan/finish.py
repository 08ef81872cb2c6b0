"""The checks that need the whole log, the report of what was left out, and the schema to store."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path

import polars as pl

from dwpz.errors import InputError
from dwpz.io.bad_rows import first_of, listing_path, refuse_many, write_listing
from dwpz.io.formats.tables import report
from dwpz.io.scan.plan import Scan
from dwpz.io.scan.tally import ScanTally
from dwpz.io.schema.event_types import described, event_types
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.scales import Range, are_counts, likely_code, scale_without_strays, usual_scale
from dwpz.io.schema.times import clock_of
from dwpz.io.table import BAD_ROWS
from dwpz.models.inputs import Clock

log = logging.getLogger(__name__)

_CROWD_ROWS, _CROWD_SHARE = 1000, 0.05
_TELLING = 50  # this many rows show which scale their ratings are on, or that their users are missing


def finish_scan(scan: Scan, tally: ScanTally) -> EventSchema:
    """Refuse what only the whole log shows, report what was left out, and give the schema to store."""
    rows, schema, stored = tally.of("rows"), scan.schema, scan.stored
    listing = [(file, tally.row((file, start, row)), *rest) for file, start, row, *rest in sorted(tally.bad_rows)]
    if len(bad := pl.DataFrame(listing, BAD_ROWS, orient="row")):
        refuse_many(scan.name, len(bad), rows["read"], first_of(bad))
    report(tally.of("notes"), [(key.partition(" ")[2], key.partition(" ")[0]) for key in tally.of("encodings")])
    _refuse_empty(scan, tally)
    _refuse_placeholders(scan, tally)
    kinds = event_types(scan.name, tally.of("kinds"), scan.options.events, stored.event_types if stored else ())
    schema = replace(schema, event_types=kinds)
    schema = _with_clock(scan, tally, _with_scale(scan, tally, schema))
    if met := [kind for kind in schema.event_types if kind.name in tally.of("kinds")]:
        shown = ", ".join(f"{described(kind)} [{tally.of('kinds')[kind.name]:,}]" for kind in met)
        log.info("Event types and their weights, which --event NAME=WEIGHT changes: %s", shown)
    for reason, count in sorted(tally.of("left out").items()):
        log.warning("Left out %s row(s) with %s; the first is %s", f"{count:,}", reason, tally.first(reason))
    if rows["guests"]:
        guests = f"{rows['guests']:,} row(s) have no user, as guest orders do, and join nobody's history"
        log.warning("%s; the first is %s", guests, tally.first("guests"))
    if rows["returns"]:
        log.info("%s row(s) are returns, and cancel purchases", f"{rows['returns']:,}")
    if rows["undone"]:
        undone = f"{rows['undone']:,} row(s) were cancelled or refunded, by column {schema.roles['status']!r}"
        log.info("%s. Each is stored as a purchase and its return; --event-column none ignores the column", undone)
    if len(bad):
        write_listing(bad, Path(scan.options.bad_rows_file or listing_path(scan.name)))
    return schema


def _refuse_empty(scan: Scan, tally: ScanTally) -> None:
    rows = tally.of("rows")
    is_quiet = scan.append and scan.stored and rows["read"] == rows["guests"] < _TELLING
    if rows["events"] > rows["guests"] or is_quiet:
        return
    if rows["guests"]:
        raise InputError(
            f"{scan.name} has no user in column {scan.schema.roles['user']!r} of any row. Check the export."
        )
    if rows["read"] and not (scan.append and scan.stored and "no rating" not in tally.of("left out")):
        reasons = " or ".join(sorted(tally.of("left out"))) or "no item"
        raise InputError(f"Every row of {scan.name} has {reasons}. Check the export, or the columns that were taken.")
    if not rows["read"]:
        raise InputError(f"{scan.name} is empty: it has a header but no ratings or events. Check the export.")


def _refuse_placeholders(scan: Scan, tally: ScanTally) -> None:
    """NA is a user like any other, unless it has far more rows than a person could."""
    for user, rows in tally.of("placeholders").most_common(1):
        if "none" not in scan.schema.guests and rows >= max(_CROWD_ROWS, _CROWD_SHARE * tally.of("rows")["events"]):
            raise InputError(
                f"{scan.name} has {rows:,} rows of the user {user!r}, who may stand for all guests. "
                f"Give --guest={shlex.quote(user)} if so, or --guest none if it is one person."
            )


def _with_scale(scan: Scan, tally: ScanTally, schema: EventSchema) -> EventSchema:
    stored, seen, column = scan.stored, tally.ranges.get("ratings"), schema.roles.get("rating")
    is_rated = bool(stored and stored.feedback == "ratings")
    if stored and scan.append and not seen:
        return replace(schema, feedback=stored.feedback, scale=stored.scale)
    if schema.feedback == "implicit":
        return schema
    if not seen:
        raise InputError(f"{scan.name} has no rating in column {column!r}. Check it, or give --rating-column none.")
    if seen == (1, 1) and not is_rated and not scan.options.scale and not tally.of("rows")["unrated"]:
        log.info("Column %r holds only 1, so its rows are events without a rating", column)
        return replace(schema, feedback="implicit")
    if stored and not is_rated and (scan.append or not scan.options.rating_column):
        way_on = "" if scan.append else f", or --rating-column {column} to change the store to ratings"
        raise InputError(
            f"The store's events have no ratings, but {scan.name} has them in column {column!r}. "
            f"Give --rating-column none to read it as before{way_on}."
        )
    before = stored.scale if stored else None
    if not scan.options.scale:
        _refuse_odd_ratings(scan, tally, seen, before)
    elif scan.bounds:
        seen = scan.rescaled_to or scan.bounds
    return replace(schema, scale=(min(*seen, *before), max(*seen, *before)) if before and scan.append else seen)


def _refuse_odd_ratings(scan: Scan, tally: ScanTally, seen: Range, before: Range | None) -> None:
    counts, column = (
        {float(rating): count for rating, count in tally.of("ratings").items()},
        scan.schema.roles["rating"],
    )

    def refuse(rating: float, problem: str) -> None:
        key = f"rating {rating:.4g}"
        place = tally.first(key) if key in tally.firsts else scan.name
        raise InputError(f"{place}: '{rating:g}' in column {column!r} {problem}")

    def beyond(scale: Range) -> float:
        return seen[1] if seen[1] > scale[1] else seen[0]

    if "none" not in scan.schema.unrated and (code := likely_code(counts, before)) is not None:
        rest = sorted({*counts, *(before or ())} - {code})
        advice = f"Use --unrated {code:g} to leave such rows out, or --unrated none if it is a real rating."
        refuse(code, f'may mean "not rated": the other ratings run from {rest[0]:g} to {rest[-1]:g}. {advice}')
    is_accepted = before and before[0] <= seen[0] and seen[1] <= before[1]
    if "none" not in scan.schema.unrated and not is_accepted and (bulk := scale_without_strays(counts)):
        refuse(
            beyond(bulk),
            f"is far from the other ratings, which run from {bulk[0]:g} to {bulk[1]:g}. Mend it, or leave it out with "
            f"--scale {bulk[0]:g}-{bulk[1]:g} --skip-bad-rows. If it is real, give --scale {seen[0]:g}-{seen[1]:g}.",
        )
    if before:
        whole, theirs = usual_scale(before), f"the store's run from {before[0]:g} to {before[1]:g}"
        advice = "Check the export, or state its own scale, as in --scale 1-10."
        outside = sum(count for rating, count in counts.items() if not before[0] - 1e-2 <= rating <= before[1] + 1e-2)
        if before[1] - before[0] >= 3 and outside >= max(20, 0.2 * sum(counts.values())):  # as from 1-7 to 1-10
            whole = before
        if seen[0] < whole[0] or seen[1] > whole[1]:
            refuse(
                beyond(whole),
                f"is on another scale: these ratings run from {seen[0]:g} to {seen[1]:g}, but {theirs}. {advice}",
            )
        if sum(counts.values()) >= _TELLING and usual_scale(seen)[1] < whole[1]:
            raise InputError(
                f"The ratings in {scan.name} end at {seen[1]:g}, but {theirs}: they are on another scale. {advice}"
            )
    elif not scan.heading.has_header and not scan.options.rating_column and are_counts(counts):
        number = column.removeprefix("column_")
        raise InputError(
            f"{scan.name} has no header: is column {number} a count? It runs from {seen[0]:,g} to {seen[1]:,g}. Give "
            f"--count-column {number} if it counts plays or purchases, --time-column {number} if it is a time, or "
            f"--rating-column {number} if it is a rating."
        )


def _with_clock(scan: Scan, tally: ScanTally, schema: EventSchema) -> EventSchema:
    stored, seen, rows = scan.stored, tally.ranges.get("times"), tally.of("rows")
    clock: Clock = "time" if rows["dated"] else clock_of(max(map(abs, seen))) if seen else "none"
    dates_only = clock == "time" and not rows["timed"]
    if stored and rows["events"] and stored.clock not in (clock, "none"):
        words, is_mixed = {"time": "dates", "position": "mere positions", "none": "no times"}, scan.append and seen
        way_on = "" if is_mixed else " If that is meant, name the column, or none, with --time-column."
        is_meant = scan.options.time_column or (scan.append and stored.feedback == "ratings" and not schema.has("time"))
        if is_mixed or not is_meant:
            found = f"The store's events have {words[stored.clock]}, but {scan.name} has {words[clock]}."
            raise InputError(f"{found} Check the export.{way_on}")
    if stored and scan.append and stored.clock != "none":
        clock, dates_only = stored.clock, stored.dates_only and (dates_only or not seen)
    return replace(schema, clock=clock, dates_only=dates_only)
