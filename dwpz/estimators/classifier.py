"""A scikit-learn classifier on the fit that the batch job uses."""

import logging
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from dwpz.errors import InputError
from dwpz.estimators.frames import Encoder
from dwpz.estimators.labels import numbered, place_of
from dwpz.models.inputs import ModelName, Sharing
from dwpz.models.multisite.classifier import Classifier
from dwpz.models.multisite.common import learn_common
from dwpz.models.multisite.exact import Exact
from dwpz.models.multisite.labelled import arrange
from dwpz.models.multisite.transfer import Transfer

log = logging.getLogger(__name__)


class ParzenTransferClassifier(ClassifierMixin, BaseEstimator):
    """Classifies for one set that has few labelled rows, learning how far to trust each of the others.

    Parameters
    ----------
    target : the label in `sets` to predict for. It need have no rows. None gives the answer of all sets pooled.
    model : "hybrid" corrects a logistic start under log loss and priors. "paper" is the paper's exact objective.
    sharing : "learned" fits the weights to the target, "prior" stops at what all sets suggest, "own" sets them to 0
        and "pooled" to 1.
    seed : for the samples that large tables are tuned on.

    Attributes
    ----------
    classes_ : the sorted class labels.
    set_weights_ : dict from each other set's label to the weight of its rows. The target's own rows weigh 1.
    bandwidths_ : (n_features_in_,) kernel widths, in standard deviations. A wide one means that the feature matters
        little to the kernel. A categorical column has the geometric mean over its categories.
    """

    __metadata_request__fit: ClassVar = {"sets": True, "groups": True}

    def __init__(
        self, target: Any = None, *, model: ModelName = "hybrid", sharing: Sharing = "learned", seed: int = 0
    ) -> None:
        self.target = target
        self.model = model
        self.sharing = sharing
        self.seed = seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sets: Any = None, groups: Any = None) -> Self:
        """`sets` labels each row's source; without it all rows are the target's.

        Rows of a set that share a label in `groups`, such as one patient's visits, are left out together.
        """
        self._check_options()
        y = column_or_1d(y, warn=True)
        self._encoder = None
        if hasattr(X, "columns"):
            self._encoder = Encoder.of(validate_data(self, X, skip_check_array=True))
        table = self._table(X, fitting=True)
        check_consistent_length(table, y)
        classes, labels = numbered("y", y, len(table))
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self._class_order = np.argsort(np.searchsorted(self.classes_, classes))

        names, members = numbered("sets", np.zeros(len(table)) if sets is None else sets, len(table))
        self._target = self._find_target(None if sets is None else names)
        units = None if groups is None else numbered("groups", groups, len(table))[1]
        shape = len(names), len(classes)
        data = arrange(table, np.arange(len(table)), labels, members, units, shape, int(self.seed))
        self._classifier: Classifier = (
            Exact(data, self.sharing)
            if self.model == "paper"
            else Transfer(data, learn_common(data, self.sharing), self.sharing)
        )
        self._fit = fit = self._classifier.fit(self._target)

        weights = np.full(len(names), fit.rest_weight)
        weights[fit.listed] = fit.weights
        self.set_weights_ = {name: float(weights[place]) for place, name in enumerate(names) if place != self._target}
        origins = np.arange(table.shape[1]) if self._encoder is None else self._encoder.origins
        self.bandwidths_ = np.exp(np.bincount(origins, np.log(fit.bandwidths)) / np.bincount(origins))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) for rows of the target, in the order of `classes_`."""
        check_is_fitted(self)
        table = self._table(X, fitting=False)
        return self._classifier.probabilities(self._target, self._fit, table)[:, self._class_order]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _check_options(self) -> None:
        for name, allowed in (("model", get_args(ModelName)), ("sharing", get_args(Sharing))):
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give one of {', '.join(map(repr, allowed))}.")
        if not isinstance(self.seed, int | np.integer):
            raise InputError(f"seed is {self.seed!r}. Give a whole number.")

    def _table(self, X: Any, fitting: bool) -> np.ndarray:
        checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "order": "C"}
        if self._encoder is None:
            return validate_data(self, X, reset=fitting, copy=fitting, **checks)
        validate_data(self, X, reset=False, skip_check_array=True)
        if len(np.shape(X)) != 2 or not self.n_features_in_:
            raise InputError(f"X has shape {np.shape(X)}. Give a table with at least one column.")
        return check_array(self._encoder.encode(X), estimator=self, input_name="X", **checks)

    def _find_target(self, names: list[Any] | None) -> int:
        if names is None:
            if self.target is not None:
                log.warning("fit was given no sets, so every row counts as one of the target %r.", self.target)
            return 0
        if self.target is None:
            return -1
        if (place := place_of(self.target, names)) < 0:
            log.warning("The target %r has no rows, so it gets the answer of all sets pooled.", self.target)
        return place
