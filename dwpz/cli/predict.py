"""dwpz predict"""

import click

from dwpz.cli import serving_options as options
from dwpz.cli.output import is_for_a_person, show


@click.command("predict")
@click.argument("store")
@click.argument("pairs")
@options.titles
@options.output
def command(store: str, pairs: str, titles: bool, output: str | None) -> None:
    """Give the chance of a like for pairs of user and item.

    For a grouped table, PAIRS holds rows with a set and features, and each gets its class probabilities.
    """
    from dwpz.serving.api import predict

    show(predict(store, pairs, titles=titles or is_for_a_person(output)), output)
