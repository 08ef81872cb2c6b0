"""Speed and memory of the classifier, on one core.

    python benchmarks/grouped.py [TABLE.csv]

TABLE.csv has the columns `set`, `label` (0 or 1) and numbers; without it the rows are made up, in 29 sets of 510.
The race needs lightgbm. Exits 1 if a goal is missed.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from dwpz import ParzenTransferClassifier

Table = tuple[np.ndarray, np.ndarray, np.ndarray]  # features, labels, sets
TARGET_ROWS = 20


def made_up(rows: int, features: int, sets: int) -> Table:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, features))
    return x, (x[:, 0] + x[:, 1] * x[:, 2] + random.logistic(size=rows) > 1).astype(int), np.arange(rows) % sets


def read(path: str) -> Table:
    table = pl.read_csv(path, infer_schema_length=None).sample(fraction=1, shuffle=True, seed=0)
    sets = np.unique(table["set"].to_numpy(), return_inverse=True)[1]
    return table.drop("set", "label").to_numpy().astype(float), table["label"].to_numpy(), sets


def seconds(work: Callable[[], object]) -> float:
    with threadpool_limits(1):
        start = time.process_time()
        work()
        return time.process_time() - start


def race(x: np.ndarray, y: np.ndarray, sets: np.ndarray) -> bool:
    """Fit and predict for set 0, which keeps twenty rows, against LightGBM on the pooled rows."""
    from lightgbm import LGBMClassifier

    test = (sets == 0) & (np.cumsum(sets == 0) > TARGET_ROWS)
    train, flagged = ~test, np.column_stack([x, sets == 0])

    def ours() -> object:
        return ParzenTransferClassifier(0).fit(x[train], y[train], sets=sets[train]).predict_proba(x[test])

    def theirs() -> object:
        model = LGBMClassifier(learning_rate=0.04, verbose=-1, n_jobs=1)
        return model.fit(flagged[train], y[train], np.where(sets[train] == 0, 10, 1)).predict_proba(flagged[test])

    mine, other = np.median([[seconds(ours), seconds(theirs)] for _ in range(8)][1:], axis=0)
    print(f"{train.sum():,} rows: dwpz {mine:.3f} s, LightGBM {other:.3f} s, {other / mine:.2f} times as fast")
    return mine <= other


def at_scale(rows: int) -> tuple[float, float]:
    """Seconds to fit and predict 1,000 rows, and this process's peak gigabytes."""
    x, y, sets = made_up(rows, 20, 100)
    sets[:TARGET_ROWS] = -1
    model = ParzenTransferClassifier(-1)
    model.fit(x[:500], y[:500], sets=sets[:500]).predict(x[:1])  # loads the compiled kernels
    spent = seconds(lambda: model.fit(x, y, sets=sets).predict_proba(x[:1000]))
    return spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def scaling() -> bool:
    sizes = (250_000, 500_000, 1_000_000)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = list(pool.map(at_scale, sizes))
    for rows, (spent, peak) in zip(sizes, results, strict=True):
        print(f"{rows:,} rows of 20 features: {spent:.1f} s, {peak:.2f} GB")
    return results[-1][1] < 2 and results[-1][0] / results[0][0] < 1.25 * sizes[-1] / sizes[0]


if __name__ == "__main__":
    met = [race(*(read(sys.argv[1]) if sys.argv[1:] else made_up(14_790, 9, 29))), scaling()]
    sys.exit(not all(met))
