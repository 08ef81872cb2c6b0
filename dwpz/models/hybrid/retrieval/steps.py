"""The steps that build retrieval's shared arrays: once without the validation events, and once with all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.events import Events
from dwpz.models.hybrid.retrieval import counts
from dwpz.models.hybrid.retrieval.content import ContentVectors, ExpectedAudience, content_vectors, predict_from_content
from dwpz.models.hybrid.retrieval.counts import Similarity
from dwpz.models.hybrid.retrieval.factors import ItemVectors, factorize, rank_for
from dwpz.models.hybrid.retrieval.histories import PLACE, HistoryReader, Timeline, basket_firsts
from dwpz.models.hybrid.retrieval.neighbours import Episodes, PanelIndex, build_episodes, build_sources
from dwpz.models.hybrid.retrieval.popularity import Popularity, add_popularity, count_popularity
from dwpz.models.hybrid.retrieval.ridge import ease, sequence_ridge
from dwpz.models.inputs import LogSummary
from dwpz.numerics.declarations import Array
from dwpz.numerics.draws import draw
from dwpz.numerics.lanes import LANES
from dwpz.numerics.rows import Rows
from dwpz.numerics.subspace import random_directions

FINAL = "lists-"
_FIRST_ROUNDS, _LATER_ROUNDS = 4, 1  # of subspace iteration: from random directions, and from earlier ones


def validation_prefix(fold: int) -> str:
    return f"lists-validation-{fold}-"


@dataclass(frozen=True)
class Interactions:
    strengths: Annotated[Rows, Array("panel, items", "sparse", "How much each item says about each panel user.")]
    latest: Annotated[np.ndarray, Array("entries", "bool", "Whether the entry is among those that pairs come from.")]

    @property
    def capped(self) -> Rows:
        return self.strengths.keep(self.latest)


@dataclass(frozen=True)
class Build:
    """One build of the shared arrays. Its methods are the steps."""

    prefix: str
    events: Callable[[Context], tuple[Events, Timeline]]
    earlier: Callable[[Context, str], ItemVectors | None]  # factors to start from, by the name of their step

    def _get(self, context: Context, name: str) -> Any:
        return context.shared(self.prefix + name)

    def interactions(self, context: Context) -> Interactions:
        events, timeline = self.events(context)
        histories, most = HistoryReader(context, timeline)(events), context.config.retrieval.cooccurrence_items
        items, latest = histories.items, histories.table[PLACE] < most
        if context.summary.clock == "none":  # each user's own sample, or the same items would always be left out
            lots = draw(
                context.settings.seed, "pairs", context.panel.keys[items.owners], context.item_keys[items.columns]
            )
            latest = lots * np.repeat(items.lengths, items.lengths) < most
        return Interactions(items.keep(items.values > 0), latest[items.values > 0])

    def popularity(self, context: Context) -> Popularity:
        events, timeline = self.events(context)
        return count_popularity(HistoryReader(context, timeline), events)

    def sources(self, context: Context) -> PanelIndex:
        return build_sources(self._get(context, "interactions").capped)

    def cooccurrence(self, context: Context) -> Similarity:
        return counts.cooccurrence(self._get(context, "interactions").capped, _ties(context), context.config.retrieval)

    def ridge(self, context: Context) -> Similarity:
        return ease(self._get(context, "interactions").strengths, _ties(context), context.config.retrieval)

    def _sequences(self, context: Context) -> tuple[Rows, np.ndarray]:
        """People by items in order of time, with each entry's basket. Within a basket the order is drawn at random."""
        events, timeline = self.events(context)
        reader = HistoryReader(context, timeline)
        baskets = np.cumsum(basket_firsts(events))
        order, strengths = np.argsort(baskets + reader.shuffle[events.items], kind="stable"), reader.opinions(events)[0]
        sequences = Rows(events.starts, events.items[order], strengths[order], events.width)
        return sequences.keep(sequences.values > 0), baskets[sequences.values > 0]

    def next_ridge(self, context: Context) -> Similarity:
        return sequence_ridge(*self._sequences(context), _ties(context), context.config.retrieval)

    def episodes(self, context: Context) -> Episodes:
        return build_episodes(self._sequences(context)[0], context.config.retrieval)

    def attributes(self, context: Context) -> Similarity:
        strengths = self._get(context, "interactions").strengths
        return counts.attribute_demand(strengths, context.panel.attributes, context.config.retrieval)

    def _transitions(self, context: Context, steps: int, direction: int) -> Similarity:
        events, timeline = self.events(context)
        reader = HistoryReader(context, timeline)
        strengths = reader.opinions(events)[0]
        return counts.transitions(events, strengths, steps, direction, reader.shuffle, context.config.retrieval)

    def follows(self, context: Context) -> Similarity:
        return self._transitions(context, context.config.retrieval.transition_steps, 1)

    def precedes(self, context: Context) -> Similarity:
        return self._transitions(context, context.config.retrieval.transition_steps, -1)

    def next(self, context: Context) -> Similarity:
        return self._transitions(context, 1, 1)

    def _factorized(self, context: Context, name: str, matrix: Rows, most: int) -> ItemVectors:
        if (earlier := self.earlier(context, name)) is not None:
            return factorize(matrix, earlier.directions, _LATER_ROUNDS)
        rank = rank_for(len(context.panel.events.items), matrix.width, most, context.config.retrieval)
        return factorize(matrix, random_directions(context.item_keys, rank, context.settings.seed), _FIRST_ROUNDS)

    def factors(self, context: Context) -> ItemVectors:
        return self._factorized(
            context, "factors", self._get(context, "interactions").strengths, context.config.retrieval.rank
        )

    def sequence_factors(self, context: Context) -> ItemVectors:
        near = self._get(context, "follows").rows.csr() + self._get(context, "precedes").rows.csr()
        return self._factorized(
            context, "sequence-factors", Rows.from_csr(near + near.T), context.config.retrieval.sequence_rank
        )

    def predictions(self, context: Context) -> ExpectedAudience:
        counted, vectors = self._get(context, "popularity"), context.shared("lists-content").vectors
        if not vectors.width:
            return ExpectedAudience(np.zeros((0, LANES), np.float32), *np.zeros((2, 0), np.float32))
        people, likes = counted["people"], counted["likes"]
        appeal = (likes - people * likes.sum() / max(people.sum(), 1)) / (people + 3)
        return predict_from_content(vectors, self._get(context, "factors"), people, appeal)

    def steps(self, summary: LogSummary, needs: tuple[str, ...], scratch: bool) -> list[Step]:
        """All but popularity. Scratch steps wait for all of `needs`, and others for their own twin among them."""
        plan: list[tuple[str, type, tuple[str, ...]]] = [
            ("interactions", Interactions, ()),
            ("factors", ItemVectors, ("interactions",)),
            ("sources", PanelIndex, ("interactions",)),
            ("cooccurrence", Similarity, ("interactions",)),
            ("ridge", Similarity, ("interactions",)),
            *([("attributes", Similarity, ("interactions",))] if summary.attributes else []),
            ("predictions", ExpectedAudience, ("factors", "popularity")),
        ]
        if summary.clock != "none":
            plan += [(name, Similarity, ()) for name in ("follows", "precedes", "next")]
            plan += [
                ("sequence-factors", ItemVectors, ("follows", "precedes")),
                ("next-ridge", Similarity, ()),
                ("episodes", Episodes, ()),
            ]
        return [
            Step(
                self.prefix + name,
                getattr(self, name.replace("-", "_")),
                result,
                (
                    *(self.prefix + need for need in inputs),
                    *(["lists-content"] if name == "predictions" else []),
                    *(need for need in needs if scratch or need == validation_prefix(0) + name),
                ),
                scratch or name == "interactions",
            )
            for name, result, inputs in plan
        ]


def _ties(context: Context) -> np.ndarray:
    return HistoryReader(context, Timeline.of(context)).shuffle


def _content(context: Context) -> ContentVectors:
    return content_vectors(context.content, _ties(context), context.config.retrieval)


def _everything(context: Context) -> tuple[Events, Timeline]:
    return context.panel.events, Timeline.of(context)


def _earlier_factors(context: Context, name: str) -> ItemVectors:
    if context.parent is None:
        return context.shared(validation_prefix(0) + name)
    factors, items = context.parent.shared(FINAL + name), context.parent.items
    return ItemVectors(factors.vectors[items], factors.lengths[items] * (items >= 0))


def _on_the_panels_scale(context: Context, popularity: Popularity) -> Popularity:
    """The ranker learned what counts mean on the panel."""
    return popularity.scaled(min(context.config.panel_events / max(context.summary.events, 1), 1))


CONTENT = Step("lists-content", _content, ContentVectors)


def final_steps(summary: LogSummary, incremental: bool) -> list[Step | Reduction]:
    popularity = Reduction(
        FINAL + "popularity",
        lambda context, people: count_popularity(HistoryReader(context, Timeline.of(context)), people.events),
        lambda _, parts: add_popularity(parts),
        _on_the_panels_scale,
        Popularity,
    )
    starts = () if incremental else (validation_prefix(0) + "factors", validation_prefix(0) + "sequence-factors")
    return [popularity, *Build(FINAL, _everything, _earlier_factors).steps(summary, starts, scratch=False)]
