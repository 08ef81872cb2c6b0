"""dwpz explain"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.json_option import echo_json, json_option
from dwpz.cli.output import show


@click.command("explain")
@click.argument("store")
@click.argument("user", metavar="[USER]")
@click.argument("item", metavar="ITEM", required=False)
@options.history
@click.option("--top", metavar="N", type=int, help="How many parts of each kind to name.  [default: 5]")
@json_option
def command(store: str, user: str | None, item: str | None, as_json: bool, **choices: Any) -> None:
    """Say what counts for an item in a user's list.

    With --history, USER may be left out. For a grouped table, USER is a set and ITEM is a row.
    Put -- before an id that starts with a dash.
    """
    from dwpz.pipeline.answers import explain
    from dwpz.serving.explanations.reasons import Reasons

    if item is None:
        user, item = None, user
    answer = explain(store, user, item, **choices)
    if as_json:
        echo_json(answer if isinstance(answer, Reasons) else answer.to_dicts())
    elif isinstance(answer, Reasons):
        click.echo(str(answer))
    else:
        show(iter([answer]))
