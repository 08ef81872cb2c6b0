"""What the gate measured on each night that it published. It holds no ids, lies outside every run, and outlives gc."""

from dataclasses import dataclass

from dwpz.store.pointer import read_pointer
from dwpz.store.store import Store

VERDICTS = "verdicts"
MOST_VERDICTS = 400


@dataclass(frozen=True)
class Figure:
    value: float
    error: float  # the standard error
    weight: float = 1.0  # how much evidence it rests on, for averaging over nights


@dataclass(frozen=True)
class Verdict:
    run: str  # the run that was published
    time: str  # ISO 8601, UTC
    basis: str  # a hash of the settings on which the figures of that run depend
    arrived: int  # events since the run before
    rewritten: float  # the share of the earlier events that were changed or gone
    figures: dict[str, Figure]  # how the arrived events agree with the run before, and the new run's holdout
    expected: dict[str, Figure]  # what the earlier events suggested for the former
    doubts: tuple[str, ...] = ()  # the figures that looked wrong, on too little evidence to refuse
    forced: bool = False  # the user overruled the gate, so later nights are compared with nothing earlier
    nights: tuple[int, ...] = ()  # the numbers of the nights that the run was the first to see

    @property
    def metrics(self) -> dict[str, float]:
        """As a manifest has them: NAME and NAME_error."""
        pairs = (((name, each.value), (f"{name}_error", each.error)) for name, each in self.figures.items())
        return dict(entry for pair in pairs for entry in pair)


@dataclass(frozen=True)
class Verdicts:
    nights: tuple[Verdict, ...]  # oldest first


def verdicts_until(store: Store, run_id: str | None) -> list[Verdict]:
    """The nights that led to this run, oldest first. After a rollback, the later ones no longer count."""
    nights = list(store.read(VERDICTS, Verdicts).nights) if store.intact(VERDICTS) else []
    ends = [place + 1 for place, night in enumerate(nights) if night.run == run_id]
    return nights[: ends[-1]] if ends else nights


def served_verdicts(store: Store) -> list[Verdict]:
    return verdicts_until(store, read_pointer(store).run)


def save_verdicts(store: Store, nights: list[Verdict]) -> None:
    store.write(VERDICTS, Verdicts(tuple(nights[-MOST_VERDICTS:])), durable=True)


def last_good_run(store: Store) -> str | None:
    """The newest run that was published without a doubt: the one to roll back to, if the doubts prove right."""
    return next((night.run for night in reversed(served_verdicts(store)) if not night.doubts), None)
