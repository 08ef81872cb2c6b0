"""A classifier that is fitted and held in one process."""

from typing import Any

import numpy as np

from dwpz.models.classifier import SetFit, classifier_class, classify_rows, one_blas_thread
from dwpz.models.inputs import Settings
from dwpz.models.labelled.features import FeatureTable, InputEncoding
from dwpz.models.labelled.rows import LabelledRows


class FittedClassifier:
    """Learns what all sets share at once, and fits each set when it is first asked for."""

    def __init__(self, rows: LabelledRows, encoding: InputEncoding, settings: Settings, config: Any = None) -> None:
        kind = classifier_class(settings.model)
        config = kind.Config() if config is None else config
        with one_blas_thread():
            self.model = kind(kind.learn(rows, settings.sharing, config), settings.sharing, config)
        self.encoding, self._rows, self._fits = encoding, rows, dict[int, SetFit]()

    def fit_of(self, target: int) -> SetFit:
        """-1 gives the pooled answer."""
        if target not in self._fits:
            with one_blas_thread():
                self._fits[target] = self.model.fit(self._rows.of_set(target), target)
        return self._fits[target]

    def probabilities(self, targets: np.ndarray, features: FeatureTable) -> np.ndarray:
        return classify_rows(self.model, self.fit_of, targets, self.encoding.encode(features))
