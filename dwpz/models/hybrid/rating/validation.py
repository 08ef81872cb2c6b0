"""The validation split, on which everything that users share is learned.

Some users' latest ratings are hidden, or random ones where there are no times, and a few users keep hardly any.
Hidden ratings are asked for twice: at the item, and at a copy of it that nobody has rated.
"""

from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.rating.base.cold_start import ContentPredictions
from dwpz.models.hybrid.rating.base.collaborative import Collaborative
from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.base.features import ScaledContent
from dwpz.models.hybrid.rating.base.model import BaseModel, with_unrated_items
from dwpz.models.hybrid.rating.config import ValidationConfig
from dwpz.models.hybrid.rating.histories import Histories
from dwpz.models.hybrid.rating.kernel.correction import Raters, ResidualKernel, build_kernel, find_neighbours
from dwpz.models.hybrid.rating.kernel.neighbours import Likeness
from dwpz.models.inputs import Sharing
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most, lowest


def _taking_part(context: Context, histories: Histories) -> np.ndarray:
    """The panel's first rows, which are a random sample."""
    config, summary = context.config.rating.validation, context.summary
    wanted = np.clip(config.ratings * summary.users // max(summary.events, 1), config.fewest_users, config.most_users)
    return np.flatnonzero((histories.panel_rows >= 0) & (histories.panel_rows < wanted))


def hidden_ratings(context: Context, histories: Histories) -> np.ndarray:
    """(ratings,) bool, for any people. Each person's part depends on them alone."""
    config: ValidationConfig = context.config.rating.validation
    users, seed = _taking_part(context, histories), context.settings.seed
    some = histories.take(users)
    ratings, lengths = some.ratings, some.ratings.lengths
    few = np.floor(draw(seed, "kept", some.keys) * (config.most_kept + 1))
    usual = lengths - np.floor(config.hidden_share * lengths + draw(seed, "rounding", some.keys))
    kept = np.where(draw(seed, "cut", some.keys) < config.newcomer_share, np.minimum(few, usual), usual)
    luck = draw(seed, "hide", some.keys[ratings.owners], context.item_keys[ratings.columns])
    hidden = np.zeros(len(histories.positions), bool)
    hidden[histories.ratings.entries_of(users)] = ~lowest(ratings.with_values(some.positions + luck / 2), kept)
    return hidden


@dataclass(frozen=True)
class ValidationSet:
    """The users who take part, with a model that has not seen their hidden ratings."""

    kernel: ResidualKernel
    raters: Raters
    likeness: Likeness
    asked: Rows  # hidden ratings. Columns past the catalogue's end are the unrated copies.
    is_copy: np.ndarray  # (asked,) bool
    importance: np.ndarray  # (asked,) float32, so that heavy users do not decide everything

    @property
    def targets(self) -> Rows:
        """What the base model leaves of each hidden rating."""
        base, asked = self.kernel.base, self.asked
        expected = predicted(asked, self.raters.profiles.factors.mean, base.factorization.items)
        return asked.with_values(base.scale.standard(asked.values) - expected)


class ValidationSplit:
    def __init__(
        self, context: Context, scaled: ScaledContent, model: Collaborative, content: ContentPredictions
    ) -> None:
        config: ValidationConfig = context.config.rating.validation
        panel, width = Histories.of(context.panel), context.summary.items
        hidden, self._users = hidden_ratings(context, panel), _taking_part(context, panel)
        warm, keys = panel.ratings.keep(hidden).take(self._users), ~panel.keys[self._users]
        warm = warm.keep(at_most(warm, config.most_asked, keys, context.item_keys))
        cold = warm.keep(at_most(warm, config.most_asked_cold, keys, context.item_keys))
        cold = cold.keep(model.counts[cold.columns] > 0)
        self._copied, places = np.unique(cold.columns, return_inverse=True)
        self._asked = Rows.from_entries(
            np.append(warm.owners, cold.owners),
            np.append(warm.columns, width + places),
            np.append(warm.values, cold.values),
            (len(warm), width + len(self._copied)),
        )
        self._importance = np.minimum(2, (6 / warm.lengths[self._asked.owners]) ** 0.5).astype(np.float32)
        self.seen = panel.keep(~hidden)
        from_content = np.vstack([content.fitted, content.out_of_fold[self._copied]])
        self._base = BaseModel.of(with_unrated_items(model, len(self._copied)), from_content)
        self._context, self._scaled = context, scaled

    def under(self, sharing: Sharing) -> ValidationSet:
        context, asked, base = self._context, self._asked, self._base.restricted(sharing)
        seen = replace(self.seen, ratings=replace(self.seen.ratings, width=asked.width))
        kernel = build_kernel(context, base, self._scaled, find_neighbours(context, base, seen), sharing, self._copied)
        raters, is_copy = kernel.raters(seen.take(self._users)), asked.columns >= context.summary.items
        kept = ~is_copy | (sharing != "own")  # without other users, an item and its copy are the same
        return ValidationSet(
            kernel, raters, kernel.nearest(raters), asked.keep(kept), is_copy[kept], self._importance[kept]
        )
