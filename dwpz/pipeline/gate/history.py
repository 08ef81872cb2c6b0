"""The history of published nights that the gate compares with, and adds to."""

import hashlib
from dataclasses import replace

from dwpz.evaluation.signals import HELD_OUT, LIVE
from dwpz.pipeline.gate.figures import pooled
from dwpz.store.events.reader import LogReader
from dwpz.store.manifest import Manifest, Plan
from dwpz.store.runs import Run
from dwpz.store.snapshots import load_snapshot
from dwpz.store.verdicts import Figure, Verdict, verdicts_until

_MOSTLY = 0.75


def history_of(served: Run) -> list[Verdict]:
    """A run that was migrated, or whose job was killed as it published, has no verdict and is given one."""
    history = verdicts_until(served.store, served.plan.run)
    return history if history and history[-1].run == served.plan.run else [*history, verdict_of(served.manifest, [])]


def comparable(history: list[Verdict], plan: Plan) -> list[Verdict]:
    """The last nights that had this plan's settings, back to one that the user forced through."""
    nights: list[Verdict] = []
    basis = _basis(plan)
    for night in reversed(history):
        if night.basis != basis or (nights and nights[0].forced):
            break
        nights.insert(0, night)
    return nights


def verdict_of(manifest: Manifest, nights: list[Verdict]) -> Verdict:
    """One for all the nights that a run is the first to see."""
    measured = {name: [night.figures[name] for night in nights if name in night.figures] for name in LIVE}
    return Verdict(
        manifest.plan.run,
        manifest.finished,
        _basis(manifest.plan),
        sum(night.arrived for night in nights),
        sum(night.rewritten for night in nights),
        {name: pooled(figures) for name, figures in measured.items() if figures} | held_out(manifest),
        nights[0].expected if nights else {},
        tuple(sorted({doubt for night in nights for doubt in night.doubts})),
        nights=tuple(number for night in nights for number in night.nights),
    )


def held_out(manifest: Manifest) -> dict[str, Figure]:
    """Soft accuracy stands in where a model holds nothing out. Without ratings it means nothing."""
    metrics, plan = manifest.metrics, manifest.plan
    soft = plan.task == "classifier" or plan.settings.model == "paper"
    names = [name for name in HELD_OUT if f"{name}_error" in metrics and (soft or name != "soft_accuracy")]
    return {name: Figure(metrics[name], metrics[f"{name}_error"]) for name in names}


def flatters_lists(run: Run) -> bool:
    """A migrated total hides its earlier purchases, so a holdout takes a repeat, which is easy, for a discovery."""
    layout = load_snapshot(run.store, run.plan.snapshot).log
    if layout is None or not layout.nights[0].migrated or not LogReader(run.store, layout).has_totals:
        return False
    return layout.nights[0].rows > _MOSTLY * layout.counts.events


def _basis(plan: Plan) -> str:
    """Accuracy under other settings measures another thing. A threshold that moved by itself is no excuse."""
    settings = plan.settings
    like_at = settings.like_at if plan.like_at_given else settings.like_at is None
    chosen = replace(settings, like_at=like_at, top=min(settings.top, 10), seed=0)
    return hashlib.sha256(repr((plan.task, plan.version, chosen, sorted(plan.config.items()))).encode()).hexdigest()[
        :12
    ]
