"""Converts a format 1 store in place."""

from typing import Unpack

from dwpz.io.locations import Location
from dwpz.pipeline.cluster.session import ClusterOptions
from dwpz.store.store import Store


def migrate_if_needed(store: Location | Store, **cluster_options: Unpack[ClusterOptions]) -> None:
    """What every command that writes calls first. A missing or current store is left alone."""
