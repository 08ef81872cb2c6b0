"""Complements: what is in an item's baskets more often than it is in anybody's."""

from collections.abc import Callable, Sequence

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import People
from dwpz.models.placements.records import Pairs
from dwpz.models.placements.steps import DAY, has_baskets, positive
from dwpz.numerics.rows import Rows

Similar = Callable[[np.ndarray, int, np.ndarray | None], Rows]

HALF_LIFE = 60 * DAY
OLDEST = 0.02  # the least recency, so that a slow seller keeps its history
LARGEST_BASKET = 150  # a larger one is sampled, as its pairs grow with the square
PAIRS_KEPT = 150  # for each item
USUAL = 1.0  # how many times its share of all baskets is taken off a companion's share of the item's
FEW_BASKETS = 40  # an item with fewer borrows from similar items
BORROWED = 5.0  # baskets' worth, for an item that has none
LENDERS = 10


def count_pairs(context: Context, people: People) -> Pairs:
    """In a log without baskets, all that a user has had counts as one."""
    summary, width, events = context.summary, context.summary.items, positive(context, people.events)
    owners = events.owners
    begins = np.diff(owners, prepend=-1) != 0
    if has_baskets(summary):
        begins |= np.diff(events.baskets, prepend=-1) != 0
    firsts = np.flatnonzero(begins)
    recency = np.ones(len(firsts))
    if has_baskets(summary) and summary.clock == "time" and summary.times:
        recency = OLDEST + np.nan_to_num(np.exp2((events.times[firsts] - summary.times[1]) / HALF_LIFE))

    entries = np.sort((np.cumsum(begins) - 1) * width + events.items)
    baskets, items = np.divmod(entries[np.diff(entries, prepend=-1) != 0], width)
    sizes = np.bincount(baskets, minlength=len(firsts))
    draws = context.item_keys[items] * (people.keys[owners[firsts]] | np.uint64(1))[baskets] / 2.0**64
    kept = (sizes[baskets] > 1) & (draws * sizes[baskets] <= LARGEST_BASKET)
    baskets, items = baskets[kept], items[kept]
    # Large baskets hold more of everything. Dividing by the size makes an item's baskets a fair sample of all.
    weights = (recency / np.maximum(sizes, 1))[baskets]
    contents = Rows.from_lengths(np.bincount(baskets, minlength=len(firsts)), items, np.ones(len(items)), width)
    together = _strongest(contents.with_values(weights).transpose(), contents)
    sums = (np.bincount(items, amounts, width).astype(float) for amounts in (weights, recency[baskets]))
    return Pairs(together, *sums, np.bincount(items, minlength=width), float(recency[sizes > 1].sum()))


def add_pairs(parts: Sequence[Pairs]) -> Pairs:
    width, count = parts[0].together.width, len(parts)
    rows = (np.arange(width)[:, None] + width * np.arange(count)).ravel()
    adding = Rows.from_lengths(np.full(width, count), rows, np.ones(len(rows)), width * count)
    sums = (np.sum([getattr(part, name) for part in parts], 0) for name in ("weights", "recencies", "baskets"))
    together = _strongest(adding, Rows.stack([part.together for part in parts]))
    return Pairs(together, *sums, sum(part.all_recencies for part in parts))


def _strongest(left: Rows, right: Rows) -> Rows:
    found = Rows.from_csr(left.csr() @ right.csr())
    return _best(found.keep(found.columns != found.owners), PAIRS_KEPT)


def complements(pairs: Pairs, items: np.ndarray, top: int, allowed: np.ndarray | None, similar: Similar) -> Rows:
    """For each item, its companions by their share of its baskets less their share of all baskets, best first."""
    counts = pairs.baskets[items]
    borrowed = BORROWED * np.maximum(0, 1 - counts / FEW_BASKETS)
    # The more baskets, the more that the shares are believed; the rest is borrowed, or taken to be the usual.
    own = Rows.from_lengths(np.ones(len(items), np.int64), items, counts, len(pairs.baskets))
    mixture = own.csr()
    if len(scarce := np.flatnonzero(borrowed)):
        lenders = similar(items[scarce], LENDERS, pairs.baskets > 0)
        lent = np.maximum(lenders.values, 0) ** 2 * np.minimum(pairs.baskets[lenders.columns], FEW_BASKETS)
        lent *= (borrowed[scarce] / (np.bincount(lenders.owners, lent, len(scarce)) + 1e-30))[lenders.owners]
        mixture += Rows.from_entries(scarce[lenders.owners], lenders.columns, lent, mixture.shape).csr()
    mixed = Rows.from_csr(mixture)
    evidence = np.bincount(mixed.owners, mixed.values, len(items))
    scaled = mixed.with_values(mixed.values / np.maximum(pairs.weights[mixed.columns], 1e-30))
    found = Rows.from_csr(scaled.csr() @ pairs.together.csr())
    usual = pairs.recencies[found.columns] / max(pairs.all_recencies, 1e-30)
    baskets = evidence[found.owners]
    # One standard error of chance is taken off too, or a best seller would win by luck.
    excess = (found.values - USUAL * usual * baskets - np.sqrt(usual * (1 - usual).clip(0) * baskets)) / baskets
    qualifies = (excess > 0) & (found.columns != items[found.owners])
    return _best(
        found.with_values(excess).keep(qualifies if allowed is None else qualifies & allowed[found.columns]), top
    )


def _best(rows: Rows, top: int) -> Rows:
    order = np.lexsort((rows.columns, -rows.values, rows.owners))
    order = order[np.arange(len(order)) - rows.starts[rows.owners] < top]
    return Rows.from_lengths(np.minimum(rows.lengths, top), rows.columns[order], rows.values[order], rows.width)
