"""Finds what counts for an item, splits its chance of a like into parts, and finds its place in the list."""

import math
from dataclasses import replace

import numpy as np

from dwpz.models.inputs import People
from dwpz.models.results import Explanation, Fits, LikeParts
from dwpz.numerics.rows import Rows
from dwpz.serving.explanations.reasons import OtherUser, OwnRating, Reason, Reasons, Standing
from dwpz.serving.lists.ranking import best_lists
from dwpz.serving.lists.recipients import Recipients
from dwpz.serving.options import ListOptions
from dwpz.serving.rules import Rules
from dwpz.serving.run import ServedRun
from dwpz.serving.tables import short

RANKS_SEARCHED = 500


def reasons_for(run: ServedRun, who: Recipients, item: int, top: int) -> Reasons:
    """For one person. The `top` largest parts of each kind are named, and the others are summed."""
    person, fits = who.fitted(run)
    explanation = run.model.explain(person, fits, item)
    like, index = explanation.like, run.items
    left_out = item in person.barred(run.plan.settings.repeats).columns
    own, others = _own_ratings(run, person, item, like, top), _other_users(run, fits, item, like, top)

    p_like = own_rest = others_rest = None
    if like is not None:
        asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), len(index))
        p_like = short(run.model.predict(person, fits, asked)[0])
        own_rest = math.fsum(like.own) - math.fsum(entry.part or 0.0 for entry in own)
        # Taken as the remainder, it also absorbs the rounding of p_like to 32 bits.
        others_rest = p_like - math.fsum([like.prior, *like.own, *(entry.part for entry in others)])

    available = bool(index.catalogue.available[item])
    ranked = _list_reaching(run, who, item if available and not left_out else None)
    rival = next((other for other in ranked if other != item), None)
    rating = _as_dict(person.histories).get(item)
    return Reasons(
        user=who.ids[0],
        item=index.ids[item],
        title=index.titles[item],
        basis=who.basis,
        reasons=_in_words(run, explanation, top),
        rating=rating,
        p_like=p_like,
        like_at=run.plan.settings.like_at,
        prior=None if like is None else float(like.prior),
        own=own,
        own_rest=own_rest,
        others=others,
        others_rest=others_rest,
        own_count=len(person.histories.columns),
        others_count=max(0, int(run.sales.users[item]) - (rating is not None and bool(person.keys[0]))),
        own_evidence=0.0 if like is None else float(like.own_evidence),
        others_evidence=0.0 if like is None else float(like.others_evidence),
        left_out=left_out,
        available=available,
        searched=len(ranked),
        standing=_standing(run, item, ranked, explanation),
        rival=None if rival is None else _standing(run, rival, ranked, run.model.explain(person, fits, rival)),
        run=run.plan.run,
    )


def _in_words(run: ServedRun, explanation: Explanation, top: int) -> tuple[Reason, ...]:
    """The `top` that count most for the item, then the `top` that count most against it."""
    ids, titles, named = run.items.ids, run.items.titles, []
    ordered = sorted(explanation.reasons, key=lambda reason: -abs(reason.effect))
    for reason in [each for each in ordered if each.effect > 0][:top] + [each for each in ordered if each.effect < 0][
        :top
    ]:
        own = ids[reason.item] if reason.item >= 0 else None
        text = reason.text if own is None else reason.text.replace("{item}", titles[reason.item] or f"item {own}")
        named.append(Reason(text, float(reason.effect), own))
    return tuple(named)


def _as_dict(row: Rows) -> dict[int, float]:
    return dict(zip(row.columns.tolist(), map(short, row.values), strict=True))


def _largest(parts: np.ndarray) -> np.ndarray:
    return np.argsort(-np.abs(parts), kind="stable")[: np.count_nonzero(parts)]


def _own_ratings(run: ServedRun, person: People, item: int, like: LikeParts | None, top: int) -> tuple[OwnRating, ...]:
    ratings, had = _as_dict(person.histories), np.zeros(len(run.items), bool)
    had[person.histories.columns] = True
    similarity = _as_dict(run.model.similar(np.array([item]), len(ratings), had)) if ratings else {}
    named: dict[int, float | None]
    if like is None:
        named = dict.fromkeys([own for own, value in similarity.items() if value > 0][:top])
    else:
        named = {int(like.own_items[place]): float(like.own[place]) for place in _largest(like.own)[:top]}
    ids, titles = run.items.ids, run.items.titles
    return tuple(
        OwnRating(ids[own], titles[own], ratings[own], similarity.get(own, float(own == item)), part)
        for own, part in named.items()
    )


def _other_users(run: ServedRun, fits: Fits, item: int, like: LikeParts | None, top: int) -> tuple[OtherUser, ...]:
    if like is None:
        return ()
    places = _largest(like.others)
    places = places[~run.forgotten.among(run.sources.keys[like.sources[places]])][:top]
    weights, rest_weight = _as_dict(fits.weights), short(fits.rest_weight[0])
    return tuple(
        OtherUser(run.sources.ids[source], _rating(run, source, item), weights.get(source, rest_weight), part)
        for source, part in zip(like.sources[places].tolist(), like.others[places].tolist(), strict=True)
    )


def _rating(run: ServedRun, source: int, item: int) -> float | None:
    return _as_dict(run.people(run.sources.keys[[source]]).histories).get(item)


def _list_reaching(run: ServedRun, who: Recipients, item: int | None) -> list[int]:
    """The list that `recommend` gives, made longer if the item is not in it."""
    rules = Rules.of(ListOptions(top=run.plan.settings.top), run.items)
    ranked = best_lists(run, who, rules).scores.columns.tolist()
    if item is None or item in ranked or len(ranked) >= RANKS_SEARCHED:
        return ranked
    return best_lists(run, who, replace(rules, options=ListOptions(top=RANKS_SEARCHED))).scores.columns.tolist()


def _standing(run: ServedRun, item: int, ranked: list[int], explanation: Explanation) -> Standing:
    factors = {name: float(factor) for name, factor in explanation.score_factors.items()}
    rank = ranked.index(item) + 1 if item in ranked else None
    return Standing(run.items.ids[item], run.items.titles[item], rank, math.prod(factors.values()), factors)
