"""dwpz synth"""

from typing import Any

import click

import dwpz


@click.command(context_settings={"show_default": True})
@click.argument("folder")
@click.option("--users", default=1_000, metavar="N")
@click.option("--items", default=500, metavar="N")
@click.option("--ratings", "--events", "ratings", default=50_000, metavar="N", help="How many ratings or purchases.")
@click.option("--groups", default=4, metavar="N", help="Taste groups. Of every four, the first two are opposed.")
@click.option("--seed", default=0)
@click.option("--shop", is_flag=True, help="Write a shop's events.csv, items.csv, users.csv and patterns.csv instead.")
@click.option("--parquet", is_flag=True, help="Write the ratings or events as a folder of Parquet files.")
@click.option("--overwrite", is_flag=True, help="Replace files that synth did not write.")
def command(folder: str, **options: Any) -> None:
    """Write made-up data with planted tastes, sequences and trends.

    By default these are ratings.csv and items.csv, with the taste groups in groups.csv.
    A shop's purchases also have baskets and repeat cycles.
    """
    dwpz.synth(folder, **options)
