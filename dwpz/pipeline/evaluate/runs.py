"""Refits a trial on the cluster and scores it there, in a scratch store that is removed afterwards."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from distributed import Client, span

from dwpz.evaluation.metrics import Tally, score_classes, score_lists, score_probabilities
from dwpz.models.inputs import People, Sharing
from dwpz.models.records import take
from dwpz.models.results import Fits
from dwpz.numerics.rows import Rows
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.evaluate.folds import Exam, Trial
from dwpz.pipeline.fit.blocks import fit_people
from dwpz.pipeline.fit.planning import make_plan
from dwpz.pipeline.fit.prepare import prepare
from dwpz.reporting.words import system_name
from dwpz.store.runs import Run
from dwpz.store.snapshots import save_snapshot
from dwpz.store.store import SCRATCH, Store

logger = logging.getLogger(__name__)

_EXAM = "exam"
_NEWCOMERS_A_BLOCK = 1000


def refit_and_score(client: Client, store: Store, trial: Trial, sharings: Sequence[Sharing]) -> dict[str, Tally]:
    """The caller holds the store's job lock."""
    tallies: dict[str, Tally] = {}
    with _scratch(store) as scratch:
        snapshot_id = save_snapshot(scratch, trial.training)
        scratch.write(_EXAM, trial.exam, cache=True)
        for sharing in sharings:
            run = Run(scratch, make_plan(snapshot_id, trial.training.data, replace(trial.settings, sharing=sharing)))
            logger.info("Refitting and scoring: %s.", system_name(sharing, run.plan.feedback).lower())
            with span("dwpz", "evaluate", sharing):
                tallies[sharing] = _score_run(client, run, trial.exam)
            scratch.remove(run.path())
    return tallies


@contextmanager
def _scratch(store: Store) -> Iterator[Store]:
    """A store of its own, so that nothing in it can be published or mistaken for a real run."""
    store.remove(SCRATCH)
    try:
        yield Store.create(f"{store.location}/{SCRATCH}")
    finally:
        store.remove(SCRATCH)


def _score_run(client: Client, run: Run, exam: Exam) -> Tally:
    """Only the tested users are fitted, and their fits are never stored."""
    prepare(client, run)
    bounds = np.searchsorted(exam.users, run.plan.bounds)
    bounds = np.union1d(np.arange(0, bounds[0], _NEWCOMERS_A_BLOCK), bounds).tolist()
    tasks = Tasks(client, run)
    blocks = [tasks.submit("evaluate-score", _score_block, *ends, index=ends[0]) for ends in pairwise(bounds)]
    tasks.wait(blocks)
    return Tally.stack([tasks.result(block) for block in blocks])


def _score_block(run: Run, start: int, stop: int) -> Tally:
    exam, rows, model = run.store.cached(_EXAM, Exam), np.arange(start, stop), run.model
    people, answers = exam.people(run.data, rows), exam.answers.take(rows)
    fits = fit_people(model, people)
    asked = answers.with_values(np.zeros(len(answers.values)))
    if run.plan.feedback == "classes":
        return score_classes(answers, _class_probabilities(model, people, fits, asked))
    tally = (
        Tally() if run.plan.feedback == "clicks" else score_probabilities(answers, model.predict(people, fits, asked))
    )
    if exam.top is None:
        return tally
    lists = model.rank(people, fits, min(exam.top, answers.width), exam.allowed, people.histories)
    return tally | score_lists(answers, lists.scores, exam.top)


def _class_probabilities(model: Any, sets: People, fits: Fits, asked: Rows) -> np.ndarray:
    alone = np.arange(len(sets))[:, None]
    return np.concatenate(
        [model.probabilities(sets.take(one), take(fits, one), asked.take(one).columns) for one in alone]
    )
