"""dwpz ingest"""

from typing import Any

import click

import dwpz


def _kinds(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if malformed := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} is not NAME=KIND, such as year=number.")
    return {name: kind for name, _, kind in (text.rpartition("=") for text in given)}


@click.command()
@click.argument("ratings")
@click.option("--items", multiple=True, metavar="FILE", help="A table that describes the items. Repeatable.")
@click.option("--store", required=True, metavar="STORE", help="A folder or s3:// URL; made if it is not there.")
@click.option("--append", is_flag=True, help="Add to the store's data rather than replace it.")
@click.option("--user-column", metavar="NAME", help="Any column may be given by name, or by number from 1.")
@click.option("--item-column", metavar="NAME", help="The item's id in RATINGS.")
@click.option("--rating-column", metavar="NAME", help="'none' takes each row as one click.")
@click.option("--count-column", metavar="NAME", help="How many clicks or purchases a row stands for.")
@click.option("--time-column", metavar="NAME", help="'none' ignores times.")
@click.option("--time-format", metavar="FORMAT", help="Such as %d/%m/%Y, where day and month could be confused.")
@click.option("--unrated", multiple=True, metavar="CODE", help="A value that means not rated, or 'none'. Repeatable.")
@click.option("--item-key", metavar="NAME", help="The item's id in the item tables.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    callback=_kinds,
    metavar="NAME=KIND",
    help="Take a column as text, list, category, number, embedding or title, or ignore it. Repeatable.",
)
@click.option("--set-column", metavar="NAME", help="Read a grouped table, in which this names each row's set.")
@click.option("--label-column", metavar="NAME", help="A grouped table's class.")
@click.option("--id-column", metavar="NAME", help="Names a grouped table's rows.")
@click.option(
    "--group-column", metavar="NAME", help="Rows that share it, such as one patient's, are left out together."
)
def command(ratings: str, **options: Any) -> None:
    """Read ratings and item tables, or a grouped table, into a store.

    A table is a CSV, TSV, Parquet, JSON Lines or xlsx file, a folder or quoted glob of parts, or an s3:// URL.
    """
    dwpz.ingest(ratings, **options)
