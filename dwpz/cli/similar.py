"""dwpz similar"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.output import answer


@click.command("similar")
@click.argument("store")
@click.argument("item", nargs=-1)
@click.option("--together", is_flag=True, help="List what is bought together with the item, not what is like it.")
@options.top("How many for each item.")
@options.item_filters
@options.max_per
@options.titles
@options.columns
@options.output
@cluster_options
def command(store: str, item: tuple[str, ...], **choices: Any) -> None:
    """List the items that are like an item, or bought with it.

    Without ITEM, every item gets a list. Put -- before an id that starts with a dash.
    """
    from dwpz.pipeline.answers import similar

    answer(similar, store, item or None, **choices)
