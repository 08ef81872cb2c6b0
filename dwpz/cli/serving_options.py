"""Options that several of the serving commands take. Each is the keyword of the same name."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def _all(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def top(meaning: str) -> Callable[[Command], Command]:
    return click.option("--top", metavar="N", type=int, default=10, show_default=True, help=meaning)


output = _all(
    click.option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write a .csv, .parquet or .jsonl file, partitioned Parquet in a FOLDER/, or a table at a database's URL.",
    ),
    click.option("--table", metavar="NAME", help="The table to replace in that database."),
)
titles = click.option("--titles", is_flag=True, help="Add a column of item titles. A terminal always gets it.")
columns = click.option("--columns", metavar="NAME", multiple=True, help="Add this item column; may be repeated.")
item_filters = _all(
    click.option("--allow", metavar="FILE", help="Only the items that this file lists."),
    click.option("--deny", metavar="FILE", help="None of the items that this file lists."),
    click.option(
        "--where",
        metavar="CONDITION",
        multiple=True,
        help="Only items that meet this, such as genres=Comedy or 'year>=1990'. Repeat it to require several.",
    ),
)
exclude = click.option("--exclude", metavar="FILE", help="Pairs of user and item to leave out.")
max_per = click.option(
    "--max-per", metavar="COLUMN=N", multiple=True, help="At most N items of a list with one value, as in brand=2."
)
history = _all(
    click.option("--history", metavar="FILE", help="Use the events in this table, rather than stored ones."),
    click.option("--scale", metavar="LOW-HIGH", help="The history's rating scale, such as 1-10, if not the store's."),
)
