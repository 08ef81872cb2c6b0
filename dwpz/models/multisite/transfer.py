"""The default fit: a start, corrected by Parzen sums whose weights and bandwidths are shrunk to shared values."""

from functools import cached_property

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.multisite.beliefs import MOST_OWN_ROWS, Outlook, by_itself, outlook_of
from dwpz.models.multisite.classifier import Parts, TargetFit, shortlist
from dwpz.models.multisite.common import Common
from dwpz.models.multisite.correction import Cloud, Evidence, Kernel, minimise
from dwpz.models.multisite.labelled import Labelled, chunks
from dwpz.models.multisite.scaling import Scaled
from dwpz.models.multisite.start import log_probabilities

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

    def _optimised(self, target: int, fit: TargetFit) -> TargetFit:
        outlook, slots = self._outlook(target), self._slots(self._sampled, target, fit.listed)
        queries = self._sampled.queries(self._data.rows_of(target), _MOST_QUERIES)

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            losses, slopes = self._sampled.loss(self._kernel(outlook, parameters, slots), queries)
            by_weight = np.bincount(slots, slopes.log_weights[0], len(fit.listed) + 2)[:-1]
            return queries.weights @ losses, np.r_[slopes.log_bandwidths, by_weight]

        spreads = np.repeat([_BANDWIDTH_SPREAD, _WEIGHT_SPREAD], [len(fit.bandwidths), len(fit.listed) + 1])
        parameters, steps = minimise(loss, fit.parameters, spreads, _STEPS)
        return TargetFit.of(parameters, fit.listed, steps)

    def fit(self, target: int) -> TargetFit:
        data, outlook = self._data, self._outlook(target)
        listed = shortlist(data, target, outlook.log_weights)
        rest = np.setdiff1d(np.flatnonzero(data.sizes), np.r_[listed, target])
        with np.errstate(divide="ignore"):
            log_rest = np.log(np.exp(outlook.log_weights[rest]).sum() / max(len(rest), 1))
        fit = TargetFit.of(np.r_[outlook.log_bandwidths, outlook.log_weights[listed], log_rest], listed)
        # With no other set, the shared fit was already this one's.
        if self._sharing in ("prior", "pooled") or len(data.rows_of(target)) < 2 or not len(listed):
            return fit
        return self._optimised(target, fit)

    def appraise(self, target: int, fit: TargetFit) -> tuple[float, float]:
        outlook, data = self._outlook(target), self._data
        rows, weights = data.sample(data.rows_of(target), MOST_OWN_ROWS, "target")
        own = by_itself(data, self._common, rows)[1]
        accuracies = []
        for cloud in (self._sampled, Cloud(own, np.arange(len(rows)), weights)):
            queries = cloud.queries(cloud.data.rows_of(target), _MOST_QUERIES)
            losses, _ = cloud.loss(
                self._kernel(outlook, fit.parameters, self._slots(cloud, target, fit.listed)), queries
            )
            accuracies.append(float(np.average(np.exp(-losses), weights=queries.weights)))
        return accuracies[self._sharing == "own"], accuracies[1]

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
