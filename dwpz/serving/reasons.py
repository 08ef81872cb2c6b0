"""What `explain` returns."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class OwnRating:
    item: str
    title: str
    rating: float  # or a count of clicks
    similarity: float  # to the explained item, from 0 to 1
    part: float | None  # None for clicks


@dataclass(frozen=True)
class OtherUser:
    user: str
    rating: float | None  # of the explained item, if they rated it
    weight: float
    part: float


@dataclass(frozen=True)
class Standing:
    """An item's place in the user's list."""

    item: str
    title: str
    rank: int | None  # None if it is left out as seen, or is below the ranks that were searched
    score: float
    factors: dict[str, float]  # their product is the score


@dataclass(frozen=True)
class Reasons:
    """p_like = prior + the parts of `own` + own_rest + the parts of `others` + others_rest.

    Clicks have no p_like, and so no parts.
    """

    user: str
    item: str
    title: str
    basis: str  # "user", or "crowd" for an unknown user
    rating: float | None  # the user's own, if they have rated the item
    p_like: float | None
    like_at: float | None
    prior: float | None
    own: tuple[OwnRating, ...]
    own_rest: float | None
    others: tuple[OtherUser, ...]
    others_rest: float | None
    own_count: int  # ratings by the user
    others_count: int  # ratings of the item by other users
    own_evidence: float  # kernel mass, in ratings' worth
    others_evidence: float
    left_out: bool  # of the user's list, as already seen
    searched: int  # how far down the list the item was looked for
    standing: Standing
    rival: Standing | None  # the best other item in the list
    run: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        from dwpz.serving.wording import in_words

        return in_words(self)
