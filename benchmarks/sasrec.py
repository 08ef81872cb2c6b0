"""The time that SASRec takes to train on a log, beside dwpz's whole job on the same file.

    python benchmarks/sasrec.py EVENTS.csv --dwpz .venv/bin/dwpz

The file has the columns user, item and time. RecTools needs an older NumPy than dwpz does, so run this in an
environment of its own, with `pip install "rectools[torch]"`. A few epochs are timed and scaled to `--epochs`, and
SASRec is let off making lists. Its sizes are those that Kang and McAuley (2018) used for MovieLens 1M.
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import ClassVar

import pandas as pd
from pytorch_lightning import Callback, Trainer
from rectools.dataset import Dataset
from rectools.models import SASRecModel


class Stopwatch(Callback):
    seconds: ClassVar[list[float]] = []  # RecTools trains with a copy of each callback

    def on_train_epoch_start(self, *_: object) -> None:
        self._started = time.perf_counter()

    def on_train_epoch_end(self, *_: object) -> None:
        self.seconds.append(time.perf_counter() - self._started)


def epoch_seconds(events: Path, epochs: int) -> float:
    table = pd.read_csv(events).rename(columns={"user": "user_id", "item": "item_id"})
    table = table.assign(datetime=pd.to_datetime(table["time"], unit="s"), weight=1.0)
    stopwatch, quiet = Stopwatch(), {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    SASRecModel(
        n_blocks=2,
        n_heads=1,
        n_factors=50,
        session_max_len=200,
        batch_size=128,
        loss="softmax",
        get_trainer_func=lambda: Trainer(max_epochs=epochs, callbacks=[stopwatch], **quiet),
    ).fit(Dataset.construct(table[["user_id", "item_id", "weight", "datetime"]]))
    return min(stopwatch.seconds)


def dwpz_seconds(command: Path, events: Path) -> float:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        started = time.perf_counter()
        for arguments in (["ingest", events, "--store", "s"], ["fit", "s"], ["recommend", "s", "-o", "top.csv"]):
            subprocess.run([command, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("events", type=lambda name: Path(name).absolute())
    parser.add_argument("--dwpz", type=lambda name: Path(name).absolute(), required=True)
    parser.add_argument("--timed", type=int, default=2, help="Epochs to time. The fastest counts.")
    parser.add_argument("--epochs", type=int, default=100, help="Epochs that a whole training takes.")
    given = parser.parse_args()
    ours, epoch = dwpz_seconds(given.dwpz, given.events), epoch_seconds(given.events, given.timed)
    print(f"dwpz {ours:.1f} s; SASRec {epoch:.1f} s an epoch, so {epoch * given.epochs / ours:.0f} times as long")
