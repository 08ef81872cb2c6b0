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
from peers_job import TOP, best_unseen, scored_blocks
from peers_models import PEERS, Inputs, Scorer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from dwpz.data.build import build_snapshot
from dwpz.errors import DwpzError
from dwpz.evaluation.metrics import Tally, score_lists, score_order, score_probabilities
from dwpz.evaluation.splits import Protocol
from dwpz.models.inputs import Settings
from dwpz.models.threshold import choose_like_at
from dwpz.numerics.rows import Rows
from dwpz.pipeline.cluster.connection import connect
from dwpz.pipeline.evaluate.baselines import score_baselines
from dwpz.pipeline.evaluate.folds import Trial, trials_of
from dwpz.pipeline.evaluate.runs import refit_and_score
from dwpz.pipeline.fit.planning import is_small
from dwpz.store.lock import writing
from dwpz.store.store import Store

SPLITS = ("warm", "few", "cold")
BEST_OF = {"auc": max, "log_loss": min, "ndcg": max}


def score_dwpz(trial: Trial) -> Tally:
    with tempfile.TemporaryDirectory() as folder:
        store = Store.create(folder)
        with writing(store), connect(store, small=is_small(trial.training.data)) as client:
            return refit_and_score(client, store, trial, ["learned"])["learned"]


def score_peer(trial: Trial, scorer: Scorer) -> Tally:
    exam, answers, by_pair, lists = trial.exam, trial.exam.answers, [], []
    for places, scores in scored_blocks(scorer, exam.users, answers.width):
        asked = answers.take(places)
        by_pair.append(scores[asked.owners, asked.columns])
        lists.append(best_unseen(scores, exam.people(trial.training.data, places).histories, exam.allowed))
    tally = score_lists(answers, Rows.stack(lists), TOP)
    if trial.settings.like_at is None:
        return tally
    scores = np.concatenate(by_pair).astype(np.float64)
    inputs = scale(scores)[:, None]
    curve = LogisticRegression(C=1e6).fit(inputs, answers.values, 1 / answers.lengths[answers.owners])
    return tally | score_probabilities(answers, curve.predict_proba(inputs)[:, 1]) | score_order(answers, scores)


def entrants(trial: Trial, split: Protocol, names: Sequence[str]) -> Iterator[tuple[str, list[Tally]]]:
    """Each system, with a tally for each of its settings."""
    yield "dwpz", [score_dwpz(trial)]
    inputs = Inputs(trial.training, trial.settings.like_at)
    for name, peer in PEERS.items():
        if name in names and (peer.takes_content or split != "cold"):
            try:
                with redirect_stderr(StringIO()):  # myFM's progress bar cannot be turned off
                    tallies = [score_peer(trial, peer.fit(inputs, *settings)) for settings in peer.settings]
            except MemoryError as error:
                click.echo(f"{name} is left out: {error}.", err=True)
            else:
                yield name, tallies
    yield from ((name.replace("_", " "), [tally]) for name, tally in score_baselines(trial).items())


def print_accuracy(trial: Trial, split: Protocol, names: Sequence[str]) -> None:
    for name, tallies in entrants(trial, split, names):
        cells = (
            f"{best(np.nanmean(tally.metrics[metric]) for tally in tallies):.4f}"
            if metric in tallies[0].metrics
            else ""
            for metric, best in BEST_OF.items()
        )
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
        snapshot = build_snapshot(ratings, items)
        like_at = choose_like_at(snapshot.data, like_at)
        names = [name for name in names if like_at is not None or PEERS[name].takes_clicks]
        print(
            f"{len(snapshot.data.ratings.values):,} ratings" + ("" if like_at is None else f", liked from {like_at:g}")
        )
        if splits := [split for split in SPLITS if split not in skip and (snapshot.columns or split != "cold")]:
            print("\n| Split | System | AUC | Log loss | NDCG@10 |\n|---|---|--:|--:|--:|")
        for split in splits:
            print_accuracy(trials_of(snapshot, split, Settings(like_at=like_at, top=TOP))[0], split, names)
    except DwpzError as error:
        raise click.ClickException(str(error)) from error
    if "time" not in skip:
        print_times([ratings, *(["--items", items] if items else [])], like_at, names)


if __name__ == "__main__":
    main()
