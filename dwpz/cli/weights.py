"""dwpz weights"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.output import answer, is_for_a_person

TOP_ON_A_TERMINAL = 20


@click.command("weights")
@click.argument("store")
@click.option("--user", metavar="ID", help="Whose data helps this user.")
@click.option("--source", metavar="ID", help="Whom this user's data helps.")
@click.option(
    "--top", metavar="N", type=int, help=f"Only the heaviest.  [default: all, or {TOP_ON_A_TERMINAL} on a terminal]"
)
@options.output
@cluster_options
def command(store: str, user: str | None, top: int | None, **choices: Any) -> None:
    """Show whose data helps whom.

    Every source that is not listed for a user has that user's rest_weight.
    """
    from dwpz.pipeline.answers import weights

    if top is None and is_for_a_person(choices["output"]):
        top = TOP_ON_A_TERMINAL
    answer(weights, store, user, top=top, **choices)
