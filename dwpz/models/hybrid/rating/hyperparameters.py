"""Everything that validation decides: how much to share, the kernel's prior and the blend."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.rating.blend import blend_inputs, train_blend
from dwpz.models.hybrid.rating.kernel.parameters import KernelPrior
from dwpz.models.hybrid.rating.network import GatedNetwork, log_logistic, logistic
from dwpz.models.hybrid.rating.tuning import choose_prior_scales, clearly_lower, learn_prior
from dwpz.models.hybrid.rating.validation import ValidationSplit
from dwpz.models.inputs import Settings, Sharing
from dwpz.models.results import Holdout
from dwpz.numerics.algebra import column_counts, row_sums
from dwpz.numerics.auc import auc_by_row
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class RatingHyperparameters:
    sharing: Sharing  # the setting, unless that is `learned` and sharing less predicted as well
    prior: KernelPrior
    blend: GatedNetwork
    holdout: Holdout


def like_threshold(settings: Settings) -> float:
    if settings.like_at is None:
        raise ValueError("The rating model needs settings.like_at.")
    return settings.like_at


def _holdout(seen: Rows, asked: Rows, logits: np.ndarray, liked: np.ndarray) -> Holdout:
    auc = auc_by_row(asked.starts, logits, liked)
    scored = ~np.isnan(auc)
    if not scored.any() or not len(seen.values):
        return Holdout.empty()
    averages = np.bincount(seen.columns, seen.values - seen.values.mean(), seen.width) / (column_counts(seen) + 5)
    baseline = auc_by_row(asked.starts, averages[asked.columns], liked)[scored].astype(np.float32)
    found = auc[scored].astype(np.float32)
    return replace(Holdout.empty(), auc=found, baseline_auc=baseline, p_like=logistic(logits), liked=liked)


def _learn(context: Context, split: ValidationSplit, sharing: Sharing) -> tuple[np.ndarray, RatingHyperparameters]:
    """With each user's log loss on their hidden ratings."""
    validation, like_at = split.under(sharing), like_threshold(context.settings)
    kernel, raters, asked = validation.kernel, validation.raters, validation.asked
    prior = learn_prior(validation)
    if sharing != "prior":
        prior = choose_prior_scales(validation, prior)
    parameters = kernel.expected(prior, validation.likeness)
    if max(prior.bandwidth_scale, prior.weight_scale) > kernel.config.tight_prior_scale:
        kernel.personalise(raters, parameters, prior)  # under a tight prior, the blend could not tell the difference
    inputs, liked = blend_inputs(kernel, raters, parameters, prior, asked, like_at), asked.values >= np.float32(like_at)
    noise, config = kernel.base.factorization.noise, context.config.rating
    sizes = config.loose_blend if prior.bandwidth_scale > kernel.config.tight_prior_scale else config.blend
    blend = train_blend(inputs, liked, validation.importance, prior, noise, sizes)
    real = ~validation.is_copy
    logits, liked = blend(inputs.context, inputs.scaled_signals)[real], liked[real]
    losses = row_sums(asked.keep(real), -validation.importance[real] * log_logistic(np.where(liked, logits, -logits)))
    holdout = _holdout(split.seen.ratings, asked.keep(real), logits, liked)
    return losses, RatingHyperparameters(sharing, prior, blend, holdout)


def learn_hyperparameters(context: Context, split: ValidationSplit) -> RatingHyperparameters:
    """Where users need bandwidths of their own, others may only mislead them. Sharing must then clearly help."""
    losses, found = _learn(context, split, context.settings.sharing)
    individual = found.prior.bandwidth_scale > context.config.rating.kernel.tight_prior_scale
    if not individual or context.settings.sharing != "learned":
        return found
    best = _learn(context, split, "own")
    for candidate in _learn(context, split, "pooled"), (losses, found):
        if clearly_lower(candidate[0], best[0]):
            best = candidate
    return best[1]
