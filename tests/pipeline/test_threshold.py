from types import SimpleNamespace

import numpy as np
import pytest

from dwpz.errors import InputError
from dwpz.models.inputs import LogSummary, Settings
from dwpz.models.threshold import choose_like_at, default_like_at
from dwpz.pipeline.fit.settings import settled


def chosen(values, asked):
    ratings = np.array(values, np.float32)
    return choose_like_at(ratings, (float(ratings.min()), float(ratings.max())), asked)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({1: 5, 2: 10, 3: 35, 4: 30, 5: 20}, 4),
        ({3: 30, 3.5: 22, 4: 30, 4.5: 8, 5: 10}, 4),
        ({1: 2, 5: 8, 6: 10, 7: 22, 8: 27, 9: 18, 10: 13}, 8),
        ({0: 3, 1: 97}, 1),
        ({0: 97, 1: 3}, 1),
        ({-1: 20, 1: 80}, 1),
    ],
)
def test_the_default_is_the_step_nearest_to_half(counts, expected):
    assert default_like_at(np.repeat(list(counts), list(counts.values())).astype(np.float32)) == expected


@pytest.mark.parametrize(("scale", "expected"), [(1, 2), (0.01, 0.02), (100, 200)])
def test_a_continuous_scale_gets_a_round_number(scale, expected):
    ratings = (np.linspace(-6.8, 10.6, 1001) * scale).astype(np.float32)
    assert default_like_at(ratings) == pytest.approx(expected)


def test_rounding_never_makes_everything_a_like():
    ratings = np.r_[np.zeros(600), np.linspace(0.001, 100, 400)].astype(np.float32)
    assert 0 < default_like_at(ratings) < 1


@pytest.mark.parametrize(("asked", "said"), [(1, "every"), (-3, "every"), (5.5, "no"), (1e300, "no"), (np.nan, "no")])
def test_a_threshold_that_divides_nothing_is_refused(asked, said):
    with pytest.raises(InputError, match=f"makes {said} rating a like.*from 1 to 5"):
        chosen([1, 3, 5], asked)


def test_a_rating_equal_to_the_threshold_is_a_like_in_any_precision():
    assert float(np.float32(0.7)) >= chosen([0.1, 0.7], 0.7)


def test_the_default_is_printed(caplog):
    caplog.set_level("INFO", "dwpz")
    assert chosen([1, 2, 4, 5], None) == 4
    assert "at least 4, which 50% are" in caplog.text


def test_a_sample_that_lacks_one_end_of_the_scale_still_gives_a_threshold():
    assert choose_like_at(np.ones(100, np.float32), (0.0, 1.0), None) == 1


def test_events_without_ratings_have_no_threshold():
    log = SimpleNamespace(summary=LogSummary("implicit", "none", users=1, items=2, events=2, baskets=1))
    assert settled(Settings(), log) == (Settings(), False)
    with pytest.raises(InputError, match="needs ratings"):
        settled(Settings(like_at=2), log)
