"""What a store holds and serves."""

from dataclasses import asdict
from typing import Any

from dwpz.errors import StoreError
from dwpz.store.history import published_runs
from dwpz.store.nights import list_nights
from dwpz.store.pointer import read_pointer
from dwpz.store.records.layout import split
from dwpz.store.runs import Run, run_path
from dwpz.store.snapshots import forgotten_count
from dwpz.store.store import FORMAT, RUNS, Location, Store
from dwpz.store.verdicts import Verdict, served_verdicts


def status(store: Location) -> dict[str, Any]:
    """Describe a store's runs, the nights of data that it has taken in, and what the gate measured on them.

    Parameters
    ----------
    store : path or URL
        The store.

    Returns
    -------
    dict
        What `dwpz status --json` prints. `runs` has each run's settings, counts, metrics and timings, the newest
        first. `nights` has each ingest, refused ones too, and `live` the gate's figures, both with the oldest first.

    Examples
    --------
    >>> dwpz.status("store")["runs"][0]["state"]
    'served'
    """
    opened = Store.open(store)
    pointer, published = read_pointer(opened), published_runs(opened)
    others = [run_id for run_id in opened.children(RUNS) if run_id not in published]
    states = dict.fromkeys(published, "kept") | {pointer.run: "served"}
    return {
        "store": opened.location,
        "format": FORMAT,
        "served": pointer.run,
        "snapshot": pointer.snapshot,
        "forgotten": forgotten_count(opened),
        "runs": [
            _described(opened, run_id, states.get(run_id))
            for run_id in [*others, *reversed(published)]
            if run_id in published or opened.has(run_path(run_id, "plan"))
        ],
        "nights": _nights(opened),
        "live": [_figures(verdict) for verdict in served_verdicts(opened)],
    }


def _described(store: Store, run_id: str, state: str | None) -> dict[str, Any]:
    try:
        run = Run.open(store, run_id)
        about = {"run": run_id, "state": state or "unpublished", "snapshot": run.plan.snapshot}
        plan = {"version": run.plan.version, "parent": run.plan.parent, "settings": asdict(run.plan.settings)}
        plan["blocks"] = run.plan.blocks
        if state is None and not store.has(run.path("manifest")):
            done = sum(store.has(run.path(f"blocks/{block}")) for block in store.children(run.path("blocks")))
            return {**about, **plan, "state": "unfinished", "blocks_done": done}
        results = {name: part for name, part in split(run.manifest, {}).items() if name != "plan"}
        return {**about, **plan, **results}
    except StoreError:
        return {"run": run_id, "state": "damaged"}


def _nights(store: Store) -> list[dict[str, Any]]:
    try:
        return list_nights(store)
    except StoreError:  # the runs are still worth showing, and `verify` names the damage
        return []


def _figures(verdict: Verdict) -> dict[str, Any]:
    about = {name: getattr(verdict, name) for name in ("run", "time", "arrived", "rewritten", "forced")}
    return about | {"nights": list(verdict.nights), "doubts": list(verdict.doubts), "metrics": verdict.metrics}
