"""What says that a person will take up an item: how active they are, and how close their items are to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from dwpz.models.events import Events
from dwpz.models.inputs import Content
from dwpz.models.placements.steps import DAY, NEW_DAYS

HALF_LIVES = (14 * DAY, 60 * DAY, 240 * DAY)
ACTIVITY = (
    *(f"{what}, {life // DAY} days" for life in HALF_LIVES for what in ("items", "baskets")),
    *("items new to them", "items new to all", "idle time", "time known"),
)
AFFINITY = ("content", "closest content", "numbers", "same buyers", "buyers of like content", "the item itself")
_NUMBERS = 4  # columns that are compared
_DOUBT = 3.0  # a history counts as if it also held so many average items


@dataclass(frozen=True)
class Moment:
    """The time at which histories are read."""

    now: float | None  # None without dates
    launches: np.ndarray  # (items,): when each was first had, or minus infinity if it was there from the start

    @staticmethod
    def of(events: Events, now: float | None) -> "Moment":
        times, firsts = np.nan_to_num(events.times, nan=-np.inf), np.full(events.width, np.inf)
        np.minimum.at(firsts, events.items, times)
        opening = times[np.isfinite(times)].min(initial=np.inf)
        return Moment(now, np.where(firsts > opening + NEW_DAYS * DAY, firsts, -np.inf))

    def _recency(self, times: np.ndarray, half_life: float) -> np.ndarray:
        if self.now is None:
            return np.ones(len(times))
        return np.nan_to_num(np.exp2(np.minimum(times - self.now, 0) / half_life), nan=0.1)

    def histories(self, events: Events) -> csr_array:
        rows = events.totals(self._recency(events.times, HALF_LIVES[1] * 2) + 1e-6)
        return rows.with_values(np.sqrt(rows.values)).csr()

    def activity(self, events: Events) -> np.ndarray:
        """People by ACTIVITY."""
        owners, count = events.owners, len(events)
        opens = (np.diff(owners, prepend=-1) != 0) | (np.diff(events.baskets, prepend=-1) != 0)
        first_had = np.zeros(len(owners), bool)
        first_had[np.unique(owners.astype(np.int64) * events.width + events.items, return_index=True)[1]] = True
        recencies = [self._recency(events.times, life) for life in HALF_LIVES]
        early = first_had & (events.times < self.launches[events.items] + NEW_DAYS * DAY)
        amounts = [amount for recency in recencies for amount in (recency, recency * opens)]
        amounts += [recencies[1] * first_had, recencies[2] * early * (self.now is not None)]
        columns = [np.log(0.5 + np.bincount(owners, amount, count)) for amount in amounts]
        for edge in events.starts[1:] - 1, events.starts[:-1]:
            ages = ((self.now or 0) - np.append(events.times, np.nan)[np.where(events.lengths, edge, -1)]) / DAY
            columns.append(np.log(7 + np.nan_to_num(ages, nan=365).clip(0)) * (self.now is not None))
        return np.column_stack(columns).astype(np.float32)

    def affinities(self, events: Events, kernels: np.ndarray) -> np.ndarray:
        """AFFINITY by people by items: the logarithm of how much closer a person's items are than the average one."""
        histories = self.histories(events)
        sizes = np.asarray(histories.sum(axis=1))[:, None]
        found = [np.log(0.1 + (histories @ kernel + _DOUBT) / (sizes + _DOUBT)) for kernel in kernels[:-1]]
        return np.array([*found, np.log1p(3 * (histories @ kernels[-1]))], np.float32)


@dataclass(frozen=True)
class Closeness:
    """How close items are, by their content and by a sample of users' histories."""

    sample: csr_array
    content: Content

    @cached_property
    def buyers(self) -> np.ndarray:
        return np.bincount(self.sample.indices, minlength=self.sample.shape[1])

    def kernels(self, items: np.ndarray, unsold: np.ndarray | bool = False) -> np.ndarray:
        """AFFINITY by the catalogue by these items. Those marked `unsold` are read as if nobody had had them."""
        own = items, np.arange(len(items))
        itself = np.zeros((len(self.buyers), len(items)), np.float32)
        itself[own] = ~np.asarray(unsold)
        alike = self._alike(items)
        alike[own] = 0
        closest = (alike / (alike.max(axis=0, initial=0) + 1e-9)) ** 4
        kernels = [alike, closest, self._near(items), self._shared_buyers(itself), self._shared_buyers(closest)]
        shares = np.asarray(self.sample.sum(axis=0)) / (self.sample.sum() + 1e-9)
        for kernel in kernels:
            kernel[own] = 0
            kernel /= shares @ kernel + 1e-20
        return np.array([*kernels, itself], np.float32)

    def _alike(self, items: np.ndarray) -> np.ndarray:
        """The catalogue by these items: the cosines of their text, categories and embeddings, added up."""
        alike = np.zeros((len(self.buyers), len(items)), np.float32)
        for terms in self.content.terms:
            alike += (terms.weights.csr() @ terms.weights.take(items).csr().T).toarray()
        for embedding in self.content.embeddings:
            alike += np.maximum(embedding.vectors @ embedding.vectors[items].T, 0) ** 4
        return alike

    def _near(self, items: np.ndarray) -> np.ndarray:
        near = np.zeros((len(self.buyers), len(items)), np.float32)
        for numbers in self.content.numbers.T[:_NUMBERS]:
            places = np.where(np.isnan(numbers), np.nan, np.searchsorted(np.sort(numbers), numbers) / len(numbers))
            near += np.fmax(0, 1 - 5 * np.abs(np.subtract.outer(places, places[items], dtype=np.float32)))
        return near

    def _shared_buyers(self, seeds: np.ndarray) -> np.ndarray:
        """How much of each item's custom comes from the buyers of the seeds, cubed to favour the closest."""
        sample, totals = self.sample, (self.buyers[:, None] + 10).astype(np.float32)
        buyers = (sample @ seeds) / (np.asarray(sample.sum(axis=1))[:, None] + 10)
        shared = (sample.T @ buyers) / totals
        return (shared / (shared.max(axis=0, initial=0) + 1e-20)) ** 3
