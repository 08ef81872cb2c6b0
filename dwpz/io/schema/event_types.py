"""What each type of event says of a user's interest."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from dwpz.errors import InputError
from dwpz.io import names
from dwpz.io.schema.events import EventType
from dwpz.io.table import Table, listed
from dwpz.io.values import looked_up

_MEANINGS = {
    "purchase purchased buy bought order ordered transaction sale sold checkout_completed order_completed placed_order"
    " ordered_product conversion booking booked rent download install subscribe play played listen stream watch"
    " watched read finish finished complete completed like liked love thumbs_up upvote rate rated rating review"
    " check_in": EventType(""),
    "add_to_cart added_to_cart cart cart_add add_cart add_to_basket add_to_bag basket product_added begin_checkout"
    " checkout checkout_started add_to_wishlist wishlist fav favorite favourite save saved bookmark follow share"
    " comment comment_created": EventType("", 0.5, consumes=False),
    "view viewed pv page_view view_item item_view view_product product_view viewed_product product_viewed"
    " detail_view detail_page_view detail visit browse click clicks clicked product_click product_clicked"
    " select_item tap open": EventType("", 0.2, consumes=False),
    "impression shown view_item_list search": EventType("", 0.0, consumes=False),
    "remove_from_cart removed_from_cart cart_remove remove remove_from_basket product_removed remove_from_wishlist"
    " unlike unfavorite unfollow skip skipped": EventType("", -0.5, consumes=False),
    "dislike disliked thumbs_down downvote hide not_interested block": EventType("", -1.0),
    "return returned refund refunded order_refunded cancel cancelled canceled cancellation order_cancelled"
    " chargeback": EventType("", 0.0, consumes=False, cancels=True),
}
_USUAL = {names.plain(name): meaning for line, meaning in _MEANINGS.items() for name in line.split()}


def type_names(cells: pl.Series) -> pl.Series:
    """`Add To Cart` and `add-to-cart` are both add_to_cart."""
    distinct = cells.drop_nulls().unique()
    tidy = (
        distinct.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"\b[\s_-]+", "_")
        .str.replace(r"^(\d+)\.0$", "$1")
    )
    return looked_up(cells, distinct, tidy)


def read_types(table: Table, column: str | None) -> pl.Series:
    return type_names(table.frame[column]) if column else pl.repeat(None, len(table), dtype=pl.String, eager=True)


def meaning_of(name: str, weights: Mapping[str, float], stored: Iterable[EventType]) -> EventType | None:
    """What the user says comes first, then what the store has, then what is usual. None if none of them knows."""
    known = next((each for each in stored if each.name == name), None) or _USUAL.get(names.plain(name))
    weight = next((weight for given, weight in weights.items() if _key(given) == _key(name)), None)
    if weight is None or (known and known.weight == weight):
        return known and replace(known, name=name)
    # A view that is given a weight is still a view, and a return is still a return unless it is given one above 0.
    consumes = known.consumes if known and weight else abs(weight) >= 1
    return EventType(name, weight, consumes, bool(known and known.cancels and weight < 0))


def event_types(
    source: str, met: Iterable[str], weights: Mapping[str, float], stored: Sequence[EventType]
) -> tuple[EventType, ...]:
    """The meaning of every type that was met or is stored. One that is the only type can only be the usual event."""
    meanings = {name: meaning_of(name, weights, stored) for name in sorted({*met, *(kind.name for kind in stored)})}
    if len(meanings) > 1 and (unknown := [name for name, meaning in meanings.items() if meaning is None]):
        raise InputError(
            f"{source} has event types whose meaning is not known: {listed(unknown)}. Give each a weight, as in "
            f"--event {shlex.quote(unknown[0][:60])}=0.5: 1 is a purchase, 0 says nothing, and -1 is a dislike. "
            "To take every row alike, use --event-column none."
        )
    return tuple(meaning or EventType(name) for name, meaning in meanings.items())


def quantities(
    counts: pl.Series, kinds: pl.Series, weights: Mapping[str, float], stored: Sequence[EventType]
) -> pl.Series:
    """Negative for a return, and null where nothing was had. A view needs no quantity."""
    if not kinds.count():
        return counts.replace(0.0, None) if (counts == 0).any() else counts
    meanings = [meaning for name in kinds.drop_nulls().unique() if (meaning := meaning_of(name, weights, stored))]
    count, kind = pl.col("count"), pl.col("kind")
    is_uncounted = kind.is_in([each.name for each in meanings if not each.consumes or each.weight <= 0])
    count = pl.when((count.is_null() & kind.is_not_null()) | ((count == 0) & is_uncounted)).then(1.0).otherwise(count)
    signed = pl.when(kind.is_in([each.name for each in meanings if each.cancels])).then(-count.abs()).otherwise(count)
    return pl.DataFrame({"count": counts, "kind": kinds}).select(pl.when(count != 0).then(signed)).to_series()


def are_undone(statuses: pl.Series) -> pl.Series:
    """Whether each order was cancelled, returned or refunded in the end."""
    words = type_names(statuses.cast(pl.String))
    undone = [word for word in words.drop_nulls().unique() if _USUAL.get(names.plain(word), EventType("")).cancels]
    return words.is_in([*undone, "void", "voided", "failed"]).fill_null(False)


def _key(name: str) -> str:
    return name if name.startswith("-") else names.plain(name) or name


def described(kind: EventType) -> str:
    if kind.cancels:
        return f"{kind.name} cancels a purchase"
    return f"{kind.name} = {kind.weight:g}{'' if kind.consumes else ' (may still be recommended)'}"
