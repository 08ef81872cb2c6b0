from dataclasses import replace

import numpy as np
import pytest

from dwpz.evaluation import splits
from dwpz.numerics.rows import Rows
from tests.evaluation.cases import dataset, random_rows

DATA = dataset(random_rows(400, 100, seed=0, values=5))


def test_warm_hides_a_fifth_of_each_user_but_never_the_last_rating():
    hidden, lengths = DATA.ratings.keep(splits.warm(DATA, 0)).lengths, DATA.ratings.lengths
    assert (np.abs(hidden - lengths / 5) < 1).all()
    assert (hidden < lengths)[lengths > 0].all()
    assert hidden[lengths < 5].any()


def test_few_leaves_ten_ratings_to_three_users_in_ten():
    kept, lengths = DATA.ratings.keep(~splits.few(DATA, 0)).lengths, DATA.ratings.lengths
    assert set(kept[kept < lengths]) == {10}
    assert (kept < lengths).sum() == np.ceil(0.3 * (lengths > 10).sum())


def test_cold_hides_whole_items():
    hidden = splits.cold(DATA, 0)
    cold, warm = set(DATA.ratings.columns[hidden]), set(DATA.ratings.columns[~hidden])
    assert (len(cold), len(warm)) == (20, 80)


@pytest.mark.parametrize(("times", "hidden"), [(range(10), 2), ([1] * 7 + [2] * 2 + [3], 1), ([1] * 5 + [2] * 5, 5)])
def test_time_has_one_cut_off_that_parts_no_equal_times(times, hidden):
    assert splits.latest(np.array(times)).tolist() == [False] * (10 - hidden) + [True] * hidden


def test_the_paper_hides_half_of_each_class():
    data = dataset(random_rows(50, 40, seed=1))
    hidden = splits.half_of_each_class(data, 0)
    for label in (0, 1):
        members = data.ratings.values == label
        assert np.array_equal(data.ratings.keep(hidden & members).lengths, data.ratings.keep(members).lengths // 2)


def test_the_most_active_have_the_most_ratings():
    chosen = splits.most_active(DATA, 134)
    assert chosen.sum() == 134
    assert DATA.ratings.lengths[chosen].min() >= DATA.ratings.lengths[~chosen].max()


@pytest.mark.parametrize("split", [splits.warm, splits.few, splits.cold])
def test_a_split_depends_on_the_seed_and_not_on_the_ratings(split):
    relabelled = replace(DATA, ratings=DATA.ratings.with_values(4 - DATA.ratings.values))
    assert np.array_equal(split(DATA, 0), split(relabelled, 0))
    assert not np.array_equal(split(DATA, 0), split(DATA, 1))


VISITS = dataset(Rows.from_lengths([200] * 6, np.arange(1200), np.zeros(1200), 1200), "classes")


@pytest.mark.parametrize("seed", range(3))
def test_no_patient_is_on_both_sides_even_if_they_visit_two_sets(seed):
    patients = (np.arange(1200) + np.random.default_rng(0).integers(9, size=1200)) // 3
    data, everyone = replace(VISITS, groups=patients.astype(np.uint64)), np.ones(6, bool)
    warm = splits.warm_sets(data, everyone, seed)
    assert data.ratings.keep(warm).lengths == pytest.approx([40] * 6, abs=8)
    for tested in [warm, *splits.few_sets(data, everyone, seed)]:
        hidden = splits.with_whole_groups(data, tested)
        assert set(patients[hidden]) == set(patients[tested])
        assert not set(patients[hidden]) & set(patients[~hidden])


def test_each_target_set_has_one_turn_with_twenty_rows():
    turns = splits.few_sets(VISITS, np.arange(6) < 5, 0)
    kept = np.array([VISITS.ratings.keep(~hidden).lengths for hidden in turns])
    assert set(kept.ravel()) == {20, 200}
    assert (kept == 20).sum(axis=0).tolist() == [1, 1, 1, 1, 1, 0]
