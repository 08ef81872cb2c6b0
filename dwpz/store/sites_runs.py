"""A classifier's run. Each part loads on first use, and predicting never loads the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from dwpz.data.grouped.reading import years_of
from dwpz.data.grouped.table import GroupedTable, Roles
from dwpz.data.ids import Texts, find_ids
from dwpz.models.classifier import Classifier, SetFit, classifier_class, classify_rows
from dwpz.models.labelled.features import FeatureTable, InputEncoding
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows, starts_of
from dwpz.store.manifest import Plan
from dwpz.store.records.layout import from_json
from dwpz.store.runs import Run
from dwpz.store.sites import load_table
from dwpz.store.store import Store

POOLED = "pooled"


@dataclass(frozen=True)
class RunSets:
    """The sets of the last full fit, which are the sources, and then those that have come since."""

    names: Annotated[np.ndarray, Array("sets", "text", "Each set's name. Its place here is its number in the run.")]
    sizes: Annotated[np.ndarray, Array("sets", "int64", "Each set's number of rows.")]
    digests: Annotated[np.ndarray, Array("sets", "uint64", "A hash of each set's rows, to tell which have changed.")]
    blocks: Annotated[np.ndarray, Array("sets", "int64", "The block that holds each set's fit, or -1 if none does.")]
    source_count: int
    roles: Roles
    classes: tuple[str, ...]
    encoding: InputEncoding
    years: tuple[str, ...]  # the features that may be dates

    @staticmethod
    def of(table: GroupedTable, blocks: np.ndarray) -> "RunSets":
        """For a full fit."""
        digests, encoding = np.zeros(len(blocks), np.uint64), InputEncoding.learn(table.features)
        np.add.at(digests, table.sets, table.digests())
        about = len(blocks), table.roles, table.classes, encoding, years_of(table.features)
        return RunSets(table.set_names, table.sizes, digests, blocks, *about)

    def find(self, names: Texts) -> np.ndarray:
        """Each one's number, or -1."""
        order = np.argsort(self.names)
        return np.append(order, -1)[find_ids(self.names[order], names)]


@dataclass(frozen=True)
class SetFits:
    """The fits of some sets, stacked. A set whose fit failed is left out."""

    targets: Annotated[np.ndarray, Array("sets", "int64", "Each one's number in the run; -1 for the pooled answer.")]
    bandwidths: Annotated[np.ndarray, Array("sets, inputs", "float32", "The widths of each set's kernel.")]
    weights: Annotated[Rows, Array("sets, sources", "sparse", "The weight of each source that a set lists.")]
    rest_weight: Annotated[np.ndarray, Array("sets", "float32", "The weight of every source that is not listed.")]
    parameters: Annotated[np.ndarray, Array("sets, parameters", "float32", "The kernel's blend and the base model.")]
    scores: Annotated[np.ndarray, Array("sets, 2", "float64", "Left-out soft accuracy, and its gain from other sets.")]
    starts: Annotated[np.ndarray, Array("sets + 1", "int64", "Where each set's own rows begin.")]
    points: Annotated[np.ndarray, Array("own rows, inputs", "float32", "The rows that each set's kernel sums over.")]
    masses: Annotated[np.ndarray, Array("own rows, sums", "float32", "What each adds to those sums.")]

    @staticmethod
    def of(fits: Sequence[SetFit], sources: int) -> "SetFits":
        def stacked(arrays: list[np.ndarray]) -> np.ndarray:
            return np.vstack(arrays or [np.zeros((0, 0))], dtype=np.float32)

        listed, weights = (
            np.concatenate([[], *part]) for part in ([f.listed for f in fits], [f.weights for f in fits])
        )
        return SetFits(
            np.array([fit.target for fit in fits], np.int64),
            stacked([fit.bandwidths for fit in fits]),
            Rows.from_lengths(np.array([len(fit.listed) for fit in fits], np.int64), listed, weights, sources),
            np.array([fit.rest_weight for fit in fits], np.float32),
            stacked([fit.parameters for fit in fits]),
            np.array([(fit.accuracy, fit.gain) for fit in fits]).reshape(-1, 2),
            starts_of(np.array([len(fit.points) for fit in fits], np.int64)),
            stacked([fit.points for fit in fits]),
            stacked([fit.masses for fit in fits]),
        )

    def __iter__(self) -> Iterator[SetFit]:
        for at, target in enumerate(self.targets.tolist()):
            span, own = self.weights.span(at), slice(*self.starts[at : at + 2])
            kernel = (
                self.bandwidths[at],
                self.weights.columns[span],
                self.weights.values[span],
                float(self.rest_weight[at]),
            )
            yield SetFit(
                target, *kernel, self.points[own], self.masses[own], self.parameters[at], *self.scores[at].tolist()
            )


class SitesRun(Run):
    def __init__(self, store: Store, plan: Plan) -> None:
        super().__init__(store, plan)
        self._blocks: dict[int | str, dict[int, SetFit]] = {}

    @cached_property
    def table(self) -> GroupedTable:
        return load_table(self.store, self.plan.snapshot)

    @cached_property
    def sources(self) -> RunSets:
        return self.store.cached(self.path("sets"), RunSets)

    @property
    def has_model(self) -> bool:
        return self.plan.version == classifier_class(self.plan.settings.model).version

    @cached_property
    def model_class(self) -> type[Classifier]:
        kind = classifier_class(self.plan.settings.model)
        self.require_version(kind.version)
        return kind

    @cached_property
    def config(self) -> Any:
        return from_json(self.model_class.Config, self.plan.config)

    @cached_property
    def shared(self) -> Any:
        return self.store.cached(self.path("shared"), self.model_class.Shared)

    @cached_property
    def model(self) -> Classifier:
        return self.model_class(self.shared, self.plan.settings.sharing, self.config)

    def block(self, block: int | str) -> dict[int, SetFit]:
        """By target. The block `POOLED` holds the pooled answer."""
        if block not in self._blocks:
            self._blocks[block] = {fit.target: fit for fit in self.store.cached(self.path(f"blocks/{block}"), SetFits)}
        return self._blocks[block]

    def own_fit(self, target: int) -> SetFit | None:
        """None for a set that is unknown or was not fitted."""
        block = int(self.sources.blocks[target]) if target >= 0 else -1
        return None if block < 0 else self.block(block).get(target)

    def fit_of(self, target: int) -> SetFit:
        return self.own_fit(target) or self.block(POOLED)[-1]

    def classify(self, targets: np.ndarray, features: FeatureTable) -> np.ndarray:
        """(rows, classes) given each row's set by number."""
        return classify_rows(self.model, self.fit_of, targets, self.sources.encoding.encode(features))

    def probabilities(self, sets: Texts, features: FeatureTable) -> np.ndarray:
        """(rows, classes) given each row's set by name."""
        return self.classify(self.sources.find(sets), features)


def save_weights(run: SitesRun, weights: Rows, rest_weight: np.ndarray, bandwidths: np.ndarray) -> None:
    """Write a run that has no model. The rows and columns of `weights` are the table's sets."""
    count, nothing = len(weights), np.zeros((len(weights), 0), np.float32)
    kernels = np.arange(count), bandwidths.astype(np.float32), weights, rest_weight.astype(np.float32)
    fits = SetFits(*kernels, nothing, np.zeros((count, 2)), np.zeros(count + 1, np.int64), nothing[:0], nothing[:0])
    run.store.write(run.path("sets"), RunSets.of(run.table, np.zeros(count, np.int64)))
    run.store.write(run.path("blocks/0"), fits)
