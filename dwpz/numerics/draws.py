"""Random draws that depend on who and what they are for, never on row order or block size."""

import numpy as np


def _mixed(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def draw(seed: int, purpose: str, *keys: np.ndarray) -> np.ndarray:
    """A uniform number in [0, 1) for each element of the broadcast keys. Each purpose has its own stream."""
    bits = np.array([seed % 2**64], np.uint64)
    for letter in purpose.encode():
        bits = _mixed(bits + np.uint64(letter))
    for key in keys:
        bits = _mixed(bits + np.asarray(key).astype(np.uint64))
    return (bits >> np.uint64(11)) / 2.0**53
