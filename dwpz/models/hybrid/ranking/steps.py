"""The steps that learn the ranker on the validation split. An incremental fit keeps its parent's ranker."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.events import Events
from dwpz.models.hybrid.ranking.examples import ExampleMaker, TrainingSet
from dwpz.models.hybrid.ranking.features.pairs import DISCOVERY_PRIORS, REPEAT_PRIORS
from dwpz.models.hybrid.ranking.first_stage import fit_mixture
from dwpz.models.hybrid.ranking.holdout import measure
from dwpz.models.hybrid.ranking.network import Network
from dwpz.models.hybrid.ranking.ranker import Ranker, batches
from dwpz.models.hybrid.ranking.splits import ListSplit, plan_split, queries_of
from dwpz.models.hybrid.ranking.training import CandidateGroups, train
from dwpz.models.hybrid.retrieval.histories import Timeline
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.popularity import Popularity
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.steps import CONTENT, VALIDATION, Build, final_steps
from dwpz.models.inputs import LogSummary, Settings
from dwpz.models.results import Holdout
from dwpz.numerics.draws import draw

_SPLIT = VALIDATION + "split"
_MIXTURE_QUERIES = 1500
_MEASURED_QUERIES = 1000
_USERS_A_SHARD = 4000


def _seen(context: Context) -> tuple[Events, Timeline]:
    split = context.shared(_SPLIT)
    return context.panel.events.keep(~split.hidden), split.timeline


def _retriever(context: Context) -> Retriever:
    if context.settings.sharing == "own":  # which reads nothing that is learned here
        context = replace(context, settings=replace(context.settings, sharing="learned"))
    return Retriever(context, VALIDATION, context.shared(_SPLIT).timeline)


def _held_out(context: Context) -> np.ndarray:
    """For each query, whether it measures the ranker rather than training it."""
    keys = context.panel.keys[context.shared(_SPLIT).users]
    return draw(context.settings.seed, "holdout", keys) < context.config.ranking.holdout_share


def _mixture(context: Context) -> Mixture:
    split, rows = context.shared(_SPLIT), np.flatnonzero(~_held_out(context))
    rows = rows[(np.arange(len(rows)) % (len(rows) // _MIXTURE_QUERIES + 1) == 0) | (split.cuts[rows] == 0)]
    return fit_mixture(
        _retriever(context),
        queries_of(context, split, rows[: 2 * _MIXTURE_QUERIES]),
        split.asked,
        context.settings.seed,
    )


def _examples(shard: int, shards: int, context: Context) -> TrainingSet:
    split, config = context.shared(_SPLIT), context.config
    rows = np.array_split(np.flatnonzero(~_held_out(context) & (split.cuts > 0)), shards)[shard]
    maker = ExampleMaker(
        _retriever(context), context.shared("lists-mixture"), split.asked, config.ranking, context.settings.seed + shard
    )
    costs = context.panel.events.lengths[split.users[rows]] // 2 + config.ranking.negatives
    parts = [maker(queries_of(context, split, rows[some])) for some in batches(costs)]
    return TrainingSet(
        *(CandidateGroups.stack([getattr(part, kind) for part in parts]) for kind in ("discovery", "repeats"))
    )


def _network(kind: str, shards: tuple[str, ...], context: Context) -> Network:
    examples = CandidateGroups.stack([getattr(context.shared(shard), kind) for shard in shards])
    priors = DISCOVERY_PRIORS if kind == "discovery" else REPEAT_PRIORS
    return train(examples, priors, context.config.ranking, context.settings.seed)


def _holdout(context: Context) -> Holdout:
    split = context.shared(_SPLIT)
    ranker, rows = (
        Ranker.of(context, VALIDATION, split.timeline),
        np.flatnonzero(_held_out(context))[:_MEASURED_QUERIES],
    )
    found = [
        measure(ranker, queries_of(context, split, rows[some]), context.settings.repeats)
        for some in batches(np.full(len(rows), 200))
    ]
    ndcg, baseline, recall = np.hstack(found).astype(np.float32)
    return replace(Holdout.empty(), ndcg=ndcg, baseline_ndcg=baseline, candidate_recall=recall)


def _inherited(name: str, context: Context) -> Any:
    assert context.parent is not None
    return context.parent.shared(name)


def list_steps(summary: LogSummary, settings: Settings, config: Any, incremental: bool) -> list[Step | Reduction]:
    """The longest chain comes first."""
    learned = {"lists-mixture": Mixture, "lists-discovery": Network, "lists-repeats": Network, "lists-holdout": Holdout}
    if incremental:
        inherited = [Step(name, partial(_inherited, name), result) for name, result in learned.items()]
        return [CONTENT, *final_steps(summary, incremental), *inherited]
    build = Build(VALIDATION, _seen, lambda *_: None)
    tables = [
        Step(VALIDATION + "popularity", build.popularity, Popularity, (_SPLIT,), scratch=True),
        *build.steps(summary, (_SPLIT,), scratch=True),
    ]
    ablated = settings.sharing in ("pooled", "prior")
    count = -(-min(summary.users + 1, config.ranking.queries) // _USERS_A_SHARD)
    shards = tuple(f"{VALIDATION}examples-{shard}" for shard in range(count))
    return [
        CONTENT,
        Step(_SPLIT, plan_split, ListSplit, (CONTENT.name,), scratch=True),
        *tables,
        Step("lists-mixture", _mixture, Mixture, tuple(step.name for step in tables), by_sharing=ablated),
        *(
            Step(name, partial(_examples, shard, count), TrainingSet, ("lists-mixture",), scratch=True)
            for shard, name in enumerate(shards)
        ),
        *(Step(f"lists-{kind}", partial(_network, kind, shards), Network, shards) for kind in ("discovery", "repeats")),
        Step("lists-holdout", _holdout, Holdout, ("lists-discovery", "lists-repeats"), by_sharing=True),
        *final_steps(summary, incremental),
    ]
