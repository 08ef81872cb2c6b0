"""Each kernel against its literal equation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime, nnls

from dwpz.models.events import Events
from dwpz.models.hybrid.ranking.network import FURTHEST, Network
from dwpz.models.hybrid.ranking.training import loss_gradient
from dwpz.models.hybrid.retrieval import histories as own
from dwpz.models.hybrid.retrieval.bandwidths import fit_bandwidths
from dwpz.models.hybrid.retrieval.config import RetrievalConfig
from dwpz.models.hybrid.retrieval.content import overlaps
from dwpz.models.hybrid.retrieval.counts import cooccurrence, transitions
from dwpz.models.hybrid.retrieval.factors import SHARPNESS, cosines, kernel_masses
from dwpz.models.hybrid.retrieval.neighbours import build_sources, fit_weights, nearest
from dwpz.models.hybrid.retrieval.ridge import ease
from dwpz.models.hybrid.retrieval.search import SHARPENED, TableQuery, reverse_sums, search, table_sums
from dwpz.numerics.algebra import as_rows, unit
from dwpz.numerics.largest import largest_products
from dwpz.numerics.rows import Rows
from tests.lists.helpers import DAY, dense, events_of, shop

CONFIG, ITEMS = RetrievalConfig(), 90
NO_TIES = np.zeros(ITEMS, np.float32)


def sparse(seed, height, width=ITEMS, share=0.3, low=0.1):
    random = np.random.default_rng(seed)
    return (random.uniform(low, 1, (height, width)) * (random.random((height, width)) < share)).astype(np.float32)


def at(matrix, rows):
    return matrix[..., rows.owners, rows.columns]


@pytest.mark.parametrize("most", [1, 7, 500])
@pytest.mark.parametrize("rounded", [False, True], ids=["distinct", "many ties"])
def test_a_products_largest_entries(most, rounded):
    left, right = (np.ceil(one) if rounded else one for one in (sparse(0, 40), sparse(1, ITEMS, 300, 0.05)))
    exact, found = left @ right, largest_products(as_rows(left), as_rows(right), np.ones(300), most)
    np.fill_diagonal(exact, 0)
    np.testing.assert_allclose(found.values, at(exact, found), rtol=1e-5)
    np.testing.assert_allclose(*(np.sort(one)[:, -most:] for one in (dense(found), exact)), rtol=1e-5)


def test_cooccurrence_is_the_normalised_item_to_item_sum():
    had = sparse(2, 60)
    counts = had.sum(axis=0) + 5
    exact = had.T @ (had * ((had > 0).sum(axis=1, keepdims=True) + 10.0) ** -0.8) * np.outer(counts**-0.6, counts**-0.5)
    np.fill_diagonal(exact, 0)
    np.testing.assert_allclose(dense(cooccurrence(as_rows(had), NO_TIES, CONFIG).rows), exact, rtol=1e-4)


@pytest.mark.parametrize("direction", [1, -1])
def test_transitions_weigh_each_pair_by_its_gap(direction):
    sequences = [np.random.default_rng(person).permutation(ITEMS)[: 2 * person + 1] for person in range(20)]
    events, exact = events_of(sequences, ITEMS), np.zeros((ITEMS, ITEMS))
    for sequence in (one[::direction] for one in sequences):
        for gap in range(1, 13):
            np.add.at(exact, (sequence[:-gap], sequence[gap:]), 1 / (gap if gap < 3 else 3.5 if gap < 5 else 8.5))
    counts = np.bincount(events.items, minlength=ITEMS) + 5
    found = transitions(events, np.ones(len(events.items), np.float32), 12, direction, NO_TIES, CONFIG).rows
    np.testing.assert_allclose(dense(found), exact * np.outer(counts**-0.7, counts**-0.3), rtol=1e-4)


def test_a_basket_has_no_order():
    events = events_of([[0, 1, 2, 3, 4]], ITEMS, times=np.array([1, 1, 2, 2, 2]))
    found = dense(transitions(events, np.ones(5, np.float32), 1, 1, NO_TIES, CONFIG).rows)
    np.testing.assert_array_equal(np.argwhere(found), [(a, b) for a in (0, 1) for b in (2, 3, 4)])
    assert len(np.unique(found[found > 0])) == 1


def test_ease_regresses_each_item_on_the_others():
    had, config = sparse(3, 200), replace(CONFIG, ridge_penalty=5.0)
    found, damped = (
        dense(ease(as_rows(had), NO_TIES, config).rows),
        had * (50 / ((had > 0).sum(1)[:, None] + 10)) ** 0.25,
    )
    others = damped[:, 1:]
    exact = np.linalg.solve(others.T @ others + 5 * np.eye(ITEMS - 1), others.T @ damped[:, 0])
    np.testing.assert_allclose(found[:, 0], [0, *exact], atol=1e-4)


def test_sums_over_a_table():
    table, people, asked = sparse(4, ITEMS, low=-1), as_rows(sparse(5, 9)), as_rows(sparse(6, 9))
    weights = np.random.default_rng(0).normal(size=(4, len(people.values))).astype(np.float32)
    windows = np.array([dense(people.with_values(one)) for one in weights])
    sums, strongest = table_sums(TableQuery(as_rows(table), people, weights), asked)
    np.testing.assert_allclose(sums[:4], at(windows @ table, asked), atol=1e-5)
    np.testing.assert_allclose(sums[SHARPENED], at(windows[0] @ table**2, asked), atol=1e-5)
    terms = dense(people)[asked.owners] * table.T[asked.columns]
    np.testing.assert_array_equal(strongest, np.where(terms.max(axis=1) > 0, terms.argmax(axis=1), -1))
    exact = np.array([dense(people) @ table.T, dense(people) @ table @ table.T])
    np.testing.assert_allclose(reverse_sums(as_rows(table), people, asked), at(exact, asked), atol=1e-4)


def test_the_search_finds_the_best_of_the_whole_catalogue():
    tables, people, barred = (
        [sparse(seed, ITEMS, share=0.02) for seed in (7, 8)],
        sparse(9, 30, share=0.05),
        sparse(10, 30),
    )
    shares, kinds, allowed = sparse(11, 2, share=1) / 3, np.arange(30) % 2, np.arange(ITEMS) % 3 > 0
    terms, orders = [(as_rows(people), as_rows(table)) for table in tables], np.argsort(-shares).astype(np.int32)
    found = search(terms, shares, orders, kinds, allowed, (as_rows(barred), as_rows(people)), 12)
    exact = (people @ sum(tables) + shares[kinds]) * (allowed & (barred + people == 0))
    np.testing.assert_allclose(dense(found), exact * (exact >= np.sort(exact)[:, [-12]]), rtol=1e-5)


def test_kernels_in_factor_space_and_on_content():
    vectors, terms = unit(np.random.default_rng(0).normal(size=(ITEMS, 64))).astype(np.float32), sparse(12, ITEMS, 20)
    people, asked = as_rows(sparse(13, 9, share=0.5)), as_rows(sparse(14, 9))
    weights = np.array([people.values, people.values**2])
    windows = np.array([dense(people), dense(people) ** 2])
    exact = np.array([unit(window @ vectors) @ vectors.T for window in windows])
    np.testing.assert_allclose(cosines(people, weights, asked, vectors), at(exact, asked), atol=1e-5)
    exact = np.array([dense(people) @ np.exp(sharpness * (vectors @ vectors.T - 1)) for sharpness in SHARPNESS])
    np.testing.assert_allclose(kernel_masses(people, asked, vectors), at(exact, asked), rtol=1e-4)
    exact = windows @ terms @ terms.T
    np.testing.assert_allclose(overlaps(people, weights, asked, as_rows(terms)), at(exact, asked), rtol=1e-4)


def test_neighbours_weights_solve_a_non_negative_ridge_regression():
    had, config = sparse(15, 40), replace(CONFIG, neighbours=12, neighbour_steps=300)
    sources, person = build_sources(as_rows(had)), as_rows(had[:1])
    priors = nearest(person, np.array([0]), sources.holders, config)
    rarity = ((had > 0).sum(axis=0) + 5) ** -0.25
    scaled = had * rarity
    likeness = scaled @ scaled[0] / np.sqrt((scaled**2).sum(axis=1) + 1)
    assert set(priors.columns) == set(1 + np.argsort(-likeness[1:])[:12])
    inputs = (scaled / had.sum(axis=1, keepdims=True))[priors.columns]
    penalties = (
        config.neighbour_penalty * (inputs**2).sum(axis=1) * (1 + 5 / ((had > 0).sum(axis=1)[priors.columns] + 1))
    )
    exact = nnls(np.vstack([inputs.T, np.diag(np.sqrt(penalties))]), np.append(scaled[0], np.zeros(12)))[0]
    np.testing.assert_allclose(fit_weights(person, priors, sources, config).values, exact / exact.sum(), atol=1e-4)


def test_a_taste_that_drifts_gets_a_narrower_bandwidth_than_one_that_stays():
    kinds = np.array([np.arange(48) // 4, np.arange(48) % 12, np.zeros(48)]).ravel()
    people = Rows.from_lengths(np.full(3, 48), kinds, np.tile(np.arange(48), 3), 32)
    drifting, steady, constant = fit_bandwidths(people, np.eye(32, dtype=np.float32), CONFIG)
    assert drifting < CONFIG.bandwidth / 2 < CONFIG.bandwidth < steady
    assert constant == pytest.approx(CONFIG.bandwidth, rel=0.01)


def test_own_items_are_counted_by_visit_and_a_dislike_undoes_earlier_purchases():
    context = shop().fitted.context
    timeline = own.Timeline(0, 100 * DAY, 10 * DAY)
    days, weights = np.array([60, 60, 80, 80, 80, 90, 90]), np.array([1, 1, 1, 1, 0.2, 1, -1])
    events = Events.from_entries(
        np.zeros(7, int), np.array([5, 6, 5, 5, 7, 8, 6]), (1, 400), times=days * DAY, weights=weights
    )
    found = own.HistoryReader(context, timeline)(events)
    table = found.table[:, np.argsort(found.items.columns)]
    np.testing.assert_allclose(table[own.STRENGTH], [1, 0, 0.2, 1])
    np.testing.assert_allclose(table[own.TASTE], [0, -1, 0, 0])
    np.testing.assert_allclose(
        table[[own.VISITS, own.AMOUNT, own.LAST_TIME, own.FIRST_TIME, own.AGE], 0], [2, 3, 2, 4, 3]
    )
    assert table[own.BY_TIME + 1, 0] == pytest.approx(2**-2 + 2**-4)
    assert found.baskets == [3]


def test_the_network_is_its_layers():
    random = np.random.default_rng(0)
    parts = [random.normal(size=shape).astype(np.float32) for shape in (5, 5, 5, (6, 6), (4, 7), 5)]
    (centre, scale, linear, first, second, last), inputs = parts, 4 * random.normal(size=(70, 5)).astype(np.float32)
    hidden = np.maximum(((inputs - centre) * scale).clip(-FURTHEST, FURTHEST) @ first[:, :-1].T + first[:, -1], 0)
    exact = np.maximum(hidden @ second[:, :-1].T + second[:, -1], 0) @ last[:-1] + last[-1] + (inputs - centre) @ linear
    found = Network(tuple("abcde"), *parts)(dict(zip("abcde", inputs.T, strict=True)), 70)
    np.testing.assert_allclose(found, exact, rtol=1e-4, atol=1e-4)


def test_the_losss_gradient_agrees_with_finite_differences():
    random, sizes, weights = np.random.default_rng(0), np.array([3, 1, 4]), np.array([1, 2, 0.5])
    outputs, labels, groups = (
        random.normal(-2, 1, 8),
        np.array([0.5, 0, 0.2, 0, 0, 1, 0, 0]),
        np.repeat(range(3), sizes),
    )

    def loss(outputs):
        totals, answers = np.bincount(groups, np.exp(outputs)), np.bincount(groups, labels)
        listwise = answers * np.log(totals) - np.bincount(groups, labels * outputs)
        return weights @ (listwise + 0.3 * (totals - answers * np.log(totals)))

    np.testing.assert_allclose(
        loss_gradient(outputs, labels, sizes, weights, 0.3), approx_fprime(outputs, loss), atol=1e-5
    )


def test_a_tables_row_may_hold_one_item_many_times():
    table = Rows.from_lengths(np.array([5000]), np.zeros(5000), np.ones(5000), 1)
    one = as_rows(np.ones((1, 1), np.float32))
    assert table_sums(TableQuery(table, one, np.ones((4, 1), np.float32)), one)[0][0] == [5000]
