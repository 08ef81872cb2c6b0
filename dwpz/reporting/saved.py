"""Evaluations kept for the report. They hold no ids, and lie outside every run."""

from dataclasses import dataclass
from typing import Any

from dwpz.store.snapshots import SNAPSHOTS
from dwpz.store.store import EVALUATIONS, Store

# One entry for each system, and then "about". See docs/evaluation.md.
Evaluation = dict[str, dict[str, Any]]
_NAMES = ("time", "time-repeats", "warm", "few", "cold", "paper")


@dataclass(frozen=True)
class Saved:
    evaluation: Evaluation


def systems_of(evaluation: Evaluation) -> Evaluation:
    """The model first."""
    names = sorted((name for name in evaluation if name != "about"), key=lambda name: name != "learned")
    return {name: evaluation[name] for name in names}


def save_evaluation(store: Store, evaluation: Evaluation) -> None:
    """Also drops the evaluations of data that is no longer kept."""
    for snapshot in set(store.children(EVALUATIONS)) - set(store.children(SNAPSHOTS)):
        store.remove(f"{EVALUATIONS}/{snapshot}")
    about = evaluation["about"]
    name = f"{about['model']}-{about['protocol']}" + "-repeats" * bool(about.get("repeats"))
    store.write(f"{EVALUATIONS}/{about['snapshot']}/{name}", Saved(evaluation), durable=True)


def saved_evaluations(store: Store, snapshot: str, model: str) -> list[Evaluation]:
    """Those by time come first, since they are the nearest to what a served run meets."""
    paths = [f"{EVALUATIONS}/{snapshot}/{model}-{name}" for name in _NAMES]
    return [store.read(path, Saved).evaluation for path in paths if store.has(path)]
