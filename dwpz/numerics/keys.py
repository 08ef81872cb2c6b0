"""Finds 64-bit keys among others."""

import numpy as np


def find_sorted(sorted_keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The position of each wanted key, or -1."""
    if not len(sorted_keys):
        return np.full(len(wanted), -1)
    places = np.searchsorted(sorted_keys, wanted).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[places] == wanted, places, -1)


def find(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Like `find_sorted`, among distinct keys in any order."""
    order = np.argsort(keys)
    return np.append(order, -1)[find_sorted(keys[order], wanted)]
