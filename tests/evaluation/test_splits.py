from dataclasses import replace

import numpy as np
import pytest

from dwpz.evaluation import splits
from tests.evaluation.cases import people, random_rows

RATINGS = random_rows(400, 100, seed=0, values=5)
PEOPLE, ITEM_KEYS = people(RATINGS)
SPLITS = [splits.Warm, lambda seed: splits.Few.of(PEOPLE, seed), lambda seed: splits.Cold.of(PEOPLE, ITEM_KEYS, seed)]


def test_warm_hides_a_fifth_of_each_user_but_never_the_last_rating():
    hidden, lengths = PEOPLE.events.keep(splits.Warm(0).hides(PEOPLE, ITEM_KEYS)).lengths, RATINGS.lengths
    assert (np.abs(hidden - lengths / 5) < 1).all()
    assert (hidden < lengths)[lengths > 0].all()
    assert hidden[lengths < 5].any()


def test_few_leaves_ten_ratings_to_three_users_in_ten():
    kept, lengths = PEOPLE.events.keep(~splits.Few.of(PEOPLE, 0).hides(PEOPLE, ITEM_KEYS)).lengths, RATINGS.lengths
    assert set(kept[kept < lengths]) == {10}
    assert (kept < lengths).sum() == np.ceil(0.3 * (lengths > 10).sum())


def test_cold_hides_whole_items():
    hidden = splits.Cold.of(PEOPLE, ITEM_KEYS, 0).hides(PEOPLE, ITEM_KEYS)
    assert (len(set(PEOPLE.events.items[hidden])), len(set(PEOPLE.events.items[~hidden]))) == (20, 80)


@pytest.mark.parametrize(("times", "hidden"), [(range(10), 2), ([1] * 7 + [2] * 2 + [3], 1), ([1] * 5 + [2] * 5, 5)])
def test_time_has_one_cut_off_that_parts_no_equal_times(times, hidden):
    times = np.array(times, float)
    assert (times > splits.newest_fifth(times)).tolist() == [False] * (10 - hidden) + [True] * hidden


@pytest.mark.parametrize("split", SPLITS)
def test_a_split_depends_on_the_seed_and_not_on_the_ratings_or_the_other_users(split):
    hidden = split(0).hides(PEOPLE, ITEM_KEYS)
    relabelled = replace(PEOPLE, events=replace(PEOPLE.events, values=4 - PEOPLE.events.values))
    assert np.array_equal(split(0).hides(relabelled, ITEM_KEYS), hidden)
    assert np.array_equal(split(0).hides(PEOPLE.take(np.arange(50)), ITEM_KEYS), hidden[: RATINGS.starts[50]])
    assert not np.array_equal(split(1).hides(PEOPLE, ITEM_KEYS), hidden)


@pytest.mark.parametrize("split", SPLITS)
def test_all_events_of_a_pair_are_hidden_together(split):
    twice = split(0).hides(*people(RATINGS, copies=2))
    assert np.array_equal(twice, np.repeat(split(0).hides(PEOPLE, ITEM_KEYS), 2))
