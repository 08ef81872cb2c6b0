"""Which run is served: publishing, rolling back, and the status of a store."""

from dwpz.store.lock import writing
from dwpz.store.pointer import move_pointer, read_pointer
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import snapshot_path
from dwpz.store.store import Store


def publish(store: Store, run_id: str) -> None:
    """Serve a finished run. All of it is on disk before the pointer moves."""
    with writing(store):
        plan = Run.open(store, run_id).manifest.plan
        store.files.flush(run_path(run_id))
        store.files.flush(snapshot_path(plan.snapshot))
        # What was served until now comes next to last, so that a rollback returns to it.
        served = read_pointer(store).run
        history = sorted(published_runs(store), key=lambda earlier: earlier == served)
        move_pointer(store, run=run_id, history=(*(earlier for earlier in history if earlier != run_id), run_id))


def published_runs(store: Store) -> list[str]:
    """The ids of the runs that have been published and are still kept, oldest first."""
    return [run_id for run_id in read_pointer(store).history if store.has(run_path(run_id, "manifest"))]
