"""What a log's columns hold, judged from a sample, and the pieces in which to read it."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from dwpz.io.formats.tables import Source, read_table
from dwpz.io.options import ReadOptions
from dwpz.io.schema.events import EventSchema
from dwpz.io.schema.roles import find_roles

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    name: str
    schema: EventSchema  # as far as the sample shows; `finish_scan` gives the one to store
    estimated_rows: int
    pieces: tuple[Any, ...]
    options: ReadOptions

    @property
    def item_column(self) -> str:
        return self.schema.roles["item"]


def plan_scan(source: Source, options: ReadOptions, stored: EventSchema | None = None, *, append: bool = False) -> Scan:
    """`stored` is the schema of the log that these events will replace, or with `append` join."""
    table = read_table(source, (options.user_column, options.item_column, options.rating_column))
    roles = find_roles(table, options)
    log.info("%s: %s", table.name, roles)
    named = {role: column for role, column in vars(roles).items() if column}
    schema = replace(stored or EventSchema(), feedback="ratings" if roles.rating else "implicit", roles=named)
    return Scan(table.name, schema, len(table), (table,), options)
