"""dwpz weights"""

import click

from dwpz.cli import serving_options as options
from dwpz.cli.output import is_for_a_person, show

TOP_ON_A_TERMINAL = 20


@click.command("weights")
@click.argument("store")
@click.option("--user", metavar="ID", help="Whose data helps this user.")
@click.option("--source", metavar="ID", help="Whom this user's data helps.")
@click.option(
    "--top", metavar="N", type=int, help=f"Only the heaviest.  [default: all, or {TOP_ON_A_TERMINAL} on a terminal]"
)
@options.output
def command(store: str, user: str | None, source: str | None, top: int | None, output: str | None) -> None:
    """Show whose data helps whom.

    Every source that is not listed for a user has that user's rest_weight.
    """
    from dwpz.serving.api import weights

    if top is None and is_for_a_person(output):
        top = TOP_ON_A_TERMINAL
    show(weights(store, user, source=source, top=top), output)
