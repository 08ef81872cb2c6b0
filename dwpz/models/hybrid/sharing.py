"""The ablations w = 0 and w = 1. The start carries other users' ratings too, so it is cut down to match."""

from dataclasses import replace

import numpy as np

from dwpz.models.hybrid.factors import Belief
from dwpz.models.hybrid.start import Start
from dwpz.models.inputs import Sharing


def restricted(start: Start, sharing: Sharing) -> Start:
    """`pooled` keeps each item's average and drops tastes. `own` keeps nothing that was learned of any item."""
    if sharing not in ("own", "pooled"):
        return start
    factors, kept = start.factors, np.arange(start.foretold.shape[1]) < (sharing == "pooled")
    items = Belief(factors.items.mean * kept, factors.items.variance * kept)
    user_side = factors.user_side
    weights = user_side.regression.weights.copy()
    weights[1:] = 0  # all but the constant
    user_side = replace(user_side, regression=replace(user_side.regression, weights=weights))
    # What the dropped factors explained is now noise; labels have variance 1.
    factors = replace(factors, items=items, user_side=user_side, noise=(factors.noise + 1) / 2)
    start = replace(start, factors=factors, foretold=start.foretold * kept)
    if sharing == "pooled":
        return start
    return replace(start, counts=0 * start.counts, audience=0 * start.audience, popularity=0 * start.popularity)
