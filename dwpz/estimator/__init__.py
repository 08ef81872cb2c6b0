"""The scikit-learn classifier and its splitter."""

from dwpz.estimator.classifier import ParzenTransferClassifier
from dwpz.estimator.split import TargetSplit

__all__ = ["ParzenTransferClassifier", "TargetSplit"]
