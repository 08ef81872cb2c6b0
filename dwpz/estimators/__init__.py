"""The scikit-learn classifier and its splitter."""

from dwpz.estimators.classifier import ParzenTransferClassifier
from dwpz.estimators.split import TargetSplit

__all__ = ["ParzenTransferClassifier", "TargetSplit"]
