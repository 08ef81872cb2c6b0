"""The options of a list, with their files read and their conditions applied to one log's items."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from dwpz.data.queries.filters import Exclusions, listed_items, read_exclusions
from dwpz.data.queries.item_index import ItemIndex
from dwpz.errors import InputError
from dwpz.numerics.rows import Rows
from dwpz.serving.options import ListOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rules:
    options: ListOptions  # without the filters, so that it is cheap to send to a worker
    allowed: np.ndarray | None  # (items,) bool, or None if every item is
    exclusions: Exclusions | None
    log: str  # the id of the log whose items these are

    @staticmethod
    def of(options: ListOptions, index: ItemIndex, standing: bool = False) -> "Rules":
        """A `standing` order, such as a job's, may have a condition that no item meets tonight."""
        if options.min_p_like is not None and index.log.summary.feedback != "ratings":
            raise InputError("The store has no ratings, so there is no chance of a like. Leave min_p_like out.")
        for name in (*options.item_columns, *options.quotas):
            index.column(name)
        allowed = index.catalogue.available.copy()
        for condition in options.conditions:
            allowed &= index.meeting(condition, standing)
        if options.allow is not None:
            allowed &= np.bincount(listed_items(options.allow, index, "allow list", False), minlength=len(index)) > 0
        if options.deny is not None:
            allowed[listed_items(options.deny, index, "deny list", True)] = False
        if not allowed.any():
            log.warning("No item passes all the filters.")
        exclusions = None if options.exclude is None else read_exclusions(options.exclude, index)
        rest = replace(options, allow=None, deny=None, where=(), exclude=None)
        return Rules(rest, None if allowed.all() else allowed, exclusions, index.log.id)

    def excluded_for(self, users: np.ndarray, items: int) -> Rows:
        """A row of items for each of these user ids."""
        return Rows.empty(len(users), items) if self.exclusions is None else self.exclusions.of(users)
