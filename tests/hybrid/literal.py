"""The Parzen correction, transcribed into float64 one query at a time, and random problems to try it on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dwpz.models.hybrid.rating.config import KernelConfig
from dwpz.models.hybrid.rating.kernel import sums as equation
from dwpz.models.hybrid.rating.kernel.parameters import KernelPrior, UserParameters
from dwpz.models.hybrid.rating.kernel.space import ItemSpace, KernelFeature
from dwpz.models.hybrid.rating.kernel.tables import RatedPoints, Tabulator
from dwpz.numerics.rows import Rows
from tests.hybrid.helpers import dense, random_rows

ITEMS, UNRATED, SOURCES, STORED = 400, 60, 40, 60


@dataclass
class Problem:
    space: ItemSpace
    panel: Rows
    own: Rows  # people's residuals
    own_tastes: np.ndarray
    own_biases: np.ndarray
    own_times: np.ndarray
    asked: Rows  # the values are taste terms
    cold_stretch: np.ndarray
    parameters: UserParameters
    targets: np.ndarray

    @cached_property
    def said(self):
        """Stored users by items, with NaN where there is no rating."""
        table = np.full((STORED, ITEMS), np.nan)
        table[self.panel.owners, self.panel.columns] = self.panel.values
        return table

    @cached_property
    def terms(self):
        return dense(self.space.terms)

    def tables(self):
        counts = np.isfinite(self.said).sum(axis=0).astype(np.int32)
        points = RatedPoints(
            self.own, self.own_tastes, self.own_biases, self.own_times, np.ones(len(self.own_times), bool)
        )
        tabulator = Tabulator(self.space, counts, self.panel, SOURCES)
        return list(tabulator.tables(points, self.parameters.sources, self.asked, self.cold_stretch))

    def distances(self, item, points, gaps):
        """Blocks by points."""
        space = self.space
        differences = space.coordinates[points].astype(np.float64) - space.coordinates[item]
        differences[:, -1] = gaps if space.timed else differences[:, -1]
        blocks = [(part**2).sum(axis=1) for part in np.split(differences, space.ends[:-1], axis=1)]
        for block in range(len(space.ends), len(space.features)):
            blocks.append(1 - self.terms[points] @ (self.terms[item] * (space.term_blocks == block)))
        return np.array(blocks) * (self.cold_stretch[:, None] if np.isnan(self.said[:, item]).all() else 1)

    def sums(self, person, entry, vector):
        """By their names in the kernel's output."""
        item, blocks, span = self.asked.columns[entry], len(self.space.features), self.own.span(person)
        others = self.own.columns[span] != item
        residuals = self.own.values[span][others].astype(np.float64)
        shifts = self.own_tastes[span][others].astype(np.float64) - self.asked.values[entry]
        gaps = self.own_times[span][others] - self.own_times[span][~others].sum()
        near = np.exp(-np.exp(vector[:blocks]) @ self.distances(item, self.own.columns[span][others], gaps))
        broad = near**equation.BROAD

        sources = self.parameters.sources.columns[self.parameters.sources.span(person)]
        said = self.said[sources, item]
        weights, said = np.exp(vector[blocks:][: len(sources)])[np.isfinite(said)], said[np.isfinite(said)]
        rest = np.exp(vector[equation.REST_LOG_WEIGHT]) * np.isfinite(np.delete(self.said[:, item], sources)).sum()

        own_sum = near @ (residuals + vector[equation.TASTE_OVERRIDE] * shifts)
        own_mean = own_sum / (near.sum() + np.exp(vector[equation.OWN_LOG_SHRINKAGE]))
        panel_mean = weights @ said / (weights.sum() + rest + equation.NEIGHBOUR_SHRINKAGE)
        return {
            "own_sum": near @ residuals,
            "own_mass": near.sum(),
            "own_shift": near @ shifts,
            "own_bias": near @ self.own_biases[span][others],
            "broad_sum": broad @ residuals,
            "broad_mass": broad.sum(),
            "neighbour_sum": weights @ said,
            "neighbour_mass": weights.sum(),
            "neighbour_count": len(weights),
            "rest_mass": rest,
            "correction": vector[equation.OWN_GAIN] * own_mean + vector[equation.NEIGHBOUR_GAIN] * panel_mean,
        }

    def loss(self, person, vector):
        entries = range(self.asked.starts[person], self.asked.starts[person + 1])
        return sum((self.sums(person, at, vector)["correction"] - self.targets[at]) ** 2 for at in entries) / 2


def _random_space(random, term_columns, timed):
    ends, width = np.array([5, 6, 9, 10]), 12
    used = random.random((term_columns, ITEMS, width)) * (random.random((term_columns, ITEMS, width)) < 0.2)
    terms = (used / np.maximum(np.linalg.norm(used, axis=2, keepdims=True), 1e-9)).transpose(1, 0, 2)
    terms = terms.reshape(ITEMS, term_columns * width)
    blocks, columns = len(ends) + term_columns, np.arange(terms.shape[1], dtype=np.int32)
    return ItemSpace(
        tuple(KernelFeature(str(block), 1.0) for block in range(blocks)),
        random.normal(0, 0.4, (ITEMS, ends[-1])).astype(np.float32) * (np.arange(ends[-1]) < ends[-1] - timed),
        ends,
        timed,
        Rows.from_entries(*np.nonzero(terms), terms[terms > 0], terms.shape),
        np.repeat(np.arange(len(ends), blocks, dtype=np.int32), width),
        np.where(columns % 3 == 0, columns // 3, -1),
    )


def random_problem(people, term_columns=2, timed=True, seed=0):
    """`people` holds each one's numbers of (own ratings, queries, listed sources).

    Up to half of a person's queries are items that they rated. No stored user has rated the last items.
    """
    random, (points, queries, listed) = np.random.default_rng(seed), zip(*people, strict=True)

    def noise(rows):
        return random.normal(size=len(rows.columns)).astype(np.float32)

    space, own = _random_space(random, term_columns, timed), random_rows(random, points, ITEMS)
    panel, sources = random_rows(random, [90] * STORED, ITEMS - UNRATED), random_rows(random, listed, STORED)
    wanted = []
    for person, count in enumerate(queries):
        rated = own.columns[own.span(person)][::-1][: count // 2]
        unrated = random.permutation(np.setdiff1d(np.arange(ITEMS), rated))[: count - len(rated)]
        wanted.append(random.permutation(np.concatenate([rated, unrated])))
    asked = Rows.from_lengths(np.array(queries), np.concatenate(wanted), random.normal(size=sum(queries)), ITEMS)
    blocks = len(space.features)
    coefficients = replace(KernelConfig().prior_mean, rest_log_weight=-1.5, neighbour_gain=0.7)
    prior = KernelPrior(np.zeros(blocks), np.ones(blocks), coefficients, 0.0)
    parameters = UserParameters.of(prior, sources, noise(sources), SOURCES)
    parameters.vectors[:, :blocks] = random.normal(-0.5, 0.5, (len(people), blocks))
    return Problem(
        space,
        Rows(panel.starts, panel.columns, noise(panel), ITEMS),
        own.with_values(noise(own)),
        noise(own),
        noise(own),
        np.abs(noise(own)),
        asked,
        random.uniform(0.3, 2, blocks),
        parameters,
        noise(asked),
    )
