"""The sizes that bound the classifier's work. A run stores them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class BoostingConfig:
    fewest_rows: int = 500  # in the table, for trees to be tried
    most_classes: int = 10  # each class beyond two needs trees of its own
    most_trees: int = 1_000  # in each fold
    depth: int = 8
    learning_rate: float = 0.1


@dataclass(frozen=True)
class MultisiteConfig:
    rule_rows: int = 100_000  # of a cluster, that its logistic regression learns from
    own_rows: int = 20_000  # of a target, that adapt its base model
    random_slopes: int = 20  # inputs whose slopes differ between sets
    reference_rows: int = (
        20_000  # of all sets, that the kernel sums over; a quarter of it in tables five times as large
    )
    own_kernel_rows: int = 2_000  # of the target, that the kernel sums over
    scored_rows: int = 256  # of a target, whose left-out loss is optimised
    steps: int = 8  # of that optimisation
    listed_sources: int = 1_000  # that have a weight of their own
    boosting: BoostingConfig = field(default_factory=BoostingConfig)
