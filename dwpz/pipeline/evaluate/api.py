"""Measures how good the model is on the store's own data, beside baselines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from dwpz.data.ids import positions
from dwpz.data.snapshot import Snapshot
from dwpz.errors import InputError
from dwpz.evaluation.comparison import compare
from dwpz.evaluation.metrics import Tally
from dwpz.evaluation.splits import Protocol
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.pipeline.cluster.connection import Tls, connect
from dwpz.pipeline.evaluate.baselines import score_baselines
from dwpz.pipeline.evaluate.folds import Trial, trials_of
from dwpz.pipeline.evaluate.runs import refit_and_score
from dwpz.pipeline.fit.api import latest_data
from dwpz.pipeline.fit.planning import is_small
from dwpz.pipeline.fit.settings import check_options, plain
from dwpz.reporting.saved import Evaluation, save_evaluation
from dwpz.reporting.words import protocol_title
from dwpz.store.lock import writing
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import Run
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def evaluate(
    store: Location | Store,
    protocol: Protocol = "warm",
    *,
    model: ModelName | None = None,
    like_at: float | None = None,
    top: int = 10,
    seed: int = 0,
    ablation: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    cluster: Any = None,
    tls: Tls | None = None,
) -> Evaluation:
    """Hide some of the latest data, refit on the rest, and score each system. No run is changed or published.

    Returns what `dwpz evaluate --json` prints, and saves it for the report.
    `model` and `like_at` default to what the published run was given, if there is one.
    """
    if protocol not in get_args(Protocol):
        raise InputError(f"protocol must be one of {', '.join(get_args(Protocol))}, not {protocol!r}.")
    asked = plain(Settings(model or Settings.model, like_at, top=top, seed=seed))
    check_options(asked)
    sharings: list[Sharing] = ["own", "pooled", "learned", "prior"] if ablation else ["own", "pooled", "learned"]
    store = Store.open(store)
    with writing(store):
        snapshot_id, snapshot = latest_data(store)
        served = Settings() if protocol == "paper" else _served_choices(store, snapshot)
        model = model or ("paper" if protocol == "paper" else served.model)
        like_at = served.like_at if like_at is None else asked.like_at
        settings = replace(asked, model=model, like_at=like_at, extremes=served.extremes, targets=served.targets)
        trials = trials_of(snapshot, protocol, settings)
        about = {"protocol": protocol, "snapshot": snapshot_id} | _about(trials, protocol)
        logger.info("%s.", protocol_title(about))
        small = is_small(snapshot.data)
        with connect(store, workers=workers, scheduler=scheduler, cluster=cluster, tls=tls, small=small) as client:
            tallies = [refit_and_score(client, store, trial, sharings) | score_baselines(trial) for trial in trials]
        evaluation = _compared(trials, tallies) | {"about": about}
        save_evaluation(store, evaluation)
    return evaluation


def _served_choices(store: Store, snapshot: Snapshot) -> Settings:
    """What the user chose for the published run. A threshold that the data chose has seen the hidden ratings."""
    run = None if read_pointer(store).run is None else Run.published(store)
    if run is None or run.plan.feedback != snapshot.data.feedback:
        return Settings()
    served = run.plan.settings
    targets = positions(snapshot.ids.users, run.ids.users[list(served.targets)])
    like_at = served.like_at if run.plan.like_at_given else None
    return Settings(served.model, like_at, served.extremes, targets=tuple(targets[targets >= 0].tolist()))


def _about(trials: Sequence[Trial], protocol: Protocol) -> dict[str, Any]:
    first = trials[0]
    return {
        "model": first.settings.model,
        "feedback": first.training.data.feedback,
        "like_at": None if protocol == "paper" else first.settings.like_at,
        "top": first.exam.top,
        "seed": first.settings.seed,
        "users": sum(len(trial.exam.users) for trial in trials),
        "hidden": sum(len(trial.exam.answers.values) for trial in trials),
    }


def _compared(trials: Sequence[Trial], tallies: Sequence[dict[str, Tally]]) -> Evaluation:
    stacked = {system: Tally.stack([each[system] for each in tallies]) for system in tallies[0]}
    histories = np.concatenate([trial.exam.histories(trial.training.data) for trial in trials])
    exam = trials[0].exam
    items = exam.answers.width if exam.allowed is None else int(exam.allowed.sum())
    return compare(stacked, histories, items, trials[0].settings.seed)
