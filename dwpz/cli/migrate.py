"""dwpz migrate"""

from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options


@click.command()
@click.argument("store")
@cluster_options
def command(store: str, **options: Any) -> None:
    """Convert a store that dwpz 0.1 wrote, in place, and refit it. If it is interrupted, run it again."""
    dwpz.migrate(store, **options)
