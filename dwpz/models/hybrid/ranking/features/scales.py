"""Puts sums and shares on the logarithmic scales that the networks read."""

import numpy as np

Features = dict[str, np.ndarray]


def floored_log(values: np.ndarray, floor: float) -> np.ndarray:
    return np.log(np.maximum(values, 0, dtype=np.float32) + np.float32(floor))


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log(1 + np.abs(values)), values)
