"""dwpz explain"""

import json

import click

from dwpz.cli.output import show


@click.command("explain")
@click.argument("store")
@click.argument("user")
@click.argument("item")
@click.option("--top", metavar="N", type=int, default=5, show_default=True, help="How many parts of each kind to name.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")
def command(store: str, user: str, item: str, top: int, as_json: bool) -> None:
    """Split a prediction into the parts that it is made of.

    For a grouped table, USER is a set and ITEM is a row. Put -- before an id that starts with a dash.
    """
    from dwpz.serving.api import explain
    from dwpz.serving.reasons import Reasons

    answer = explain(store, user, item, top=top)
    if as_json:
        click.echo(json.dumps(answer.to_dict() if isinstance(answer, Reasons) else answer.to_dicts(), indent=2))
    elif isinstance(answer, Reasons):
        click.echo(str(answer))
    else:
        show(answer, None)
