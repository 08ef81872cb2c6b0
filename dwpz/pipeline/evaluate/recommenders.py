"""Evaluates a recommender: one preparation, then the tested users under each sharing, beside the baselines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dwpz.data.log import KeyRange
from dwpz.evaluation import splits
from dwpz.evaluation.answers import Relevance, has_only_views
from dwpz.evaluation.comparison import compare
from dwpz.evaluation.metrics import Tally
from dwpz.evaluation.training import TrainingLog
from dwpz.models.inputs import Settings, Sharing
from dwpz.models.threshold import choose_like_at
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.evaluate.protocols import cannot_split
from dwpz.pipeline.evaluate.scoring import GivenLists, TestSet, score_baselines, score_model
from dwpz.pipeline.evaluate.scratch import SharingRun
from dwpz.pipeline.evaluate.survey import Survey, extremes, survey
from dwpz.pipeline.fit.planning import make_plan
from dwpz.pipeline.fit.prepare import prepare
from dwpz.pipeline.fit.sample import driver_sample
from dwpz.reporting.saved import Evaluation
from dwpz.reporting.words import SYSTEMS
from dwpz.store.log import EventLog
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

MOST_TESTED = 50_000  # a random sample of this many users gives intervals of about ±0.003


def score_split(
    tasks: Tasks,
    scratch: Store,
    log: EventLog,
    split: splits.Split,
    protocol: splits.Protocol,
    settings: Settings,
    config: dict[str, Any] | None,
    sharings: Sequence[Sharing],
    given: GivenLists | None,
) -> Evaluation:
    """Each system's figures, and under "about" the threshold and the sizes."""
    relevance = _relevance(log, split, protocol, settings)
    found = survey(tasks, log, split, relevance)
    if not found.tested or not found.items.users.any():
        raise cannot_split(protocol)
    training = TrainingLog(log, split, found.summary(log.summary))
    plan = make_plan(training, replace(settings, like_at=relevance.like_at), config)
    top = None if protocol == "paper" else settings.top
    test = TestSet(training, plan.blocks, relevance, _allowed(log, protocol, found), top)
    blocks = KeyRange.sample(MOST_TESTED / found.tested).parts(plan.blocks)
    given = given and given.within(KeyRange(last=KeyRange.part(blocks[-1], plan.blocks).last))

    tallies: dict[str, Tally] = dict.fromkeys(sharings, Tally())
    for sharing in sorted(sharings, key=lambda each: each != "learned"):  # the others build on its steps
        logger.info("Fitting and scoring: %s.", SYSTEMS[sharing][0].lower())
        run = SharingRun(RecommenderRun(scratch, plan, training), sharing)
        with tasks.phase("evaluate"):
            prepare(tasks, run)
        tallies[sharing] = Tally.stack(_each_block(tasks, f"evaluate-{sharing}", score_model, blocks, run, test))
    parts = _each_block(tasks, "evaluate-baselines", score_baselines, blocks, test, found.items, given, settings.seed)
    baselines = {name: Tally.stack([part.tallies[name] for part in parts]) for name in parts[0].tallies}
    histories = np.concatenate([part.histories for part in parts])
    if unlisted := sum(part.unlisted for part in parts):
        logger.warning("The given lists have nothing for %s of the tested users, who score 0.", f"{unlisted:,}")
    about = {
        "like_at": None if protocol == "paper" else relevance.like_at,
        "top": top,
        "users": len(histories),
        "hidden": sum(part.answers for part in parts),
        "newcomers": int(np.count_nonzero(histories == 0)),
        "eligible_users": int(found.tested),
    }
    return compare(tallies | baselines, histories, int(test.allowed.sum()), settings.seed) | {"about": about}


def _relevance(log: EventLog, split: splits.Split, protocol: splits.Protocol, settings: Settings) -> Relevance:
    """The threshold comes from the training events alone."""
    if protocol == "paper":
        return Relevance(1.0, repeats=False)
    events = split.shown(log, driver_sample(log.summary)).people.events
    if log.summary.feedback != "ratings":
        return Relevance(None, settings.repeats, has_only_views(events))
    if not (scale := extremes(events.values)):
        raise cannot_split(protocol)
    ratings = events.values[~np.isnan(events.values)]
    return Relevance(choose_like_at(ratings, (scale[0], scale[1]), settings.like_at), settings.repeats)


def _allowed(log: EventLog, protocol: splits.Protocol, found: Survey) -> np.ndarray:
    available = log.catalogue.available
    if protocol == "cold":
        return found.answered
    if protocol == "time" and not log.item_columns and not (log.catalogue.titles != "").any():
        return np.asarray(available & found.seen)  # without an item table, an item is unknown until its first event
    return available


def _each_block(tasks: Tasks, name: str, function: Any, blocks: range, *arguments: Any) -> list[Any]:
    """The results of the blocks that have tested users."""
    return [part for part in tasks.results(tasks.map(name, function, blocks, *arguments)) if part is not None]
