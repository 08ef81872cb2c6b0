"""dwpz synth"""

from typing import Any

import click

import dwpz


@click.command(context_settings={"show_default": True})
@click.argument("folder")
@click.option("--users", default=1_000, metavar="N")
@click.option("--items", default=500, metavar="N")
@click.option("--ratings", default=50_000, metavar="N")
@click.option("--groups", default=4, metavar="N", help="Taste groups. Of every four, the first two are opposed.")
@click.option("--seed", default=0)
@click.option("--overwrite", is_flag=True, help="Replace files that synth did not write.")
def command(folder: str, **options: Any) -> None:
    """Write made-up ratings.csv and items.csv, with the planted taste groups in groups.csv."""
    dwpz.synth(folder, **options)
