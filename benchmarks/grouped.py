"""Races the classifier against CatBoost on a large made-up table, in CPU time.

    python benchmarks/grouped.py [ROWS [ITERATIONS]]

Both fit ROWS rows, a million by default, and predict a fifth as many. CatBoost runs ITERATIONS, by default its own
1,000, at a learning rate of 0.2, which is about what it chooses for a million rows. It is charged only up to its best
test loss, or until it is as good as dwpz. Needs catboost. Exits 1 unless dwpz is as accurate in half the time.
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from dwpz import ParzenTransferClassifier

SETS, FEATURES = 100, 20


def made_up(rows: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The table, its labels and their true chances: slopes, curves, steps and products, with a twist for each set."""
    random = np.random.default_rng(0)
    sets = random.choice(SETS, rows, p=random.dirichlet(np.full(SETS, 2.0)))
    x = random.normal(size=(rows, FEATURES)) + random.normal(scale=0.3, size=(SETS, FEATURES))[sets]
    x[:, 12:16] = np.digitize(x[:, 12:16], [-1, 0, 1])
    logits = x[:, :4] @ [0.6, -0.4, 0.3, 0.2] + np.sin(2 * x[:, 4]) + 0.5 * x[:, 0] * x[:, 5] - 0.4 * np.abs(x[:, 6])
    logits += 1.2 * ((x[:, 7] > 0.5) & (x[:, 8] < 0)) + 0.8 * (x[:, 12] == 2) * np.tanh(2 * x[:, 9] * x[:, 10])
    logits += random.normal(scale=0.6, size=SETS)[sets] + random.normal(scale=0.15, size=SETS)[sets] * x[:, 1]
    table = pd.DataFrame(x, columns=[f"x{place}" for place in range(FEATURES)]).assign(set=sets)
    return table, (random.random(rows) < expit(logits)).astype(int), expit(logits)


def show(name: str, labels: np.ndarray, chances: np.ndarray, fitting: float = 0, predicting: float = 0) -> float:
    loss = log_loss(labels, chances)
    spent = f", {fitting:.1f} s to fit and {predicting:.1f} s to predict" if fitting else ""
    print(f"{name}: AUC {roc_auc_score(labels, chances):.4f}, log loss {loss:.4f}{spent}", flush=True)
    return loss


def ours(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> tuple[np.ndarray, float, float]:
    """Fitting includes every set."""
    x, test_x, model = train.drop(columns="set"), test.drop(columns="set"), ParzenTransferClassifier()
    model.fit(x[:2000], y[:2000], sets=train["set"][:2000]).predict(x[:1])  # loads the compiled kernels
    start = time.process_time()
    model.fit(x, y, sets=train["set"]).predict(x[:SETS], sets=np.arange(SETS))
    fitted = time.process_time()
    return model.predict_proba(test_x, sets=test["set"])[:, 1], fitted - start, time.process_time() - fitted


def theirs(
    train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame, test_y: np.ndarray, goal: float
) -> tuple[np.ndarray, float, float]:
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(
        int(sys.argv[2]) if sys.argv[2:] else 1000,
        0.2,
        cat_features=["set"],
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    start = time.process_time()
    model.fit(train, y)
    fitting = time.process_time() - start
    losses = np.array([log_loss(test_y, chances[:, 1]) for chances in model.staged_predict_proba(test, eval_period=50)])
    trees = 50 * (1 + int(np.argmax(losses <= max(goal, losses.min()))))
    print(f"CatBoost's log loss after each 100 iterations: {losses[1::2].round(4)}; it is charged for {trees}")
    start = time.process_time()
    chances = model.predict_proba(test, ntree_end=trees, thread_count=1)[:, 1]
    return chances, fitting * trees / model.tree_count_, time.process_time() - start


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    table, labels, truth = made_up(rows + rows // 5)
    show("The true chances", labels[rows:], truth[rows:])
    mine = ours(table[:rows], labels[:rows], table[rows:])
    my_loss = show("dwpz", labels[rows:], *mine)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"Peak memory {peak:.2f} GB")
    other = theirs(table[:rows], labels[:rows], table[rows:], labels[rows:], my_loss)
    other_loss, ratio = show("CatBoost", labels[rows:], *other), sum(other[1:]) / sum(mine[1:])
    print(f"dwpz is {ratio:.1f} times as fast")
    sys.exit(ratio < 2 or my_loss > other_loss + 1e-3)
