"""Splits a prediction into its parts, and finds the item's place in the user's list."""

import math

import numpy as np

from dwpz.data.queries.filters import Rules
from dwpz.models.inputs import People
from dwpz.models.results import Explanation, Fits
from dwpz.numerics.rows import Rows
from dwpz.serving.lists import best_lists
from dwpz.serving.people import Audience, withheld
from dwpz.serving.reasons import OtherUser, OwnRating, Reasons, Standing
from dwpz.store.runs import Run

RANKS_SEARCHED = 500


def reasons_for(run: Run, audience: Audience, item: int, top: int) -> Reasons:
    """For an audience of one. The `top` largest parts of each kind are named, and the others are summed."""
    person, fits = audience.fitted(run)
    parts = run.model.explain(person, fits, item)
    rating = _as_dict(person.histories).get(item)
    left_out = rating is not None and not run.plan.settings.repeats
    raters = _raters(run, item)
    raters.pop(int(person.users[0]), None)

    p_like = prior = own_rest = others_rest = None
    own, others = _own_ratings(run, person, item, parts, top), _other_users(run, fits, raters, parts, top)
    if run.plan.feedback != "clicks":
        asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), len(run.ids.items))
        p_like, prior = _short(run.model.predict(person, fits, asked)[0]), float(parts.prior)
        named_own = [entry.part or 0.0 for entry in own]
        own_rest = math.fsum(parts.own) - math.fsum(named_own)
        # Taken as the remainder, it also absorbs the rounding of p_like to 32 bits.
        others_rest = p_like - math.fsum([prior, *parts.own, *(entry.part for entry in others)])

    ranked = _list_reaching(run, audience, None if left_out else item)
    rival = next((other for other in ranked if other != item), None)
    return Reasons(
        user=audience.ids[0],
        item=run.ids.items[item],
        title=run.ids.titles[item],
        basis="user" if person.users[0] >= 0 else "crowd",
        rating=rating,
        p_like=p_like,
        like_at=run.plan.settings.like_at,
        prior=prior,
        own=own,
        own_rest=own_rest,
        others=others,
        others_rest=others_rest,
        own_count=len(person.histories.columns),
        others_count=len(raters),
        own_evidence=float(parts.own_evidence),
        others_evidence=float(parts.others_evidence),
        left_out=left_out,
        searched=len(ranked),
        standing=_standing(run, item, ranked, parts),
        rival=None if rival is None else _standing(run, rival, ranked, run.model.explain(person, fits, rival)),
        run=run.plan.run,
    )


def _short(value: float) -> float:
    """A 32-bit number as a CSV file shows it: 3.7, not 3.700000047683716."""
    return float(str(np.float32(value)))


def _as_dict(row: Rows) -> dict[int, float]:
    return dict(zip(row.columns.tolist(), map(_short, row.values), strict=True))


def _raters(run: Run, item: int) -> dict[int, float]:
    ratings = run.data.ratings
    entries = np.flatnonzero(ratings.columns == item)
    users = np.searchsorted(ratings.starts, entries, side="right") - 1
    return dict(zip(users.tolist(), ratings.values[entries].tolist(), strict=True))


def _largest(parts: np.ndarray) -> np.ndarray:
    return np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)]


def _own_ratings(run: Run, person: People, item: int, parts: Explanation, top: int) -> tuple[OwnRating, ...]:
    ratings, similarity = _as_dict(person.histories), run.model.similar(item)
    if run.plan.feedback == "clicks":
        seen = person.histories.columns
        named = dict.fromkeys(seen[_largest(similarity[seen])[:top]].tolist())
    else:
        named = {int(parts.own_items[place]): float(parts.own[place]) for place in _largest(parts.own)[:top]}
    return tuple(
        OwnRating(run.ids.items[own], run.ids.titles[own], ratings[own], _short(similarity[own]), part)
        for own, part in named.items()
    )


def _other_users(run: Run, fits: Fits, raters: dict[int, float], parts: Explanation, top: int) -> tuple[OtherUser, ...]:
    if run.plan.feedback == "clicks":
        return ()
    places = _largest(parts.others)
    places = places[~withheld(run, run.ids.users[parts.sources[places]])][:top]
    weights, rest_weight = _as_dict(fits.weights), _short(fits.rest_weight[0])
    return tuple(
        OtherUser(
            user=run.ids.users[source],
            rating=_short(raters[source]) if source in raters else None,
            weight=weights.get(source, rest_weight),
            part=part,
        )
        for source, part in zip(parts.sources[places].tolist(), parts.others[places].tolist(), strict=True)
    )


def _list_reaching(run: Run, audience: Audience, item: int | None) -> list[int]:
    """The list that `recommend` gives, made longer if the item is not in it."""
    ranked = best_lists(run, audience, run.plan.settings.top, Rules()).scores.columns.tolist()
    if item is None or item in ranked or len(ranked) >= RANKS_SEARCHED:
        return ranked
    return best_lists(run, audience, RANKS_SEARCHED, Rules()).scores.columns.tolist()


def _standing(run: Run, item: int, ranked: list[int], parts: Explanation) -> Standing:
    factors = {name: float(factor) for name, factor in parts.score_factors.items()}
    rank = ranked.index(item) + 1 if item in ranked else None
    return Standing(run.ids.items[item], run.ids.titles[item], rank, math.prod(factors.values()), factors)
