"""dwpz serve"""

from typing import IO

import click

import dwpz


@click.command(context_settings={"show_default": True})
@click.argument("store")
@click.option("--port", default=8000, type=click.IntRange(0, 65535), metavar="N", help="0 takes any free port.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but a loopback address needs a token.")
@click.option("--token-file", type=click.File(), help="Holds the token that clients must send. Or set DWPZ_TOKEN.")
def command(store: str, port: int, host: str, token_file: IO[str] | None) -> None:
    """Answer HTTP requests for lists and similar items, following each newly published run."""
    token = token_file.read().strip() if token_file else None
    if token == "":
        raise click.BadParameter("The file is empty.", param_hint="--token-file")
    dwpz.serve(store, port, host=host, token=token)
