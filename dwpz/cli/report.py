"""dwpz report"""

import click

import dwpz


@click.command()
@click.argument("store")
@click.option("-o", "--output", required=True, metavar="FILE.html", help="Where to write the page.")
@click.option("--examples", type=int, default=0, metavar="N", help="Show N users' ids, histories, lists and reasons.")
@click.option("--user", "users", multiple=True, metavar="ID", help="Show this user as an example. Repeatable.")
def command(store: str, output: str, examples: int, users: tuple[str, ...]) -> None:
    """Write one HTML page about the published run.

    It needs no network, and holds no user ids unless --examples or --user asks for them.
    """
    dwpz.report(store, output, examples=examples, users=users)
