"""The default fit: a start, corrected by Parzen sums whose weights and bandwidths are shrunk to shared values."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dwpz.model.grouped.beliefs import Outlook, outlook_of
from dwpz.model.grouped.classifier import Parts, TargetFit, shortlist
from dwpz.model.grouped.common import Common
from dwpz.model.grouped.correction import Cloud, Evidence, Kernel, minimise
from dwpz.model.grouped.labelled import Labelled, chunks
from dwpz.model.grouped.scaling import Scaled
from dwpz.model.grouped.start import log_probabilities
from dwpz.model.grouped.sweep import Queries
from dwpz.model.inputs import Sharing

# Prior standard deviations of a target's own logarithms.
_BANDWIDTH_SPREAD, _WEIGHT_SPREAD = 0.15, 0.5
_MOST_POINTS, _MOST_QUERIES = 30_000, 256  # while optimising; predictions use every row
_STEPS = 8
_MOST_KEPT = 100


class Transfer:
    def __init__(self, data: Labelled, common: Common, sharing: Sharing) -> None:
        self._data, self._common, self._sharing = data, common, sharing
        self._evidence = Evidence(data, common.scaling.apply(data.table, data.positions).normal.copy(), common.starts)
        self._outlooks: dict[int, Outlook] = {}

    def _outlook(self, target: int) -> Outlook:
        outlook = self._outlooks.get(target) or outlook_of(self._data, self._common, target, self._sharing)
        if len(self._outlooks) < _MOST_KEPT:
            self._outlooks[target] = outlook
        return outlook

    @cached_property
    def _whole(self) -> Cloud:
        return Cloud(self._evidence, np.arange(len(self._data)), np.ones(len(self._data)))

    @cached_property
    def _sampled(self) -> Cloud:
        if len(self._data) <= _MOST_POINTS:
            return self._whole
        return Cloud(self._evidence, *self._data.sample(np.arange(len(self._data)), _MOST_POINTS, "cloud"))

    def _starts(self, outlook: Outlook, scaled: Scaled) -> np.ndarray:
        return log_probabilities(outlook.start.logits(self._common.design.expand(scaled)), self._data.classes)

    def _slots(self, cloud: Cloud, target: int, listed: np.ndarray) -> np.ndarray:
        """For each set of the cloud, its place among the listed sets, then the rest, then the target."""
        slots = np.full(self._data.set_count + 1, len(listed))
        slots[listed], slots[target] = np.arange(len(listed)), len(listed) + 1
        return slots[cloud.sets]

    def _kernel(self, outlook: Outlook, parameters: np.ndarray, slots: np.ndarray) -> Kernel:
        features = len(outlook.log_bandwidths)
        return Kernel(parameters[:features], np.r_[parameters[features:], 0.0][None, slots], outlook.log_blend)

    def _optimised(self, outlook: Outlook, fit: TargetFit, slots: np.ndarray, queries: Queries) -> TargetFit:
        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            losses, slopes = self._sampled.loss(self._kernel(outlook, parameters, slots), queries)
            by_weight = np.bincount(slots, slopes.log_weights[0], len(fit.listed) + 2)[:-1]
            return queries.weights @ losses, np.r_[slopes.log_bandwidths, by_weight]

        weight_spread = _WEIGHT_SPREAD if self._sharing == "learned" else 0.0
        spreads = np.repeat([_BANDWIDTH_SPREAD, weight_spread], [len(fit.bandwidths), len(fit.listed) + 1])
        parameters, steps = minimise(loss, fit.parameters, spreads, _STEPS)
        return replace(TargetFit.of(parameters, fit.listed), steps=steps)

    def fit(self, target: int) -> TargetFit:
        data, outlook = self._data, self._outlook(target)
        listed = shortlist(data, target, outlook.log_weights)
        rest = np.setdiff1d(np.flatnonzero(data.sizes), np.r_[listed, target])
        with np.errstate(divide="ignore"):
            log_rest = np.log(np.exp(outlook.log_weights[rest]).sum() / max(len(rest), 1))
        fit = TargetFit.of(np.r_[outlook.log_bandwidths, outlook.log_weights[listed], log_rest], listed)
        rows, weights = data.sample(data.rows_of(target), _MOST_QUERIES, "queries")
        if len(rows) < 2:
            return fit

        # Each row is scored from the start that its family gave it when it was left out.
        queries = self._sampled.queries(rows, weights / weights.min(), self._common.starts[rows])
        slots = self._slots(self._sampled, target, listed)
        if self._sharing != "prior" and len(listed):  # with no other set, the shared fit was already this one's
            fit = self._optimised(outlook, fit, slots, queries)
        isolated = replace(fit, weights=0 * fit.weights, rest_weight=0.0)
        kernels = (self._kernel(outlook, one.parameters, slots) for one in (fit, isolated))
        accuracy, alone = (np.average(np.exp(-self._sampled.loss(one, queries)[0]), weights=weights) for one in kernels)
        return replace(fit, accuracy=float(accuracy), gain=float(accuracy - alone))

    def _ready(self, target: int, fit: TargetFit) -> tuple[Outlook, Kernel]:
        outlook = self._outlook(target)
        return outlook, self._kernel(outlook, fit.parameters, self._slots(self._whole, target, fit.listed))

    def probabilities(self, target: int, fit: TargetFit, values: np.ndarray) -> np.ndarray:
        outlook, kernel = self._ready(target, fit)
        parts = map(self._common.scaling.apply, chunks(values))
        return np.vstack([self._whole.predict(kernel, part.normal, self._starts(outlook, part)) for part in parts])

    def parts(self, target: int, fit: TargetFit, values: np.ndarray) -> Parts:
        outlook, kernel = self._ready(target, fit)
        scaled = self._common.scaling.apply(values)
        start, added, evidence = self._whole.parts(kernel, scaled.normal[0], self._starts(outlook, scaled)[0])
        return Parts(start, self._whole.sets, added, evidence)
