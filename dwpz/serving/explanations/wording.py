"""An explanation as text."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dwpz.text import printable

if TYPE_CHECKING:
    from dwpz.serving.explanations.reasons import OwnRating, Reasons, Standing


def in_words(reasons: Reasons) -> str:
    evidence = _purchases(reasons) if reasons.p_like is None else _parts(reasons)
    sections = [_heading(reasons), _reasons(reasons), _ranking(reasons), evidence, [f"Run {reasons.run}"]]
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def _name(entry: Reasons | OwnRating | Standing) -> str:
    return entry.title or f"item {entry.item}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _heading(reasons: Reasons) -> Iterator[str]:
    whose = "This history" if reasons.basis == "history" and reasons.user == "new" else f"User {reasons.user}"
    yield f"{whose}, item {reasons.item}" + (f": {reasons.title}" if reasons.title else "")
    if reasons.basis == "crowd":
        yield "The run does not know this user, so this is the answer for someone with no history."


def _reasons(reasons: Reasons) -> Iterator[str]:
    for heading, sign in ("What counts for it, and by what factor:", 1), ("What counts against it:", -1):
        if named := [reason for reason in reasons.reasons if reason.effect * sign > 0]:
            yield heading
            yield from (f"{math.exp(reason.effect):9.3g}  {reason.text}" for reason in named)


def _parts(reasons: Reasons) -> Iterator[str]:
    yield f"{reasons.p_like:7.3f}  chance of a like, which is the sum of"
    yield f"{reasons.prior:7.3f}  the prior"
    if reasons.own_count:
        yield f"{sum(own.part or 0 for own in reasons.own) + (reasons.own_rest or 0):+z7.3f}  their own ratings"
        for own in reasons.own:
            yield f"{own.part:+z15.3f}  {_name(own)}, rated {own.rating:g}"
        if reasons.own and reasons.own_count > len(reasons.own):
            yield f"{reasons.own_rest:+z15.3f}  {reasons.own_count - len(reasons.own):,} more"
    yield f"{sum(other.part for other in reasons.others) + (reasons.others_rest or 0):+z7.3f}  other users"
    for other in reasons.others:
        how = "through similar items" if other.rating is None else f"rated it {other.rating:g}"
        yield f"{other.part:+z15.3f}  user {other.user}, weight {other.weight:.3g}, {how}"
    if reasons.others:
        yield f"{reasons.others_rest:+z15.3f}  everyone else"
    yield ""
    yield "Evidence, in ratings' worth:"
    yield f"{reasons.own_evidence:9.3g}  from their own {_counted(reasons.own_count, 'rating')}"
    yield f"{reasons.others_evidence:9.3g}  from other users, of whom {reasons.others_count:,} rated this item"


def _purchases(reasons: Reasons) -> Iterator[str]:
    own_items, others = _counted(reasons.own_count, "item"), _counted(reasons.others_count, "other user")
    yield f"They have had {own_items}, and {others} had this one."
    if reasons.own:
        yield "Their items that are most like it:"
    for own in reasons.own:
        yield f"{own.similarity:9.3f}  {_name(own)}"


def _ranking(reasons: Reasons) -> Iterator[str]:
    standing, rival = reasons.standing, reasons.rival
    if not reasons.available:
        yield "It is left out of every list: the item table does not list it."
    elif reasons.left_out:
        had = reasons.p_like is None or reasons.rating is None
        seen = "have already had it" if had else f"have already rated it {reasons.rating:g}"
        yield f"It is left out of their list: they {seen}."
    elif standing.rank is None:
        yield f"It is not among the first {reasons.searched:,} of their list."
    else:
        yield f"It is number {standing.rank} in their list of {reasons.searched:,}."
    compared = [standing] if rival is None else [standing, rival]
    yield "Lists are ordered by score, the product of these factors:"
    yield f"{'this':>9}" + ("" if rival is None else f"  {f'no. {rival.rank}':>9}, {_name(rival)}")
    for factor in standing.factors:
        yield "  ".join([*(f"{entry.factors.get(factor, 1):9.3g}" for entry in compared), factor])
    yield "  ".join([*(f"{entry.score:9.3g}" for entry in compared), "score"])
