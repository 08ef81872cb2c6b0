"""The sizes and priors of the ranker and of the validation split that it learns from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RankingConfig:
    queries: int = 16_000  # at most: histories with the events that came next
    most_folds: int = 2
    fold_users: int = 2000  # further folds are made until about this many users have been asked
    fold_events: int = 25_000  # but a tiny log would gain too little for the time
    hidden_share: float = 0.12  # of a user's events, where the log is not cut at one date
    cold_share: float = 0.04  # of the items, which lose all their events so that the ranker meets new items
    cold_boost: float = 2.0  # how much likelier a new item is to be next than any one item of a history
    newcomer_share: float = 0.04  # of the users, who do likewise
    holdout_share: float = 0.08  # of the users, whose queries measure the ranker and do not train it
    dislike_label: float = 0.6  # what a low rating is worth as the answer to a query, a like being 1
    negatives: int = 32  # about how many of a query's other candidates are trained on
    outside_share: float = 0.3  # of the queries, which also train on items that retrieval missed
    outside_weight: float = 0.3

    hidden_units: tuple[int, int] = (48, 24)
    epochs: int = 6
    batch_rows: int = 1024
    learning_rate: float = 0.006
    penalty: float = 2.0  # the precision of the Gaussian prior on the weights
    level_weight: float = 0.3  # of the loss that makes a score a chance, beside the listwise loss
    dislike_below: float = 0.5  # a score is lowered once more, in proportion, where p_like is under this

    def folds(self, users: int, events: int) -> int:
        """A log with few users teaches little in one split, and another costs little."""
        return min(max(self.fold_users // max(users, 1), 1), self.most_folds, events // self.fold_events + 1)
