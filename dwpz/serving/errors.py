"""Refusals that a service tells apart."""

from dwpz.errors import InputError


class ForgottenUser(InputError):
    """The user was erased with `dwpz forget`."""


class UnknownId(InputError):
    """The published run has no such user or item."""
