"""Accuracy of the classifier beside pooled baselines, when each set in turn keeps only twenty labelled rows.

    python benchmarks/grouped_accuracy.py TABLE.csv

TABLE.csv has the columns `set`, `label` (0 or 1) and numbers. Needs lightgbm.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from grouped import TARGET_ROWS, read
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler

from dwpz import ParzenTransferClassifier

TRIALS = 58


def trials(y: np.ndarray, sets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """A target, and the mask of its rows to test on. It keeps a plain random twenty."""
    random = np.random.default_rng(0)
    enough = [member for member in np.unique(sets) if np.bincount(y[sets == member], minlength=2).min() >= 6]
    for target in np.resize([member for member in enough if (sets == member).sum() >= 2 * TARGET_ROWS], TRIALS):
        test = sets == target
        test[random.choice(np.flatnonzero(test), TARGET_ROWS, replace=False)] = False
        if len(np.unique(y[test])) == 2:
            yield target, test


def answers(x: np.ndarray, y: np.ndarray, sets: np.ndarray, target: int, test: np.ndarray) -> dict[str, np.ndarray]:
    scaled = np.nan_to_num(StandardScaler().fit(x[~test]).transform(x))
    named, flagged = np.c_[scaled, np.eye(sets.max() + 1)[sets]], np.c_[scaled, sets == target]
    given, boosted = {"sets": sets[~test]}, {"sample_weight": np.where(sets[~test] == target, 10, 1)}
    systems = {
        "dwpz": (ParzenTransferClassifier(target), x, given),
        "dwpz, the paper's objective": (ParzenTransferClassifier(target, model="paper"), x, given),
        "logistic, an intercept for each set": (LogisticRegression(max_iter=500), named, {}),
        "LightGBM, the set as a feature": (LGBMClassifier(learning_rate=0.04, verbose=-1, n_jobs=1), named, {}),
        "extra trees, own rows weighted": (ExtraTreesClassifier(min_samples_leaf=3, random_state=0), flagged, boosted),
    }
    return {
        name: model.fit(table[~test], y[~test], **extras).predict_proba(table[test])[:, 1]
        for name, (model, table, extras) in systems.items()
    }


if __name__ == "__main__":
    x, y, sets = read(sys.argv[1])
    scores = defaultdict(list)
    for target, test in trials(y, sets):
        for name, chance in answers(x, y, sets, target, test).items():
            scores[name].append((roc_auc_score(y[test], chance), log_loss(y[test], chance.clip(1e-6, 1 - 1e-6))))
    for name, values in scores.items():
        print("{:40} AUC {:.3f}, log loss {:.3f}".format(name, *np.mean(values, axis=0)))
