"""dwpz events"""

import click

import dwpz
from dwpz.cli.output import answer


@click.command("events")
@click.argument("store")
@click.option("--user", metavar="ID", help="Only this user's events.")
@click.option("--night", metavar="NUMBER", help="Only what this night delivered, even if it was refused.")
@click.option("-o", "--output", metavar="FILE", help="Write a .csv, .parquet or .jsonl file instead of printing.")
def command(store: str, user: str | None, night: str | None, output: str | None) -> None:
    """List the events in STORE: user, item, time, and rating or count."""
    answer(dwpz.events, store, user, night=night, output=output)
