"""dwpz forget"""

from typing import Any

import click

from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.json_option import echo_json, json_option


@click.command("forget")
@click.argument("store")
@click.argument("users", metavar="USER...", nargs=-1, required=True)
@click.option("--unknown", is_flag=True, help="Also bar ids that the store has never held.")
@cluster_options
@json_option
def command(store: str, users: tuple[str, ...], unknown: bool, as_json: bool, **options: Any) -> None:
    """Erase users for good: they are served no more, and no ingest or rollback brings them back.

    Their data has left STORE after the next `dwpz fit` and `dwpz gc`.
    """
    from dwpz import forget

    erasure = forget(store, users, unknown=unknown, **options)
    if as_json:
        echo_json(erasure)
