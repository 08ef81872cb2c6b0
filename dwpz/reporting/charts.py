"""The geometry of the page's charts, in percentages, which the templates draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

_LEAST_WEIGHT = 0.01  # all below this have one colour
_LEAST_CONTRAST = 1.25  # the ratio of full colour is at least this, so that nearly equal weights look equal
_BLUE, _ORANGE, _WHITE = np.array([29, 78, 170]), np.array([205, 104, 22]), np.array([246, 247, 249])


@dataclass(frozen=True)
class Span:
    left: float
    width: float


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    span: Span
    whisker: Span | None
    muted: bool


@dataclass(frozen=True)
class Cell:
    value: float
    colour: str
    dark: bool


@dataclass(frozen=True)
class Line:
    """One row of a map of weights."""

    label: str
    size: int
    titles: list[str]
    cells: list[Cell | None]


def bars(
    labels: Sequence[str],
    values: Sequence[float] | np.ndarray,
    style: str,
    *,
    base: float = 0,
    intervals: Sequence[Sequence[float] | None] = (),
    first_stands_out: bool = False,
) -> list[Bar]:
    """Bars that grow from `base`, labelled by `style.format(value)`."""
    ends = [base, *values, *(end for interval in intervals for end in interval or ())]
    least, extent = min(ends), (max(ends) - min(ends)) or 1

    def span(one: float, other: float) -> Span:
        return Span(round(100 * (min(one, other) - least) / extent, 1), round(100 * abs(one - other) / extent, 1))

    return [
        Bar(
            label,
            style.format(value),
            span(base, value),
            span(*interval) if interval else None,
            muted=first_stands_out and place > 0,
        )
        for place, (label, value, interval) in enumerate(zip_longest(labels, values, intervals))
    ]


def cells(ratios: np.ndarray, neutral: float | None) -> list[list[Cell | None]]:
    """Coloured on a log scale, by how far each is from `neutral`, or else from their geometric mean."""
    logs = np.log(np.maximum(ratios, _LEAST_WEIGHT))
    if np.isfinite(logs).any():
        logs -= np.nanmean(logs) if neutral is None else np.log(neutral)
        logs /= max(np.nanquantile(np.abs(logs), 0.95), np.log(_LEAST_CONTRAST))
    return [
        [
            None if np.isnan(value) else Cell(value, shade(strength), strength > 0.65)
            for value, strength in zip(values, strengths, strict=True)
        ]
        for values, strengths in zip(ratios, logs, strict=True)
    ]


def shade(strength: float) -> str:
    """From orange at -1, through white, to blue at 1."""
    colour = _WHITE + min(abs(strength), 1) * ((_BLUE if strength > 0 else _ORANGE) - _WHITE)
    return "#" + bytes(colour.round().astype(np.uint8)).hex()


def concentration(counts: np.ndarray) -> str:
    """SVG points: the share of all counts that goes to the top share of items, in a square of 100 from the top left."""
    shares = np.append(0, np.cumsum(np.sort(counts)[::-1])) / max(counts.sum(), 1)
    across = np.linspace(0, 1, 60) ** 2  # dense on the left, where the curve is steep
    up = np.interp(across, np.linspace(0, 1, len(shares)), shares)
    return " ".join(f"{100 * x:.1f},{100 - 100 * y:.1f}" for x, y in zip(across, up, strict=True))
