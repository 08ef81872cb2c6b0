"""Gathers a run's sections and renders them as one page."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dwpz import __version__
from dwpz.models.results import Flag
from dwpz.reporting import overview, sharing, words
from dwpz.reporting.accuracy import comparisons
from dwpz.reporting.change import change
from dwpz.reporting.examples import examples_of
from dwpz.reporting.sample import sample_of
from dwpz.store.runs import Run
from dwpz.text import printable


def render(run: Run, users: Sequence[str], examples: int) -> str:
    templates = Environment(
        loader=PackageLoader("dwpz.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"short": _short, "listed": _listed, "number": "{:,}".format, "percent": _percent}
    return templates.get_template("page.html").render(_sections(run, users, examples))


def _sections(run: Run, users: Sequence[str], examples: int) -> dict[str, Any]:
    sample, grouped = sample_of(run), run.plan.feedback == "classes"
    shown = examples_of(run, sample, users, examples)
    sources, weight_map = sharing.set_matrix(run, sample) if grouped else ([], sharing.taste_map(run, sample))
    return {
        "version": __version__,
        "plan": run.plan,
        "manifest": run.manifest,
        "counts": run.manifest.counts,
        "grouped": grouped,
        "noun": words.nouns(run.plan.feedback),
        "meanings": words.METRICS,
        "sampled": len(sample.users),
        "trials": comparisons(run),
        "features": overview.features_chart(run, sample),
        "gains": sharing.gains(run, sample),
        "sources": sources,
        "weight_map": weight_map,
        "colour_key": sharing.colour_key(weight_map),
        "catalogue": overview.catalogue(run),
        "columns": [column.name for column in run.snapshot.columns],
        "leaning": (sample.fits.flags & (Flag.FEW_RATINGS | Flag.ONE_CLASS) > 0).sum() / max(len(sample.users), 1),
        "histories": overview.history_chart(run, sample),
        "values": overview.values_chart(run),
        "change": change(run, sample),
        "timings": overview.timings_chart(run),
        "examples": shown,
    }


def _short(text: str, most: int = 70) -> str:
    """All users' text passes through here: it is bounded, and cannot reorder the text around it."""
    return printable(text if len(text) <= most else text[: most - 1] + "…")


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
