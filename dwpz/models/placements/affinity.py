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
class Past:
    """A sample of users' positive events up to one moment, against which anybody's history is read."""

    events: Events
    content: Content
    now: float | None  # None without dates

    def _recency(self, times: np.ndarray, half_life: float) -> np.ndarray:
        if self.now is None:
            return np.ones(len(times))
        return np.nan_to_num(np.exp2(np.minimum(times - self.now, 0) / half_life), nan=0.1)

    def _histories(self, events: Events) -> csr_array:
        rows = events.totals(self._recency(events.times, HALF_LIVES[1] * 2) + 1e-6)
        return rows.with_values(np.sqrt(rows.values)).csr()

    @cached_property
    def _sample(self) -> csr_array:
        return self._histories(self.events)

    @cached_property
    def buyers(self) -> np.ndarray:
        return np.bincount(self._sample.indices, minlength=self.events.width)

    @cached_property
    def _launches(self) -> np.ndarray:
        """When each item was first had, or minus infinity if it was there from the start."""
        times = np.nan_to_num(self.events.times, nan=-np.inf)
        firsts = np.full(self.events.width, np.inf)
        np.minimum.at(firsts, self.events.items, times)
        return np.where(firsts > times[np.isfinite(times)].min(initial=np.inf) + NEW_DAYS * DAY, firsts, -np.inf)

    def activity(self, events: Events) -> np.ndarray:
        """People by ACTIVITY."""
        owners, count = events.owners, len(events)
        opens = (np.diff(owners, prepend=-1) != 0) | (np.diff(events.baskets, prepend=-1) != 0)
        first_had = np.zeros(len(owners), bool)
        first_had[np.unique(owners.astype(np.int64) * events.width + events.items, return_index=True)[1]] = True
        recencies = [self._recency(events.times, life) for life in HALF_LIVES]
        early = first_had & (events.times < self._launches[events.items] + NEW_DAYS * DAY)
        amounts = [amount for recency in recencies for amount in (recency, recency * opens)]
        amounts += [recencies[1] * first_had, recencies[2] * early * (self.now is not None)]
        columns = [np.log(0.5 + np.bincount(owners, amount, count)) for amount in amounts]
        for edge in events.starts[1:] - 1, events.starts[:-1]:
            ages = ((self.now or 0) - np.append(events.times, np.nan)[np.where(events.lengths, edge, -1)]) / DAY
            columns.append(np.log(7 + np.nan_to_num(ages, nan=365).clip(0)) * (self.now is not None))
        return np.column_stack(columns).astype(np.float32)

    def affinities(self, events: Events, items: np.ndarray, unsold: np.ndarray | bool = False) -> np.ndarray:
        """AFFINITY by people by items: the logarithm of how much closer a person's items are than the average one.

        Items that are marked `unsold` are read as if nobody had had them.
        """
        histories, own = self._histories(events), (items, np.arange(len(items)))
        itself = np.zeros((events.width, len(items)), np.float32)
        itself[own] = ~np.asarray(unsold)
        alike = self._alike(items)
        alike[own] = 0
        closest = (alike / (alike.max(axis=0, initial=0) + 1e-9)) ** 4
        kernels = [alike, closest, self._near(items), self._shared_buyers(itself), self._shared_buyers(closest)]
        shares = np.asarray(self._sample.sum(axis=0)) / (self._sample.sum() + 1e-9)
        sizes, found = np.asarray(histories.sum(axis=1))[:, None], []
        for kernel in kernels:
            kernel[own] = 0
            lifts = histories @ (kernel / (shares @ kernel + 1e-20)).astype(np.float32)
            found.append(np.log(0.1 + (lifts + _DOUBT) / (sizes + _DOUBT)))
        return np.array([*found, np.log1p(3 * (histories @ itself))], np.float32)

    def _alike(self, items: np.ndarray) -> np.ndarray:
        """The catalogue by these items: the cosines of their text, categories and embeddings, added up."""
        alike = np.zeros((self.events.width, len(items)), np.float32)
        for terms in self.content.terms:
            alike += (terms.weights.csr() @ terms.weights.take(items).csr().T).toarray()
        for embedding in self.content.embeddings:
            alike += np.maximum(embedding.vectors @ embedding.vectors[items].T, 0) ** 4
        return alike

    def _near(self, items: np.ndarray) -> np.ndarray:
        near = np.zeros((self.events.width, len(items)), np.float32)
        for numbers in self.content.numbers.T[:_NUMBERS]:
            places = np.where(np.isnan(numbers), np.nan, np.searchsorted(np.sort(numbers), numbers) / len(numbers))
            near += np.fmax(0, 1 - 5 * np.abs(np.subtract.outer(places, places[items], dtype=np.float32)))
        return near

    def _shared_buyers(self, seeds: np.ndarray) -> np.ndarray:
        """How much of each item's custom comes from the buyers of the seeds, squared to favour the closest."""
        sample, totals = self._sample, (self.buyers[:, None] + 10).astype(np.float32)
        buyers = (sample @ seeds) / (np.asarray(sample.sum(axis=1))[:, None] + 10)
        shared = (sample.T @ buyers) / totals
        return (shared / (shared.max(axis=0, initial=0) + 1e-20)) ** 3
