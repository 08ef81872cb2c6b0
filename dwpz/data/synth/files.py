"""Writes made-up data of any size."""

import logging
import os

from dwpz.data.synth.planted import World
from dwpz.errors import InputError
from dwpz.io.export import replacing, write_table
from dwpz.io.locations import Location, exists

log = logging.getLogger(__name__)


def synth(
    folder: Location,
    users: int = 1_000,
    items: int = 500,
    ratings: int = 50_000,
    seed: int = 0,
    groups: int = 4,
    overwrite: bool = False,
) -> None:
    """Write ratings.csv and items.csv, and groups.csv with each user's planted taste group."""
    paths = {
        name: f"{os.fspath(folder).rstrip('/') if folder else '.'}/{name}.csv"
        for name in ("ratings", "items", "groups")
    }
    # Only synth writes groups.csv, so without it the other two may be somebody's real data.
    if not overwrite and not exists(paths["groups"]) and (taken := [path for path in paths.values() if exists(path)]):
        raise InputError(f"{taken[0]} exists already. Choose another folder, or add --overwrite.")
    world = World(users, items, ratings, seed, groups)
    write_table(world.group_table(), paths["groups"])
    write_table(world.catalogue.table, paths["items"])
    with replacing(paths["ratings"]) as file:
        for place, block in enumerate(world.rating_blocks()):
            block.write_csv(file, include_header=place == 0, float_precision=0)
    log.info("Wrote %s ratings by %s users of %s items to %s", f"{ratings:,}", f"{users:,}", f"{items:,}", folder)
