"""Keeps bad data and bad runs from replacing good ones."""

import hashlib
import logging
from dataclasses import replace

from dwpz.errors import GateError, StoreError
from dwpz.evaluation.signals import HELD_OUT, LIVE
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.gate.evidence import Evidence, measure_night
from dwpz.pipeline.gate.figures import pooled
from dwpz.pipeline.gate.judging import REFUSED, holdout_shortfall, live_shortfalls
from dwpz.pipeline.gate.nights import Change, SuspectData, unjudged_changes
from dwpz.store.log import EventLog
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.pointer import read_pointer
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Store
from dwpz.store.verdicts import Figure, Verdict, save_verdicts, verdicts_until

logger = logging.getLogger(__name__)

_MOST_FAILED = 0.05
_REWRITING_NIGHTS = 3
_LEAST_REWRITTEN = 0.05  # returns and second thoughts rewrite a little of any log
_INLINE_EVENTS = 2_000_000


class Gate:
    """A fit calls `check_data` before fitting, `check_run` before publishing, and `record` afterwards."""

    def __init__(self, store: Store, served: Run | None, max_shrink: float, max_drop: float, force: bool) -> None:
        self.store, self.served = store, served
        self._max_shrink, self._max_drop, self._force = max_shrink, max_drop, force
        self._history = verdicts_until(store, served.plan.run) if served else []
        if served and not (self._history and self._history[-1].run == served.plan.run):
            self._history.append(_verdict(served.manifest, []))  # it was migrated, or its job was killed just then
        self._tonight: dict[Change, Verdict] = {}
        pointer = read_pointer(store)
        self._vouched, self._forced = bool(pointer.vouched), any(night.admitted for night in pointer.pending)

    def check_data(self, session: Session, snapshot_id: str) -> None:
        if self.served is None:
            return
        for change in unjudged_changes(self.store, self.served.plan.snapshot, snapshot_id):
            evidence = self._measure(session, self.served, change)
            earlier = [*self._comparable(self.served.plan), *self._tonight.values()]
            promised = [night.figures["holdout_auc"] for night in earlier if "holdout_auc" in night.figures]
            expected = ({"live_auc": promised[-1]} if promised else {}) | evidence.expected
            night = Verdict("", "", "", evidence.arrived, evidence.rewritten, evidence.figures, expected)
            shortfalls = live_shortfalls([*earlier, night]) if self._max_drop < 1 else []
            self._tonight[change] = replace(night, doubts=tuple(each.signal for each in shortfalls))
            reason = self._shrinkage(evidence) or self._rewriting([*earlier, night]) or evidence.content_loss
            if reason is None and shortfalls and shortfalls[0].errors >= REFUSED:
                reason = f"the new data does not look like the old: {shortfalls[0]}"
            if reason:
                self._refuse(reason, change.night)
            elif shortfalls:
                logger.warning("The new data looks odd, but is too little to refuse: %s.", shortfalls[0])

    def check_run(self, run: Run) -> None:
        failed, refitted = run.manifest.counts["failed"], run.manifest.counts["refitted"]
        if failed > max(1, _MOST_FAILED * refitted):
            self._refuse(f"the fits of {failed:,} of {refitted:,} users failed", datas_fault=False)
        earlier = self._comparable(run.plan)
        if not (shortfall := holdout_shortfall(earlier, _held_out(run.manifest), self._max_drop)):
            return
        suspects = sorted(self._tonight.items(), key=lambda each: (len(each[1].doubts), each[1].arrived))
        # Refusing a sound night would not remove the doubtful ones that were published before it.
        inherited = any(night.doubts for night in earlier[-7:]) and not any(night.doubts for _, night in suspects)
        if self._vouched or inherited or self._max_drop >= 1:
            logger.warning("Publishing, though %s. `dwpz status` lists the nights.", shortfall)
        else:
            self._refuse(str(shortfall), suspects[-1][0].night if suspects else None)

    def record(self, run: Run) -> None:
        if self.served is None or self.served.plan.run != run.plan.run or self._tonight:
            verdict = _verdict(run.manifest, list(self._tonight.values()))
            verdict = replace(verdict, forced=True, doubts=()) if self._forced else verdict
            save_verdicts(self.store, [*self._history, verdict])

    def _measure(self, session: Session, served: Run, change: Change) -> Evidence:
        """Fitting again is the remedy for damage, so damage must not stand in the way."""
        store, task = self.store, load_snapshot(self.store, change.after).task
        try:
            if load_snapshot(store, change.before).task != task or served.plan.task != task:
                return Evidence({}, rewritten=1.0)
            if task == "classifier":
                from dwpz.pipeline.gate.grouped import measure_table

                return measure_table(served, change.before, change.after)
            old, new = EventLog(store, change.before), EventLog(store, change.after)
            tasks = session.tasks(store, "inline" if new.summary.events <= _INLINE_EVENTS else "processes")
            arguments = RecommenderRun(store, served.plan), old, new, self._max_shrink
            evidence: Evidence = tasks.result(tasks.submit("gate-evidence", measure_night, *arguments))
            return evidence
        except StoreError as damage:
            logger.warning("The gate cannot compare the new data with the old: %s", damage)
            if task == "classifier":
                return Evidence({})
            return Evidence(
                {"events": (served.manifest.counts["ratings"], EventLog(store, change.after).summary.events)}
            )

    def _comparable(self, plan: Plan) -> list[Verdict]:
        """The last nights that had these settings, back to one that the user forced through."""
        nights: list[Verdict] = []
        for night in reversed(self._history):
            if night.basis != _basis(plan) or (nights and nights[0].forced):
                break
            nights.insert(0, night)
        return nights

    def _shrinkage(self, evidence: Evidence) -> str | None:
        for name, (before, after) in evidence.sizes.items():
            if after < before and (before - after) / before >= self._max_shrink:
                return (
                    f"the data has {after:,} {name}, {1 - after / before:.0%} fewer than the {before:,} of "
                    "the published run. If the export was cut short, ingest a whole one"
                )
        return None

    def _rewriting(self, nights: list[Verdict]) -> str | None:
        limit, tonight = max(self._max_shrink, _LEAST_REWRITTEN), nights[-1].rewritten
        total = sum(night.rewritten for night in nights[-_REWRITING_NIGHTS:] if not night.forced)
        if limit >= 1 or total < limit or tonight < limit / 4:
            return None
        share = f"{tonight:.0%}" if tonight >= limit else f"over {_REWRITING_NIGHTS} nights, {min(total, 1):.0%}"
        return f"{share} of the stored data was changed or dropped. Check the export's ids, values and times"

    def _refuse(self, reason: str, night: int | None = None, datas_fault: bool = True) -> None:
        if self._force:
            logger.warning("Going on because of --force, though %s.", reason)
            self._forced = True
            return
        stands = "" if self.served is None else f" Run {self.served.plan.run} is still served."
        drop = "" if night is None else f" To take the night out, run `dwpz drop {self.store.location} {night}`."
        message = f"Nothing was published, because {reason}.{stands} To publish anyway, add --force.{drop}"
        raise SuspectData(message, reason, night) if datas_fault else GateError(message)


def _verdict(manifest: Manifest, nights: list[Verdict]) -> Verdict:
    """One for all the nights that a run is the first to see."""
    measured = {name: [night.figures[name] for night in nights if name in night.figures] for name in LIVE}
    return Verdict(
        manifest.plan.run,
        manifest.finished,
        _basis(manifest.plan),
        sum(night.arrived for night in nights),
        sum(night.rewritten for night in nights),
        {name: pooled(figures) for name, figures in measured.items() if figures} | _held_out(manifest),
        nights[0].expected if nights else {},
        tuple(sorted({doubt for night in nights for doubt in night.doubts})),
    )


def _held_out(manifest: Manifest) -> dict[str, Figure]:
    """Soft accuracy stands in where a model holds nothing out. Without ratings it means nothing."""
    metrics, plan = manifest.metrics, manifest.plan
    soft = plan.task == "classifier" or plan.settings.model == "paper"
    names = [name for name in HELD_OUT if f"{name}_error" in metrics and (soft or name != "soft_accuracy")]
    return {name: Figure(metrics[name], metrics[f"{name}_error"]) for name in names}


def _basis(plan: Plan) -> str:
    """Accuracy under other settings measures another thing. A threshold that moved by itself is no excuse."""
    settings = plan.settings
    like_at = settings.like_at if plan.like_at_given else settings.like_at is None
    chosen = replace(settings, like_at=like_at, top=min(settings.top, 10), seed=0)
    return hashlib.sha256(repr((plan.task, plan.version, chosen, sorted(plan.config.items()))).encode()).hexdigest()[
        :12
    ]
