"""The tasks that write what all users share. Each skips its work if the store already has it, undamaged."""

from dataclasses import replace

from distributed import Future

from dwpz.batch.tasks import Tasks
from dwpz.data.features import Basis, encode, learn_and_encode
from dwpz.model.contract import Parent
from dwpz.store.manifest import Changes
from dwpz.store.runs import Run, run_path


def submit_preparation(tasks: Tasks) -> list[Future]:
    """Content, then the model's steps. Steps that do not need each other run at once."""
    content = tasks.submit("prepare-content", _write_content)
    steps: dict[str, Future] = {}
    for name, step in tasks.run.steps.items():
        steps[name] = tasks.submit(f"prepare-{name}", _write_step, name, content, *map(steps.__getitem__, step.needs))
    return [content, *steps.values()]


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


def _write_step(run: Run, name: str, *_needed: None) -> None:
    path = run.path(f"shared/{name}")
    if run.store.intact(path):
        return
    context = run.context
    if run.plan.parent is not None:
        changes = run.store.cached(run.path("changes"), Changes)
        parent = Run.open(run.store, run.plan.parent)
        context = replace(context, parent=Parent(parent.shared, changes.users, changes.items))
    run.store.write(path, run.steps[name].compute(context), cache=True)
