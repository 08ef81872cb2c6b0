"""dwpz recommend"""

from typing import Any

import click

from dwpz.cli import serving_options as options
from dwpz.cli.output import is_for_a_person, show


@click.command("recommend")
@click.argument("store")
@click.option("--user", metavar="ID", multiple=True, help="Only this user; may be repeated. The default is everyone.")
@click.option("--history", metavar="FILE", help="Serve someone who is not in the store, from this table of ratings.")
@click.option("--scale", metavar="LOW-HIGH", help="The history's rating scale, such as 1-10, if not the store's.")
@click.option("--top", metavar="N", type=int, default=10, show_default=True, help="Items for each user.")
@options.allow
@options.deny
@click.option("--exclude", metavar="FILE", help="Pairs of user and item to leave out.")
@options.where
@click.option(
    "--repeats/--no-repeats", default=None, help="Let seen or bought items be recommended again.  [default: as fitted]"
)
@options.titles
@options.output
def command(store: str, user: tuple[str, ...], titles: bool, output: str | None, **choices: Any) -> None:
    """List each user's best items."""
    from dwpz.serving.api import recommend

    show(recommend(store, user or None, titles=titles or is_for_a_person(output), **choices), output)
