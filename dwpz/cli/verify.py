"""dwpz verify"""

import click

from dwpz.cli.json_option import echo_json, json_option
from dwpz.errors import StoreError
from dwpz.text import printable


@click.command("verify")
@click.argument("store")
@json_option
def command(store: str, as_json: bool) -> None:
    """Check every byte of the kept runs and data in STORE. Exits with 6 if a file is missing or damaged."""
    from dwpz import verify

    found = verify(store)
    if as_json:
        echo_json(found)
    elif found.ok:
        click.echo(f"No damage in {len(found.runs)} published run(s) or the latest data.")
    else:
        for problem in found.problems:
            click.echo(printable(f"{problem.fault}: {problem.path}"))
    if not found.ok:
        remedies = {f"\n{problem.path.partition('/')[0]}: {problem.remedy}" for problem in found.problems}
        raise StoreError(f"{len(found.problems)} file(s) are missing or damaged.{''.join(sorted(remedies))}")
