"""What an item is called on the page."""

import numpy as np

from dwpz.data.snapshot import Ids


def titles_of(ids: Ids, items: np.ndarray) -> list[str]:
    """An item without a title goes by its id."""
    return [ids.titles[item] or ids.items[item] for item in items]
