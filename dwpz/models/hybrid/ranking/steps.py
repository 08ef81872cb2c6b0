"""The steps that learn the ranker on the validation split. An incremental fit keeps its parent's ranker."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.events import Events
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.ranking.examples import ExampleMaker, TrainingSet
from dwpz.models.hybrid.ranking.features.pairs import DISCOVERY_PRIORS, REPEAT_PRIORS
from dwpz.models.hybrid.ranking.first_stage import fit_mixture
from dwpz.models.hybrid.ranking.holdout import measure
from dwpz.models.hybrid.ranking.network import Network
from dwpz.models.hybrid.ranking.queries import queries_of
from dwpz.models.hybrid.ranking.ranker import Ranker, batches
from dwpz.models.hybrid.ranking.splits import ListSplit, plan_split
from dwpz.models.hybrid.ranking.training import CandidateGroups, train
from dwpz.models.hybrid.retrieval.histories import Timeline
from dwpz.models.hybrid.retrieval.mixture import Mixture
from dwpz.models.hybrid.retrieval.popularity import Popularity
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.steps import CONTENT, Build, final_steps, validation_prefix
from dwpz.models.inputs import LogSummary, Settings
from dwpz.models.results import Holdout
from dwpz.numerics.draws import draw

_MIXTURE_QUERIES = 1000
_MEASURED_QUERIES = 1000
_USERS_A_SHARD = 3000
_LEARNED = {"lists-mixture": Mixture, "lists-discovery": Network, "lists-repeats": Network, "lists-holdout": Holdout}


@dataclass(frozen=True)
class Fold:
    """One validation split, with the tables that are built without its hidden events. Its methods are the steps."""

    number: int

    @property
    def prefix(self) -> str:
        return validation_prefix(self.number)

    def _split(self, context: Context) -> ListSplit:
        return context.shared(self.prefix + "split")

    def _seen(self, context: Context) -> tuple[Events, Timeline]:
        split = self._split(context)
        return context.panel.events.keep(~split.hidden), split.timeline

    def _retriever(self, context: Context) -> Retriever:
        if context.settings.sharing == "own":  # which reads nothing that is learned here
            context = replace(context, settings=replace(context.settings, sharing="learned"))
        return Retriever(context, self.prefix, self._split(context).timeline)

    def _held_out(self, context: Context) -> np.ndarray:
        """For each query, whether it measures the ranker rather than training it."""
        keys = context.panel.keys[self._split(context).users]
        return draw(context.settings.seed, "holdout", keys) < context.config.ranking.holdout_share

    def mixture(self, context: Context) -> Mixture:
        split, rows = self._split(context), np.flatnonzero(~self._held_out(context))
        newcomers, others = rows[split.cuts[rows] == 0], rows[split.cuts[rows] > 0]
        rows = np.sort(np.concatenate([some[:: len(some) // _MIXTURE_QUERIES + 1] for some in (newcomers, others)]))
        return fit_mixture(self._retriever(context), queries_of(context, split, rows), split, context.settings.seed)

    def examples(self, shard: int, shards: int, context: Context) -> TrainingSet:
        split, config, seed = self._split(context), context.config.ranking, (context.settings.seed, self.number, shard)
        rows = np.array_split(np.flatnonzero(~self._held_out(context) & (split.cuts > 0)), shards)[shard]
        maker = ExampleMaker(self._retriever(context), context.shared("lists-mixture"), split.asked, config, seed)
        costs = context.panel.events.lengths[split.users[rows]] // 2 + config.negatives
        parts = [maker(queries_of(context, split, rows[some])) for some in batches(costs)]
        discovery, repeats = zip(*((part.discovery, part.repeats) for part in parts), strict=True)
        return TrainingSet(CandidateGroups.stack(discovery), CandidateGroups.stack(repeats))

    def holdout(self, context: Context) -> Holdout:
        split, rows = self._split(context), np.flatnonzero(self._held_out(context))[:_MEASURED_QUERIES]
        ranker, repeats = Ranker.of(context, self.prefix, split.timeline), context.settings.repeats
        parts = batches(np.full(len(rows), context.config.retrieval.candidates))
        found = [measure(ranker, queries_of(context, split, rows[some]), repeats) for some in parts]
        ndcg, recent, all_time, recall = np.hstack(found).astype(np.float32)
        baseline = max(recent, all_time, key=np.sum)
        return replace(Holdout.empty(), ndcg=ndcg, baseline_ndcg=baseline, candidate_recall=recall)

    def table_steps(self, summary: LogSummary) -> list[Step]:
        split = Step(self.prefix + "split", partial(plan_split, self.number), ListSplit, (CONTENT.name,), scratch=True)
        build = Build(self.prefix, self._seen, lambda *_: None)
        popularity = Step(self.prefix + "popularity", build.popularity, Popularity, (split.name,), scratch=True)
        return [split, popularity, *build.steps(summary, (split.name,), scratch=True)]


def _network(kind: str, shards: tuple[str, ...], context: Context) -> Network:
    examples = CandidateGroups.stack([getattr(context.shared(shard), kind) for shard in shards])
    priors = DISCOVERY_PRIORS if kind == "discovery" else REPEAT_PRIORS
    return train(examples, priors, context.config.ranking, context.settings.seed)


def _inherited(name: str, context: Context) -> Any:
    assert context.parent is not None
    return context.parent.shared(name)


def list_steps(
    summary: LogSummary, settings: Settings, config: HybridConfig, incremental: bool
) -> list[Step | Reduction]:
    """The longest chain comes first."""
    if incremental:
        inherited = [Step(name, partial(_inherited, name), result) for name, result in _LEARNED.items()]
        return [CONTENT, *final_steps(summary, incremental), *inherited]
    steps, shards = [CONTENT], []
    count = -(-min(summary.users + 1, config.ranking.queries) // _USERS_A_SHARD)
    for fold in map(Fold, range(config.ranking.folds(summary.users, summary.events))):
        tables = fold.table_steps(summary)
        needs = tuple(step.name for step in tables)
        steps += tables
        if fold.number == 0:
            steps.append(
                Step("lists-mixture", fold.mixture, Mixture, needs, by_sharing=settings.sharing in ("pooled", "prior"))
            )
        for shard in range(count):
            shards.append(f"{fold.prefix}examples-{shard}")
            steps.append(
                Step(
                    shards[-1],
                    partial(fold.examples, shard, count),
                    TrainingSet,
                    ("lists-mixture", *needs),
                    scratch=True,
                )
            )
    for kind in ("discovery", "repeats"):
        steps.append(Step(f"lists-{kind}", partial(_network, kind, tuple(shards)), Network, tuple(shards)))
    holdout = Step("lists-holdout", Fold(0).holdout, Holdout, ("lists-discovery", "lists-repeats"), by_sharing=True)
    return [*steps, holdout, *final_steps(summary, incremental)]
