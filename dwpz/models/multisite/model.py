"""The default classifier: a base model, corrected by Parzen sums whose weights are shrunk to shared values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from dwpz.models.classifier import ClassParts, SetFit, kernel_values, shortlist
from dwpz.models.inputs import Sharing
from dwpz.models.labelled.rows import LabelledRows, chunks, runs_of
from dwpz.models.multisite.attribution import probability_parts
from dwpz.models.multisite.base_model.rules import log_probabilities, modelled
from dwpz.models.multisite.config import MultisiteConfig
from dwpz.models.multisite.kernel.correction import Correction, KernelParameters, ScoredRows, most_probable
from dwpz.models.multisite.kernel.sweep import LeftOutRows
from dwpz.models.multisite.kernel.tuning import IDLE_LOG_GAIN
from dwpz.models.multisite.posterior import Posterior, posterior_of
from dwpz.models.multisite.shared import SharedModel, learn_shared

# Prior standard deviations of a target's own logarithms.
_BANDWIDTH_DEVIATION, _WEIGHT_DEVIATION = 0.15, 0.5


class Multisite:
    """A fit's `parameters` are the log blend of its kernel, then the slopes of its base model."""

    version = 1
    Config = MultisiteConfig
    Shared = SharedModel
    learn = staticmethod(learn_shared)

    def __init__(self, shared: SharedModel, sharing: Sharing, config: MultisiteConfig) -> None:
        self._shared, self._sharing, self._config = shared, sharing, config

    def fit(self, own: LabelledRows, target: int) -> SetFit:
        shared, config = self._shared, self._config
        stands_for = len(own) / min(len(own), config.own_rows) if len(own) else 1
        rows, weights = own.evidence_sample(config.own_rows, "target")
        own = replace(own.only(rows), weights=weights)
        scaled = shared.scaling.apply(own.inputs)
        posterior = posterior_of(shared, own, scaled, target, self._sharing, config)
        scored = ScoredRows(own, scaled, log_probabilities(posterior.left_out, shared.classes))
        if self._sharing == "pooled":
            nobody = posterior_of(shared, own.only(slice(0)), scaled.take(slice(0)), -1, "pooled", config)
            posterior = replace(nobody, alone=posterior.alone)

        summed, weights = own.sample(config.own_kernel_rows, "kernel")
        kept = scored.kernel_rows(summed, weights * stands_for)
        parameters = np.r_[posterior.log_blend, posterior.slopes.ravel()].astype(np.float32)
        fit = SetFit(
            target,
            **self._prior_kernel(posterior, target),
            points=kept.points,
            masses=kept.masses,
            parameters=parameters,
        )
        if len(own) < 2:
            return fit
        accuracy = _soft_accuracy(own, np.arange(len(own)), scored.base)
        if not _is_idle(fit):
            fit, accuracy = self._optimised(fit, scored.queries(np.arange(len(own)), config.scored_rows, summed))
        alone = _soft_accuracy(own, posterior.alone[0], log_probabilities(posterior.alone[1], shared.classes))
        borrows = self._sharing != "own" and len(fit.listed)
        return replace(fit, accuracy=accuracy, gain=accuracy - alone if borrows else 0.0)

    def _prior_kernel(self, posterior: Posterior, target: int) -> dict[str, Any]:
        sizes = self._shared.clusters >= 0
        listed = shortlist(sizes, target, posterior.log_weights, self._config.listed_sources)
        rest = np.setdiff1d(np.flatnonzero(sizes), np.r_[listed, target])
        with np.errstate(divide="ignore"):
            log_rest = np.log(np.exp(posterior.log_weights[rest]).sum() / max(len(rest), 1))
        return kernel_values(np.r_[posterior.log_bandwidths, posterior.log_weights[listed], log_rest], listed)

    def _optimised(self, fit: SetFit, queries: LeftOutRows) -> tuple[SetFit, float]:
        """The fit with the weights and bandwidths that suit its own rows, and its left-out soft accuracy."""
        correction, slots = self._correction(fit)

        def loss(log_kernel: np.ndarray) -> tuple[float, np.ndarray]:
            losses, slopes = correction.loss(_kernel(fit, log_kernel, slots), queries)
            by_weight = np.bincount(slots, slopes.log_weights[0], len(fit.listed) + 2)[:-1]
            return queries.weights @ losses, np.r_[slopes.log_bandwidths, by_weight]

        if self._sharing in ("learned", "own") and len(fit.listed):  # with no other set, the shared fit was its own
            deviations = np.repeat(
                [_BANDWIDTH_DEVIATION, _WEIGHT_DEVIATION], [len(fit.bandwidths), len(fit.listed) + 1]
            )
            fit = replace(
                fit, **kernel_values(most_probable(loss, fit.log_kernel, deviations, self._config.steps), fit.listed)
            )
        losses, _ = correction.loss(_kernel(fit, fit.log_kernel, slots), queries)
        return fit, float(np.average(np.exp(-losses), weights=queries.weights))

    def _correction(self, fit: SetFit) -> tuple[Correction, np.ndarray]:
        """The sums, and for each of their sets its place among the listed sources, then the rest, then the target."""
        correction = Correction(self._shared.reference.with_own(fit.target, fit.points, fit.masses))
        slots = np.where(
            np.isin(correction.sets, fit.listed), np.searchsorted(fit.listed, correction.sets), len(fit.listed)
        )
        return correction, np.where(correction.sets == fit.target, len(fit.listed) + 1, slots)

    def _slopes(self, fit: SetFit) -> np.ndarray:
        return fit.parameters[3:].reshape(len(modelled(self._shared.classes)), -1)

    def probabilities(self, fits: Sequence[SetFit], which: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        shared, answers = self._shared, np.empty((len(inputs), self._shared.classes))
        for part in chunks(len(inputs)):
            scaled, owners = shared.scaling.apply(inputs[part]), which[part]
            for run in runs_of(owners):
                fit, rows = fits[owners[run.start]], scaled.take(run)
                base = log_probabilities(shared.terms.logits(rows, fit.target, self._slopes(fit)), shared.classes)
                if _is_idle(fit):
                    answers[part][run] = softmax(np.exp(fit.parameters[2]) * base, axis=1)
                else:
                    correction, slots = self._correction(fit)
                    answers[part][run] = correction.predict(_kernel(fit, fit.log_kernel, slots), rows.normal(), base)
        return answers

    def explain(self, fit: SetFit, inputs: np.ndarray) -> ClassParts:
        shared, slopes, scaled = self._shared, self._slopes(fit), self._shared.scaling.apply(inputs)
        logits = shared.terms.logits(scaled, fit.target, slopes)[0]
        parts = shared.terms.contributions(scaled, fit.target, slopes)
        base_rate, by_input = probability_parts(logits, parts, np.exp(fit.parameters[2]), shared.classes)
        correction, slots = self._correction(fit)
        base = log_probabilities(logits, shared.classes)
        by_set, evidence = correction.parts(_kernel(fit, fit.log_kernel, slots), scaled.normal()[0], base)
        own = (correction.sets == fit.target)[:, None]
        by_set = by_set * (not _is_idle(fit)) + own * by_input[-1]
        return ClassParts(base_rate + by_input[-1] * (not own.any()), by_input[:-1], correction.sets, by_set, evidence)


def _is_idle(fit: SetFit) -> bool:
    return bool(fit.parameters[1] < IDLE_LOG_GAIN)


def _kernel(fit: SetFit, log_kernel: np.ndarray, slots: np.ndarray) -> KernelParameters:
    inputs = len(fit.bandwidths)
    return KernelParameters(
        log_kernel[:inputs], np.r_[log_kernel[inputs:], 0.0][None, slots], fit.parameters[:3].astype(np.float64)
    )


def _soft_accuracy(own: LabelledRows, rows: np.ndarray, log_chances: np.ndarray) -> float:
    return float(np.average(np.exp(log_chances[np.arange(len(rows)), own.labels[rows]]), weights=own.weights[rows]))
