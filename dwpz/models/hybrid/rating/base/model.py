"""The base model as predictions read it: ratings where an item has them, and content where it has none."""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.hybrid.rating.base.cold_start import ContentPredictions
from dwpz.models.hybrid.rating.base.collaborative import Collaborative
from dwpz.models.hybrid.rating.base.factorization import Factors
from dwpz.models.inputs import Sharing
from dwpz.numerics.algebra import unit


@dataclass(frozen=True)
class BaseModel(Collaborative):
    popularity: np.ndarray  # (items,) float32: log(1 + ratings), or what content predicts for an item with none
    content_bias: np.ndarray  # (items,) float32: the bias that content alone predicts

    @staticmethod
    def of(model: Collaborative, content: ContentPredictions) -> "BaseModel":
        items, counts = model.factorization.items, model.counts
        factors, audience, popularity = np.split(content.fitted, [items.mean.shape[1], -1], axis=1)
        trust = (counts / (counts + 2)).astype(np.float32)[:, None]
        factors = np.where(trust > 0, factors, factors + content.offset)
        variance = np.where(trust > 0, items.variance, content.variance)
        completed = Factors(np.where(trust > 0, items.mean, factors), variance)
        return BaseModel(
            model.scale,
            counts,
            replace(model.factorization, items=completed),
            model.directions,
            unit(trust * model.audience + (1 - trust) * audience),
            model.panel_users,
            np.where(counts > 0, np.log1p(counts, dtype=np.float32), popularity[:, 0]),
            factors[:, 0].copy(),
        )

    @property
    def usual_popularity(self) -> np.float32:
        """Of the item in a typical rating."""
        return np.float32(self.counts @ self.popularity / max(self.counts.sum(), 1))

    def restricted(self, sharing: Sharing) -> "BaseModel":
        """For the ablations w = 1 and w = 0, since the base model carries other users' ratings too.

        `pooled` keeps each item's bias and drops tastes. `own` keeps nothing that was learned of any item.
        """
        if sharing not in ("own", "pooled"):
            return self
        whole, pooled = self.factorization, sharing == "pooled"
        kept, prior = np.arange(whole.items.mean.shape[1]) < pooled, whole.user_prior
        weights = prior.regression.weights.copy()
        weights[1:] = 0  # all but the constant
        factorization = replace(
            whole,
            items=Factors(whole.items.mean * kept, whole.items.variance * kept),
            user_prior=replace(prior, regression=replace(prior.regression, weights=weights)),
            noise=(whole.noise + 1) / 2,  # what the dropped factors explained is now noise
        )
        if pooled:
            return replace(self, factorization=factorization)
        emptied = {name: 0 * getattr(self, name) for name in ("counts", "audience", "popularity", "content_bias")}
        return replace(self, factorization=factorization, **emptied)


def with_unrated_items(model: Collaborative, count: int) -> Collaborative:
    """The same model, with so many more items at the end of the catalogue."""

    def longer(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros_like(array, shape=(count, *array.shape[1:]))])

    items, prior = model.factorization.items, model.factorization.user_prior
    factorization = replace(
        model.factorization,
        items=Factors(longer(items.mean), longer(items.variance)),
        user_prior=replace(prior, regression=replace(prior.regression, weights=longer(prior.regression.weights))),
    )
    counts, directions, audience = map(longer, (model.counts, model.directions, model.audience))
    return replace(model, factorization=factorization, counts=counts, directions=directions, audience=audience)
