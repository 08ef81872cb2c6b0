"""The commands that change which runs a store keeps and serves."""

from dwpz.io.locations import Location
from dwpz.pipeline.migration.api import migrate_if_needed
from dwpz.store.gc import Collection, collect
from dwpz.store.history import serve_again
from dwpz.store.store import Store


def gc(store: Location | Store, keep: int = 3, dry_run: bool = False) -> Collection:
    """Remove old runs, and the data that only they need. This needs no free space.

    A run that holds a forgotten user goes whatever its age, unless it is served.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    keep : int
        How many published runs to keep. The latest data and refused nights always stay.
    dry_run : bool
        Only say what would be removed.

    Returns
    -------
    Collection
        The runs that were kept, the folders that were removed, and the bytes that this freed.

    Examples
    --------
    >>> len(dwpz.gc("store", keep=2).kept)
    1
    """
    if not dry_run:
        migrate_if_needed(store)
    return collect(Store.open(store), keep, dry_run)


def rollback(store: Location | Store, to: str | None = None, with_data: bool = False) -> str:
    """Serve the run that was published before the present one, or the run `to`. Forgotten users stay forgotten.

    Parameters
    ----------
    store : str or path
        A folder or an s3:// URL.
    to : str, optional
        Any published run that is still kept, older or newer.
    with_data : bool
        Start the next ingest or fit from that run's data too, which drops all later nights.

    Returns
    -------
    str
        The id of the run that is now served.

    Examples
    --------
    >>> first = dwpz.status("store")["served"]
    >>> _ = dwpz.fit("store", top=5)
    >>> dwpz.rollback("store") == first
    True
    """
    migrate_if_needed(store, refit=False)
    return serve_again(Store.open(store), to, with_data)
