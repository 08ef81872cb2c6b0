"""dwpz fit"""

from pathlib import Path
from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.unattended import unattended, unattended_options


@click.command()
@click.argument("store")
@click.option("--model", type=click.Choice(["hybrid", "paper"]), help="The default is hybrid.")
@click.option("--like-at", type=float, metavar="RATING", help="The lowest like. The default comes from the data.")
@click.option("--incremental", is_flag=True, help="Refit only the users who changed since the served run.")
@click.option("--top", type=int, metavar="N", help="The length of the stored lists. The default is 20.")
@click.option("--repeats", is_flag=True, help="Let lists hold items that the user has already had.")
@click.option("--target", multiple=True, metavar="SET", help="Fit only this set of a grouped table. Repeatable.")
@click.option(
    "--sharing",
    type=click.Choice(["learned", "prior", "own", "pooled"]),
    help="Other users' weights: learned for each user (the default), learned across users, 0 or 1.",
)
@click.option(
    "--extremes", type=float, metavar="SHARE", help="The paper model's share at each end. The default is 0.1."
)
@click.option("--seed", type=int, help="The default is 0.")
@click.option("--max-shrink", type=float, metavar="SHARE", help="Refuse this loss of ratings or users (0.2).")
@click.option("--max-drop", type=float, metavar="AUC", help="Refuse a greater fall in held-out accuracy (0.03).")
@unattended_options
@cluster_options
def command(store: str, as_json: bool, metrics: Path | None, **options: Any) -> None:
    """Fit every user, check the result and publish it.

    After an interruption, the same command resumes.
    """
    with unattended(as_json, metrics) as outcome:
        outcome.store = store
        dwpz.fit(store, **{name: value for name, value in options.items() if value is not None})
