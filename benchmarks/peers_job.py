"""One peer's whole job, for peers.py to time: python benchmarks/peers_job.py PEER OUTPUT RATINGS [--items FILE]

Files are read by dwpz's reader, so every entrant takes the same formats at the same cost.
"""

from collections.abc import Iterator

import click
import numpy as np
import polars as pl
from peers_models import PEERS, Inputs, Scorer

from dwpz.data.build import build_snapshot
from dwpz.data.ids import text_series
from dwpz.numerics.rows import Rows

TOP = 10
CELLS_AT_ONCE = 8_000_000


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
@click.option("--like-at", type=float, help="Leave it out for clicks.")
def main(name: str, output: str, ratings: str, items: str | None, like_at: float | None) -> None:
    peer = PEERS[name]
    snapshot = build_snapshot(ratings, items if peer.takes_content else None)
    scorer, seen = peer.fit(Inputs(snapshot, like_at), *peer.settings[0]), snapshot.data.ratings
    blocks = scored_blocks(scorer, np.arange(len(seen)), seen.width)
    lists = Rows.stack([best_unseen(scores, seen.take(users)) for users, scores in blocks])
    table = {
        "user": text_series(snapshot.ids.users).gather(lists.owners),
        "item": text_series(snapshot.ids.items).gather(lists.columns),
        "score": lists.values,
    }
    pl.DataFrame(table).write_csv(output)


if __name__ == "__main__":
    main()
