"""Cross-validation for one target."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.model_selection import BaseCrossValidator, GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from dwpz.errors import InputError
from dwpz.estimators.labels import numbered, places_of


class TargetSplit(BaseCrossValidator):
    """Tests on the target's rows alone, a stratified fold at a time, and trains on all other rows.

    Parameters
    ----------
    target : label
        The set whose rows are tested.
    n_splits : int, default=5
    seed : int, default=0

    Examples
    --------
    >>> sets = ["new"] * 4 + ["old"] * 6
    >>> [len(test) for _, test in dwpz.TargetSplit("new", 2).split([[0]] * 10, sets=sets)]
    [2, 2]
    """

    __metadata_request__split: ClassVar = {"sets": True, "groups": True}

    def __init__(self, target: Any, n_splits: int = 5, *, seed: int = 0) -> None:
        self.target = target
        self.n_splits = n_splits
        self.seed = seed

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, sets: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None, sets: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows of the target that share a label in `groups` stay in one fold.

        Unless metadata routing is on, scikit-learn hands a splitter only `groups`. So given alone, that is the sets.
        """
        if sets is None:
            sets, groups = groups, None
        if sets is None:
            raise InputError("TargetSplit needs each row's set. Pass sets= with metadata routing on, or else groups=.")
        rows = np.shape(X)[0]
        names, members = numbered("sets", sets, rows)
        own = np.flatnonzero(members == places_of([self.target], names)[0])
        units = own if groups is None else numbered("groups", groups, rows)[1][own]
        if (count := len(np.unique(units))) < self.n_splits:
            what = "rows" if groups is None else "groups"
            raise InputError(f"The target {self.target!r} has {count} {what}, too few for n_splits={self.n_splits}.")

        labels = None if y is None else numbered("y", np.ravel(y), rows)[1][own]
        stratified = labels is not None and np.bincount(labels).max() >= self.n_splits
        kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
        folds = kinds[bool(stratified)](self.n_splits, shuffle=True, random_state=self.seed)
        for _, test in folds.split(own, labels, None if groups is None else units):
            yield np.delete(np.arange(rows), own[test]), own[test]
