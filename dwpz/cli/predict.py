"""dwpz predict"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.output import answer


@click.command("predict")
@click.argument("store")
@click.argument("pairs")
@options.titles
@options.output
@cluster_options
def command(store: str, pairs: str, **choices: Any) -> None:
    """Give the chance of a like, or the score, for pairs of user and item.

    For a grouped table, PAIRS holds rows with a set and features, and each gets its class probabilities.
    """
    from dwpz.pipeline.answers import predict

    answer(predict, store, pairs, **choices)
