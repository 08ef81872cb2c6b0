"""Renders a template, with the filters that every page uses."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dwpz import __version__
from dwpz.text import printable


def render_template(name: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("dwpz.reporting"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"short": _short, "listed": _listed, "number": "{:,}".format, "percent": _percent}
    return templates.get_template(name).render({"version": __version__} | values)


def _short(text: str, most: int = 70) -> str:
    """All users' text passes through here: it is bounded, and cannot reorder the text around it."""
    return printable(text if len(text) <= most else text[: most - 1] + "…")


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"
