"""What `paper` loses by ranking candidates only: python benchmarks/paper_lists.py STORE, after a `paper` fit."""

import sys

import numpy as np

from dwpz.model.paper.reach import Reaches
from dwpz.model.rows import Rows
from dwpz.store.runs import Run
from dwpz.store.store import Store

SAMPLE, TOP = 100, 10


def recall(run: Run) -> float:
    """The share of the stored top ten that scoring the whole catalogue also puts there, ties included."""
    users = np.random.default_rng(0).permutation(len(run.data.ratings))[:SAMPLE]
    people, lists, items = run.data.people(users), run.lists_of(users).scores, np.arange(run.data.ratings.width)
    asked = Rows.stack([Rows.from_lengths(np.array([len(items)]), items, 0 * items, len(items))] * len(users))
    p_like = run.model.predict(people, run.fits_of(users), asked).reshape(len(users), -1)
    found = []
    for person, reach in enumerate(Reaches(run.context).of(people)):
        scores = np.delete(p_like[person] * reach.of(items), people.histories.columns[people.histories.span(person)])
        if len(scores) >= TOP:
            found.append(lists.values[lists.span(person)][:TOP] >= np.float32(np.sort(scores)[-TOP]))
    return float(np.mean(found))


if __name__ == "__main__":
    print(f"Recall of the top {TOP}: {recall(Run.published(Store.open(sys.argv[1]))):.3f}")
