"""dwpz rollback"""

import click

from dwpz.cli.json_option import echo_json, json_option


@click.command("rollback")
@click.argument("store")
@click.option("--to", metavar="RUN", help="Serve this run, older or newer. `dwpz status` lists them.")
@click.option("--with-data", is_flag=True, help="Also drop whatever was ingested after that run's data.")
@json_option
def command(store: str, to: str | None, with_data: bool, as_json: bool) -> None:
    """Serve the run that STORE published before the present one."""
    from dwpz import rollback

    served = rollback(store, to, with_data)
    if as_json:
        echo_json({"served": served})
