"""dwpz status"""

from collections.abc import Iterator
from typing import Any

import click

from dwpz.cli.json_option import echo_json, json_option
from dwpz.text import printable

_SHOWN = 7
_NOTES = {
    "served": "served now",
    "kept": "kept for rollback",
    "unpublished": "finished, not published",
    "unfinished": "{blocks_done} of {blocks} blocks done; running, or resumed by the same command",
    "damaged": "damaged; run `dwpz verify`",
}


@click.command("status")
@click.argument("store")
@json_option
def command(store: str, as_json: bool) -> None:
    """Show the runs in STORE, its latest nights of data, and what the gate measured on them."""
    from dwpz import status

    found = status(store)
    if as_json:
        echo_json(found)
    else:
        for line in _lines(found):
            click.echo(printable(line))


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield f"Store {found['store']}, format {found['format']}"
    served: dict[str, Any] = next((run for run in found["runs"] if run["run"] == found["served"]), {})
    if found["snapshot"] is None:
        yield "No data yet: run `dwpz ingest`."
    elif found["snapshot"] != served.get("snapshot"):
        yield f"The latest data (snapshot {found['snapshot']}) is not served yet: run `dwpz fit`."
    if found["forgotten"]:
        yield f"Forgotten users: {found['forgotten']:,}"
    yield from _nights(found["nights"], found["store"])
    yield from _live(found["live"])
    for run in found["runs"]:
        yield ""
        yield f"Run {run['run']}: {_NOTES[run['state']].format(**run)}"
        for name in ("finished", "snapshot", "parent", "settings", "counts", "metrics", "seconds"):
            if run.get(name):
                yield f"  {name:<9} {_text(run[name])}"


def _nights(nights: list[dict[str, Any]], store: str) -> Iterator[str]:
    """The latest, and all that wait for a decision."""
    shown = [night for night in nights if night in nights[-_SHOWN:] or night["state"] != "published"]
    if shown:
        yield ""
    for night in shown:
        yield (
            f"Night {night['night']}: {night['state']}; {night['mode']} of {night['rows']:,} rows "
            f"({night['new']:,} new) from {night['source']}, {_minute(night['arrived'])}"
        )
        if night["state"] == "refused":
            yield f"  Because {night['reason']}."
            yield f"  Run `dwpz admit {store} {night['night']}` to use it, or `dwpz drop {store} {night['night']}`."


def _live(verdicts: list[dict[str, Any]]) -> Iterator[str]:
    from dwpz.evaluation.signals import LIVE

    shown = [verdict for verdict in verdicts if verdict["arrived"] or verdict["rewritten"]][-_SHOWN:]
    if shown:
        yield ""
        yield "Live figures: each night's new events, against the run that was served when they came"
    for verdict in shown:
        metrics = verdict["metrics"]
        parts = [f"{verdict['arrived']:,} new", f"{verdict['rewritten']:.1%} rewritten"]
        parts += [f"{LIVE[name].name} {metrics[name]:.3f}" for name in LIVE if name in metrics]
        note = " (forced)" if verdict["forced"] else " (doubtful)" if verdict["doubts"] else ""
        label = f"Night {', '.join(map(str, verdict['nights']))}" if verdict["nights"] else _minute(verdict["time"])
        yield f"  {label}: {', '.join(parts)}{note}"


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(part)}" for name, part in value.items() if part not in (None, ()))
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return f"{value:,}" if type(value) is int else str(value)
