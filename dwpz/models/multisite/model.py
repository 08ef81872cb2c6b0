"""The classifier as the batch job sees it. It learns only from the rows that `data.ratings` holds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwpz.models.base import Context, Step
from dwpz.models.inputs import Content, Dataset, People, Settings, Terms
from dwpz.models.multisite.categories import common_categories, indicators
from dwpz.models.multisite.classifier import Classifier, Parts, TargetFit
from dwpz.models.multisite.common import Common, learn_common
from dwpz.models.multisite.exact import Exact
from dwpz.models.multisite.labelled import Labelled, arrange
from dwpz.models.multisite.transfer import Transfer
from dwpz.models.results import Fits, Flag
from dwpz.numerics.draws import draw
from dwpz.numerics.rows import Rows

_COMMON = "common"


def _codes(terms: Terms) -> np.ndarray:
    codes = np.full(len(terms.weights), -1)
    codes[terms.weights.owners] = terms.weights.columns
    return codes


def _categories(content: Content) -> list[np.ndarray]:
    return [common_categories(_codes(terms)) for terms in content.terms]


def _table(content: Content, categories: list[np.ndarray]) -> np.ndarray:
    marks = [indicators(_codes(terms), kept) for terms, kept in zip(content.terms, categories, strict=True)]
    return np.hstack([content.numbers, *marks]) if marks else content.numbers


def _labelled(context: Context) -> Labelled:
    data, rows = context.data, context.data.ratings
    table = _table(context.content, _categories(context.content))
    groups = None if data.groups is None else data.groups[rows.columns]
    shape = len(rows), len(data.classes)
    return arrange(table, rows.columns, rows.values.astype(np.int64), rows.owners, groups, shape, context.settings.seed)


def _learn(context: Context) -> Common:
    return learn_common(_labelled(context), context.settings.sharing)


class Grouped:
    """A set is one of the stored users. Anyone else gets the pooled answer."""

    holdout = None

    def __init__(self, context: Context) -> None:
        self._content, self._categories = context.content, _categories(context.content)
        self._data, sharing = _labelled(context), context.settings.sharing
        self._classifier: Classifier = (
            Exact(self._data, sharing)
            if context.settings.model == "paper"
            else Transfer(self._data, context.shared(_COMMON), sharing)
        )
        self._pooled = self._classifier.fit(-1)

    @staticmethod
    def steps(data: Dataset, settings: Settings, incremental: bool) -> Sequence[Step]:
        return () if settings.model == "paper" else (Step(_COMMON, _learn, Common),)

    @staticmethod
    def cost(ratings: np.ndarray) -> np.ndarray:
        """A set scores at most a few hundred of its rows."""
        return 20.0 + np.minimum(ratings, 256)

    @property
    def columns(self) -> list[str]:
        return [*self._content.number_names, *(terms.name for terms in self._content.terms)]

    @property
    def feature_names(self) -> tuple[str, ...]:
        """A column's categories are numbered from the commonest."""
        counted = zip(self._content.terms, self._categories, strict=True)
        marks = (f"{terms.name} #{number + 1}" for terms, kept in counted for number in range(max(len(kept), 1)))
        return (*self._content.number_names, *marks)

    def fit(self, people: People) -> Fits:
        fits, scores = [], np.zeros((2, len(people)), np.float32)
        for place, target in enumerate(people.users.tolist()):
            fits.append(self._classifier.fit(target))
            if len(self._data.rows_of(target)) >= 2:
                scores[:, place] = self._classifier.appraise(target, fits[-1])
        return replace(self._fits(people, fits), accuracy=scores[0], gain=scores[0] - scores[1])

    def fallback(self, people: People) -> Fits:
        return self._fits(people, [self._pooled] * len(people))

    def _fits(self, people: People, fits: list[TargetFit]) -> Fits:
        histories = people.histories
        classes = np.array([len(np.unique(histories.values[histories.span(row)])) for row in range(len(people))])
        weights = Rows.from_lengths(
            np.array([len(fit.listed) for fit in fits], np.int64),
            np.concatenate([[], *(fit.listed for fit in fits)]),
            np.concatenate([[], *(fit.weights for fit in fits)]),
            self._data.set_count,
        )
        return Fits(
            bandwidths=np.array([fit.bandwidths for fit in fits], np.float32).reshape(-1, self._data.table.shape[1]),
            weights=weights.keep(weights.columns != people.users[weights.owners]),
            rest_weight=np.array([fit.rest_weight for fit in fits], np.float32),
            flags=np.select([histories.lengths < 2, classes < 2], [Flag.FEW_RATINGS, Flag.ONE_CLASS]).astype(np.uint8),
            accuracy=np.zeros(len(fits), np.float32),
            gain=np.zeros(len(fits), np.float32),
            steps=np.array([fit.steps for fit in fits], np.int32),
        )

    def _question(self, person: People, fits: Fits, rows: np.ndarray | Content) -> tuple[int, TargetFit, np.ndarray]:
        values = _table(rows, self._categories) if isinstance(rows, Content) else self._data.table[rows]
        if is_pooled(person, fits)[0]:
            return -1, self._pooled, values
        fit = TargetFit(fits.bandwidths[0], fits.weights.columns, fits.weights.values, float(fits.rest_weight[0]))
        return int(person.users[0]), fit, values

    def probabilities(self, person: People, fits: Fits, rows: np.ndarray | Content) -> np.ndarray:
        """(rows, classes) for one set, of stored rows given by position or of new ones."""
        return self._classifier.probabilities(*self._question(person, fits, rows))

    def influence(self, person: People, fits: Fits, count: int) -> np.ndarray:
        """(columns,) how far one set's probabilities move when a column is shuffled among `count` of all the rows."""
        data = self._data
        rows = data.positions[np.argsort(draw(data.seed, "influence", np.arange(len(data))))[:count]]
        target, fit, values = self._question(person, fits, rows)
        widths = [1] * len(self._content.number_names) + [max(len(kept), 1) for kept in self._categories]
        shuffled = np.repeat(np.arange(len(widths)), widths) == np.arange(-1, len(widths))[:, None, None]
        variants = np.where(shuffled, np.roll(values, 1, axis=0), values).reshape(-1, values.shape[1])
        before, *after = np.split(self._classifier.probabilities(target, fit, variants), len(shuffled))
        return np.abs(np.array(after) - before).mean(axis=(1, 2))

    def parts(self, person: People, fits: Fits, row: int) -> Parts:
        """One stored row's probabilities, by where they came from."""
        return self._classifier.parts(*self._question(person, fits, np.array([row])))


def is_pooled(people: People, fits: Fits) -> np.ndarray:
    """Who gets the answer that all sets give together, for want of a fit of their own."""
    return (people.users < 0) | (fits.flags & (Flag.FAILED | Flag.SKIPPED) > 0)
