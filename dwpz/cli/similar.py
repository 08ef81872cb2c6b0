"""dwpz similar"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.output import is_for_a_person, show


@click.command("similar")
@click.argument("store")
@click.argument("item")
@click.option("--top", metavar="N", type=int, default=10, show_default=True, help="How many items.")
@options.allow
@options.deny
@options.where
@options.titles
@options.output
def command(store: str, item: str, titles: bool, output: str | None, **choices: Any) -> None:
    """List the items that are most like one item.

    Put -- before an id that starts with a dash.
    """
    from dwpz.serving.api import similar

    show(similar(store, item, titles=titles or is_for_a_person(output), **choices), output)
