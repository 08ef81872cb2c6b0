"""Says in plain words what moves one item up or down one person's list."""

import numpy as np

from dwpz.models.hybrid.ranking.ranker import Ranker
from dwpz.models.hybrid.ranking.training import linear_network
from dwpz.models.hybrid.retrieval.views import HistoryView
from dwpz.models.results import ListReason
from dwpz.numerics.rows import Rows

# The families of features that are one kind of evidence, then its words when it counts for the item and against it.
_KINDS = (
    (("cooccurrence", "ridge", "factors"), "people who had {item} also had it", "it seldom goes with their items"),
    (
        ("follows", "precedes", "next", "next ridge", "sequence"),
        "it often comes soon after {item}",
        "it seldom follows their latest items",
    ),
    (("content", "new items"), "its description is like that of {item}", "its description is unlike their items"),
    (("neighbours", "episodes"), "people with similar histories had it", "few people with similar histories had it"),
    (("attributes",), "it is popular among people like them", "it is less popular among people like them"),
    (("popularity", "demand"), "many people have had it", "few people have had it"),
    (("trend",), "it sells well now", "it sells little now"),
    (("season",), "it sold well at this time last year", "it sold less at this time last year"),
    (("appeal",), "most people who had it liked it", "many people who had it did not like it"),
    (("habit",), "they have had it often or lately", "they have had it seldom, or long ago"),
    (("due",), "it is about time for them to have it again", "it is not yet time for them to have it again"),
)
_ORDINARY_ITEMS = 32
_LEAST_EFFECT = 0.05


def _kind(name: str) -> int:
    family = "trend" if name.startswith("demand, recent") else name.partition(",")[0]
    return next((number for number, kind in enumerate(_KINDS) if family in kind[0]), -1)


def list_reasons(ranker: Ranker, view: HistoryView, item: int) -> tuple[ListReason, ...]:
    """Each kind's effect on the score, against an ordinary item of the catalogue, for the one person in `view`.

    An effect is the mean of what the kind adds when it comes first and when it comes last. The first-stage score is
    shared out among the kinds that it is the sum of.
    """
    ordinary = np.argsort(ranker.retriever.reader.shuffle)[:_ORDINARY_ITEMS]
    items = np.append(item, ordinary[ordinary != item])
    described = ranker.describe(
        view, Rows.from_lengths(np.array([len(items)]), items, 0 * items, ranker.retriever.width)
    )
    had = 0 in described.own
    network, features = (ranker.repeats, described.repeats) if had else (ranker.discovery, described.features)
    network = network if described.started[0] else linear_network({"mixture, chance": 1})

    kinds = np.array([len(_KINDS) if name.startswith("mixture") else _kind(name) for name in network.features])
    coalitions = np.vstack([np.eye(len(_KINDS) + 1), np.zeros(len(_KINDS) + 1)]).astype(bool)
    coalitions, mixed = np.vstack([coalitions, ~coalitions]), {}
    for name, kind, centre in zip(network.features, kinds, network.centre, strict=True):
        if name in features:
            usual = np.median(described.features[name]) if name in described.features else centre
            mixed[name] = np.where(coalitions[:, kind] | (kind < 0), features[name][0], usual)
    alone, without = network(mixed, len(coalitions)).reshape(2, -1).astype(np.float64)
    effects = ((alone - alone[-1]) + (without[-1] - without))[:-1] / 2

    parts = np.zeros(len(_KINDS))
    for name, shares in described.sums.shares.items():
        parts[_kind(name)] += ranker.mixture.weight(name)[view.started[0]] * max(shares[0] - np.median(shares), 0)
    effects = effects[:-1] + effects[-1] * parts / max(parts.sum(), 1e-20)

    reasons = []
    for (families, supporting, opposing), effect in zip(_KINDS, effects.tolist(), strict=True):
        strongest = described.sums.strongest
        own = max(
            ((terms[0], int(own[0])) for name, (terms, own) in strongest.items() if name in families), default=(0, -1)
        )[1]
        if abs(effect) >= _LEAST_EFFECT:
            words = supporting if own >= 0 else supporting.replace("{item}", "their items")
            reasons.append(ListReason(words, effect, own) if effect > 0 else ListReason(opposing, effect))
    return tuple(sorted(reasons, key=lambda reason: -reason.effect))
