"""What a user can say about their tables when ingest would get it wrong or cannot tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """A column is given by name or by number from 1. "none" says that there is no rating, or no time."""

    user_column: str | None = None
    item_column: str | None = None
    rating_column: str | None = None
    count_column: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    unrated: Sequence[float | str] = ()  # codes for "not rated"; "none" says that every value is a rating
    item_key: str | None = None  # the id column of the item tables
    kinds: Mapping[str, str] = field(default_factory=dict)  # item column to a kind, "title" or "ignore"
