"""Splits one probability into parts that add up."""

import numpy as np

from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.blend import BROAD_SHRINKAGE, BlendInputs, blend_inputs
from dwpz.models.hybrid.rating.hyperparameters import RatingHyperparameters
from dwpz.models.hybrid.rating.kernel.correction import Raters, ResidualKernel
from dwpz.models.hybrid.rating.kernel.distances import DistanceTable
from dwpz.models.hybrid.rating.kernel.parameters import UserParameters
from dwpz.models.hybrid.rating.kernel.sums import BROAD, NEIGHBOUR_SHRINKAGE
from dwpz.models.hybrid.rating.network import logistic
from dwpz.models.results import LikeParts
from dwpz.numerics.least_squares import solve_rows
from dwpz.numerics.rows import Rows

_Gates = dict[str, float]


def _through_factors(kernel: ResidualKernel, person: Raters, item: int) -> np.ndarray:
    """How far each own rating moves the base model at this item. The person's factors are linear in their labels."""
    whole, labels = kernel.base.factorization, person.profiles.labels
    inputs, penalty = whole.items.as_inputs, np.float32(whole.noise) / whole.user_prior.variance
    # With nothing to fit, the solution is inverse(A) @ (penalty * prior).
    silent = labels.with_values(0 * labels.values)
    response = solve_rows(silent, inputs.mean, inputs.variance, inputs.mean[[item]] / penalty, penalty)[0][0]
    surprises = labels.values - predicted(labels, person.profiles.prior, whole.items)
    return inputs.mean[labels.columns] @ response * surprises.astype(np.float64)


def _through_kernels(
    person: Raters, table: DistanceTable, bias: float, sharpness: np.ndarray, inputs: BlendInputs, gates: _Gates
) -> np.ndarray:
    """The logit that each own point adds through the Parzen sums."""
    residuals, sums = person.points.residuals.values, inputs.sums[0]
    exponents = -(sharpness @ table.distances).ravel()[: len(residuals)]
    near = gates["own near"] * residuals + gates["own shift"] * (person.points.tastes - table.tastes)
    near += gates["own bias shift"] * (person.points.biases - bias)
    broad = gates["own broad"] * residuals / (sums["broad_mass"] + BROAD_SHRINKAGE)
    return np.exp(exponents) * near / (sums["own_mass"] + inputs.own_shrinkage[0]) + np.exp(BROAD * exponents) * broad


def _through_raters(
    kernel: ResidualKernel, parameters: UserParameters, item: int, inputs: BlendInputs, gates: _Gates
) -> tuple[np.ndarray, np.ndarray]:
    """The item's raters in the panel, and the logit that each adds: through its bias, and more if they are listed."""
    base, panel, sums = kernel.base, kernel.neighbours.residuals, inputs.sums[0]
    whole, entries = (
        base.factorization,
        np.flatnonzero(panel.columns == item) if base.counts[item] else np.zeros(0, int),
    )
    raters, residuals = np.searchsorted(panel.starts, entries, side="right") - 1, panel.values[entries]
    weights = np.zeros(len(panel))
    weights[parameters.sources.columns] = parameters.weights.values
    surprises = residuals + whole.items.bias[item] - base.content_bias[item]
    in_bias = surprises / (base.counts[item] + whole.noise / whole.item_prior.variance[0])
    as_source = weights[raters] * residuals / (sums["neighbour_mass"] + sums["rest_mass"] + NEIGHBOUR_SHRINKAGE)
    return raters, gates["item ratings"] * in_bias + gates["neighbours"] * as_source


def explain(
    kernel: ResidualKernel,
    learned: RatingHyperparameters,
    person: Raters,
    parameters: UserParameters,
    item: int,
    like_at: float,
) -> LikeParts:
    """The blend is a sum of logits. All but the prior's are turned into probability at one common rate."""
    base, histories = kernel.base, person.profiles.histories
    asked = Rows.from_lengths(np.ones(1, np.int64), np.array([item]), np.zeros(1), histories.ratings.width)
    inputs = blend_inputs(kernel, person, parameters, learned.prior, asked, like_at)
    gates = {name: float(gate[0] * inputs.scale[0]) for name, gate in learned.blend.gates(inputs.context).items()}
    logit = learned.blend(inputs.context, inputs.scaled_signals)

    bias = float(base.factorization.items.bias[item])
    (table,) = kernel.tables(person, parameters.sources, asked, learned.prior.cold_stretch)
    own = gates["own factors"] * _through_factors(kernel, person, item)
    own += sum(gates[name] * parts for name, parts in inputs.levels.items())
    own[person.points.entries] += _through_kernels(person, table, bias, parameters.sharpness[0], inputs, gates)
    raters, others = _through_raters(kernel, parameters, item, inputs, gates)
    itself = raters == histories.panel_rows[0]
    raters, others = raters[~itself], others[~itself]
    in_bias = gates["item ratings"] * (bias - float(base.content_bias[item]))
    rest = in_bias + gates["neighbours"] * float(inputs.signals["neighbours"][0]) - others.sum()

    explained = own.sum() + others.sum() + rest
    on_the_way = logistic(float(logit[0]) - np.linspace(explained, 0, 201))
    rate = float(np.trapezoid(on_the_way * (1 - on_the_way), dx=1 / 200))
    return LikeParts(
        prior=float(logistic(logit)[0]) - rate * explained,
        own_items=histories.ratings.columns,
        own=rate * own,
        sources=raters,
        others=rate * others,
        rest=rate * rest,
        own_evidence=float(inputs.sums["broad_mass"][0]),
        others_evidence=float(base.counts[item] - itself.sum()),
    )
