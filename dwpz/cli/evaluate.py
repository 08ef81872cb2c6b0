"""dwpz evaluate"""

from typing import Any

import click

import dwpz
from dwpz.cli.cluster_options import cluster_options
from dwpz.cli.json_option import echo_json, json_option


@click.command()
@click.argument("store")
@click.option(
    "--protocol",
    type=click.Choice(["warm", "few", "cold", "time", "paper"]),
    default="warm",
    help="What to hide. warm (the default): a fifth of each user's ratings. few: all but ten of some users'. "
    "cold: a fifth of the items. time: the newest fifth. paper: the paper's experiment.",
)
@click.option("--model", type=click.Choice(["hybrid", "paper"]), help="The default is the published run's, or hybrid.")
@click.option("--like-at", type=float, metavar="RATING", help="The default is fit's, or comes from the training split.")
@click.option("--top", type=int, default=10, show_default=True, metavar="N", help="The length of the scored lists.")
@click.option("--seed", type=int, default=0, show_default=True, help="Another seed gives another split.")
@click.option("--ablation", is_flag=True, help="Also score the model without its tuning for each user.")
@json_option
@cluster_options
def command(store: str, as_json: bool, **options: Any) -> None:
    """Measure accuracy on hidden ratings, beside baselines.

    This refits on the rest of the data, and leaves the published run alone. `dwpz report` shows the result.
    """
    from dwpz.reporting.terminal import in_words

    evaluation = dwpz.evaluate(store, **options)
    if as_json:
        echo_json(evaluation)
    else:
        click.echo(in_words(evaluation))
