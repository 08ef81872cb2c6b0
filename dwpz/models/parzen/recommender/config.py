"""The sizes and priors of `paper`. Below its limits, a prediction is the paper's equation itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PaperConfig:
    panel_events: int = 2_500_000
    all_listed_up_to: int = 1000  # users, each of whom then has a weight of their own
    most_listed: int = 200  # beyond that
    most_left_out: int = 256  # own points, in turn
    most_points: int = 8192  # on which other users' classes are pooled
    candidates: int = 300  # scored for a list, beyond its length
    audience_features: int = 10  # in place of an item table
    shared_sample: int = 128  # users on whom the shared bandwidths are fitted
    # Stopping much earlier predicts as well, but a half-finished search can leave the weights in the wrong order.
    max_steps: int = 30
    tolerance: float = 3e-4
    # Of the Gaussian priors on each user's logarithms.
    bandwidth_precision: float = 4.0
    weight_precision: float = 0.015
    rest_weight_precision: float = 0.1
