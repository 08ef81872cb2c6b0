"""Items that the model takes to be alike."""

import numpy as np
import polars as pl

from dwpz.serving.tables import stamped, texts_at
from dwpz.store.runs import Run


def similar_table(run: Run, item: int, top: int, allowed: np.ndarray | None) -> pl.DataFrame:
    similarity = run.model.similar(item)
    others = np.arange(len(similarity)) if allowed is None else np.flatnonzero(allowed)
    others = others[(others != item) & (similarity[others] > 0)]
    nearest = others[np.argsort(-similarity[others], kind="stable")[:top]]
    columns = {
        "item": texts_at(run.ids.items, np.full(len(nearest), item)),
        "rank": np.arange(1, len(nearest) + 1),
        "similar": texts_at(run.ids.items, nearest),
        "similarity": similarity[nearest].astype(np.float32),
    }
    return stamped(run, pl.DataFrame(columns))
