"""dwpz ingest"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.json_option import echo_json, json_option
from dwpz.io.options import ReadOptions


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Mapping[str, str]:
    if malformed := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} is not {option.metavar}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in given)}


def _reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for each in reversed(fields(ReadOptions)):
        is_mapping = each.default_factory is not MISSING
        command = click.option(
            each.metadata["flag"] or "--" + each.name.replace("_", "-"),
            each.name,
            metavar=each.metadata["metavar"],
            help=each.metadata["help"],
            is_flag=each.default is False,
            multiple=is_mapping or each.default == (),
            callback=_pairs if is_mapping else None,
        )(command)
    return command


@click.command()
@click.argument("ratings", metavar="[EVENTS]", required=False)
@click.option("--items", multiple=True, metavar="FILE", help="A table that describes the items. Repeatable.")
@click.option("--users", multiple=True, metavar="FILE", help="A table that describes the users. Repeatable.")
@click.option("--store", required=True, metavar="STORE", help="A folder or s3:// URL; made if it is not there.")
@click.option("--append", is_flag=True, help="Add to the store's data. Events that it has are not counted again.")
@click.option("--replace", is_flag=True, help="Take the place of the store's data, even if much of it is dropped.")
@click.option(
    "--overlap",
    type=click.Choice(["skip", "add"]),
    help="Without a time of day: a row that equals a stored event is that event (skip) or another (add). Remembered.",
)
@click.option("--embed", metavar="MODEL", help="A sentence model for the items' texts, or 'none'. Remembered.")
@_reading_options
@click.option("--set-column", metavar="NAME", help="Read a grouped table, in which this names each row's set.")
@click.option("--label-column", metavar="NAME", help="A grouped table's class.")
@click.option("--id-column", metavar="NAME", help="Names a grouped table's rows.")
@click.option(
    "--group-column", metavar="NAME", help="Rows that share it, such as one patient's, are left out together."
)
@cluster_options
@json_option
def command(ratings: str | None, as_json: bool, **options: Any) -> None:
    """Read events and the tables that describe items and users, or a grouped table, into a store.

    A table is a CSV, TSV, Parquet, JSON Lines or xlsx file, a folder or quoted glob of parts, or an s3:// URL. EVENTS
    may also be a database URL, with --query. With --append it may be left out.
    """
    ingested = dwpz.ingest(ratings, **options)
    if as_json:
        echo_json(ingested)
