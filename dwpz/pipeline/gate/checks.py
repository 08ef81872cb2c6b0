"""Keeps bad data and bad runs from replacing good ones."""

import logging
from dataclasses import replace

from dwpz.errors import GateError, StoreError
from dwpz.pipeline.cluster.session import Session
from dwpz.pipeline.gate.evidence import Evidence, measure_night
from dwpz.pipeline.gate.history import comparable, flatters_lists, held_out, history_of, verdict_of
from dwpz.pipeline.gate.judging import REFUSED, holdout_shortfall, live_shortfalls
from dwpz.pipeline.gate.nights import DataChange, SuspectData, unjudged_changes
from dwpz.store.log import EventLog
from dwpz.store.pointer import read_pointer
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.runs import Run
from dwpz.store.snapshots import load_snapshot
from dwpz.store.store import Store
from dwpz.store.verdicts import Verdict, save_verdicts

logger = logging.getLogger(__name__)

_MOST_FAILED = 0.05
_REWRITING_NIGHTS = 3
_LEAST_REWRITTEN = 0.05  # returns and second thoughts rewrite a little of any log
_HARMLESS = 0.05  # of the log: a sound-looking night that changes less cannot have ruined a fit
_INLINE_EVENTS = 2_000_000


class Gate:
    """A fit calls `check_data` before fitting, `check_run` before publishing, and `record` afterwards."""

    def __init__(self, store: Store, served: Run | None, max_shrink: float, max_drop: float, force: bool) -> None:
        self.store, self.served = store, served
        self._max_shrink, self._max_drop, self._force = max_shrink, max_drop, force
        self._history = history_of(served) if served else []
        self._tonight: list[Verdict] = []
        self._doubts: tuple[str, ...] = ()  # about the new run itself
        pointer = read_pointer(store)
        self._vouched, self._forced = bool(pointer.vouched), any(night.admitted for night in pointer.pending)

    def check_data(self, session: Session, snapshot_id: str) -> None:
        if self.served is None:
            return
        for change in unjudged_changes(self.store, self.served.plan.snapshot, snapshot_id):
            evidence = self._measure(session, self.served, change)
            earlier = [*comparable(self._history, self.served.plan), *self._tonight]
            promised = [night.figures["holdout_auc"] for night in earlier if "holdout_auc" in night.figures]
            expected = ({"live_auc": promised[-1]} if promised else {}) | evidence.expected
            numbers = () if change.night is None else (change.night,)
            night = Verdict(
                "", "", "", evidence.arrived, evidence.rewritten, evidence.figures, expected, nights=numbers
            )
            shortfalls = live_shortfalls([*earlier, night]) if self._max_drop < 1 else []
            self._tonight.append(replace(night, doubts=tuple(each.signal for each in shortfalls)))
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
        earlier = comparable(self._history, run.plan)
        shortfall = holdout_shortfall(earlier, held_out(run.manifest), self._max_drop) if self._max_drop < 1 else None
        if shortfall is None:
            return

        def extent(night: Verdict) -> float:
            return night.arrived / run.manifest.counts["ratings"] + night.rewritten

        suspects = [night for night in self._tonight if night.doubts or extent(night) > _HARMLESS]
        # Refusing a sound night would not remove the earlier ones that no full fit has measured, or that were doubted.
        inherited = self._tonight and (earlier[-1].doubts or shortfall.signal not in earlier[-1].figures)
        if self._vouched or (inherited and not suspects):
            self._doubts = (shortfall.signal,)
            logger.warning("Publishing, though %s. The cause is not tonight's data: see `dwpz status`.", shortfall)
        else:
            worst = max(suspects, key=lambda night: (len(night.doubts), extent(night)), default=None)
            self._refuse(str(shortfall), worst.nights[0] if worst and worst.nights else None)

    def record(self, run: Run) -> None:
        if self.served is None or self.served.plan.run != run.plan.run or self._tonight:
            verdict = verdict_of(run.manifest, self._tonight)
            if flatters_lists(run):
                verdict.figures.pop("holdout_ndcg", None)
            doubts = () if self._forced else (*verdict.doubts, *self._doubts)
            save_verdicts(self.store, [*self._history, replace(verdict, forced=self._forced, doubts=doubts)])

    def _measure(self, session: Session, served: Run, change: DataChange) -> Evidence:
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
