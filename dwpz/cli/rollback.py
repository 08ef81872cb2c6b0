"""dwpz rollback"""

import click

from dwpz.cli.json_option import echo_json, json_option


@click.command("rollback")
@click.argument("store")
@click.option("--to", metavar="RUN", help="Serve this run, older or newer. `dwpz status` lists them.")
@json_option
def command(store: str, to: str | None, as_json: bool) -> None:
    """Serve the run that STORE published before the present one."""
    from dwpz import rollback

    served = rollback(store, to)
    if as_json:
        echo_json({"served": served})
