"""The Parzen correction, transcribed into float64 one query at a time, and random problems to try it on."""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np

from dwpz.models.hybrid import correction
from dwpz.models.hybrid.distances import SOURCES
from dwpz.models.hybrid.parzen import Parameters
from dwpz.models.hybrid.space import Space
from dwpz.models.hybrid.tables import Tabulator
from dwpz.numerics.rows import Rows
from tests.hybrid.helpers import dense, random_rows

ITEMS, UNRATED, STORED = 400, 60, SOURCES + 20


@dataclass
class Problem:
    space: Space
    crowd: Rows
    own: Rows  # people's residuals
    own_tastes: np.ndarray
    asked: Rows  # the values are taste terms
    cold_stretch: np.ndarray
    parameters: Parameters
    targets: np.ndarray

    @cached_property
    def said(self):
        """Stored users by items, with NaN where there is no rating."""
        table = np.full((STORED, ITEMS), np.nan)
        table[self.crowd.owners, self.crowd.columns] = self.crowd.values
        return table

    @cached_property
    def terms(self):
        return dense(self.space.terms)

    def tables(self):
        counts = np.isfinite(self.said).sum(axis=0).astype(np.int32)
        profiles = SimpleNamespace(residuals=self.own, tastes=self.own_tastes)
        tabulator = Tabulator(self.space, counts, self.crowd)
        return list(tabulator.tables(profiles, self.parameters.sources, self.asked, self.cold_stretch))

    def distances(self, item, points):
        """Blocks by points."""
        space = self.space
        differences = space.coordinates[points].astype(np.float64) - space.coordinates[item]
        blocks = [(part**2).sum(axis=1) for part in np.split(differences, space.ends[:-1], axis=1)]
        for block in range(len(space.ends), len(space.names)):
            blocks.append(1 - self.terms[points] @ (self.terms[item] * (space.term_blocks == block)))
        return np.array(blocks) * (self.cold_stretch[:, None] if np.isnan(self.said[:, item]).all() else 1)

    def sums(self, person, entry, vector):
        """By their columns in the kernel's output."""
        item, blocks, span = self.asked.columns[entry], len(self.space.names), self.own.span(person)
        others = self.own.columns[span] != item
        residuals = self.own.values[span][others].astype(np.float64)
        shifts = self.own_tastes[span][others].astype(np.float64) - self.asked.values[entry]
        near = np.exp(-np.exp(vector[:blocks]) @ self.distances(item, self.own.columns[span][others]))
        broad = near**correction.BROAD

        sources = self.parameters.sources.columns[self.parameters.sources.span(person)]
        said = self.said[sources, item]
        weights, said = np.exp(vector[blocks:][: len(sources)])[np.isfinite(said)], said[np.isfinite(said)]
        rest = np.exp(vector[correction.REST_WEIGHT]) * np.isfinite(np.delete(self.said[:, item], sources)).sum()

        own_sum = near @ (residuals + vector[correction.OVERRULE] * shifts)
        own_mean = own_sum / (near.sum() + np.exp(vector[correction.OWN_PULL]))
        crowd_mean = weights @ said / (weights.sum() + rest + correction.CROWD_PULL)
        return {
            correction.OWN_SUM: near @ residuals,
            correction.OWN_MASS: near.sum(),
            correction.OWN_SHIFT: near @ shifts,
            correction.BROAD_SUM: broad @ residuals,
            correction.BROAD_MASS: broad.sum(),
            correction.CROWD_SUM: weights @ said,
            correction.LISTED_MASS: weights.sum(),
            correction.LISTED_COUNT: len(weights),
            correction.REST_MASS: rest,
            correction.CORRECTION: vector[correction.OWN_GAIN] * own_mean + vector[correction.CROWD_GAIN] * crowd_mean,
        }

    def loss(self, person, vector):
        entries = range(self.asked.starts[person], self.asked.starts[person + 1])
        return sum((self.sums(person, at, vector)[correction.CORRECTION] - self.targets[at]) ** 2 for at in entries) / 2


def _random_space(random, term_columns):
    ends, width = np.array([5, 6, 9]), 12
    used = random.random((term_columns, ITEMS, width)) * (random.random((term_columns, ITEMS, width)) < 0.2)
    terms = (used / np.maximum(np.linalg.norm(used, axis=2, keepdims=True), 1e-9)).transpose(1, 0, 2)
    terms = terms.reshape(ITEMS, term_columns * width)
    blocks, columns = len(ends) + term_columns, np.arange(terms.shape[1], dtype=np.int32)
    return Space(
        random.normal(0, 0.4, (ITEMS, ends[-1])).astype(np.float32),
        ends,
        Rows.from_entries(*np.nonzero(terms), terms[terms > 0], terms.shape),
        np.repeat(np.arange(len(ends), blocks, dtype=np.int32), width),
        np.where(columns % 3 == 0, columns // 3, -1),
        tuple(map(str, range(blocks))),
        np.ones(blocks),
    )


def random_problem(people, term_columns=2, seed=0):
    """`people` holds each one's numbers of (own ratings, queries, listed sources).

    Up to half of a person's queries are items that they rated. No stored user has rated the last items.
    """
    random, (points, queries, listed) = np.random.default_rng(seed), zip(*people, strict=True)

    def noise(rows):
        return random.normal(size=len(rows.columns)).astype(np.float32)

    space, own = _random_space(random, term_columns), random_rows(random, points, ITEMS)
    crowd, sources = random_rows(random, [90] * STORED, ITEMS - UNRATED), random_rows(random, listed, STORED)
    wanted = []
    for person, count in enumerate(queries):
        rated = own.columns[own.span(person)][::-1][: count // 2]
        unrated = random.permutation(np.setdiff1d(np.arange(ITEMS), rated))[: count - len(rated)]
        wanted.append(random.permutation(np.concatenate([rated, unrated])))
    asked = Rows.from_lengths(np.array(queries), np.concatenate(wanted), random.normal(size=sum(queries)), ITEMS)
    blocks = len(space.names)
    log_sharpness, tail = random.normal(-0.5, 0.5, (len(people), blocks)), np.array([-1.5, -0.5, 0.9, 0.7, 0.4])
    return Problem(
        space,
        Rows(crowd.starts, crowd.columns, noise(crowd), ITEMS),
        own.with_values(noise(own)),
        noise(own),
        asked,
        random.uniform(0.3, 2, blocks),
        Parameters.of(log_sharpness, sources, noise(sources), tail),
        noise(asked),
    )
