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
    """The page holds no user ids, except those of `users` and of `examples` more, drawn at random."""
    if not os.fspath(output).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page, so its name must end in .html, which {output} does not.")
    named = list(map(str, users)) if isinstance(users, Iterable) and not isinstance(users, str) else [str(users)]
    page = from_published(Store.open(store), lambda run: render(run, named, examples))
    with replacing(output) as file:
        file.write(page.encode())
    logger.info("Wrote the report to %s", output)
