"""Divides a run into blocks of users. Nothing here knows the number of workers, so no result depends on it."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from dwpz.data.log import Log
from dwpz.models.config import configured
from dwpz.models.inputs import LogSummary, ModelName, Settings
from dwpz.models.registry import recommender_class
from dwpz.pipeline.cluster.session import Size
from dwpz.store.manifest import Plan

# Work is counted in events. Ranking the catalogue for one user costs about as much as fitting this many.
_USER_WORK = 100
_BLOCK_WORK = 400_000  # about a second, against some tens of milliseconds to store a block
_THREADED_WORK = {"hybrid": 5_000_000, "paper": 1_000_000}
_FEWEST_BLOCKS = 2


def make_plan(log: Log, settings: Settings, config: Mapping[str, Any] | None = None, given: bool = False) -> Plan:
    """For a full fit. `config` changes some of the model's defaults, and `given` says that a user chose `like_at`."""
    model, summary = recommender_class(settings.model), log.summary
    sizes = configured(model.Config, config or {})
    blocks = max(_FEWEST_BLOCKS, log.partitions, 2 ** math.ceil(math.log2(max(_work(summary) / _BLOCK_WORK, 1))))
    share = min(1.0, sizes.panel_events / max(summary.events, 1))
    as_stored = json.loads(json.dumps(asdict(sizes)))
    plan = Plan("", log.id, "recommender", settings, as_stored, model.version, blocks)
    return identified(replace(plan, like_at_given=given, panel_share=share))


def identified(plan: Plan) -> Plan:
    """The same plan gets the same run id, which is how a job finds the work that it left unfinished."""
    return replace(plan, run=hashlib.sha256(repr(replace(plan, run="")).encode()).hexdigest()[:12])


def job_size(summary: LogSummary, model: ModelName = Settings.model) -> Size:
    """Threads, where starting worker processes would take longer than they save."""
    return "threads" if _work(summary) <= _THREADED_WORK[model] else "processes"


def _work(summary: LogSummary) -> int:
    return summary.events + _USER_WORK * summary.users
