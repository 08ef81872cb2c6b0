"""The sizes and priors of retrieval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RetrievalConfig:
    candidates: int = 128  # items that the user has not had
    own_candidates: int = 100  # items that they have had
    filtered_candidates: int = 400  # under a filter, which may leave only items that the tables know little of
    history_items: int = 256  # the latest distinct items of a user that the tables are read for
    unordered_items: int = 1024  # the same where a log has no order, so that no item counts for more than another
    horizon_days: float = 28.0  # how far ahead lists look; at most an eighth of the log's span
    dislike_strength: float = 0.5  # a low rating still shows interest in that kind of item

    row_entries: int = 100  # of each item-to-item table
    table_entries: int = 6_000_000  # rows are shorter where a table would pass this
    cooccurrence_items: int = 256  # the latest distinct items of a user, among which pairs are counted
    transition_steps: int = 12
    ridge_items: int = 2048
    ridge_entries: int = 200
    ridge_penalty: float = 150.0
    sequence_decay: float = 0.8  # for each event, in the history that the next item is regressed on
    sequence_penalty: float = 300.0
    content_neighbours: int = 24
    term_items: int = 128  # a commoner term proposes only a sample of its items as content neighbours

    rank: int = 256  # at most, of the SVD of users by items
    sequence_rank: int = 96  # at most, of the SVD of the transition counts
    factor_entries: int = 12_000_000  # the rank is lower where items times rank would pass this
    kernel_items: int = 64  # the latest distinct items of a user that carry a kernel in factor space

    neighbours: int = 64  # other users with a weight of their own
    episode_events: int = 8  # the length of the stretches of others' histories that the latest items are matched to
    neighbour_visits: int = 20_000  # entries of the inverted index that one user's search may read
    neighbour_penalty: float = 1.0  # of the ridge regression that fits their weights
    neighbour_steps: int = 2
    bandwidth: float = 20.0  # in events: the centre of the prior on each user's bandwidth in time
    bandwidth_spread: float = 1.0  # the prior's standard deviation, of the logarithm
