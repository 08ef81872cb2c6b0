"""Hides some of a grouped table's rows, refits on the rest as tasks, and scores each system. Nothing is stored."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from dwpz.errors import InputError
from dwpz.evaluation.sites.comparison import compare_sets
from dwpz.evaluation.sites.metrics import HiddenRows, class_shares
from dwpz.evaluation.sites.splits import FEW_ROWS, turns_of, units_of
from dwpz.models.classifier import classifier_class
from dwpz.models.config import configured
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.labelled.features import InputEncoding
from dwpz.models.labelled.fitted import FittedClassifier
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.sites.planning import tasks_for, work_of
from dwpz.reporting.saved import Evaluation
from dwpz.reporting.sites import PROTOCOLS
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import Run
from dwpz.store.sites import load_table
from dwpz.store.store import Store

log = logging.getLogger(__name__)

_NEEDS = {"warm": "sets with several rows or groups", "few": f"a set with over {FEW_ROWS} rows. Try warm"}


def evaluate_sites(
    store: Store,
    snapshot_id: str,
    protocol: str,
    *,
    model: ModelName | None,
    seed: int,
    ablation: bool,
    session: Session,
) -> Evaluation:
    """The model, its config and the targets are the published run's, if it has any."""
    if protocol not in PROTOCOLS:
        raise InputError(f"A grouped table is evaluated by the warm or the few protocol, not by {protocol}.")
    table, (settings, config) = load_table(store, snapshot_id), _served_choices(store, model, seed)
    targets, units = np.isin(table.set_names.tolist(), settings.targets), units_of(table)
    turns = list(turns_of(table, units, protocol, targets | ~targets.any(), seed))
    if not turns:
        raise InputError(f"The {protocol} protocol cannot split this table: it needs {_NEEDS[protocol]}.")
    log.info("%s.", PROTOCOLS[protocol])

    sharings: list[Sharing] = ["own", "pooled", "learned", "prior"] if ablation else ["own", "pooled", "learned"]
    work = len(sharings) * (len(turns) * len(table) + int(work_of(table.sizes).sum()))
    tasks = tasks_for(session, store, table, len(InputEncoding.learn(table.features).origins), work)
    futures = {
        sharing: tasks.map(
            f"evaluate-{sharing}", _answers, turns, store, snapshot_id, replace(settings, sharing=sharing), config
        )
        for sharing in sharings
    }
    answers: dict[str, np.ndarray] = {sharing: np.vstack(tasks.results(parts)) for sharing, parts in futures.items()}

    shape, trained_on, shares = (len(table.set_names), len(table.classes)), table.sizes, []
    for hidden, scored in turns:
        shares.append(class_shares(table.sets[~hidden], table.labels[~hidden], shape)[table.sets[scored]])
        trained_on[table.sets[scored]] = np.bincount(table.sets[~hidden], minlength=shape[0])[table.sets[scored]]
    rows = np.concatenate([np.flatnonzero(scored) for _, scored in turns])
    tested, sets = np.unique(table.sets[rows], return_inverse=True)
    hidden_rows = HiddenRows(sets, np.unique(units[rows], return_inverse=True)[1], table.labels[rows])
    systems = compare_sets(
        hidden_rows, answers | {"class_shares": np.vstack(shares)}, table.set_names[tested].tolist(), trained_on[tested]
    )
    about: dict[str, Any] = {
        "protocol": protocol,
        "snapshot": snapshot_id,
        "model": settings.model,
        "task": "classifier",
    }
    about |= {
        "feedback": "classes",
        "like_at": None,
        "top": None,
        "seed": seed,
        "users": len(tested),
        "hidden": len(rows),
    }
    return systems | {"about": about}


def _served_choices(store: Store, model: ModelName | None, seed: int) -> tuple[Settings, Any]:
    plan = Run.published(store).plan if read_pointer(store).run else None
    served = plan.settings if plan and plan.task == "classifier" else Settings()
    kind = classifier_class(model := model or served.model)
    inherits = plan and (plan.task, plan.settings.model, plan.version) == ("classifier", model, kind.version)
    return Settings(model, seed=seed, targets=served.targets), configured(
        kind.Config, plan.config if plan and inherits else {}
    )


def _answers(
    store: Store, snapshot_id: str, settings: Settings, config: Any, turn: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """(scored rows, classes) from a fit that has seen nothing of the hidden rows."""
    table, (hidden, scored) = load_table(store, snapshot_id), turn
    encoding = InputEncoding.learn(table.features.take(~hidden))
    fitted = FittedClassifier(table.labelled(encoding, settings.seed, rows=~hidden), encoding, settings, config)
    return fitted.probabilities(table.sets[scored], table.features.take(scored))
