"""What the batch job, serving, evaluation and the estimator ask of every classifier of a grouped table."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from dwpz.models.inputs import ModelName, Sharing
from dwpz.models.labelled.rows import LabelledRows

_CLASSIFIERS = {"hybrid": "multisite.model:Multisite", "paper": "parzen.classifier:PaperClassifier"}


@dataclass(frozen=True)
class SetFit:
    """All that is learned for one target. With the shared record, it is enough to predict."""

    target: int  # its number among the sets; -1 for the pooled answer
    bandwidths: np.ndarray  # (inputs,) float32
    listed: np.ndarray  # (listed,) ascending: the sources that have a weight of their own
    weights: np.ndarray  # (listed,) float32
    rest_weight: float
    points: np.ndarray  # (own rows, inputs) float32: the target's rows that the kernel sums over
    masses: np.ndarray  # (own rows, sums) float32: what each adds to the kernel's sums
    parameters: np.ndarray  # (parameters,) float32: the rest of the fit, in the model's own layout
    accuracy: float = 0.0  # leave-one-out soft accuracy, given two rows or more
    gain: float = 0.0  # how much of that is owed to other sets

    @property
    def log_kernel(self) -> np.ndarray:
        """Log bandwidths, the listed sources' log weights, and that of the rest."""
        with np.errstate(divide="ignore"):
            return np.log(np.r_[self.bandwidths, self.weights, self.rest_weight], dtype=np.float64)

    def weights_of(self, sources: int) -> np.ndarray:
        """(sources,) the weight of every source. The target's own rows weigh 1."""
        weights = np.full(sources, self.rest_weight, np.float32)
        weights[self.listed] = self.weights
        return np.where(np.arange(sources) == self.target, np.float32(1), weights)


@dataclass(frozen=True)
class ClassParts:
    """One row's probabilities in parts: base_rate + by_input.sum(axis=0) + by_set.sum(axis=0)."""

    base_rate: np.ndarray  # (classes,) the target's probabilities for an average row
    by_input: np.ndarray  # (inputs, classes); no rows if the model has no base model
    sets: np.ndarray  # (n,) the target is among them; -1 is all sources that are not listed
    by_set: np.ndarray  # (n, classes)
    evidence: np.ndarray  # (n,) weighted kernel mass, in rows' worth


class Classifier(Protocol):
    """A target's fit depends on the shared record and its own rows alone. Methods may run on several threads."""

    # Checked when a run is loaded. Raise it whenever stored arrays change their names, shapes or meaning.
    version: ClassVar[int]
    # Frozen dataclasses: of JSON values with defaults, and of declared arrays.
    Config: ClassVar[type]
    Shared: ClassVar[type]

    def __init__(self, shared: Any, sharing: Sharing, config: Any) -> None: ...

    @staticmethod
    def learn(data: LabelledRows, sharing: Sharing, config: Any) -> Any:
        """The shared record. The sets of `data` are the sources."""

    def fit(self, own: LabelledRows, target: int) -> SetFit:
        """A target that is no source has a number past theirs. With no rows and -1, this gives the pooled answer."""

    def probabilities(self, fits: Sequence[SetFit], which: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(rows, classes) for unscaled (rows, inputs). `which` ascends, and gives each row's place in `fits`."""

    def explain(self, fit: SetFit, inputs: np.ndarray) -> ClassParts:
        """For one unscaled (1, inputs) row."""


def classifier_class(name: ModelName) -> type[Classifier]:
    """Imports no other model's kernels."""
    return resolve_name(f"dwpz.models.{_CLASSIFIERS[name]}")


_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    """For fitting: the matrices are small, and their sums must not depend on the number of cores."""
    return _controller().limit(limits=1, user_api="blas")


def kernel_values(log_kernel: np.ndarray, listed: np.ndarray) -> dict[str, Any]:
    """The inverse of `SetFit.log_kernel`, as keywords, rounded as a store keeps them."""
    values, inputs = np.exp(log_kernel).astype(np.float32), len(log_kernel) - len(listed) - 1
    return {
        "bandwidths": values[:inputs],
        "listed": listed,
        "weights": values[inputs:-1],
        "rest_weight": float(values[-1]),
    }


def shortlist(sizes: np.ndarray, target: int, promise: np.ndarray, most: int) -> np.ndarray:
    """The other sets that have rows, or if they are too many, the most promising."""
    sources = np.flatnonzero((sizes > 0) & (np.arange(len(sizes)) != target))
    return np.sort(sources[np.argsort(-promise[sources], kind="stable")[:most]])


def classify_rows(
    model: Classifier, fit_of: Callable[[int], SetFit], targets: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    """(rows, classes) for rows in any order. `fit_of` gives the fit for each distinct number in `targets`."""
    distinct, which = np.unique(targets, return_inverse=True)
    order = np.argsort(which, kind="stable")
    found = model.probabilities([fit_of(target) for target in distinct.tolist()], which[order], inputs[order])
    probabilities = np.empty_like(found)
    probabilities[order] = found
    return probabilities
