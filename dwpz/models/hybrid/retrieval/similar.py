"""The items most like an item, by who has them and by their content. The cost is bounded for each item."""

import numpy as np

from dwpz.models.hybrid.retrieval.content import overlaps
from dwpz.models.hybrid.retrieval.factors import cosines
from dwpz.models.hybrid.retrieval.retriever import Retriever
from dwpz.models.hybrid.retrieval.search import WINDOWS, TableQuery, search, table_sums
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_DOUBT = 10  # users: with as many, an item's audience counts as much as its content
_AUDIENCE_WEIGHT = 2


def similarities(retriever: Retriever, items: np.ndarray, count: int, allowed: np.ndarray | None) -> Rows:
    """These items by the catalogue: a similarity from 0 to 1 for `count` candidates each, in no order."""
    each = Rows.from_lengths(np.ones(len(items), np.int64), items, np.ones(len(items)), retriever.width)
    weights, vectors = np.ones((WINDOWS, len(items)), np.float32), retriever.factors.vectors
    names = ("content",) if retriever.sharing == "own" else ("cooccurrence", "content")
    terms = []
    for table in (retriever.tables[name] for name in names if name in retriever.tables):
        rows = table.take(items)
        terms.append((each.with_values(1 / (row_sums(rows, rows.values) + 1e-9)), table))
    shares = np.float32(1e-6) * retriever.demand["strength"][None]
    order = np.argsort(-shares, kind="stable").astype(np.int32)
    found = search(terms, shares, order, np.zeros(len(items), np.intp), allowed, (each, each), count)

    together = table_sums(TableQuery(retriever.tables["cooccurrence"], each, weights), found)[0][0]
    peaks = np.zeros(len(items), np.float32)
    rows = retriever.tables["cooccurrence"].take(items)
    np.maximum.at(peaks, rows.owners, rows.values)
    audience = (cosines(each, weights[:1], found, vectors)[0].clip(0, 1) + together / (peaks[found.owners] + 1e-20)) / 2
    users = np.minimum(
        retriever.popularity["people"][found.columns], retriever.popularity["people"][items][found.owners]
    )
    trust = users / (users + _DOUBT) * (retriever.sharing != "own")
    if not retriever.content.vectors.width:
        return found.with_values(audience * np.sqrt(trust))
    content = overlaps(each, weights[:2], found, retriever.content.vectors)[0].clip(0, 1)
    return found.with_values((_AUDIENCE_WEIGHT * trust * audience + content) / (_AUDIENCE_WEIGHT * trust + 1))
