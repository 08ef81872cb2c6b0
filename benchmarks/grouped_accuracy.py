"""Accuracy of the classifier beside its peers, on any table.

    python benchmarks/grouped_accuracy.py TABLE.csv [--few]

TABLE.csv has the columns `set`, `label` (0 or 1) and numbers. A random half of the rows is hidden, and each peer is
credited with the best of a few settings on that half. With --few, each set in turn keeps only twenty rows instead.
Needs catboost.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from dwpz import ParzenTransferClassifier

TARGET_ROWS = 20


def few(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    for _, own in table.groupby("set"):
        hidden = own.sample(frac=1, random_state=0)[TARGET_ROWS:]
        if hidden.label.nunique() == 2:
            yield hidden


def answers(table: pd.DataFrame, test: pd.DataFrame) -> dict[str, list[np.ndarray]]:
    train, columns = table.drop(test.index), table.columns.drop(["set", "label"]).tolist()
    ours = ParzenTransferClassifier().fit(train[columns], train.label, sets=train["set"])
    trees = CatBoostClassifier(1000, 0.03, 5, cat_features=["set"], verbose=0, allow_writing_files=False)
    trees.fit(train[["set", *columns]], train.label)
    scaled = ((table[columns] - train[columns].mean()) / train[columns].std().clip(1e-6)).fillna(0)
    designs = (scaled.join(scale * pd.get_dummies(table["set"], prefix="set")) for scale in (0.15, 0.3, 0.6, 1, 2))
    return {
        "dwpz": [ours.predict_proba(test[columns], sets=test["set"])],
        "CatBoost": [trees.predict_proba(test[["set", *columns]], ntree_end=count) for count in (100, 300, 1000)],
        "logistic, an intercept for each set": [
            LogisticRegression(max_iter=300).fit(x.loc[train.index], train.label).predict_proba(x.loc[test.index])
            for x in designs
        ],
    }


if __name__ == "__main__":
    table, scores = pd.read_csv(sys.argv[1], dtype={"set": str}), defaultdict(list)
    for test in few(table) if "--few" in sys.argv else [table.sample(frac=0.5, random_state=7)]:
        for name, tries in answers(table, test).items():
            scores[name].append([(log_loss(test.label, p), roc_auc_score(test.label, p[:, 1])) for p in tries])
    for name, values in scores.items():
        print("{:40} log loss {:.4f}, AUC {:.4f}".format(name, *min(np.mean(values, axis=0).tolist())))
