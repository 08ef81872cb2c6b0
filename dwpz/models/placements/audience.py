"""Whom to tell about an item. A list's score compares items for one person; this compares people for one item.

A Poisson regression learns, from the panel's latest events, what marked those who then took an item up. It has one
set of weights for items that nobody has had and another for known ones, and an item mixes them by its buyers.
"""

from dataclasses import dataclass

import numpy as np

from dwpz.models.base import Context
from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.models.placements.affinity import ACTIVITY, AFFINITY, Closeness, Moment
from dwpz.models.placements.steps import DAY, positive
from dwpz.numerics.optimize import minimize

HORIZON = 28 * DAY  # or a fifth of a shorter log
SAMPLED_EVENTS = 1_000_000
TRAINING_USERS = 6_000
TRAINING_ITEMS = 128  # of each kind
KERNEL_ENTRIES = 2_000_000  # bounds the catalogue times the items that are worked on at once
HALF_KNOWN = 5  # an item with so many buyers has half of each set of weights
SHRINKAGE = 10.0
# What is believed before any evidence: the active, and those whose items are close.
_PRIOR = {"items, 60 days": 0.7, "content": 0.5, "same buyers": 0.5, "the item itself": 0.5}


@dataclass(frozen=True)
class Campaign:
    """All that it takes to score anybody for some items."""

    items: np.ndarray
    weights: np.ndarray  # (ACTIVITY + AFFINITY, items)
    kernels: np.ndarray  # (AFFINITY, catalogue, items)
    moment: Moment
    typical: np.ndarray  # (ACTIVITY,)
    like_at: float | None

    def scores(self, people: People) -> np.ndarray:
        """People by items: how many times likelier each is to take the item up than a user of typical activity."""
        events = positive(people.events, self.like_at)
        activity, affinities = self.moment.activity(events) - self.typical, self.moment.affinities(events, self.kernels)
        return np.exp(_logits(self.weights, activity, affinities).clip(max=80))


class AudienceModel:
    def __init__(self, context: Context) -> None:
        summary, panel, self._like_at = context.summary, context.panel, context.settings.like_at
        sample = panel.take(np.flatnonzero(panel.events.starts[:-1] < SAMPLED_EVENTS))
        events = positive(sample.events, self._like_at)
        self._moment = Moment.of(events, summary.times[1] if summary.clock == "time" and summary.times else None)
        self._closeness = Closeness(self._moment.histories(events), context.content)
        self._typical = self._moment.activity(events).mean(axis=0)
        self._weights = _learn(context, events, sample.keys)

    def campaign(self, items: np.ndarray) -> Campaign:
        weights = self._weights.T @ _mixing(self._closeness.buyers[items])
        return Campaign(items, weights, self._closeness.kernels(items), self._moment, self._typical, self._like_at)


def _learn(context: Context, events: Events, keys: np.ndarray) -> np.ndarray:
    """(2, ACTIVITY + AFFINITY): the weights for new items, and for known ones."""
    later, cutoff = _latest(context, events, keys)
    earlier = events.keep(~later)
    moment, users = Moment.of(earlier, cutoff), np.flatnonzero(earlier.lengths)[:TRAINING_USERS]
    closeness = Closeness(moment.histories(earlier), context.content)
    before, taken = earlier.take(users), events.keep(later).take(users)
    taken_up = taken.totals(np.ones(len(taken.items))).csr().sign()
    items, unsold = _training_items(context, closeness.buyers, np.asarray(taken_up.sum(axis=0)))
    prior = np.tile([_PRIOR.get(name, 0.0) for name in (*ACTIVITY, *AFFINITY)], (2, 1))
    if not len(items):
        return prior

    counted = ~(unsold & (before.totals(np.ones(len(before.items))).csr()[:, items].toarray() > 0))
    labels = (taken_up[:, items].toarray() * counted).astype(np.float32)
    labels /= np.sqrt(1 + labels.sum(axis=0) / 20)  # a best seller should not speak for all items
    activity, affinities = moment.activity(before), moment.affinities(before, closeness.kernels(items, unsold))
    activity -= activity.mean(axis=0)
    mixing, totals = _mixing(closeness.buyers[items] * ~unsold), labels.sum(axis=0)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Each item's own level is profiled out, which leaves a softmax over users."""
        weights = flat.reshape(prior.shape)
        logits = _logits(weights.T @ mixing, activity, affinities)
        logits -= logits.max(axis=0)
        rates = np.exp(logits) * counted
        sums = rates.sum(axis=0) + 1e-30
        errors = rates * (totals / sums) - labels
        slopes = np.vstack([activity.T @ errors, np.einsum("gui,ui->gi", affinities, errors)])
        loss = totals @ np.log(sums) - np.sum(labels * logits, dtype=float) + SHRINKAGE * np.sum((weights - prior) ** 2)
        return float(loss), (mixing @ slopes.T + 2 * SHRINKAGE * (weights - prior)).ravel()

    return minimize(objective, prior.ravel(), 40, 1e-6)[0].reshape(prior.shape)


def _logits(weights: np.ndarray, activity: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    of_activity, of_affinity = np.split(weights.astype(np.float32), [len(ACTIVITY)])
    return activity @ of_activity + np.einsum("gui,gi->ui", affinities, of_affinity)


def _mixing(buyers: np.ndarray) -> np.ndarray:
    """(2, items): each item's share of the weights for new items, and of those for known ones."""
    known = buyers / (buyers + HALF_KNOWN)
    return np.array([1 - known, known])


def _latest(context: Context, events: Events, keys: np.ndarray) -> tuple[np.ndarray, float | None]:
    """The events to be predicted, and the time after which they came. Without dates, a fifth of each user's."""
    summary, owners = context.summary, events.owners
    if summary.clock == "time" and summary.times:
        first, last = summary.times
        cutoff = last - min(HORIZON, (last - first) / 5)
        return events.times > cutoff, cutoff
    if summary.clock == "position":
        return events.baskets >= 0.8 * (events.baskets[events.starts[1:][owners] - 1] + 1), None
    return context.item_keys[events.items] * (keys[owners] | np.uint64(1)) < np.uint64(2**64 // 5), None


def _training_items(context: Context, earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Launches, then known items; and which to read as unsold. Known items stand in where launches are few."""
    most = max(4, min(TRAINING_ITEMS, KERNEL_ENTRIES // len(earlier)))
    draws = np.log((context.item_keys + 1.0) / 2.0**64) / np.maximum(later, 1e-9)
    order = np.argsort(-draws, kind="stable")[: np.count_nonzero(later)]
    launches, known = order[earlier[order] == 0][:most], order[earlier[order] > 0][:most]
    unsold = np.r_[launches, known[: max(0, most // 2 - len(launches))]]
    return np.r_[unsold, known], np.arange(len(unsold) + len(known)) < len(unsold)
