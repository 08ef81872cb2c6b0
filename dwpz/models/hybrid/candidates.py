"""A bounded list of items worth scoring for each person, filtered before it is chosen."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.links import SMOOTH_HEAD, Links, within
from dwpz.models.hybrid.profiles import Profiles
from dwpz.models.hybrid.start import Start
from dwpz.numerics.algebra import times
from dwpz.numerics.jit import kernel
from dwpz.numerics.products import offer
from dwpz.numerics.rows import Rows

# Kinds of evidence that a person will meet an item. Each in turn proposes its best, up to a running total.
AGAIN, KIN, CLOSEST, NEAR, FRESH, SMOOTH, RIDGE = range(7)
KINDS = 7
_TOTALS = np.array([12, 8, 8, 6, 2, 16, 24])
_POPULAR = 8  # places that are left for the most popular items
_AMPLE_HISTORY = 48  # a shorter average makes the evidence vague and each candidate cheap, so there are more
_MOST_FOR_SPARSE = 3
_USUAL_TOP = 20  # longer lists get more candidates in proportion
_MOST_SCALED = 8
_FEW = 256  # a catalogue of no more items is scored whole
_MOST_FRESH = 1024


@kernel
def _choose(
    starts: np.ndarray,
    items: np.ndarray,
    strengths: np.ndarray,
    link_starts: np.ndarray,
    linked: np.ndarray,
    closeness: np.ndarray,
    scores: np.ndarray,
    scored: np.ndarray,
    bounds: np.ndarray,
    popular: np.ndarray,
    barred_starts: np.ndarray,
    barred: np.ndarray,
    totals: np.ndarray,
    taken: np.ndarray,
    tally: np.ndarray,
    touched: np.ndarray,
    best: np.ndarray,
    chosen: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Links hold a row for each item's near ones, then one for its kin. From FRESH on, a kind has `scores`
    for the items `scored`, between its `bounds`.

    `taken` is 1 for an item that is not allowed; it is `person + 2` once barred for, or chosen by, that person.
    """
    for person in range(len(chosen)):
        count, mark, names = 0, person + 2, chosen[person]
        for entry in range(starts[person], starts[person + 1]):
            tally[items[entry], AGAIN] = strengths[entry]
            for kin in range(2):
                row = items[entry] + kin * len(taken)
                for link in range(np.uint64(link_starts[row]), np.uint64(link_starts[row + 1])):
                    other, value = np.uint32(linked[link]), closeness[link]
                    touched[count] = other
                    count += tally[other, NEAR] + tally[other, KIN] == 0
                    tally[other, KIN if kin else CLOSEST] += (value * value) * (value * value) + np.float32(1e-12)
                    tally[other, NEAR] += np.float32(0.0) if kin else value * strengths[entry]
        for entry in range(barred_starts[person], barred_starts[person + 1]):
            taken[barred[entry]] = 1 if taken[barred[entry]] == 1 else mark
        for kind in range(FRESH, KINDS):
            for place in range(bounds[kind], bounds[kind + 1]):
                tally[scored[place], kind] = scores[person, place]

        filled = 0
        for kind in range(KINDS):
            pool = scored[bounds[kind] : bounds[kind + 1]] if kind >= FRESH else touched[:count]
            pool = items[starts[person] : starts[person + 1]] if kind == AGAIN else pool
            room = totals[kind] if kind < RIDGE else totals[kind] - filled
            leaders = best[:room]
            for slot in range(room):
                leaders[slot] = 0.0
            for item in pool:
                if tally[item, kind] > leaders[room - 1] and taken[item] != 1 and taken[item] != mark:
                    offer(leaders, names[filled:], tally[item, kind], item)
            for slot in range(room):
                if leaders[slot] > 0:
                    taken[names[filled]] = mark
                    filled += 1
        for item in popular:
            if filled == len(names):
                break
            if taken[item] != mark:
                names[filled] = item
                filled += 1

        for slot in range(filled):
            for kind in range(KINDS):
                evidence[person, slot, kind] = tally[names[slot], kind]
        for place in range(count):
            tally[touched[place], NEAR] = tally[touched[place], CLOSEST] = tally[touched[place], KIN] = 0.0
        for entry in range(starts[person], starts[person + 1]):
            tally[items[entry], AGAIN] = 0.0


@dataclass(frozen=True)
class Candidates:
    items: Rows  # people by items; the values are unused
    evidence: np.ndarray  # (entries, KINDS) float32
    peaks: np.ndarray  # (2, people) float32: the highest smooth and ridge evidence for any item, allowed or not


class Proposer:
    def __init__(self, start: Start, links: Links, kin: Rows) -> None:
        self._links, self._sparse = links, Rows.stack([links.near, kin])
        # Items that nobody has rated come last, by the popularity that their content foretells.
        self._popular = np.lexsort((-start.popularity, start.counts == 0)).astype(np.int32)
        self._start = start
        shortfall = _AMPLE_HISTORY * start.users / max(start.counts.sum(), 1)
        self._least_scale = int(np.clip(round(shortfall), 1, _MOST_FOR_SPARSE))

    def _scale(self, top: int, allowed: np.ndarray | None) -> int:
        """A filter may leave only items with few links, among which the proposals are a poor guide."""
        return min(max(-(-top // _USUAL_TOP), self._least_scale), _MOST_SCALED) if allowed is None else _MOST_SCALED

    def room(self, top: int, allowed: np.ndarray | None) -> int:
        """The most candidates that one person gets."""
        catalogue, proposed = len(self._popular), self._scale(top, allowed) * (int(_TOTALS[KIN:].sum()) + _POPULAR)
        return max(proposed, min(top + top // 2, catalogue), catalogue if catalogue <= _FEW else 0)

    def propose(self, profiles: Profiles, met: Rows, top: int, allowed: np.ndarray | None, barred: Rows) -> Candidates:
        """`met` holds the strength of each meeting. There are at least `top` candidates, if that many qualify."""
        start, head, catalogue = self._start, self._links.head, met.width
        popular = self._popular if allowed is None else self._popular[allowed[self._popular]]
        fresh = popular[start.counts[popular] == 0][:_MOST_FRESH]
        appeal = np.exp(4 * profiles.audience @ start.audience[fresh].T + start.popularity[fresh] / 2)
        scores = np.hstack([appeal, times(within(met, head), self._links.ridge)])
        pools = fresh, head[:SMOOTH_HEAD], head
        bounds = np.cumsum([*[0] * (FRESH + 1), *map(len, pools)])

        totals, room = _TOTALS * self._scale(top, allowed), self.room(top, allowed)
        totals[RIDGE] = totals[KIN:].sum()
        chosen, evidence = np.full((len(met), room), -1, np.int32), np.empty((len(met), room, KINDS), np.float32)
        taken = np.zeros(catalogue, np.int32) if allowed is None else (~allowed).astype(np.int32)
        _choose(
            *(met.starts, met.columns, met.values, self._sparse.starts, self._sparse.columns, self._sparse.values),
            *(scores, np.concatenate(pools), bounds, popular, barred.starts, barred.columns, totals, taken),
            *(np.zeros((catalogue, KINDS), np.float32), np.empty(catalogue + 1, np.int32), np.empty(room, np.float32)),
            *(chosen, evidence),
        )
        found = chosen >= 0
        peaks = np.array(
            [scores[:, bounds[kind] : bounds[kind + 1]].max(axis=1, initial=1e-6) for kind in (SMOOTH, RIDGE)]
        )
        return Candidates(
            Rows.from_lengths(found.sum(axis=1), chosen[found], np.zeros(found.sum()), catalogue),
            evidence[found],
            peaks,
        )
