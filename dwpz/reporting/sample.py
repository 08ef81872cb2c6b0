"""The users that the page is drawn from: all of them in a small run, and a bounded number in a large one."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.results import Fits
from dwpz.store.runs import Run
from dwpz.store.snapshots import forgotten

MOST_USERS = 20_000


@dataclass(frozen=True)
class Sample:
    users: np.ndarray  # ascending
    fits: Fits
    targets: np.ndarray  # (users,) false for a set that `--target` left unfitted
    present: np.ndarray  # (all users,) false for the forgotten


def sample_of(run: Run) -> Sample:
    """Evenly spaced whole blocks, so that the others need not be read."""
    present = ~forgotten(run.store, run.data.user_keys)
    blocks = run.blocks[:: -(-len(present) // MOST_USERS)]
    users = np.concatenate([run.users_of(block) for block in blocks])
    users = users[present[users]]
    return Sample(users, run.fits_of(users), np.isin(users, run.plan.settings.targets or users), present)
