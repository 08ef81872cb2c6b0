"""Whom to tell about an item. A list's score compares items for one person; this compares people for one item.

A Poisson regression learns, from the panel's latest events, what marked those who then took an item up. It has one
set of weights for items that nobody has had and another for known ones, and an item mixes them by its buyers.
"""

from dataclasses import dataclass

import numpy as np

from dwpz.models.base import Context
from dwpz.models.events import Events
from dwpz.models.inputs import People
from dwpz.models.placements.affinity import ACTIVITY, AFFINITY, Past
from dwpz.models.placements.steps import DAY, positive
from dwpz.numerics.optimize import minimize

HORIZON = 28 * DAY  # or a fifth of a shorter log
SAMPLED_EVENTS = 1_000_000
TRAINING_USERS = 6_000
TRAINING_ITEMS = 128  # of each kind
HALF_KNOWN = 5  # an item with so many buyers has half of each set of weights
SHRINKAGE = 10.0
# What is believed before any evidence: the active, and those whose items are close.
_PRIOR = {"items, 60 days": 0.7, "content": 0.5, "same buyers": 0.5, "the item itself": 0.5}


@dataclass(frozen=True)
class AudienceModel:
    weights: np.ndarray  # (2, ACTIVITY + AFFINITY): for new items, and for known ones

    def scores(self, context: Context, people: People, items: np.ndarray) -> np.ndarray:
        """People by items: how many times likelier each is to take the item up than a user of typical activity."""
        past = Past(positive(context, _sample(context).events), context.content, _now(context))
        events, known = positive(context, people.events), _known(past.buyers[items])
        activity = past.activity(events) - past.activity(past.events).mean(axis=0)
        return np.exp(_logits(self.weights, activity, past.affinities(events, items), known).clip(max=80))


def learn_audiences(context: Context) -> AudienceModel:
    people = _sample(context)
    events = positive(context, people.events)
    later, cutoff = _latest(context, events, people.keys)
    past = Past(events.keep(~later), context.content, cutoff)
    users = np.flatnonzero(past.events.lengths)[:TRAINING_USERS]
    before, taken = past.events.take(users), events.keep(later).take(users)
    taken_up = taken.totals(np.ones(len(taken.items))).csr().sign()
    items, unsold = _training_items(context, past.buyers, np.asarray(taken_up.sum(axis=0)))
    prior = np.tile([_PRIOR.get(name, 0.0) for name in (*ACTIVITY, *AFFINITY)], (2, 1))
    if not len(items):
        return AudienceModel(prior)

    counted = ~(unsold & (before.totals(np.ones(len(before.items))).csr()[:, items].toarray() > 0))
    labels = (taken_up[:, items].toarray() * counted).astype(np.float32)
    labels /= np.sqrt(1 + labels.sum(axis=0) / 20)  # a best seller should not speak for all items
    activity, affinities = past.activity(before), past.affinities(before, items, unsold)
    activity -= activity.mean(axis=0)
    known, totals = _known(past.buyers[items]) * ~unsold, labels.sum(axis=0)
    mixing = np.array([1 - known, known])

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Each item's own level is profiled out, which leaves a softmax over users."""
        weights = flat.reshape(prior.shape)
        logits = _logits(weights, activity, affinities, known)
        logits -= logits.max(axis=0)
        rates = np.exp(logits) * counted
        sums = rates.sum(axis=0) + 1e-30
        errors = rates * (totals / sums) - labels
        slopes = np.vstack([activity.T @ errors, np.einsum("gui,ui->gi", affinities, errors)])
        loss = totals @ np.log(sums) - np.sum(labels * logits, dtype=float) + SHRINKAGE * np.sum((weights - prior) ** 2)
        return float(loss), (mixing @ slopes.T + 2 * SHRINKAGE * (weights - prior)).ravel()

    return AudienceModel(minimize(objective, prior.ravel(), 40, 1e-6)[0].reshape(prior.shape))


def _logits(weights: np.ndarray, activity: np.ndarray, affinities: np.ndarray, known: np.ndarray) -> np.ndarray:
    mixed = (weights.T @ np.array([1 - known, known])).astype(np.float32)
    return activity @ mixed[: len(ACTIVITY)] + np.einsum("gui,gi->ui", affinities, mixed[len(ACTIVITY) :])


def _known(buyers: np.ndarray) -> np.ndarray:
    return buyers / (buyers + HALF_KNOWN)


def _sample(context: Context) -> People:
    panel = context.panel
    return panel.take(np.arange(min(np.searchsorted(panel.events.starts, SAMPLED_EVENTS), len(panel))))


def _now(context: Context) -> float | None:
    summary = context.summary
    return summary.times[1] if summary.clock == "time" and summary.times else None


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
    draws = np.log((context.item_keys + 1.0) / 2.0**64) / np.maximum(later, 1e-9)
    order = np.argsort(-draws, kind="stable")[: np.count_nonzero(later)]
    launches, known = order[earlier[order] == 0][:TRAINING_ITEMS], order[earlier[order] > 0][:TRAINING_ITEMS]
    unsold = np.r_[launches, known[: max(0, TRAINING_ITEMS // 2 - len(launches))]]
    return np.r_[unsold, known], np.arange(len(unsold) + len(known)) < len(unsold)
