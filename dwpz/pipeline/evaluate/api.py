"""Measures how good the model is on the store's own data, beside baselines."""

import logging
from dataclasses import replace
from typing import Any, Unpack, get_args

from dwpz.errors import InputError
from dwpz.evaluation.splits import Cut, Protocol, Split
from dwpz.io.formats.tables import Source
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.registry import recommender_class
from dwpz.pipeline.cluster.session import ClusterOptions, open_session
from dwpz.pipeline.evaluate.given_lists import read_lists
from dwpz.pipeline.evaluate.protocols import DAY, Moment, choose_split, has_dates, iso_time
from dwpz.pipeline.evaluate.recommenders import score_split
from dwpz.pipeline.evaluate.scratch import scratch_store
from dwpz.pipeline.fit.memory import worker_bytes
from dwpz.pipeline.fit.planning import job_size, make_plan
from dwpz.pipeline.fit.settings import check_options, plain
from dwpz.pipeline.forget import latest_data
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.reporting.saved import Evaluation, save_evaluation
from dwpz.reporting.words import protocol_title
from dwpz.store.lock import writing
from dwpz.store.log import EventLog
from dwpz.store.pointer import read_pointer
from dwpz.store.runs import Run
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def evaluate(
    store: Location | Store,
    protocol: Protocol | None = None,
    *,
    cutoff: Moment | None = None,
    horizon: float | None = None,
    repeats: bool = False,
    lists: Source | None = None,
    model: ModelName | None = None,
    like_at: float | None = None,
    top: int = 10,
    seed: int = 0,
    ablation: bool = False,
    **cluster_options: Unpack[ClusterOptions],
) -> Evaluation:
    """Hide some of a store's latest data, refit on the rest, and score the model beside baselines.

    No run is changed or published. The result is saved for `dwpz.report`.

    Parameters
    ----------
    store : path or URL
        A store that `dwpz.ingest` has written to.
    protocol : "time", "warm", "few", "cold" or "paper", optional
        What to hide. The default is "time" if the events have dates, and "warm" otherwise.
    cutoff : date, datetime or ISO 8601 text, optional
        The fit sees the events up to this moment. By default the newest fifth, or the last `horizon` days, is hidden.
    horizon : float, optional
        How many days after the cut-off count. By default all do.
    repeats : bool
        Whether lists may hold items that the user has had, and buying one again counts.
    lists : path or data frame, optional
        Another system's lists, to score on the same users: `user`, `item`, and `rank` or `score`.
    model : "hybrid" or "paper", optional
        By default, that of the served run.
    like_at : float, optional
        The lowest rating that counts as a like. By default it is what `fit` was given, or comes from the training data.
    top : int
        The length of the scored lists.
    seed : int
        Seeds the split, the fit and the intervals.
    ablation : bool
        Also score the model without its tuning for each user.
    **cluster_options
        `workers`, `scheduler`, `tls`, `cluster` and `memory` say where the job runs.

    Returns
    -------
    dict
        What `dwpz evaluate --json` prints: the figures of each system, and then "about".

    Examples
    --------
    >>> result = dwpz.evaluate("store", horizon=28, repeats=True)
    >>> result["learned"]["ndcg"] > result["recent_best_sellers"]["ndcg"]
    True
    """
    by_time = {"cutoff": cutoff, "horizon": horizon, "repeats": repeats, "lists": lists}
    asked = plain(Settings(model or Settings.model, like_at, top=top, repeats=repeats, seed=seed))
    protocol = check_protocol(protocol, asked, by_time)
    with open_session(**cluster_options) as session:
        migrate_if_needed(store, cluster=session)
        with writing(store := Store.open(store)):
            snapshot_id = latest_data(store, session)
            grouped = load_snapshot(store, snapshot_id).task == "classifier"
            if like_at is not None and (grouped or EventLog(store, snapshot_id).summary.feedback != "ratings"):
                raise InputError(f"--like-at {like_at:g} needs ratings, and this store has none. Leave it out.")
            if grouped:
                from dwpz.pipeline.sites.evaluate import evaluate_sites

                evaluation = evaluate_sites(
                    store, snapshot_id, protocol or "warm", model=model, seed=seed, ablation=ablation, session=session
                )
            else:
                log = EventLog(store, snapshot_id)
                protocol = protocol or ("time" if has_dates(log.summary) else "warm")
                settings, config = _settings(store, log, protocol, asked, model)
                given = None if lists is None else read_lists(lists, log.catalogue, log.schema.user_spelling)
                needed = worker_bytes(log.summary, make_plan(log, settings, config))
                tasks = session.tasks(store, job_size(log.summary, settings.model), needed)
                split = choose_split(tasks, log, protocol, settings.seed, cutoff, horizon)
                about = _about(log, protocol, settings, split)
                logger.info("%s.", protocol_title(about))
                sharings: list[Sharing] = ["own", "pooled", "learned", "prior"]
                with scratch_store(store) as scratch:
                    tested = sharings if ablation else sharings[:3]
                    evaluation = score_split(tasks, scratch, log, split, protocol, settings, config, tested, given)
                evaluation["about"] = about | evaluation["about"]
            save_evaluation(store, evaluation)
    return evaluation


def check_protocol(protocol: Protocol | None, asked: Settings, options: dict[str, Any]) -> Protocol | None:
    """What can be checked without the data. Some `options` imply the time protocol."""
    given = [name for name, value in options.items() if value is not None and value is not False]
    by_time = [name for name in given if name in ("cutoff", "horizon", "repeats", "lists")]
    check_options(asked)
    if protocol not in (None, *get_args(Protocol)):
        raise InputError(f"protocol must be one of {', '.join(get_args(Protocol))}, not {protocol!r}.")
    if by_time and protocol not in (None, "time"):
        raise InputError(f"--{by_time[0]} belongs to the time protocol, not to {protocol}. Leave out one of them.")
    if protocol == "paper" and asked.like_at is not None:
        raise InputError("The paper protocol sets each user's best tenth against their worst. Leave out --like-at.")
    return "time" if by_time else protocol


def _settings(
    store: Store, log: EventLog, protocol: Protocol, asked: Settings, model: ModelName | None
) -> tuple[Settings, dict[str, Any] | None]:
    """With what the user chose for the served run. A threshold that the data chose has seen the hidden ratings."""
    if protocol == "paper":
        return replace(asked, model=model or "paper", extremes=0.5), None
    plan = None if read_pointer(store).run is None else Run.published(store).plan
    rated = log.summary.feedback == "ratings"
    if plan is None or plan.task != "recommender" or rated != (plan.settings.like_at is not None):
        return asked, None
    served, model = plan.settings, model or plan.settings.model
    like_at = served.like_at if asked.like_at is None and plan.like_at_given else asked.like_at
    same = model == served.model and plan.version == recommender_class(model).version
    return replace(asked, model=model, like_at=like_at, extremes=served.extremes), plan.config if same else None


def _about(log: EventLog, protocol: Protocol, settings: Settings, split: Split) -> dict[str, Any]:
    about = {"protocol": protocol, "snapshot": log.snapshot, "model": settings.model, "feedback": log.summary.feedback}
    cutoff, horizon = None, None
    if isinstance(split, Cut) and log.summary.times is not None:
        end = min(split.end or log.summary.times[1], log.summary.times[1])
        cutoff, horizon = iso_time(split.cutoff), round((end - split.cutoff) / DAY, 3)
    return about | {"seed": settings.seed, "cutoff": cutoff, "horizon": horizon, "repeats": settings.repeats}
