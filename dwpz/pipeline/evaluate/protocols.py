"""Turns the options of an evaluation into a split of this log."""

import math
from datetime import UTC, date, datetime

import numpy as np

from dwpz.data.log import KeyRange, Log
from dwpz.errors import InputError
from dwpz.evaluation import splits
from dwpz.models.inputs import LogSummary
from dwpz.pipeline.cluster.tasks import Tasks
from dwpz.pipeline.fit.sample import driver_sample

DAY = 86_400
Moment = str | float | datetime | date

_NEEDS = {
    "warm": "more users with several items",
    "few": f"a user with over {splits.FEW_ITEMS} ratings or items. Try warm",
    "cold": "at least two items with events",
    "time": "events before the cut-off, and a user with a new item after it. Try another --cutoff, --repeats, or warm",
    "paper": "a user with about twenty ratings, of more than one value. Try warm",
}


def cannot_split(protocol: splits.Protocol) -> InputError:
    return InputError(f"The {protocol} protocol cannot split this data: it needs {_NEEDS[protocol]}.")


def has_dates(summary: LogSummary) -> bool:
    return summary.clock == "time" and summary.times is not None and summary.times[0] < summary.times[1]


def choose_split(
    tasks: Tasks, log: Log, protocol: splits.Protocol, seed: int, cutoff: Moment | None, horizon: float | None
) -> splits.Split:
    match protocol:
        case "warm":
            return splits.Warm(seed)
        case "few":
            return splits.Few.of(log.users(driver_sample(log.summary)).people, seed)
        case "cold":
            return splits.Cold.of(log.users(driver_sample(log.summary)).people, log.catalogue.keys, seed)
        case "time":
            return _by_time(log, cutoff, horizon)
    if log.summary.feedback != "ratings":
        raise InputError("The paper protocol needs ratings, and this store's events have none. Try warm.")
    parts = tasks.map("evaluate-active", _most_active_in, range(log.partitions), log)
    active = tasks.result(tasks.reduce("evaluate-active", _most_active, parts))
    return splits.PaperExperiment(seed, tuple(key for _, key in active))


def _by_time(log: Log, cutoff: Moment | None, horizon: float | None) -> splits.Split:
    summary = log.summary
    if summary.times is None:
        raise InputError("The time protocol needs the time of each event. Ingest a table with a timestamp column.")
    if summary.clock == "position":
        if cutoff is not None or horizon is not None:
            raise InputError(
                "This store's times are positions in each user's sequence, not dates, so each user's last step is "
                "hidden. Leave out --cutoff and --horizon."
            )
        return splits.LastBasket()
    if horizon is not None and not 0 < horizon < math.inf:
        raise InputError(f"horizon must be a number of days above 0, not {horizon!r}.")
    earliest, latest = summary.times
    if cutoff is not None:
        moment = _seconds(cutoff)
    elif horizon is not None:
        moment = latest - horizon * DAY
    elif (fifth := splits.newest_fifth(log.users(driver_sample(summary)).people.events.times)) is not None:
        moment = fifth
    else:
        raise cannot_split("time")
    if not earliest <= moment < latest:
        given = f"--horizon {horizon:g}" if cutoff is None else f"--cutoff {cutoff}"
        raise InputError(
            f"{given} leaves no events {'after' if moment >= latest else 'before'} the cut-off: the log runs from "
            f"{iso_time(earliest)} to {iso_time(latest)}."
        )
    return splits.Cut(moment, None if horizon is None else moment + horizon * DAY)


def _seconds(moment: Moment) -> float:
    """A time without a zone is in UTC, as at ingest."""
    text = str(moment).strip()
    try:
        if text.replace(".", "", 1).isdigit() and len(text) != len("20240131"):
            return float(text)
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"cutoff must be a date such as 2024-01-31 or 2024-01-31T18:00, not {moment!r}.") from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def _most_active_in(log: Log, partition: int) -> list[tuple[int, int]]:
    people = log.users(KeyRange.part(partition, log.partitions)).people
    return _most_active(list(zip(np.negative(people.histories.lengths).tolist(), people.keys.tolist(), strict=True)))


def _most_active(*parts: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pairs of a user's negated number of ratings and their key."""
    return sorted(user for part in parts for user in part)[: splits.PAPER_USERS]
