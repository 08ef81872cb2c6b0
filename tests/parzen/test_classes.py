import numpy as np
import pytest

from dwpz.models.parzen.recommender.classes import DISLIKE, LIKE, cut_extremes, given_classes
from tests.driver import keys
from tests.parzen.worlds import opposed_tastes, users_of


def cut(table, share=0.1, seed=0):
    data = users_of(np.array(table, float))
    return cut_extremes(data.histories, data.keys, keys(len(table[0]), 2), share, seed)


@pytest.mark.parametrize(
    ("ratings", "share", "dislikes", "likes"),
    [
        (range(20), 0.1, [0, 1], [18, 19]),
        ([3, 1, 2], 0.1, [1], [3]),
        (range(5), 0.9, [0, 1], [3, 4]),
        ([4], 0.1, [], []),
        ([4] * 30, 0.1, [], []),
        ([1] + [4] * 29, 0.1, [1], [4, 4, 4]),
        ([1] * 29 + [4], 0.1, [1, 1, 1], [4]),
        ([1] + [3] * 28 + [5], 0.1, [1], [5]),
    ],
)
def test_each_end_gets_its_share_and_no_value_is_in_both(ratings, share, dislikes, likes):
    classes = cut([list(ratings)], share)
    kept = np.array(ratings)[classes.columns]
    assert (sorted(kept[classes.values == DISLIKE]), sorted(kept[classes.values == LIKE])) == (dislikes, likes)


def test_ties_follow_the_seed_and_the_keys_but_not_positions():
    table, _ = opposed_tastes(users=8)
    table[[0, 7]] = np.nan
    data, mirrored = users_of(table), users_of(table[::-1, ::-1])
    classes = cut(table)
    again = cut_extremes(mirrored.histories, data.keys[::-1], keys(table.shape[1], 2)[::-1], 0.1, 0)
    np.testing.assert_array_equal(table.shape[1] - 1 - again.columns[::-1], classes.columns)
    assert list(cut(table, seed=1).columns) != list(classes.columns)


def test_two_values_are_the_classes_only_when_every_rating_is_wanted():
    two, three = (users_of(np.array([values], float)).histories for values in ([1, 5, 5], [1, 3, 5]))
    assert [given_classes(two, 0.5), given_classes(two, 0.1), given_classes(three, 0.5)] == [3, None, None]
