"""Failures that a user can act on. The command line prints the message and exits with the code."""


class DwpzError(Exception):
    """The base of every error that a user can act on. Its message names what is wrong and the remedy.

    Examples
    --------
    >>> try:
    ...     dwpz.recommend("no-such-store")
    ... except dwpz.DwpzError as error:
    ...     print(error.exit_code)
    6
    """

    exit_code = 1


class InputError(DwpzError, ValueError):
    """A file, an id, an option or a job file cannot be used."""

    exit_code = 2


class GateError(DwpzError):
    """A new run was refused, and the published one stands."""

    exit_code = 3


class BusyError(DwpzError):
    """Another job is writing to the store."""

    exit_code = 4


class ClusterError(DwpzError):
    """The cluster is unusable or was lost."""

    exit_code = 5


class StoreError(DwpzError):
    """The store is missing, damaged, full or of another format."""

    exit_code = 6
