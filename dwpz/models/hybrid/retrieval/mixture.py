"""The first-stage model: the next item is drawn from one table's sum over one window, or by popularity."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dwpz.numerics.declarations import Array


@dataclass(frozen=True)
class Mixture:
    weights: Annotated[np.ndarray, Array("2, components", "float32", "For people with no events, then for the rest.")]
    components: tuple[str, ...]
    new_items: int = 0  # how many items with no events the ranker was trained among
    new_item_boost: float = 1.0  # the most that a new item's chance is raised by, where there are fewer of them

    def weight(self, component: str) -> np.ndarray:
        known = component in self.components
        return self.weights[:, self.components.index(component)] if known else np.zeros(2, np.float32)
