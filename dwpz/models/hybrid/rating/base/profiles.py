"""What the base model makes of each person's history."""

from dataclasses import dataclass

import numpy as np

from dwpz.models.hybrid.rating.base.collaborative import Collaborative, interactions, user_blocks
from dwpz.models.hybrid.rating.base.factorization import Factors, posterior, predicted
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.numerics.algebra import dots, times
from dwpz.numerics.rows import Rows


@dataclass(frozen=True)
class Profiles:
    histories: RatingHistories
    labels: Rows  # the ratings on the base model's scale
    prior: np.ndarray  # (people, rank): the factors expected from their attributes and from which items they chose
    factors: Factors
    audience: np.ndarray  # (people, audience): where the items that they rated lie
    residuals: Rows  # the labels less the base model's predictions

    @staticmethod
    def of(model: Collaborative, histories: RatingHistories) -> "Profiles":
        whole, ratings, blocks = model.factorization, histories.ratings, user_blocks(histories)
        labels = ratings.with_values(model.scale.standard(ratings.values))
        weights = np.split(whole.user_prior.regression.weights, np.cumsum([block.width for block in blocks[:-1]]))
        prior = np.sum([times(*pair) for pair in zip(blocks, weights, strict=True)], axis=0)
        factors = posterior(labels, whole.items, prior, whole.user_prior.variance, whole.noise)
        residuals = labels.with_values(labels.values - predicted(labels, factors.mean, whole.items))
        audience = times(interactions(ratings, model.counts), model.directions)
        return Profiles(histories, labels, prior, factors, audience, residuals)

    def __len__(self) -> int:
        return len(self.histories)

    def tastes(self, model: Collaborative, pairs: Rows) -> np.ndarray:
        """The part of each prediction that is neither the person's bias nor the item's."""
        mean = self.factors.mean
        return dots(pairs, mean * (np.arange(mean.shape[1]) > 0), model.factorization.items.mean)

    def leverages(self, model: Collaborative, pairs: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The variance of each prediction, in units of the noise: from the person's factors, and from the item's."""
        items, own, noise = model.factorization.items, self.factors, np.float32(model.factorization.noise)
        return dots(pairs, own.variance / noise, items.input_squares), dots(
            pairs, own.input_squares / noise, items.variance
        )
