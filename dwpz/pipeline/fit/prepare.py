"""The tasks that write what all users share. Each skips its work if the store already has it, undamaged."""

from dataclasses import replace

from distributed import Client, Future

from dwpz.data.features.encoding import Basis, encode, learn_and_encode
from dwpz.models.base import Parent
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.store.manifest import Changes
from dwpz.store.runs import Run, run_path


def prepare(client: Client, run: Run) -> None:
    """Write the plan, the content, then the model's steps: as many at once as can run, earlier ones first.

    A step is submitted only when a thread is free for it. Dask would queue it on the worker that ran what it needs.
    """
    scratch = [name for name, step in run.steps.items() if step.scratch]
    finished = all(run.store.intact(run.path(f"shared/{name}")) for name in run.steps if name not in scratch)
    waiting = {} if finished else dict(run.steps)
    if not run.store.intact(run.path("plan")):
        run.store.write(run.path("plan"), run.plan)
    tasks = Tasks(client, run)
    tasks.wait([tasks.submit("prepare-content", _write_content)])
    running: dict[Future, str] = {}
    while waiting or running:
        ready = [name for name, step in waiting.items() if {*waiting, *running.values()}.isdisjoint(step.needs)]
        for name in ready[: max(0, tasks.threads() - len(running))]:
            del waiting[name]
            running[tasks.submit(f"prepare-{name}", _write_step, name)] = name
        del running[next(tasks.finished(running))]
    for name in scratch:
        run.store.remove(run.path(f"shared/{name}"))


def _write_content(run: Run) -> None:
    store, plan = run.store, run.plan
    if store.intact(run.path("basis")) and store.intact(run.path("content")):
        return
    columns, items = run.snapshot.columns, run.data.ratings.width
    if plan.parent is None:
        topics = plan.settings.model == "paper" and plan.feedback != "classes"
        basis, content = learn_and_encode(columns, items, topics)
    else:
        basis = store.read(run_path(plan.parent, "basis"), Basis)
        content = encode(basis, columns, items)
    store.write(run.path("basis"), basis)
    store.write(run.path("content"), content, cache=True)


def _write_step(run: Run, name: str) -> None:
    path = run.path(f"shared/{name}")
    if run.store.intact(path):
        return
    context = run.context
    if run.plan.parent is not None:
        changes = run.store.cached(run.path("changes"), Changes)
        parent = Run.open(run.store, run.plan.parent)
        context = replace(context, parent=Parent(parent.shared, changes.users, changes.items))
    run.store.write(path, run.steps[name].compute(context), cache=True)
