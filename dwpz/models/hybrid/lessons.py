"""Everything that the rehearsals teach: the shared prior, the blend, and the chance of meeting an item."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.hybrid.blend import blend_examples, certain_blend, train_blend
from dwpz.models.hybrid.meeting import meeting_examples, train_meeting
from dwpz.models.hybrid.network import Examples, Network, logistic
from dwpz.models.hybrid.parzen import Parameters, Shared, expected_parameters
from dwpz.models.hybrid.trial import Trial
from dwpz.models.hybrid.tuning import TIGHT, choose_freedom, learn_prior
from dwpz.models.inputs import Sharing
from dwpz.models.results import Holdout
from dwpz.numerics.algebra import column_counts
from dwpz.numerics.auc import auc_by_row

_REST_LOG_WEIGHTS = {"own": -np.inf, "pooled": 0.0}


@dataclass(frozen=True)
class Lessons:
    shared: Shared
    blend: Network
    meeting: Network
    holdout: Holdout


def _holdout(trial: Trial, examples: Examples, blend: Network) -> Holdout:
    """Without the vanished items: which they are changes from night to night, and the gate compares nights."""
    kept, seen = ~trial.vanished[trial.asked.columns], trial.seen
    asked, logits, liked = (
        trial.asked.keep(kept),
        blend(examples.context, examples.signals)[kept],
        examples.outcomes[kept],
    )
    auc = auc_by_row(asked.starts, logits, liked)
    scored = ~np.isnan(auc)
    if not scored.any() or not len(seen.values):
        return Holdout.empty()
    averages = np.bincount(seen.columns, seen.values - seen.values.mean(), seen.width) / (column_counts(seen) + 5)
    crowd_auc = auc_by_row(asked.starts, averages[asked.columns], liked)
    return replace(
        Holdout.empty(),
        auc=auc[scored].astype(np.float32),
        p_like=logistic(logits),
        liked=liked,
        baseline_auc=crowd_auc[scored].astype(np.float32),
    )


def _shared(trials: Sequence[Trial], sharing: Sharing) -> Shared:
    shared = learn_prior(trials)
    if sharing != "prior":
        shared = choose_freedom(trials[0], shared)
    if sharing in _REST_LOG_WEIGHTS:
        shared = replace(shared, weight_freedom=0.0, tail=np.append(_REST_LOG_WEIGHTS[sharing], shared.tail[1:]))
    return shared


def _parameters(trial: Trial, shared: Shared) -> Parameters:
    parameters = expected_parameters(shared, trial.sources, trial.likeness)
    if max(shared.bandwidth_freedom, shared.weight_freedom) > TIGHT:  # or the blend could not tell the difference
        trial.parzen.personalise(trial.profiles, parameters, shared)
    return parameters


def _meetings(trial: Trial, parameters: Parameters, shared: Shared, blend: Network) -> Examples:
    ranker, profiles = trial.ranker, trial.profiles
    found = ranker.propose(profiles, 1, None, profiles.people.histories)
    judged = ranker.judge(profiles, parameters, shared, blend, found)
    return meeting_examples(
        *judged.described, found.items, judged.logits, trial.unseen, ranker.threshold, trial.vanished
    )


def learn_lessons(trials: Sequence[Trial], sharing: Sharing) -> Lessons:
    shared, like_at = _shared(trials, sharing), trials[0].ranker.like_at
    fitted = [(trial, _parameters(trial, shared)) for trial in trials]
    if like_at is None:
        blend, holdout = certain_blend(), Holdout.empty()
    else:
        examples = [
            blend_examples(trial.ranker.read(trial.profiles, parameters, shared, trial.asked), trial.asked, like_at)
            for trial, parameters in fitted
        ]
        blend = train_blend(examples, shared, trials[0].parzen.profiler.start.factors.noise)
        holdout = _holdout(trials[0], examples[0], blend)
    meeting = train_meeting([_meetings(trial, parameters, shared, blend) for trial, parameters in fitted])
    return Lessons(shared, blend, meeting, holdout)
