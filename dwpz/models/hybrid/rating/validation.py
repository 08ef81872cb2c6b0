"""The validation split, on which everything that users share is learned.

Some users' latest ratings are hidden, or random ones where there are no times. Some of these are asked for again at a
copy of the item that nobody has rated, and by a copy of the user who has hardly any ratings. Every item and user thus
teaches the cold cases too, and no rating is spent on them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dwpz.models.base import Context
from dwpz.models.hybrid.rating.base.cold_start import ContentPredictions
from dwpz.models.hybrid.rating.base.collaborative import Collaborative
from dwpz.models.hybrid.rating.base.factorization import predicted
from dwpz.models.hybrid.rating.base.features import ScaledContent
from dwpz.models.hybrid.rating.base.model import BaseModel, with_unrated_items
from dwpz.models.hybrid.rating.config import ValidationConfig
from dwpz.models.hybrid.rating.histories import RatingHistories
from dwpz.models.hybrid.rating.kernel.correction import Raters, ResidualKernel, build_kernel, find_neighbours
from dwpz.models.hybrid.rating.kernel.neighbours import Likeness
from dwpz.models.inputs import Sharing
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import at_most, lowest


def _taking_part(context: Context, histories: RatingHistories) -> np.ndarray:
    """The panel's first rows, which are a random sample."""
    config, summary = context.config.rating.validation, context.summary
    wanted = np.clip(config.ratings * summary.users // max(summary.events, 1), config.fewest_users, config.most_users)
    return np.flatnonzero((histories.panel_rows >= 0) & (histories.panel_rows < wanted))


def _in_order(context: Context, histories: RatingHistories) -> Rows:
    """The ratings, with values that ascend with time. Ties are broken at random."""
    ratings = histories.ratings
    luck = draw(context.settings.seed, "hide", histories.keys[ratings.owners], context.item_keys[ratings.columns])
    return ratings.with_values(histories.positions + luck / 2)


def hidden_ratings(context: Context, histories: RatingHistories) -> np.ndarray:
    """(ratings,) bool, for any people. Each person's part depends on them alone."""
    users, share = _taking_part(context, histories), context.config.rating.validation.hidden_share
    some, hidden = histories.take(users), np.zeros(len(histories.positions), bool)
    lengths = some.ratings.lengths
    kept = lengths - np.floor(share * lengths + draw(context.settings.seed, "rounding", some.keys))
    hidden[histories.ratings.entries_of(users)] = ~lowest(_in_order(context, some), kept)
    return hidden


def _with_newcomers(context: Context, users: RatingHistories) -> RatingHistories:
    """The users, then each again with only their last few ratings."""
    most = context.config.rating.validation.most_kept_new
    few = np.floor(draw(context.settings.seed, "kept", users.keys) ** 2 * (most + 1))
    order = _in_order(context, users)
    kept = np.append(np.ones(len(order.values), bool), lowest(order.with_values(-order.values), few))
    return users.take(np.tile(np.arange(len(users)), 2)).keep(kept)


@dataclass(frozen=True)
class ValidationSet:
    """The users who take part, with a model that has not seen their hidden ratings."""

    kernel: ResidualKernel
    raters: Raters
    likeness: Likeness
    asked: Rows  # hidden ratings. Columns past the catalogue's end are the unrated copies.
    is_copy: np.ndarray  # (asked,) bool: whether the item or the user is a copy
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
        panel, width = RatingHistories.of(context.panel), context.summary.items
        hidden, users = hidden_ratings(context, panel), _taking_part(context, panel)
        self.seen, unseen = panel.keep(~hidden), panel.ratings.keep(hidden).take(users)
        self._users = _with_newcomers(context, self.seen.take(users))
        real, cold, new = (
            unseen.keep(at_most(unseen, most, panel.keys[users] + np.uint64(most), context.item_keys))
            for most in (config.most_asked, config.most_asked_cold, config.most_asked_new)
        )
        # Items that lost their only ratings are obscure. Asked about again, they would pass for the usual new item.
        cold, new = (part.keep(model.counts[part.columns] > 0) for part in (cold, new))
        self._copied, places = np.unique(cold.columns, return_inverse=True)
        parts = real, replace(cold, columns=(width + places).astype(np.int32)), new
        owners = np.concatenate([real.owners, cold.owners, new.owners + len(users)])
        order = np.argsort(owners, kind="stable")

        def joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
            return np.concatenate(list(arrays))[order]

        columns, values = joined(part.columns for part in parts), joined(part.values for part in parts)
        lengths = np.bincount(owners, minlength=len(self._users))
        self._asked = Rows.from_lengths(lengths, columns, values, width + len(self._copied))
        self._is_copy = order >= len(real.columns)
        weights = np.where(self._is_copy, config.copy_weight, config.real_weight).astype(np.float32)
        self._importance = weights * joined(
            np.minimum(2, np.sqrt(6 / part.lengths[part.owners], dtype=np.float32)) for part in parts
        )
        content = replace(content, fitted=np.vstack([content.fitted, content.out_of_fold[self._copied]]))
        self._base = BaseModel.of(with_unrated_items(model, len(self._copied)), content)
        self._context, self._scaled = context, scaled

    def under(self, sharing: Sharing) -> ValidationSet:
        context, asked, base = self._context, self._asked, self._base.restricted(sharing)
        panel, users = (
            replace(some, ratings=replace(some.ratings, width=asked.width)) for some in (self.seen, self._users)
        )
        kernel = build_kernel(context, base, self._scaled, find_neighbours(context, base, panel), sharing, self._copied)
        raters = kernel.raters(users)
        kept = (asked.columns < context.summary.items) | (sharing != "own")  # or an item and its copy are the same
        return ValidationSet(
            kernel, raters, kernel.nearest(raters), asked.keep(kept), self._is_copy[kept], self._importance[kept]
        )
