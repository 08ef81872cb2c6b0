"""dwpz drop"""

from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.json_option import echo_json, json_option


@click.command("drop")
@click.argument("store")
@click.argument("night")
@cluster_options
@json_option
def command(store: str, night: str, as_json: bool, **options: Any) -> None:
    """Delete a refused night, or take any other out of the data. `dwpz status` lists the nights by number."""
    snapshot = dwpz.drop(store, night, **options)
    if as_json:
        echo_json({"snapshot": snapshot})
