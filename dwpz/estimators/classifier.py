"""A scikit-learn classifier on the fit that the batch job uses."""

import logging
from typing import Any, ClassVar, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from dwpz.errors import InputError
from dwpz.estimators.frames import as_frame, categorical_columns, frame_features, number_features
from dwpz.estimators.labels import numbered, places_of, row_weights
from dwpz.models.classifier import SetFit
from dwpz.models.inputs import ModelName, Settings, Sharing
from dwpz.models.labelled.features import FeatureTable, InputEncoding
from dwpz.models.labelled.fitted import FittedClassifier
from dwpz.models.labelled.rows import arrange

log = logging.getLogger(__name__)


class ParzenTransferClassifier(ClassifierMixin, BaseEstimator):
    """Classifies rows from several sets, such as hospitals, learning how far each should trust the others.

    Parameters
    ----------
    target : label, default=None
        The set to predict for when `predict` is given no `sets`. It need have no rows. None gives the answer of all
        sets pooled.
    model : {"hybrid", "paper"}, default="hybrid"
        "hybrid" corrects a base model of mixed logistic regression and boosted trees. "paper" is the paper's exact
        objective.
    sharing : {"learned", "prior", "own", "pooled"}, default="learned"
        "learned" fits the weights to each set, "prior" stops at what all sets suggest, "own" makes them 0 and
        "pooled" 1.
    seed : int, default=0
        For the folds of the trees, and the samples that large tables are tuned on.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    set_weights_ : dict
        From each other set's label to the weight that the target gives its rows. The target's own rows weigh 1.
    bandwidths_ : ndarray of shape (n_features_in_,)
        The target's kernel widths, in standard deviations. A wide one means that the feature matters little to the
        kernel. A categorical column has the geometric mean over its categories.

    Examples
    --------
    >>> import numpy as np
    >>> X, sets = np.random.default_rng(0).normal(size=(300, 2)), np.repeat(["north", "south", "east"], 100)
    >>> y = (X[:, 0] > 0) != (sets == "east")
    >>> model = dwpz.ParzenTransferClassifier().fit(X, y, sets=sets)
    >>> model.predict([[1, 0], [1, 0]], sets=["north", "east"]).tolist()
    [True, False]
    """

    __metadata_request__fit: ClassVar = {"sets": True, "groups": True, "sample_weight": True}
    __metadata_request__predict: ClassVar = {"sets": True}
    __metadata_request__predict_proba: ClassVar = {"sets": True}
    __metadata_request__score: ClassVar = {"sets": True, "sample_weight": True}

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

    def fit(self, X: Any, y: Any, sets: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Learn what all sets share, and fit the target. Any other set is fitted when it is first asked for.

        Parameters
        ----------
        X : array, or pandas, polars or pyarrow table, of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        sets : array of shape (n_samples,), optional
            Each row's set. Without it, all rows are the target's.
        groups : array of shape (n_samples,), optional
            Rows of a set that share a label, such as one patient's visits, are left out together.
        sample_weight : array of shape (n_samples,), optional
            Whole numbers count rows. Any others are relative, and are scaled to a mean of 1.

        Returns
        -------
        self
        """
        self._check_options()
        X, y = as_frame(X), column_or_1d(y, warn=True)
        self._categorical = None
        if hasattr(X, "columns"):
            self._categorical = categorical_columns(validate_data(self, X, skip_check_array=True))
        table = self._features(X, fitting=True)
        check_consistent_length(table.values, y)
        weights = row_weights(sample_weight, len(table))
        kept = slice(None) if weights.all() else weights > 0
        classes, labels = numbered("y", y, len(table), kept)
        check_classification_targets(np.array(classes, y.dtype) if y.dtype.kind != "O" else y)
        self.classes_ = np.unique(y[kept])
        self._class_order = np.argsort(np.searchsorted(self.classes_, classes))

        names, members = numbered("sets", np.zeros(len(table)) if sets is None else sets, len(table), kept)
        units = None if groups is None else numbered("groups", groups, len(table), kept)[1]
        table, self._sets = table.take(kept), [self.target] if sets is None else names
        encoding, shape = InputEncoding.learn(table), (len(names), len(classes))
        rows = arrange(encoding.encode(table), labels, members, shape, int(self.seed), units, weights[kept])
        self._fitted = FittedClassifier(rows, encoding, Settings(self.model, sharing=self.sharing))
        self._target = self._find_target(sets is not None)
        self._describe(self._fitted.fit_of(self._target), names)
        return self

    def predict_proba(self, X: Any, sets: Any = None) -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        X : array or table of shape (n_samples, n_features)
        sets : label, or array of shape (n_samples,), optional
            Each row's set; by default the target. A set that `fit` did not see gets the answer of all sets pooled.

        Returns
        -------
        ndarray of shape (n_samples, n_classes), in the order of `classes_`
        """
        check_is_fitted(self)
        table = self._features(as_frame(X), fitting=False)
        targets = np.full(len(table), self._target) if sets is None else self._places(sets, len(table))
        return self._fitted.probabilities(targets, table)[:, self._class_order]

    def predict(self, X: Any, sets: Any = None) -> np.ndarray:
        """The most probable class of each row. The parameters are those of `predict_proba`."""
        best = self.predict_proba(X, sets).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, sets: Any = None) -> float:
        """The accuracy of `predict`."""
        return float(accuracy_score(y, self.predict(X, sets), sample_weight=sample_weight))

    def _describe(self, fit: SetFit, names: list[Any]) -> None:
        weights, encoding = fit.weights_of(len(names)).tolist(), self._fitted.encoding
        self.set_weights_ = {name: weights[place] for place, name in enumerate(names) if place != fit.target}
        columns = np.array([int(feature.name) for feature in encoding.features])[encoding.origins]
        self.bandwidths_ = np.exp(np.bincount(columns, np.log(fit.bandwidths)) / np.bincount(columns))

    def _check_options(self) -> None:
        for name, allowed in (("model", get_args(ModelName)), ("sharing", get_args(Sharing))):
            if getattr(self, name) not in allowed:
                raise InputError(f"{name} is {getattr(self, name)!r}. Give one of {', '.join(map(repr, allowed))}.")
        if not isinstance(self.seed, int | np.integer):
            raise InputError(f"seed is {self.seed!r}. Give a whole number.")

    def _features(self, X: Any, fitting: bool) -> FeatureTable:
        checks = {"dtype": np.float64, "ensure_all_finite": "allow-nan", "order": "C"}
        if self._categorical is None:
            return number_features(validate_data(self, X, reset=fitting, **checks))
        validate_data(self, X, reset=False, skip_check_array=True)
        if len(np.shape(X)) != 2 or not self.n_features_in_:
            raise InputError(f"X has shape {np.shape(X)}. Give a table with at least one column.")
        table = frame_features(X, self._categorical)
        check_array(table.values, estimator=self, input_name="X", **checks)
        return table

    def _find_target(self, has_sets: bool) -> int:
        if not has_sets and self.target is not None:
            log.warning("fit was given no sets, so every row counts as one of the target %r.", self.target)
        if has_sets and self.target is None:
            return -1
        if (place := int(places_of([self.target], self._sets)[0])) < 0:
            log.warning("The target %r has no rows, so it gets the answer of all sets pooled.", self.target)
        return place

    def _places(self, sets: Any, rows: int) -> np.ndarray:
        names, members = numbered("sets", sets if np.ndim(sets) else np.full(rows, sets), rows)
        places = places_of(names, self._sets)
        if unknown := [name for name, place in zip(names, places, strict=True) if place < 0]:
            log.warning("fit saw no rows of these sets, so they get the answer of all sets pooled: %s.", unknown[:5])
        return places[members]
