"""The paper's fit: no start and no prior, but leave-one-out soft accuracy, stopped early."""

import numpy as np

from dwpz.models.inputs import Sharing
from dwpz.models.multisite.classifier import Parts, TargetFit, shortlist
from dwpz.models.multisite.labelled import Labelled
from dwpz.models.multisite.scaling import learn_scaling
from dwpz.models.parzen.background import Background
from dwpz.models.parzen.engine import Parzen, Prior, Target
from dwpz.models.parzen.losses import Loss
from dwpz.numerics.rows import Rows

_MOST_QUERIES = 2_000
_STEPS = 10


class Exact:
    def __init__(self, data: Labelled, sharing: Sharing) -> None:
        self._data, self._scaling, self._sharing = data, learn_scaling(data), sharing
        rows = np.arange(len(data))
        self._points = self._scaling.apply(data.table, data.positions).standard.copy()
        sets = Rows.from_lengths(data.sizes, rows * data.classes + data.labels, np.ones(len(rows)), 0)
        self._background = Background.of(self._points, sets, data.classes)

    def _parzen(self, target: int, listed: np.ndarray) -> tuple[Parzen, np.ndarray]:
        """The engine for this target, and the labels of the rows that it scores."""
        rows = self._data.rows_of(target)
        scored = np.arange(0, len(rows), len(rows) // _MOST_QUERIES + 1)
        own = Target(self._points[rows], self._data.one_hot(rows), listed, target, self._data.units[rows], scored)
        return Parzen(self._background, own), own.labels[scored]

    def fit(self, target: int) -> TargetFit:
        listed, features = shortlist(self._data, target, self._data.sizes), self._points.shape[1]
        counts = [features, len(listed) + 1]
        parameters = np.repeat([np.log(0.35 * np.sqrt(features)), -np.inf if self._sharing == "own" else 0.0], counts)
        if len(self._data.rows_of(target)) < 2:
            return TargetFit.of(parameters, listed)
        parzen, _ = self._parzen(target, listed)
        prior = Prior(parameters, np.repeat([0.0, 0.0 if self._sharing == "learned" else np.inf], counts))
        parameters, steps = parzen.fit(prior, Loss.SOFT_ACCURACY, 0 if self._sharing == "prior" else _STEPS)
        return TargetFit.of(parameters, listed, steps)

    def appraise(self, target: int, fit: TargetFit) -> tuple[float, float]:
        parzen, labels = self._parzen(target, fit.listed)
        accuracy, alone = (np.vdot(parzen.left_out(fit.parameters, own), labels) for own in (False, True))
        return float(accuracy / len(labels)), float(alone / len(labels))

    def probabilities(self, target: int, fit: TargetFit, values: np.ndarray) -> np.ndarray:
        return self._parzen(target, fit.listed)[0].predict(fit.parameters, self._scaling.apply(values).standard)

    def parts(self, target: int, fit: TargetFit, values: np.ndarray) -> Parts:
        shares = self._parzen(target, fit.listed)[0].shares(fit.parameters, self._scaling.apply(values).standard[0])
        added = np.vstack([shares.own.sum(axis=0), shares.listed, shares.rest])
        return Parts(shares.prior, np.r_[target, fit.listed, -1], added, added.sum(axis=1) * shares.mass)
