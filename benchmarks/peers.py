"""dwpz, with its defaults, beside the recommenders that you might use instead: accuracy, then time.

    pip install myfm lightfm-next scikit-surprise implicit
    python benchmarks/peers.py RATINGS [--items FILE] [--like-at RATING]

Accuracy is a mean over users, on the splits of `dwpz evaluate`. It favours the peers: each figure is the best of a
few settings on the hidden ratings, and log loss is taken after a logistic curve is fitted to those same ratings.
Peers that take no content sit out the cold split, whose lists hold only the new items.

Time is of whole processes, from the files to everyone's top ten, with all cores. dwpz's is its second run, since the
first may compile kernels.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import click
import numpy as np
from commands import COMMAND, seconds
from peers_job import TOP, best_unseen, ingested, scored_blocks
from peers_models import PEERS, Inputs, Scorer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import dwpz
from dwpz.data.log import KeyRange
from dwpz.errors import DwpzError
from dwpz.evaluation.answers import Relevance
from dwpz.evaluation.metrics import Tally, score_lists, score_order, score_probabilities
from dwpz.evaluation.splits import Protocol
from dwpz.models.threshold import choose_like_at
from dwpz.numerics.rows import Rows
from dwpz.pipeline.cluster.session import open_tasks
from dwpz.pipeline.evaluate.protocols import choose_split
from dwpz.store.log import EventLog

SPLITS: tuple[Protocol, ...] = ("warm", "few", "cold")
BEST_OF = {"auc": max, "log_loss": min, "ndcg": max}


class PeerTest:
    """One of `evaluate`'s splits, in memory."""

    def __init__(self, log: EventLog, protocol: Protocol, like_at: float | None) -> None:
        with open_tasks(None, "inline") as tasks:
            users, hidden = choose_split(tasks, log, protocol, 0, None, None).divide(log, KeyRange())
        answers = Relevance(like_at, repeats=False).answers(users.people, hidden)
        self.inputs, self._rated = Inputs(users.people.histories, log.item_columns, like_at), like_at is not None
        self._users = np.flatnonzero(answers.lengths)
        self._answers, self._seen = answers.take(self._users), users.people.barred(repeats=False).take(self._users)
        self._allowed = (
            np.isin(np.arange(answers.width), answers.columns) if protocol == "cold" else log.catalogue.available
        )

    def score(self, scorer: Scorer) -> Tally:
        answers, by_pair, lists = self._answers, [], []
        for places, scores in scored_blocks(scorer, self._users, answers.width):
            asked = answers.take(places)
            by_pair.append(scores[asked.owners, asked.columns])
            lists.append(best_unseen(scores, self._seen.take(places), self._allowed))
        tally = score_lists(answers, Rows.stack(lists), TOP)
        if not self._rated:
            return tally
        scores = np.concatenate(by_pair).astype(np.float64)
        inputs = scale(scores)[:, None]
        curve = LogisticRegression(C=1e6).fit(inputs, answers.values, 1 / answers.lengths[answers.owners])
        return tally | score_probabilities(answers, curve.predict_proba(inputs)[:, 1]) | score_order(answers, scores)


def entrants(
    store: str, log: EventLog, split: Protocol, like_at: float | None, names: Sequence[str]
) -> Iterator[tuple[str, dict[str, float]]]:
    """Each system, with its best figure for each metric."""
    found, test = dwpz.evaluate(store, split, like_at=like_at, top=TOP), PeerTest(log, split, like_at)
    yield "dwpz", found["learned"]
    for name, peer in PEERS.items():
        if name in names and (peer.takes_content or split != "cold"):
            try:
                with redirect_stderr(StringIO()):  # myFM's progress bar cannot be turned off
                    tallies = [test.score(peer.fit(test.inputs, *settings)).metrics for settings in peer.settings]
            except MemoryError as error:
                click.echo(f"{name} is left out: {error}.", err=True)
            else:
                metrics = BEST_OF.keys() & tallies[0].keys()
                yield name, {one: BEST_OF[one](np.nanmean(tally[one]) for tally in tallies) for one in metrics}
    yield from ((name.replace("_", " "), found[name]) for name in ("item_average", "popularity") if name in found)


def print_accuracy(store: str, log: EventLog, like_at: float | None, names: Sequence[str], skip: Sequence[str]) -> None:
    if splits := [split for split in SPLITS if split not in skip and (log.item_columns or split != "cold")]:
        print("\n| Split | System | AUC | Log loss | NDCG@10 |\n|---|---|--:|--:|--:|")
    for split in splits:
        for name, figures in entrants(store, log, split, like_at, names):
            cells = (f"{figures[metric]:.4f}" if metric in figures else "" for metric in BEST_OF)
            print(f"| {split} | {name} | {' | '.join(cells)} |", flush=True)


def run_all(*commands: list[str]) -> None:
    for command in commands:
        subprocess.run(command, check=True, capture_output=True, text=True)


def print_times(files: list[str], like_at: float | None, names: Sequence[str]) -> None:
    threshold = [] if like_at is None else [f"--like-at={like_at}"]
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/top.csv"
        for store in (f"{folder}/first", f"{folder}/second"):
            job = ["ingest", *files, "--store", store], ["fit", store, *threshold], ["recommend", store, "-o", output]
            ours = seconds(partial(run_all, *([*COMMAND, *arguments] for arguments in job)))
        print(f"\n| System | Seconds on {os.cpu_count()} cores | Times as long as dwpz |\n|---|--:|--:|")
        print(f"| dwpz | {ours:.1f} | 1.00 |", flush=True)
        for name in names:
            command = [sys.executable, str(Path(__file__).with_name("peers_job.py")), name, output, *files, *threshold]
            try:
                theirs = seconds(partial(run_all, command))
            except subprocess.CalledProcessError as error:
                click.echo(f"{name} failed with {error.returncode}: {error.stderr[-300:]}", err=True)
            else:
                print(f"| {name} | {theirs:.1f} | {theirs / ours:.2f} |", flush=True)


@click.command(help=__doc__)
@click.argument("ratings")
@click.option("--items", help="A table of the items' content.")
@click.option("--like-at", type=float, help="The lowest like. The default comes from the data.")
@click.option("--peer", "names", type=click.Choice(list(PEERS)), multiple=True, default=list(PEERS), help="Repeatable.")
@click.option("--skip", type=click.Choice([*SPLITS, "time"]), multiple=True, help="Repeatable.")
def main(ratings: str, items: str | None, like_at: float | None, names: Sequence[str], skip: Sequence[str]) -> None:
    try:
        with tempfile.TemporaryDirectory() as store:
            log = ingested(ratings, items, store)
            if log.summary.scale:
                like_at = choose_like_at(log.users(KeyRange()).people.histories.values, log.summary.scale, like_at)
            names = [name for name in names if like_at is not None or not PEERS[name].needs_ratings]
            print(f"{log.summary.events:,} events" + ("" if like_at is None else f", liked from {like_at:g}"))
            print_accuracy(store, log, like_at, names, skip)
    except DwpzError as error:
        raise click.ClickException(str(error)) from error
    if "time" not in skip:
        print_times([ratings, *(["--items", items] if items else [])], like_at, names)


if __name__ == "__main__":
    main()
