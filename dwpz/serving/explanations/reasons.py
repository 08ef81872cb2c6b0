"""What `explain` returns."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Reason:
    """One kind of evidence that moves the item up or down the list. It never names another user."""

    text: str
    effect: float  # on the logarithm of the score
    item: str | None  # the user's own item that it rests on


@dataclass(frozen=True)
class OwnRating:
    item: str
    title: str
    rating: float  # or the quantity that they had
    similarity: float  # to the explained item, from 0 to 1
    part: float | None  # None without ratings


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

    A store without ratings has no p_like, and so no parts.
    """

    user: str
    item: str
    title: str
    basis: str  # "user", "history", or "crowd" for an unknown user
    reasons: tuple[Reason, ...]  # what counts for the item, strongest first, and then what counts against it
    rating: float | None  # the user's own, if they have rated the item
    p_like: float | None
    like_at: float | None
    prior: float | None
    own: tuple[OwnRating, ...]
    own_rest: float | None
    others: tuple[OtherUser, ...]
    others_rest: float | None
    own_count: int  # items that the user has had
    others_count: int  # other users who have had the item
    own_evidence: float  # kernel mass, in ratings' worth
    others_evidence: float
    left_out: bool  # of the user's list, as already seen
    available: bool  # False if the item table no longer lists it
    searched: int  # how far down the list the item was looked for
    standing: Standing
    rival: Standing | None  # the best other item in the list
    run: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        from dwpz.serving.explanations.wording import in_words

        return in_words(self)
