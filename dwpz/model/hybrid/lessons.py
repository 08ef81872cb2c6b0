"""Everything that the rehearsal teaches: the shared prior, the blend, and the chance of meeting an item."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.model.auc import auc_by_row
from dwpz.model.hybrid.algebra import column_counts
from dwpz.model.hybrid.blend import certain_blend, log_logistic, train_blend
from dwpz.model.hybrid.meeting import train_meeting
from dwpz.model.hybrid.network import Network, logistic
from dwpz.model.hybrid.parzen import Shared, expected_parameters
from dwpz.model.hybrid.ranking import Ranker
from dwpz.model.hybrid.rehearsal import Rehearsal
from dwpz.model.hybrid.tuning import choose_freedom, learn_prior
from dwpz.model.inputs import Dataset, Sharing
from dwpz.model.results import Holdout
from dwpz.model.rows import Rows


@dataclass(frozen=True)
class Lessons:
    shared: Shared
    blend: Network
    meeting: Network
    holdout: Holdout | None


def _holdout(seen: Rows, asked: Rows, logits: np.ndarray, like_at: float) -> Holdout | None:
    liked = asked.values >= np.float32(like_at)
    auc = auc_by_row(asked.starts, logits, liked)
    scored = ~np.isnan(auc)
    if not scored.any():
        return None
    averages = np.bincount(seen.columns, seen.values - seen.values.mean(), seen.width) / (column_counts(seen) + 5)
    crowd_auc = auc_by_row(asked.starts, averages[asked.columns], liked)
    return Holdout(auc[scored].astype(np.float32), logistic(logits), liked, crowd_auc[scored].astype(np.float32))


def learn_lessons(ranker: Ranker, data: Dataset, seen: Dataset, rehearsal: Rehearsal, sharing: Sharing) -> Lessons:
    """`ranker` was built from `seen`: the data without the rehearsal's hidden ratings."""
    parzen, profiler, like_at = ranker.parzen, ranker.parzen.profiler, ranker.like_at
    profiles, asked = profiler.of(seen.people(rehearsal.users)), rehearsal.asked(data)
    labels = profiler.start.scale.standard(asked.values)
    targets = asked.with_values(labels - profiler.expected(asked, profiles.factors.mean))
    sources, likeness = parzen.nearest(profiles)

    shared = learn_prior(parzen, profiles, sources, likeness, targets)
    if sharing != "prior":
        shared = choose_freedom(parzen, profiles, shared, targets)
    if sharing in ("own", "pooled"):
        shared = replace(
            shared, weight_freedom=0.0, tail=np.append(0.0 if sharing == "pooled" else -np.inf, shared.tail[1:])
        )
    parameters = expected_parameters(shared, sources, likeness)
    parzen.personalise(profiles, parameters, shared)

    reading = ranker.read(profiles, parameters, shared, asked)
    if like_at is None:
        blend, holdout = certain_blend(reading), None
    else:
        blend = train_blend(reading, asked, like_at, shared, profiler.start.factors.noise)
        holdout = _holdout(seen.ratings, asked, blend(reading.context, reading.signals), like_at)

    found = ranker.propose(profiles, 1, None, profiles.people.histories)
    judged, unseen = ranker.judge(profiles, parameters, shared, blend, found), rehearsal.unseen(data)
    wanted = unseen.keep(unseen.values >= np.float32(ranker.threshold))
    meeting = train_meeting(
        judged.described, found.items, wanted, unseen, log_logistic(judged.logits), rehearsal.vanished
    )
    return Lessons(shared, blend, meeting, holdout)
