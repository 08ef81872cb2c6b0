"""The paper's classifier: no base model and no prior, but leave-one-out soft accuracy, stopped early."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dwpz.models.classifier import ClassParts, SetFit, kernel_values, shortlist
from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows, runs_of
from dwpz.models.labelled.scaling import InputScaling
from dwpz.models.parzen.background import Background
from dwpz.models.parzen.engine import Parzen, Prior, Target
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class PaperClassifierConfig:
    steps: int = 10  # of the optimiser
    scored_rows: int = 2_000  # of a target's rows, whose left-out accuracy is optimised
    listed_sources: int = 1_000  # that have a weight of their own


@dataclass(frozen=True)
class SourceRows:
    """The paper's sums are over every row."""

    scaling: InputScaling
    points: Annotated[np.ndarray, Array("rows, inputs", "float32", "Every row, in standard deviations.")]
    sets: Annotated[Rows, Array("sources, rows x classes", "sparse", "Each row's weight, under its class.")]
    classes: int


class PaperClassifier:
    version = 1
    Config = PaperClassifierConfig
    Shared = SourceRows

    def __init__(self, shared: SourceRows, sharing: Sharing, config: PaperClassifierConfig) -> None:
        self._shared, self._sharing, self._config = shared, sharing, config
        self._background = Background.of(shared.points, shared.sets, shared.classes)

    @staticmethod
    def learn(data: LabelledRows, sharing: Sharing, config: PaperClassifierConfig) -> SourceRows:
        scaling, cells = InputScaling.learn(data), np.arange(len(data)) * data.classes + data.labels
        sets = Rows.from_lengths(data.sizes, cells, data.weights, len(data) * data.classes)
        return SourceRows(scaling, scaling.apply(data.inputs).standard, sets, data.classes)

    def fit(self, own: LabelledRows, target: int) -> SetFit:
        config, sizes, inputs = self._config, self._shared.sets.lengths, own.inputs.shape[1]
        listed = shortlist(sizes, target, sizes, config.listed_sources)
        counts = [inputs, len(listed) + 1]
        guess = np.repeat([np.log(0.35 * np.sqrt(inputs)), -np.inf if self._sharing == "own" else 0.0], counts)
        points, masses = self._shared.scaling.apply(own.inputs).standard, own.one_hot() * own.weights[:, None]
        kept = {"points": points, "masses": masses.astype(np.float32), "parameters": np.zeros(0, np.float32)}
        fit = SetFit(target, **kernel_values(guess, listed), **kept)
        if len(own) < 2:
            return fit
        scored = np.arange(0, len(own), len(own) // config.scored_rows + 1)
        parzen = self._parzen(fit, own.units, scored)
        prior = Prior(guess, np.repeat([0.0, 0.0 if self._sharing == "learned" else np.inf], counts))
        fit = replace(
            fit, **kernel_values(parzen.fit(prior, 0 if self._sharing == "prior" else config.steps)[0], listed)
        )
        accuracy, alone = (
            float(np.vdot(parzen.left_out(fit.log_kernel, apart), masses[scored]) / masses[scored].sum())
            for apart in (False, True)
        )
        return replace(fit, accuracy=accuracy, gain=accuracy - alone)

    def probabilities(self, fits: Sequence[SetFit], which: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        points, answers = self._shared.scaling.apply(inputs).standard, np.empty((len(inputs), self._shared.classes))
        for run in runs_of(which):
            fit = fits[which[run.start]]
            answers[run] = self._parzen(fit).predict(fit.log_kernel, points[run])
        return answers

    def explain(self, fit: SetFit, inputs: np.ndarray) -> ClassParts:
        shares = self._parzen(fit).shares(fit.log_kernel, self._shared.scaling.apply(inputs).standard[0])
        by_set = np.vstack([shares.own.sum(axis=0), shares.listed, shares.rest])
        return ClassParts(
            shares.prior, by_set[:0], np.r_[fit.target, fit.listed, -1], by_set, by_set.sum(axis=1) * shares.mass
        )

    def _parzen(self, fit: SetFit, units: np.ndarray | None = None, scored: np.ndarray | None = None) -> Parzen:
        itself = fit.target if fit.target < len(self._shared.sets) else -1
        return Parzen(self._background, Target(fit.points, fit.masses, fit.listed, itself, units, scored))
