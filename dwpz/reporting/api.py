"""One self-contained HTML page about the published run."""

import logging
import os
from collections.abc import Iterable

from dwpz.errors import InputError
from dwpz.io.export import replacing
from dwpz.reporting.page import render
from dwpz.serving.api import Id
from dwpz.store.runs import from_published
from dwpz.store.store import Location, Store

logger = logging.getLogger(__name__)


def report(store: Location | Store, output: Location, *, examples: int = 0, users: Id | Iterable[Id] = ()) -> None:
    """Write one self-contained HTML page about the served run.

    Parameters
    ----------
    store : path or URL
        A store with a published run. The page shows its saved evaluations too.
    output : path or URL
        Where to write the page. The name must end in .html.
    examples : int
        Show this many users, drawn at random, with their ids, histories and lists.
    users : id or list of ids
        Show these users. Without `examples` or `users`, the page holds no user ids.

    Examples
    --------
    >>> dwpz.report("store", "report.html")
    """
    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page, so its name must end in .html, which {output} does not.")
    named = list(map(str, users)) if isinstance(users, Iterable) and not isinstance(users, str) else [str(users)]
    page = from_published(Store.open(store), lambda run: render(run, named, examples))
    with replacing(output) as file:
        file.write(page.encode())
    logger.info("Wrote the report to %s", output)
