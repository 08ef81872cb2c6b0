"""The share of the catalogue that is in somebody's list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Listed:
    items: np.ndarray  # ascending: those that are in any list
    owners: np.ndarray  # for each, the only user whose list holds it, or -1 if several do
    users: int

    @staticmethod
    def of(items: np.ndarray, owners: np.ndarray, users: int) -> Listed:
        distinct, firsts, counts = np.unique(items, return_index=True, return_counts=True)
        return Listed(distinct, np.where(counts == 1, owners[firsts], -1), users)

    @staticmethod
    def stack(parts: Sequence[Listed]) -> Listed:
        """The lists of different users."""
        *firsts, users = np.cumsum([0, *(part.users for part in parts)]).tolist()
        owners = [np.where(part.owners < 0, -1, part.owners + first) for part, first in zip(parts, firsts, strict=True)]
        return Listed.of(np.concatenate([part.items for part in parts]), np.concatenate(owners), users)

    def coverage(self, eligible: int) -> np.ndarray:
        """(users,) jackknife values, whose mean is the coverage, and which can be resampled like any other metric.

        Resampling the lists themselves would always lower it, since a repeated user adds no items.
        """
        sole = np.bincount(self.owners[self.owners >= 0], minlength=self.users)
        return (len(self.items) + (self.users - 1) * (sole - sole.mean())) / eligible
