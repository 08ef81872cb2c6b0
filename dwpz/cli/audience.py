"""dwpz audience"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.output import answer


@click.command("audience")
@click.argument("store")
@click.argument("item", nargs=-1)
@options.top("How many users for each item.")
@click.option("--repeats", is_flag=True, help="Include those who have already had the item.")
@options.exclude
@options.item_filters
@options.titles
@options.columns
@options.output
@cluster_options
def command(store: str, item: tuple[str, ...], **choices: Any) -> None:
    """List whom to tell about an item, even a new one.

    Without ITEM, every item that passes the filters gets a list. Put -- before an id that starts with a dash.
    """
    from dwpz.pipeline.answers import audience

    answer(audience, store, item or None, **choices)
