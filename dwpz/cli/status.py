"""dwpz status"""

from collections.abc import Iterator
from typing import Any

import click

from dwpz.cli.json_option import echo_json, json_option
from dwpz.text import printable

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
    """Show the runs in STORE, with their settings, metrics and timings."""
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
    for run in found["runs"]:
        yield ""
        yield f"Run {run['run']}: {_NOTES[run['state']].format(**run)}"
        for name in ("finished", "snapshot", "parent", "settings", "counts", "metrics", "seconds"):
            if run.get(name):
                yield f"  {name:<9} {_text(run[name])}"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text(part)}" for name, part in value.items() if part not in (None, ()))
    if isinstance(value, float):
        return f"{round(value, 3):g}"
    return f"{value:,}" if type(value) is int else str(value)
