"""dwpz explain"""

import click

from dwpz.cli.json_option import echo_json, json_option
from dwpz.cli.output import show


@click.command("explain")
@click.argument("store")
@click.argument("user")
@click.argument("item")
@click.option("--top", metavar="N", type=int, default=5, show_default=True, help="How many parts of each kind to name.")
@json_option
def command(store: str, user: str, item: str, top: int, as_json: bool) -> None:
    """Split a prediction into the parts that it is made of.

    For a grouped table, USER is a set and ITEM is a row. Put -- before an id that starts with a dash.
    """
    from dwpz.serving.api import explain
    from dwpz.serving.reasons import Reasons

    answer = explain(store, user, item, top=top)
    if as_json:
        echo_json(answer if isinstance(answer, Reasons) else answer.to_dicts())
    elif isinstance(answer, Reasons):
        click.echo(str(answer))
    else:
        show(answer, None)
