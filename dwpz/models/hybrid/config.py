"""The sizes and priors of `hybrid`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HybridConfig:
    panel_events: int = 2_500_000
