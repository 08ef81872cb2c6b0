"""The tasks that write what all users share. Whatever the store already has, undamaged, is kept."""

from dataclasses import replace
from typing import Any, cast

from dwpz.data.features.encoding import Basis, encode, learn_and_encode
from dwpz.data.log import KeyRange
from dwpz.models.base import Context, Parent, Reduction, Step
from dwpz.numerics.keys import find, find_sorted
from dwpz.pipeline.cluster.tasks import Future, Tasks
from dwpz.store.recommender_runs import Members, RecommenderRun
from dwpz.store.runs import run_path


def prepare(tasks: Tasks, run: RecommenderRun) -> None:
    """Write the plan, the items' content and the panel's members, then the model's steps."""
    store, steps = run.store, run.steps
    if not store.intact(run.path("plan")):
        store.write(run.path("plan"), run.plan)
    inputs = [tasks.submit("prepare-content", _write_content, run), tasks.submit("prepare-panel", _write_sources, run)]
    futures: dict[str, Future] = {}
    for name in _unfinished(run):
        step, after = steps[name], [*inputs, *(futures[need] for need in steps[name].needs if need in futures)]
        if isinstance(step, Step):
            futures[name] = tasks.submit(f"prepare-{name}", _write_step, run, name, after=after)
        else:
            futures[name] = _submit_reduction(tasks, run, name, after)
    tasks.wait([*inputs, *futures.values()])
    for name in (name for name, step in steps.items() if step.scratch):
        store.remove(run.path(f"shared/{name}"))


def _unfinished(run: RecommenderRun) -> list[str]:
    """In the model's order. A scratch step counts only if an unfinished one needs it."""
    found, needed = [], set[str]()
    for name, step in reversed(run.steps.items()):
        if (not step.scratch or name in needed) and not run.store.intact(run.path(f"shared/{name}")):
            found.append(name)
            needed |= _ancestors(run, name)
    return found[::-1]


def _ancestors(run: RecommenderRun, name: str) -> set[str]:
    return {earlier for need in run.steps[name].needs for earlier in (need, *_ancestors(run, need))}


def _write_content(run: RecommenderRun) -> None:
    store, plan = run.store, run.plan
    if store.intact(run.path("basis")) and store.intact(run.path("content")):
        return
    columns, items = run.log.item_columns, run.log.summary.items
    if plan.parent is None:
        basis, content = learn_and_encode(columns, items, topics=plan.settings.model == "paper")
    else:
        basis = store.read(run_path(plan.parent, "basis"), Basis)
        content = encode(basis, columns, items)
    store.write(run.path("basis"), basis)
    store.write(run.path("content"), content, cache=True)


def _write_sources(run: RecommenderRun) -> None:
    if not run.store.intact(run.path("sources")):
        run.store.write(run.path("sources"), Members(run.panel.ids, run.panel.people.keys), cache=True)


def _context(run: RecommenderRun) -> Context:
    if run.plan.parent is None:
        return run.context
    parent = RecommenderRun.open(run.store, run.plan.parent)
    items = find(parent.log.catalogue.keys, run.log.catalogue.keys)
    panel_rows = find_sorted(parent.sources.keys, run.sources.keys)
    return replace(run.context, parent=Parent(parent.shared, parent.log.summary, items, panel_rows))


def _write_step(run: RecommenderRun, name: str) -> None:
    run.store.write(run.path(f"shared/{name}"), cast(Step, run.steps[name]).compute(_context(run)), cache=True)


def _submit_reduction(tasks: Tasks, run: RecommenderRun, name: str, after: list[Future]) -> Future:
    parts = tasks.map(f"prepare-{name}-map", _map, range(run.log.partitions), run, name, after=after)
    total = tasks.reduce(f"prepare-{name}", _combine, parts, run, name)
    return tasks.submit(f"prepare-{name}", _write_reduction, run, name, total)


def _map(run: RecommenderRun, name: str, partition: int) -> Any:
    people = run.users_in(KeyRange.part(partition, run.log.partitions)).people
    return cast(Reduction, run.steps[name]).map(_context(run), people)


def _combine(run: RecommenderRun, name: str, *parts: Any) -> Any:
    return cast(Reduction, run.steps[name]).combine(_context(run), parts)


def _write_reduction(run: RecommenderRun, name: str, total: Any) -> None:
    result = cast(Reduction, run.steps[name]).finish(_context(run), total)
    run.store.write(run.path(f"shared/{name}"), result, cache=True)
