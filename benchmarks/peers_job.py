"""One peer's whole job, for peers.py to time: python benchmarks/peers_job.py PEER OUTPUT RATINGS [--items FILE]

Files are read by `dwpz.ingest`, so every entrant takes the same formats at the same cost.
"""

import tempfile
from collections.abc import Iterator

import click
import numpy as np
import polars as pl
from peers_models import PEERS, Inputs, Scorer

import dwpz
from dwpz.data.ids import text_series
from dwpz.data.log import KeyRange
from dwpz.numerics.rows import Rows
from dwpz.store.log import EventLog
from dwpz.store.pointer import read_pointer
from dwpz.store.store import Store

TOP = 10
CELLS_AT_ONCE = 8_000_000


def ingested(ratings: str, items: str | None, store: str) -> EventLog:
    dwpz.ingest(ratings, items, store=store)
    opened = Store.open(store)
    return EventLog(opened, str(read_pointer(opened).snapshot))


def scored_blocks(scorer: Scorer, users: np.ndarray, items: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some places in `users`, and those users' scores for every item."""
    for places in np.array_split(np.arange(len(users)), min(len(users), 1 + len(users) * items // CELLS_AT_ONCE)):
        yield places, np.asarray(scorer(users[places]))


def best_unseen(scores: np.ndarray, seen: Rows, allowed: np.ndarray | None = None) -> Rows:
    """Overwrites the scores of items that do not qualify."""
    scores[seen.owners, seen.columns] = -np.inf
    if allowed is not None:
        scores[:, ~allowed] = -np.inf
    top, rows = min(TOP, seen.width), np.arange(len(scores))[:, None]
    best = np.argpartition(scores, -top, axis=1)[:, -top:]
    best = best[rows, np.argsort(-scores[rows, best], axis=1)]
    lists = Rows.from_lengths(np.full(len(scores), top), best.ravel(), scores[rows, best].ravel(), seen.width)
    return lists.keep(np.isfinite(lists.values))


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(PEERS)))
@click.argument("output")
@click.argument("ratings")
@click.option("--items")
@click.option("--like-at", type=float, help="Leave it out for events without ratings.")
def main(name: str, output: str, ratings: str, items: str | None, like_at: float | None) -> None:
    peer = PEERS[name]
    with tempfile.TemporaryDirectory() as store:
        log = ingested(ratings, items if peer.takes_content else None, store)
        users, item_ids, columns = log.users(KeyRange()), log.catalogue.ids, log.item_columns
    seen = users.people.histories
    scorer = peer.fit(Inputs(seen, columns, like_at), *peer.settings[0])
    blocks = scored_blocks(scorer, np.arange(len(seen)), seen.width)
    lists = Rows.stack([best_unseen(scores, seen.take(rows)) for rows, scores in blocks])
    table = {
        "user": text_series(users.ids).gather(lists.owners),
        "item": text_series(item_ids).gather(lists.columns),
        "score": lists.values,
    }
    pl.DataFrame(table).write_csv(output)


if __name__ == "__main__":
    main()
