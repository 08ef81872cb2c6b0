"""dwpz recommend"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.output import answer


@click.command("recommend")
@click.argument("store")
@click.option("--user", metavar="ID", multiple=True, help="Only this user; may be repeated. The default is everyone.")
@options.history
@options.top("Items for each user.")
@options.item_filters
@options.exclude
@click.option(
    "--repeats/--no-repeats", default=None, help="Let items that the user has had appear again.  [default: as fitted]"
)
@click.option("--only-repeats", is_flag=True, help="Buy again: only the user's own items, those that are due first.")
@options.max_per
@click.option("--min-p-like", metavar="P", type=float, help="Only items with at least this chance of a like.")
@click.option("--new-items", metavar="N", type=int, default=0, help="Keep N places of each list for new items.")
@click.option("--because", is_flag=True, help="Add the user's own item that did most for each row.")
@options.titles
@options.columns
@options.output
@cluster_options
def command(store: str, user: tuple[str, ...], **choices: Any) -> None:
    """List each user's best items."""
    from dwpz.pipeline.answers import recommend

    answer(recommend, store, user or None, **choices)
