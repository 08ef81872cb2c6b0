"""The half of `hybrid` that gives the chance of a like."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.blend import SLOPE, blend_inputs
from dwpz.models.hybrid.rating.explain import explain
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.hybrid.rating.hyperparameters import RatingHyperparameters, like_threshold
from dwpz.models.hybrid.rating.kernel.correction import ResidualKernel, build_kernel
from dwpz.models.hybrid.rating.kernel.neighbours import Likeness
from dwpz.models.hybrid.rating.kernel.parameters import UserParameters
from dwpz.models.hybrid.rating.kernel.sums import REST_LOG_WEIGHT
from dwpz.models.hybrid.rating.network import logistic
from dwpz.models.hybrid.rating.steps import HYPERPARAMETERS, NEIGHBOURS, SCALED, base_model, plan_steps
from dwpz.models.inputs import LogSummary, People, Settings
from dwpz.models.parzen.users import flags_of
from dwpz.models.records import take
from dwpz.models.results import Fits, Holdout, LikeParts
from dwpz.numerics.algebra import row_sums
from dwpz.numerics.rows import Rows

_PAIRS_AT_ONCE = 200_000  # bounds the memory of a prediction


class RatingModel:
    """For logs of ratings. Its methods are those of a `Recommender`, and its config is `context.config.rating`."""

    def __init__(self, context: Context) -> None:
        self._context, self._like_at = context, like_threshold(context.settings)
        self._learned: RatingHyperparameters = context.shared(HYPERPARAMETERS)

    @staticmethod
    def steps(
        summary: LogSummary, settings: Settings, config: HybridConfig, incremental: bool
    ) -> list[Step | Reduction]:
        return plan_steps(summary, config, incremental)

    @cached_property
    def kernel(self) -> ResidualKernel:
        context, shared = self._context, self._context.shared
        return build_kernel(context, base_model(context), shared(SCALED), shared(NEIGHBOURS), self._learned.sharing)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.kernel.space.features)

    @property
    def holdout(self) -> Holdout:
        return self._learned.holdout

    def _fits(
        self, ratings: Rows, parameters: UserParameters, accuracy: np.ndarray, gain: np.ndarray, steps: np.ndarray
    ) -> Fits:
        return Fits(
            bandwidths=np.sqrt(0.5 / parameters.sharpness).astype(np.float32),
            weights=parameters.weights,
            rest_weight=np.exp(parameters.vectors[:, REST_LOG_WEIGHT]).astype(np.float32),
            flags=flags_of(ratings.lengths, ratings.with_values(ratings.values >= np.float32(self._like_at))),
            accuracy=accuracy,
            gain=gain,
            steps=steps,
        )

    def _soft_accuracies(self, labels: Rows, errors: Rows) -> list[np.ndarray]:
        """Leave-one-out, of the corrected base model and of the person's own average rating."""
        base, owners = self.kernel.base, errors.owners
        truth, cut = labels.values[np.searchsorted(labels.pair_keys, errors.pair_keys)], base.scale.cut(self._like_at)
        average = (row_sums(labels, labels.values)[owners] - truth) / labels.lengths[owners]
        margins = (truth - errors.values - cut) / np.sqrt(base.factorization.noise), average - cut
        right = (logistic(SLOPE * np.where(truth > cut, margin, -margin)) for margin in margins)
        return [row_sums(errors, chances) / np.maximum(errors.lengths, 1).astype(np.float32) for chances in right]

    def fit(self, people: People) -> Fits:
        kernel, prior = self.kernel, self._learned.prior
        raters = kernel.raters(RatingHistories.of(people))
        parameters = kernel.expected(prior, kernel.nearest(raters))
        errors, steps = kernel.personalise(raters, parameters, prior)
        accuracy, alone = self._soft_accuracies(raters.profiles.labels, errors)
        return self._fits(people.histories, parameters, accuracy, accuracy - alone, steps)

    def fallback(self, people: People) -> Fits:
        """The shared bandwidths, and no listed source."""
        nobody, nothing = Likeness.nobody(len(people), self.kernel.base.panel_users), np.zeros(len(people), np.float32)
        parameters = self.kernel.expected(self._learned.prior, nobody)
        return self._fits(people.histories, parameters, nothing, nothing.copy(), nothing.astype(np.int32))

    def predict(self, people: People, fits: Fits, asked: Rows) -> np.ndarray:
        kernel, learned, histories = self.kernel, self._learned, RatingHistories.of(people)
        pairs, places = np.unique(asked.pair_keys, return_inverse=True)
        owners, items = np.divmod(pairs, asked.width)
        distinct = Rows.from_lengths(
            np.bincount(owners, minlength=len(asked)), items, np.zeros(len(items)), asked.width
        )
        asking, logits = np.flatnonzero(distinct.lengths), [np.zeros(0, np.float32)]
        firsts = np.flatnonzero(np.diff(distinct.starts[asking] // _PAIRS_AT_ONCE, prepend=-1))
        for first, end in pairwise([*firsts, len(asking)]):
            rows = asking[first:end]
            raters, parameters = kernel.raters(histories.take(rows)), kernel.restored(learned.prior, take(fits, rows))
            inputs = blend_inputs(kernel, raters, parameters, learned.prior, distinct.take(rows), self._like_at)
            logits.append(learned.blend(inputs.context, inputs.scaled_signals))
        return logistic(np.concatenate(logits))[places]

    def explain(self, person: People, fits: Fits, item: int) -> LikeParts:
        raters, parameters = (
            self.kernel.raters(RatingHistories.of(person)),
            self.kernel.restored(self._learned.prior, fits),
        )
        return explain(self.kernel, self._learned, raters, parameters, item, self._like_at)
