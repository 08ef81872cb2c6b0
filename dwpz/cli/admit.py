"""dwpz admit"""

from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.json_option import echo_json, json_option


@click.command("admit")
@click.argument("store")
@click.argument("night")
@cluster_options
@json_option
def command(store: str, night: str, as_json: bool, **options: Any) -> None:
    """Put a night that the gate refused back into the data. `dwpz status` lists the nights by number."""
    number = dwpz.admit(store, night, **options)
    if as_json:
        echo_json({"night": number})
