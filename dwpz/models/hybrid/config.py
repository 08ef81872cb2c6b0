"""The sizes and priors of `hybrid`."""

from dataclasses import dataclass, field

from dwpz.models.hybrid.ranking.config import RankingConfig
from dwpz.models.hybrid.rating.config import RatingConfig
from dwpz.models.hybrid.retrieval.config import RetrievalConfig


@dataclass(frozen=True)
class HybridConfig:
    panel_events: int = 2_500_000
    rating: RatingConfig = field(default_factory=RatingConfig)
    retrieval: RetrievalConfig = field(default_factory=RetrievalConfig)
    ranking: RankingConfig = field(default_factory=RankingConfig)
