"""Compares a night's figures with those of the good nights before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from dwpz.evaluation.signals import HELD_OUT, LIVE, SIGNALS
from dwpz.pipeline.gate.figures import pooled, usual
from dwpz.store.verdicts import Figure, Verdict

# In standard errors below the least that is ordinary.
REFUSED, DOUBTED, _TONIGHT = 3.5, 2.0, 1.3
_ORDINARY = 0.8  # of the usual lead over chance: real nights differ by more than sampling explains
_MOST_POOLED, _FEWEST_USUAL, _MOST_USUAL, _MOST_FITS = 14, 3, 28, 14
_OF_RATINGS = ("live_auc", "live_agreement")


@dataclass(frozen=True)
class Shortfall:
    signal: str
    value: float
    usual: float
    errors: float  # how many standard errors it amounts to
    nights: int = 1  # that were pooled

    def __str__(self) -> str:
        signal = SIGNALS[self.signal]
        span = f" over the last {self.nights} nights" if self.nights > 1 else ""
        return (
            f"{signal.name} fell from {self.usual:.3f} to {self.value:.3f}{span}, where random data scores "
            f"{signal.chance:g}. This is {signal.meaning}"
        )


def live_shortfalls(nights: Sequence[Verdict]) -> list[Shortfall]:
    """Those of the last night that are at least doubtful, the surest first."""
    found = [each for name in LIVE if name in nights[-1].figures and (each := _shortfall(name, nights))]
    found.sort(key=lambda each: -each.errors)
    of_values = [each for each in found if each.signal in (*_OF_RATINGS, "live_variety")]
    of_items = [each for each in found if each not in of_values]
    if of_values and of_items:  # the two kinds of evidence are independent, so they add up
        found[0] = replace(found[0], errors=math.hypot(of_values[0].errors, of_items[0].errors))
    # People may be asked to rate any items at all, so ratings that are sound in themselves settle the matter.
    sound = any(name in nights[-1].figures and _is_surely_sound(name, nights) for name in _OF_RATINGS)
    return [] if sound and not of_values else found


def _shortfall(name: str, nights: Sequence[Verdict]) -> Shortfall | None:
    """A small night proves little, so it is also pooled with those before it, if it looks wrong in itself."""
    measured, found = [night for night in nights if name in night.figures], []
    for count in range(1, min(len(measured), _MOST_POOLED) + 1):
        first = measured[-count]
        if first.forced or (reference := _reference(name, measured[:-count], first)) is None:
            continue
        together = pooled([night.figures[name] for night in measured[-count:]])
        errors = _errors_below(name, together, reference)
        if errors >= DOUBTED and _errors_below(name, measured[-1].figures[name], reference) >= _TONIGHT:
            found.append(Shortfall(name, together.value, reference.value, errors, count))
    return min(found, key=lambda each: (-min(each.errors, REFUSED), each.nights), default=None)


def _errors_below(name: str, figure: Figure, reference: Figure) -> float:
    """It is 0 for a fall that is too small to matter, however sure."""
    signal = LIVE[name]
    lead, kept = reference.value - signal.chance, figure.value - signal.chance
    return (
        (_ORDINARY * lead - kept) / math.hypot(figure.error, reference.error) if kept < signal.tolerance * lead else 0
    )


def _is_surely_sound(name: str, nights: Sequence[Verdict]) -> bool:
    reference = _reference(name, [night for night in nights[:-1] if name in night.figures], nights[-1])
    figure = nights[-1].figures[name]
    clear = figure.value - LIVE[name].chance > DOUBTED * figure.error
    return clear and (reference is None or not _errors_below(name, figure, reference))


def _reference(name: str, earlier: Sequence[Verdict], first: Verdict) -> Figure | None:
    """What good nights score, or else what the data promised before the first pooled night. None if that is chance."""
    chance, reference = LIVE[name].chance, first.expected.get(name)
    good = [night.figures[name] for night in earlier if not night.doubts and not night.forced][-_MOST_USUAL:]
    forced = [night.figures[name] for night in earlier if night.forced]
    if len(good) >= _FEWEST_USUAL and usual(good).value - chance > 4 * usual(good).error:
        reference = usual(good)
    elif forced and reference and _errors_below(name, usual([*forced, *good]), reference) >= DOUBTED:
        reference = usual([*forced, *good])  # the user has said that the data now looks like this
    return reference if reference and reference.value - chance > 3 * reference.error else None


def holdout_shortfall(nights: Sequence[Verdict], figures: dict[str, Figure], max_drop: float) -> Shortfall | None:
    """Against the median of the last full fits, so that small falls cannot add up unseen."""
    for name, figure in figures.items():
        earlier = [night.figures[name] for night in nights if name in night.figures and not night.doubts][-_MOST_FITS:]
        if not earlier:
            continue
        before = median(each.value for each in earlier)
        error = math.hypot(figure.error, median(each.error for each in earlier))
        # The accuracy of lists moves with the season, so it is judged by a share, and needs more evidence.
        allowed, errors = ((1 - HELD_OUT[name].tolerance) * before, 3) if name == "holdout_ndcg" else (max_drop, 2)
        if before - figure.value > max(allowed, errors * error):
            return Shortfall(name, figure.value, before, (before - figure.value) / max(error, 1e-9))
    return None
