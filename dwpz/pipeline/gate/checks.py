"""Keeps a bad run from replacing a good one."""

import logging
from dataclasses import dataclass

from dwpz.errors import GateError
from dwpz.pipeline.cluster.session import Session
from dwpz.store.runs import Run
from dwpz.store.store import Store

logger = logging.getLogger(__name__)

_MOST_FAILED = 0.05


class SuspectData(GateError):
    """A refusal that is the data's fault."""


@dataclass
class Gate:
    store: Store
    served: Run | None
    max_shrink: float
    max_drop: float
    force: bool

    def check_data(self, session: Session, snapshot_id: str) -> None:
        """Before any fitting."""

    def check_run(self, run: Run) -> None:
        """Before publishing."""
        failed, refitted = run.manifest.counts["failed"], run.manifest.counts["refitted"]
        if failed > max(1, _MOST_FAILED * refitted) and not self.force:
            raise GateError(f"Nothing was published, because the fits of {failed:,} of {refitted:,} users failed.")

    def record(self, run: Run) -> None:
        """After publishing."""
