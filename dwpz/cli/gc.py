"""dwpz gc"""

import click

from dwpz.cli.json_option import echo_json, json_option
from dwpz.text import printable


@click.command("gc")
@click.argument("store")
@click.option("--keep", type=click.IntRange(1), default=3, show_default=True, help="Runs to keep, with the served one.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def command(store: str, keep: int, dry_run: bool, as_json: bool) -> None:
    """Remove old runs from STORE, and the data that only they need."""
    from dwpz import gc

    found = gc(store, keep, dry_run)
    if as_json:
        echo_json(found)
        return
    for folder in (folder for folder in found.removed if not folder.startswith("parts/")):
        click.echo(printable(f"{'Would remove' if dry_run else 'Removed'} {folder}"))
    click.echo(f"{len(found.kept)} run(s) kept, {found.freed_bytes / 1e6:,.1f} MB {'to free' if dry_run else 'freed'}.")
