"""The sizes and priors of `hybrid`."""

from dataclasses import dataclass, field

from dwpz.models.hybrid.rating.config import RatingConfig


@dataclass(frozen=True)
class HybridConfig:
    panel_events: int = 2_500_000
    rating: RatingConfig = field(default_factory=RatingConfig)
