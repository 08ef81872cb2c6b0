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
    type=click.Choice(["time", "warm", "few", "cold", "paper"]),
    help="What to hide. time (the default if events have dates): everything after a cut-off. warm (the default "
    "otherwise): a fifth of each user's items. few: all but ten of some users'. cold: a fifth of the catalogue. "
    "paper: the paper's experiment.",
)
@click.option("--cutoff", metavar="DATE", help="Fit on the events up to this moment. By default a fifth are later.")
@click.option("--horizon", type=float, metavar="DAYS", help="Count this many days after the cut-off, not all of them.")
@click.option("--repeats", is_flag=True, help="Let lists hold items that a user has had, and count repeat purchases.")
@click.option("--lists", metavar="FILE", help="Also score another system's lists: user, item, and rank or score.")
@click.option("--model", type=click.Choice(["hybrid", "paper"]), help="The default is the published run's, or hybrid.")
@click.option("--like-at", type=float, metavar="RATING", help="The default is fit's, or comes from the training split.")
@click.option("--top", type=int, default=10, show_default=True, metavar="N", help="The length of the scored lists.")
@click.option("--seed", type=int, default=0, show_default=True, help="Seeds the split, the fit and the intervals.")
@click.option("--ablation", is_flag=True, help="Also score the model without its tuning for each user.")
@json_option
@cluster_options
def command(store: str, as_json: bool, **options: Any) -> None:
    """Measure accuracy on hidden events, beside baselines.

    This refits on the rest of the data, and leaves the published run alone. `dwpz report` shows the result.
    """
    from dwpz.reporting.terminal import in_words

    evaluation = dwpz.evaluate(store, **options)
    if as_json:
        echo_json(evaluation)
    else:
        click.echo(in_words(evaluation))
