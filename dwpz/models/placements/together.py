"""Complements: what is in an item's baskets more often than it is in anybody's."""

from collections.abc import Callable, Sequence

import numpy as np

from dwpz.models.base import Context
from dwpz.models.inputs import Content, People
from dwpz.models.placements.records import Pairs
from dwpz.models.placements.steps import DAY, has_baskets, positive
from dwpz.models.selection import best_of
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows

Similar = Callable[[np.ndarray, int, np.ndarray | None], Rows]

HALF_LIFE = 120 * DAY  # of what a basket says about pairs
DEMAND_HALF_LIFE = 14 * DAY  # of what it says about what sells now
OLDEST = 0.02  # the least recency, so that a slow seller keeps its history
LARGEST_BASKET = 150  # a larger one is sampled, as its pairs grow with the square
PAIRS_KEPT = 150  # for each item
LENDERS = 20  # similar items, whose baskets an item borrows
BORROWED = 2.0  # baskets' worth for each lender, which matters most to an item that has few
AGREEING = 0.5  # lenders that agree with the item no better than this lend half as much
DOUBT = 3.0  # baskets' worth of the belief that a companion is no likelier here than anywhere
# A companion's odds must pass its usual odds by a factor that grows with its share of all baskets: 2 at this share
# (or at three times the median, in a small catalogue), and steeply more beyond twice this share.
STAPLE_SHARE = 0.15
SAMENESS = 0.3  # the share of its score that a companion loses if its content is just the item's
STEEPEST = 1.5  # a rise beyond this is a season, in which the companion is in everybody's baskets
TREND = 0.7  # the power of a companion's recent share over its long-run share


def count_pairs(context: Context, people: People) -> Pairs:
    """In a log without baskets, all that a user has had counts as one."""
    summary, width, events = context.summary, context.summary.items, positive(people.events, context.settings.like_at)
    owners = events.owners
    begins = np.diff(owners, prepend=-1) != 0
    if has_baskets(summary):
        begins |= np.diff(events.baskets, prepend=-1) != 0
    firsts = np.flatnonzero(begins)
    recency = demand = np.ones(len(firsts))
    if has_baskets(summary) and summary.clock == "time" and summary.times:
        ages = np.nan_to_num(summary.times[1] - events.times[firsts], nan=np.inf)
        recency, demand = OLDEST + np.exp2(-ages / HALF_LIFE), np.exp2(-ages / DEMAND_HALF_LIFE)

    entries = np.sort((np.cumsum(begins) - 1) * width + events.items)
    baskets, items = np.divmod(entries[np.diff(entries, prepend=-1) != 0], width)
    sizes = np.bincount(baskets, minlength=len(firsts))
    draws = context.item_keys[items] * (people.keys[owners[firsts]] | np.uint64(1))[baskets] / 2.0**64
    kept = (sizes[baskets] > 1) & (draws * sizes[baskets] <= LARGEST_BASKET)
    baskets, items = baskets[kept], items[kept]
    weights = (recency / np.sqrt(sizes))[baskets]  # a large basket holds more of everything
    contents = Rows.from_lengths(np.bincount(baskets, minlength=len(firsts)), items, np.ones(len(items)), width)
    together = _strongest(contents.with_values(weights).transpose(), contents)
    sums = np.array([np.bincount(items, each, width) for each in (weights, recency[baskets], demand[baskets])], float)
    totals = float(recency[sizes > 1].sum()), float(demand[sizes > 1].sum())
    return Pairs(together, np.bincount(items, minlength=width), sums, totals)


def add_pairs(parts: Sequence[Pairs]) -> Pairs:
    width, count = parts[0].together.width, len(parts)
    rows = (np.arange(width)[:, None] + width * np.arange(count)).ravel()
    adding = Rows.from_lengths(np.full(width, count), rows, np.ones(len(rows)), width * count)
    together = _strongest(adding, Rows.stack([part.together for part in parts]))
    baskets, sums = np.sum([part.baskets for part in parts], 0), np.sum([part.sums for part in parts], 0)
    recency, demand = np.sum([part.totals for part in parts], 0).tolist()
    return Pairs(together, baskets, sums, (recency, demand))


def _strongest(left: Rows, right: Rows) -> Rows:
    return largest_products(left, right, np.ones(right.width), PAIRS_KEPT)


def complements(
    pairs: Pairs, items: np.ndarray, top: int, allowed: np.ndarray | None, similar: Similar, content: Content
) -> Rows:
    """For each item, its best companions, scored by their share of its baskets less what is usual, squashed below 1."""
    own = Rows.from_lengths(np.ones(len(items), np.int64), items, pairs.baskets[items], len(pairs.baskets))
    found = _companions(pairs, Rows.from_csr(own.csr() + _loans(pairs, items, similar, content).csr()))
    usual, now = (pairs.sums[1 + at, found.columns] / max(total, 1e-30) for at, total in enumerate(pairs.totals))
    noise = 1e-3 + DOUBT / (pairs.totals[1] + 1)
    scores = found.values * np.minimum((now + noise) / (usual + noise), STEEPEST) ** TREND
    found = best_of(found.with_values(scores), scores, 4 * top + 20, allowed, own).scores
    scores = found.values * (1 - SAMENESS * _likeness(content, items[found.owners], found.columns, unknown=0.0) ** 2)
    return best_of(found.with_values(scores / (1 + scores)), scores, top, None, own).scores


def _companions(pairs: Pairs, mixture: Rows) -> Rows:
    """`mixture` says how many baskets' worth each row takes from each item."""
    lenders, places = np.unique(mixture.columns, return_inverse=True)
    shares = mixture.values / np.maximum(pairs.sums[0, mixture.columns], 1e-30)
    found = Rows.from_lengths(mixture.lengths, places, shares, len(lenders)).csr() @ pairs.together.take(lenders).csr()
    rows = Rows.from_csr(found)
    usual = pairs.sums[1, rows.columns] / max(pairs.totals[0], 1e-30)
    baskets = np.bincount(mixture.owners, mixture.values, len(mixture))[rows.owners]
    share = (rows.values + DOUBT * usual) / (baskets + DOUBT)
    typical = np.median(pairs.sums[1, pairs.baskets > 0]) / pairs.totals[0] if len(usual) else 0.0
    needed = 1 + np.minimum(usual / max(STAPLE_SHARE, 3 * typical), 1) + 20 * np.maximum(usual - 2 * STAPLE_SHARE, 0)
    shortfall = needed * (usual * (1 - share).clip(0) + 1e-6) / (share * (1 - usual).clip(0) + 1e-6)
    return rows.with_values(share * (1 - shortfall**3)).keep(shortfall < 1)


def _loans(pairs: Pairs, items: np.ndarray, similar: Similar, content: Content) -> Rows:
    """A lender counts only as far as it has the same companions, or a sauce would lend its pastas to a pasta.

    For an item with too few baskets to tell, it counts as far as it has the same content.
    """
    count = int(np.clip(np.count_nonzero(pairs.baskets) // 20, 2, LENDERS))  # a small catalogue has few that are alike
    lenders = similar(items, count, pairs.baskets > 0)
    involved, places = np.unique(np.r_[items[lenders.owners], lenders.columns], return_inverse=True)
    alone = Rows.from_lengths(np.ones(len(involved), np.int64), involved, pairs.baskets[involved], lenders.width)
    profiles = _companions(pairs, alone)
    lengths = np.sqrt(np.bincount(profiles.owners, profiles.values**2, len(involved)))
    profiles = profiles.with_values(profiles.values / lengths[profiles.owners])
    believed = 0.02 + _likeness(content, items[lenders.owners], lenders.columns, unknown=1.0)
    baskets = pairs.baskets[items][lenders.owners]
    agreement = (baskets * _dots(profiles, *np.split(places, 2)) + DOUBT * believed) / (baskets + DOUBT)
    offered = np.maximum(lenders.values, 0) ** 2 * np.minimum(pairs.baskets[lenders.columns], BORROWED * count)
    totals = np.bincount(lenders.owners, offered * (agreement + AGREEING), len(items))[lenders.owners]
    return lenders.with_values(BORROWED * count * offered * agreement / (totals + 1e-30))


def _likeness(content: Content, these: np.ndarray, those: np.ndarray, unknown: float) -> np.ndarray | float:
    """From 0 to 1 for each pair of items, by their text, categories and embeddings."""
    cosines = [_dots(terms.weights, these, those) for terms in content.terms]
    cosines += [
        np.einsum("ij,ij->i", each.vectors[these], each.vectors[those]).clip(0) ** 4 for each in content.embeddings
    ]
    return np.mean(cosines, 0).clip(0, 1) if cosines else unknown


def _dots(rows: Rows, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return np.asarray(rows.take(these).csr().multiply(rows.take(those).csr()).sum(axis=1))
