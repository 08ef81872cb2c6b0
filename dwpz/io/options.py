"""What a user can say about their tables when ingest would get it wrong or cannot tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from dwpz.errors import InputError


def _option(metavar: str | None, meaning: str, *, flag: str | None = None, **default: Any) -> Any:
    return field(metadata={"metavar": metavar, "help": meaning, "flag": flag}, **(default or {"default": None}))


def _several(given: Any) -> tuple[Any, ...]:
    return () if given is None else (given,) if isinstance(given, str | float | int) else tuple(given)


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `dwpz.ingest` that concern reading. None always means the default.

    A field's metadata holds the `metavar` and `help` of its command-line option, and its `flag` where that is not
    the field's own name. Sequences are repeatable options, and mappings are repeatable NAME=VALUE options.
    """

    user_column: str | None = _option("NAME", "Any column may be given by name, or by number from 1.")
    item_column: str | None = _option("NAME", "The item's id in the events.")
    rating_column: str | None = _option("NAME", "'none' takes each row as one event without a rating.")
    count_column: str | None = _option("NAME", "How many purchases or plays a row stands for, or 'none'.")
    time_column: str | None = _option("NAME", "A date, or a position in the user's sequence. 'none' ignores times.")
    time_format: str | None = _option("FORMAT", "Such as %d/%m/%Y, where day and month could be confused.")
    basket_column: str | None = _option("NAME", "The basket, order or session, or 'none'.")
    event_column: str | None = _option("NAME", "The event's type, such as view or purchase, or 'none'.")
    event_id_column: str | None = _option("NAME", "An id that tells a resent event from a new one, or 'none'.")
    events: Mapping[str, float] = _option(
        "NAME=WEIGHT",
        "An event type's weight: 1 is a purchase, 0 says nothing, and less is a dislike. Repeatable.",
        flag="--event",
        default_factory=dict,
    )
    unrated: Sequence[float | str] = _option("CODE", "A value that means not rated, or 'none'. Repeatable.", default=())
    guests: Sequence[str] = _option(
        "ID", "A user id that stands for nobody, such as NA, or 'none'. Repeatable.", flag="--guest", default=()
    )
    scale: str | None = _option("LOW-HIGH", "The lowest and highest rating that the events may hold, such as 1-10.")
    item_key: str | None = _option("NAME", "The item's id in the item tables.")
    user_key: str | None = _option("NAME", "The user's id in the users table.")
    item_case: str | None = _option("upper|lower", "Put item ids in one letter case, where tables differ in it.")
    columns: Mapping[str, str] = _option(
        "NAME=KIND",
        "Take a column as text, list, category, number, embedding or title, or ignore it. Repeatable.",
        flag="--column",
        default_factory=dict,
    )
    encoding: str | None = _option("NAME", "The encoding of text files that are not Unicode, such as cp1250.")
    skip_bad_rows: bool = _option(None, "Leave out up to 1% of rows that cannot be read, and list them.", default=False)
    bad_rows_file: str | None = _option("FILE", "Where skipped rows are listed. By default, NAME.bad-rows.csv here.")
    query: str | None = _option("SQL", "The query that gives the events, when they come from a database URL.")
    items_query: str | None = _option("SQL", "The query that gives the items, by default from the same database.")
    users_query: str | None = _option("SQL", "The query that gives the users, by default from the same database.")

    def __post_init__(self) -> None:
        try:
            weights = {str(name): float(weight) for name, weight in (self.events or {}).items()}
        except (TypeError, ValueError) as error:
            raise InputError(f"--event takes NAME=WEIGHT with a number, such as view=0.1: {error}.") from None
        if odd := [name for name, weight in weights.items() if not abs(weight) <= 1e6]:
            raise InputError(f"--event {odd[0]}={weights[odd[0]]:g} is not a weight. A purchase weighs 1.")
        if self.item_case not in (None, "upper", "lower"):
            raise InputError(f"--item-case takes upper or lower, not {self.item_case!r}.")
        try:
            b"\n\0\0\0".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding} is not known. Try cp1250, shift_jis or mac_roman.") from None
        settled = {
            "unrated": _several(self.unrated),
            "guests": _several(self.guests),
            "events": weights,
            "columns": dict(self.columns or {}),
            "skip_bad_rows": bool(self.skip_bad_rows),
        }
        for each in fields(self):  # a column may be given as a number, and a file as a path
            if each.name not in settled and (value := getattr(self, each.name)) is not None:
                settled[each.name] = " to ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        for name, value in settled.items():
            object.__setattr__(self, name, value)
