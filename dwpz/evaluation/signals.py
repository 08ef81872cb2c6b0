"""The figures that are followed from night to night."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signal:
    name: str
    meaning: str
    chance: float  # what random data scores
    tolerance: float  # a sound night keeps at least this share of the usual lead over chance


# A night's new events, set against the run and the data that came before them.
LIVE = {
    "live_hit_rate": Signal("hit rate", "the share of new likes or purchases that were in the first ten", 0, 0.3),
    "live_auc": Signal("live AUC", "how well the served probabilities sort the new ratings or labels", 0.5, 0.6),
    "live_agreement": Signal("agreement", "how closely the new ratings follow their items' averages", 0, 0.5),
    "live_variety": Signal("variety", "how often two new ratings by one user differ", 0, 0.2),
    "live_taste": Signal("taste match", "how often a user's new item suits them better than another's", 0.5, 0.45),
    "live_popularity": Signal("popularity rank", "how popular the items of the new events were before", 0.5, 0.55),
    "live_known_items": Signal("known items", "the share of new events whose item the store knows", 0, 0.15),
}
# A new run's own validation.
HELD_OUT = {
    "holdout_auc": Signal("held-out AUC", "how well a full fit sorts ratings that it hid from itself", 0.5, 0),
    "holdout_ndcg": Signal("held-out NDCG@10", "how well a full fit lists items that it hid from itself", 0, 0.6),
    "soft_accuracy": Signal("leave-one-out soft accuracy", "the mean probability that a fit gives the truth", 0.5, 0),
}
SIGNALS = LIVE | HELD_OUT
