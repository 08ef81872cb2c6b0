"""Options that several of the serving commands take."""

import click


def _writable(context: click.Context, parameter: click.Parameter, destination: str | None) -> str | None:
    """Refuses an unknown format before the work rather than after it."""
    if destination is not None:
        from dwpz.io.export import check_destination

        check_destination(destination)
    return destination


output = click.option(
    "-o",
    "--output",
    metavar="FILE",
    callback=_writable,
    help="Write a .csv, .parquet or .jsonl file instead of standard output.",
)
titles = click.option("--titles", is_flag=True, help="Add a column of item titles. A terminal always gets it.")
allow = click.option("--allow", metavar="FILE", help="Only the items that this file lists.")
deny = click.option("--deny", metavar="FILE", help="None of the items that this file lists.")
where = click.option(
    "--where",
    metavar="CONDITION",
    multiple=True,
    help="Only items that meet this, such as genres=Comedy or 'year>=1990'. Repeat it to require several.",
)
