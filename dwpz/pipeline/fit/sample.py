"""A sample of users that is small enough for the driver to read."""

from dwpz.data.log import KeyRange
from dwpz.models.inputs import LogSummary

_EVENTS, _FEWEST_USERS = 500_000, 100


def driver_sample(summary: LogSummary) -> KeyRange:
    return KeyRange.sample(max(_EVENTS / max(summary.events, 1), _FEWEST_USERS / max(summary.users, 1)))
