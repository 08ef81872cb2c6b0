"""The rating model's shared arrays, as steps. Those that serve validation leave out its hidden ratings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dwpz.models.base import Context, Reduction, Step
from dwpz.models.hybrid.config import HybridConfig
from dwpz.models.hybrid.rating.base.cold_start import ContentPredictions, cross_fitted, refreshed
from dwpz.models.hybrid.rating.base.collaborative import Collaborative, carried_over, factorize, item_blocks
from dwpz.models.hybrid.rating.base.features import ContentScaling, ScaledContent, content_blocks
from dwpz.models.hybrid.rating.base.model import BaseModel
from dwpz.models.hybrid.rating.base.newton import ItemSums, newton_step
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.hybrid.rating.hyperparameters import RatingHyperparameters, learn_hyperparameters
from dwpz.models.hybrid.rating.kernel.correction import find_neighbours
from dwpz.models.hybrid.rating.kernel.neighbours import UserNeighbours
from dwpz.models.hybrid.rating.validation import ValidationSplit, hidden_ratings
from dwpz.models.inputs import LogSummary, People
from dwpz.numerics.algebra import side_by_side, times
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

SCALED, FACTORS, COLD_START = "rating-content", "rating-factors", "rating-cold-start"
HYPERPARAMETERS, NEIGHBOURS = "rating-hyperparameters", "rating-neighbours"
_FOLDS, _CARRIED = "rating-validation-cold-start", "rating-parent-factors"
_WORK_IN_A_STEP = 12_000_000  # ratings times sweeps
_ITEM_WORK = 12  # an item costs a sweep as much as this many ratings


def base_model(context: Context) -> BaseModel:
    whole = BaseModel.of(context.shared(FACTORS), context.shared(COLD_START))
    return whole.restricted(context.shared(HYPERPARAMETERS).sharing)


def _scaled(context: Context) -> ScaledContent:
    content, parent = context.content, context.parent
    scaling = parent.shared(SCALED).scaling if parent else ContentScaling.of(content, context.config.rating.content)
    return ScaledContent.of(content, scaling)


def _content(context: Context) -> list[Rows]:
    return content_blocks(context.content, context.shared(SCALED), context.config.rating.content)


def _histories(context: Context, people: People, validating: bool) -> RatingHistories:
    histories = RatingHistories.of(people)
    return histories.keep(~hidden_ratings(context, histories)) if validating else histories


def _carry(context: Context) -> Collaborative:
    assert context.parent
    return carried_over(context.parent.shared(FACTORS), context.parent, context.summary.attributes)


def _factorize(previous: str | None, sweeps: int, validating: bool, context: Context) -> Collaborative:
    histories, start = _histories(context, context.panel, validating), context.shared(previous) if previous else None
    return factorize(context, histories, _content(context), start, sweeps, learn_variances=validating)


def _item_sums(previous: str, validating: bool, context: Context, people: People) -> ItemSums:
    return ItemSums.of(context.shared(previous), _histories(context, people, validating))


def _added(context: Context, parts: Sequence[ItemSums]) -> ItemSums:
    return ItemSums.total(parts)


def _newton_step(previous: str, context: Context, sums: ItemSums) -> Collaborative:
    model, inputs = (
        context.shared(previous),
        item_blocks(context.panel.histories, _content(context), context.config.rating),
    )
    return newton_step(model, sums, times(side_by_side(inputs), model.factorization.item_prior.regression.weights))


def _cross_fit(factors: str, context: Context) -> ContentPredictions:
    luck = draw(context.settings.seed, "content folds", context.item_keys)
    return cross_fitted(context.shared(factors), _content(context), luck, context.config.rating.content)


def _cold_start(context: Context) -> ContentPredictions:
    start = context.parent.shared(COLD_START) if context.parent else context.shared(_FOLDS)
    return refreshed(context.shared(FACTORS), _content(context), start, context.config.rating.content)


def _validate(factors: str, context: Context) -> RatingHyperparameters:
    split = ValidationSplit(context, context.shared(SCALED), context.shared(factors), context.shared(_FOLDS))
    return learn_hyperparameters(context, split)


def _inherit(context: Context) -> RatingHyperparameters:
    assert context.parent
    return context.parent.shared(HYPERPARAMETERS)


def _neighbours(context: Context) -> UserNeighbours:
    return find_neighbours(context, base_model(context), RatingHistories.of(context.panel))


def _factor_steps(summary: LogSummary, config: HybridConfig, previous: str | None) -> list[Step | Reduction]:
    """A chain of short steps: from scratch to the factors for validation, or from earlier factors to the final ones."""
    sizes, validating, sampled = config.rating.factorization, previous is None, summary.events > config.panel_events
    if validating:
        name, sweeps, newton_steps = "rating-validation-factors", sizes.sweeps, sizes.newton_steps * sampled
    elif sampled and sizes.final_newton_steps:  # a sweep over the panel would forget what the others have said
        name, sweeps, newton_steps = FACTORS, 0, sizes.final_newton_steps
    else:
        name, sweeps, newton_steps = FACTORS, max(sizes.refresh_sweeps, 1), 0
    at_once = max(_WORK_IN_A_STEP // (min(summary.events, config.panel_events) + _ITEM_WORK * summary.items + 1), 1)
    steps: list[Step | Reduction] = []
    for done in range(0, sweeps, at_once):
        compute = partial(_factorize, previous, min(at_once, sweeps - done), validating)
        steps.append(Step(f"{name}-{len(steps) + 1}", compute, Collaborative, (previous or SCALED,), scratch=True))
        previous = steps[-1].name
    for _ in range(newton_steps):
        assert previous
        parts = partial(_item_sums, previous, validating), _added, partial(_newton_step, previous)
        steps.append(Reduction(f"{name}-{len(steps) + 1}", *parts, Collaborative, (previous,), scratch=True))
        previous = steps[-1].name
    return [*steps[:-1], replace(steps[-1], name=name, scratch=validating)]


def plan_steps(summary: LogSummary, config: HybridConfig, incremental: bool) -> list[Step | Reduction]:
    steps: list[Step | Reduction] = [Step(SCALED, _scaled, ScaledContent)]
    if incremental:
        steps += [
            Step(HYPERPARAMETERS, _inherit, RatingHyperparameters),
            Step(_CARRIED, _carry, Collaborative, (SCALED,), scratch=True),
            *_factor_steps(summary, config, _CARRIED),
        ]
    else:
        steps += _factor_steps(summary, config, None)
        factors = steps[-1].name
        steps += [
            Step(_FOLDS, partial(_cross_fit, factors), ContentPredictions, (factors,), scratch=True),
            Step(HYPERPARAMETERS, partial(_validate, factors), RatingHyperparameters, (_FOLDS,), by_sharing=True),
            *_factor_steps(summary, config, factors),
        ]
    return [
        *steps,
        Step(COLD_START, _cold_start, ContentPredictions, (FACTORS,) if incremental else (FACTORS, _FOLDS)),
        Step(NEIGHBOURS, _neighbours, UserNeighbours, (COLD_START, HYPERPARAMETERS)),
    ]
