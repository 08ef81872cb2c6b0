"""The `paper` engine against jitted JAX, on one core: python benchmarks/kernel.py (needs jax, and Linux).

6,000 users, 3,700 items, a million planted ratings and 10 features. Times are CPU time, without compilation.
"""

import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from scipy.optimize import minimize

import dwpz
from dwpz.data.ids import keys_of, positions
from dwpz.data.synth.planted import planted
from dwpz.models.parzen.recommender.classes import cut_extremes
from dwpz.models.parzen.recommender.classifiers import UserClassifiers
from dwpz.models.parzen.recommender.config import PaperConfig
from dwpz.models.parzen.recommender.fitting import prior_for
from dwpz.numerics.keys import find_sorted
from dwpz.numerics.rows import Rows
from dwpz.store.recommender_runs import RecommenderRun
from dwpz.store.store import Store

USERS, ITEMS, RATINGS, FEATURES = 6000, 3700, 1_000_000, 10
SAMPLE, HIDDEN_SHARE = 200, 0.3  # users whose accuracy is measured, and how much of their data is hidden for it
PADDING = 8  # JAX compiles once for each shape, so own points are padded to a multiple of this
CONFIG = PaperConfig()
EQUAL_WITHIN = 0.002  # of soft accuracy


@dataclass(frozen=True)
class Peer:
    """The equation in JAX. A user is (their position, their items, their classes, 1 for each real point)."""

    features: np.ndarray
    classes: Rows

    def user(self, user: int) -> tuple[Any, ...]:
        span = self.classes.span(user)
        parts = self.classes.columns[span], self.classes.values[span].astype(np.int32), np.ones(span.stop - span.start)
        return user, *(jnp.asarray(np.pad(part, (0, -len(part) % PADDING))) for part in parts)

    def chances(self, parameters: Any, user: Any, queries: Any, own_counts: Any, literal: bool) -> Any:
        itself, items, labels, _ = user
        classes, others_labels = self.classes, self.classes.values.astype(np.int32)
        scaled = self.features * jnp.exp(-parameters[:FEATURES])
        weights = jnp.exp(parameters[FEATURES:]).at[itself].set(0)[classes.owners]
        if literal:
            points, mass = scaled[classes.columns], weights[:, None] * np.eye(2, dtype=np.float32)[others_labels]
        else:
            pooled = jax.ops.segment_sum(weights, 2 * classes.columns + others_labels, 2 * len(scaled))
            points, mass = scaled, pooled.reshape(-1, 2)

        def kernels(to: Any) -> Any:
            at = scaled[queries]
            return jnp.exp(at @ to.T - 0.5 * (at**2).sum(axis=1)[:, None] - 0.5 * (to**2).sum(axis=1))

        sums = kernels(points) @ mass + (kernels(scaled[items]) * own_counts) @ jax.nn.one_hot(labels, 2) + 1e-15
        return sums / sums.sum(axis=1, keepdims=True)

    def objective(self, literal: bool) -> Any:
        def loss(parameters: Any, user: Any) -> Any:
            _, items, labels, real = user
            chances = self.chances(parameters, user, items, real * (1 - jnp.eye(len(items))), literal)
            return -(real * chances[jnp.arange(len(items)), labels]).sum()

        return jax.jit(jax.value_and_grad(loss))


def milliseconds(call: Callable[[], Any], repeats: int) -> float:
    """The best of three rounds."""
    rounds = timeit.repeat(lambda: jax.block_until_ready(call()), timer=time.process_time, repeat=3, number=repeats)
    return 1000 * min(rounds) / repeats


def report(what: str, ours: float, theirs: float, wanted: int) -> bool:
    print(f"{what}: {ours:.2f} ms against {theirs:.2f} ms, {theirs / ours:.1f} times as fast (wanted {wanted})")
    return theirs / ours >= wanted


def compare_objectives(run: RecommenderRun, peer: Peer) -> bool:
    """The same function on both sides, with a weight for every other user, for users of about the average size."""
    users = np.argsort(np.abs(peer.classes.lengths - peer.classes.lengths.mean()), kind="stable")[:10]
    classifiers, forms = UserClassifiers(run.context), (peer.objective(False), peer.objective(True))
    people, times = classifiers.classified(run.context.panel.take(users)), np.zeros(3)
    start = np.zeros(FEATURES + USERS)  # narrower kernels would cost JAX's float32 its precision
    for person, user in enumerate(users):
        engine = classifiers.parzen(classifiers.target(people, person, np.delete(np.arange(USERS), user)))
        arguments = jnp.asarray(start), peer.user(user)
        value, gradient = engine.objective(start)
        for their_value, their_gradient in (form(*arguments) for form in forms):
            np.testing.assert_allclose(value, their_value, rtol=1e-3)
            np.testing.assert_allclose(gradient[:-1], np.delete(their_gradient, FEATURES + user), atol=5e-3)
        times += (
            milliseconds(partial(engine.objective, start), 50),
            milliseconds(partial(forms[0], *arguments), 50),
            milliseconds(partial(forms[1], *arguments), 1),
        )
    ours, per_item, literal = times / len(users)
    return report("Objective, per-item JAX", ours, per_item, 3) & report("Objective, literal JAX", ours, literal, 150)


def soft_accuracy(p_like: np.ndarray, hidden: Rows) -> float:
    return float(np.mean(1 - np.bincount(hidden.owners, np.abs(p_like - hidden.values)) / hidden.lengths))


def start_of(run: RecommenderRun, user: int) -> np.ndarray:
    """Where dwpz starts this user's search, spelled out with a weight for every user."""
    classifiers = UserClassifiers(run.context)
    listed = next(classifiers.sources(classifiers.classified(run.context.panel.take(np.array([user])))))
    mean = prior_for(classifiers, run.shared("parameters"), len(listed), "learned").mean
    start = np.append(mean[:FEATURES], np.full(USERS, mean[-1]))
    start[FEATURES + listed] = mean[FEATURES:-1]
    return start


def compare_fits(run: RecommenderRun, peer: Peer, hidden: Rows, ours: float) -> bool:
    """SciPy is handed our start, priors and stopping rule, and is timed for the optimiser alone."""
    users = np.flatnonzero(hidden.lengths)
    hidden, objective = hidden.take(users), peer.objective(False)
    people = run.context.panel.take(users)
    accuracy = soft_accuracy(run.model.predict(people, run.model.fit(people), hidden), hidden)
    print(f"dwpz: held-out soft accuracy {accuracy:.3f} in {ours:.1f} ms")
    scale = np.repeat([CONFIG.bandwidth_precision, CONFIG.weight_precision], [FEATURES, USERS]) ** -0.5
    tasks = [(start_of(run, user), peer.user(user)) for user in users.tolist()]
    jax.block_until_ready([objective(start.astype(np.float32), user) for start, user in tasks])
    predict = jax.jit(lambda parameters, user: peer.chances(parameters, user, jnp.arange(ITEMS), user[3], False)[:, 1])

    def penalised(position: np.ndarray, start: np.ndarray, user: Any) -> tuple[float, np.ndarray]:
        value, gradient = objective((start + scale * position).astype(np.float32), user)
        return float(value) + 0.5 * position @ position, scale * np.asarray(gradient) + position

    def attempt(steps: int) -> tuple[float, float]:
        began, options = time.process_time(), {"maxiter": steps, "ftol": CONFIG.tolerance}
        found = [minimize(penalised, 0 * scale, task, "L-BFGS-B", True, options=options).x for task in tasks]
        spent = 1000 * (time.process_time() - began) / len(users)
        chances = [np.asarray(predict(start + scale * x, user)) for x, (start, user) in zip(found, tasks, strict=True)]
        reached = soft_accuracy(np.array(chances)[hidden.owners, hidden.columns], hidden)
        print(f"SciPy, at most {steps} steps: {reached:.3f} in {spent:.1f} ms, {spent / ours:.1f} times dwpz's time")
        return reached, spent

    for steps in (3, 5, 10):  # for reference: what stopping early would buy SciPy
        attempt(steps)
    reached, theirs = attempt(CONFIG.max_steps)
    return report("Whole fit for each user", ours, theirs, 4) and accuracy >= reached - EQUAL_WITHIN


def _cpu_seconds() -> float:
    """Of this process and of the workers that have ended."""
    return sum(os.times()[:4])


def timed_fit(ratings: pl.DataFrame, items: pl.DataFrame, store: str) -> tuple[RecommenderRun, float]:
    """Milliseconds a user for all of `dwpz fit`: the cluster, features, optimiser, top-N lists and Zarr."""
    dwpz.ingest(ratings, items, store=store)
    began = _cpu_seconds()
    dwpz.fit(store, model="paper", workers=1)
    spent, run = _cpu_seconds() - began, RecommenderRun.published(Store.open(store))
    return run, 1000 * spent / run.context.summary.users


def main() -> bool:
    world = planted(USERS, ITEMS, RATINGS)
    chance = pl.Series(np.random.default_rng(0).random(RATINGS))
    is_hidden = (world.ratings["user"].cast(int) <= SAMPLE) & (chance < HIDDEN_SHARE)
    with tempfile.TemporaryDirectory() as folder:
        timed_fit(world.ratings.head(5000), world.items, f"{folder}/warm-up")
        run, ours = timed_fit(world.ratings.filter(~is_hidden), world.items, f"{folder}/store")
        test = world.ratings.filter(is_hidden)
        panel, catalogue = run.context.panel, run.log.catalogue
        users, items = find_sorted(panel.keys, keys_of(test["user"])), positions(catalogue.ids, test["item"])
        hidden = Rows.from_entries(users, items, test["rating"].to_numpy(), (USERS, ITEMS))
        classes, hidden = (cut_extremes(rows, panel.keys, catalogue.keys, 0.1, 0) for rows in (panel.histories, hidden))
        peer = Peer(run.content.topics, classes)
        return compare_objectives(run, peer) & compare_fits(run, peer, hidden, ours)


if __name__ == "__main__":
    if len(cores := os.sched_getaffinity(0)) > 1:  # start again, so that every library's threads are pinned too
        os.sched_setaffinity(0, {max(cores)})
        os.execv(sys.executable, [sys.executable, *sys.argv])
    sys.exit(0 if main() else 1)
