"""The questions that a published run answers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dwpz.errors import InputError
from dwpz.io.forks import refuse_after_fork
from dwpz.io.ids import id_text
from dwpz.serving.explanations.explain import reasons_for
from dwpz.serving.explanations.reasons import Reasons
from dwpz.serving.options import Kind, ListOptions, check_count
from dwpz.serving.outputs import Answer, Destination, Output
from dwpz.serving.pairs import pair_table
from dwpz.serving.questions import as_list, item_answer, list_answer, one_recipient
from dwpz.serving.rules import Rules
from dwpz.serving.run import KeptRun, ServedRun
from dwpz.serving.weights import everyones_weights, weights_between
from dwpz.serving.work import Runner, in_threads
from dwpz.store.runs import Run, from_published
from dwpz.store.store import Location, Store

if TYPE_CHECKING:
    from dwpz.data.queries.history import Scale
    from dwpz.io.formats.tables import Source
    from dwpz.serving.sites import Sites

Id = str | int | float
_PARTS_NAMED = 5


class Answers:
    """Answers from one run. Its methods may be called from several threads.

    Each is documented at the function of the same name, such as `dwpz.recommend`.
    """

    def __init__(self, run: Run, runner: Runner = in_threads, keep: bool = False) -> None:
        """With `keep`, the run is read into memory at once."""
        self._runner = runner
        self._sites: Sites | None = None
        if run.plan.task == "classifier":
            from dwpz.serving.sites import Sites

            self._run, self._sites = run, Sites(run, keep)
        else:
            self._run = KeptRun(run) if keep else ServedRun.of(run)

    def __repr__(self) -> str:
        return f"<dwpz run {self.run} of {self._run.store.location}>"

    @property
    def run(self) -> str:
        """The run's id."""
        return self._run.plan.run

    def recommend(
        self,
        user: Id | Iterable[Id] | None = None,
        *,
        history: Source | Iterable[Id] | None = None,
        scale: Scale | None = None,
        output: Output = None,
        table: str | None = None,
        **options: Any,
    ) -> pl.DataFrame | None:
        """The best items for some users, for the owners of a history, or else for every user."""
        run, destination = self._recommender("recommend"), _checked(output, table)
        rules = Rules.of(ListOptions(**options), run.items)
        return destination.deliver(list_answer(run, rules, user, history, scale), run, self._runner)

    def predict(
        self, pairs: Source, *, titles: bool = False, output: Output = None, table: str | None = None
    ) -> pl.DataFrame | None:
        """The chance of a like or the score for each pair of user and item; or a grouped table's probabilities."""
        from dwpz.data.queries.pairs import read_pairs

        destination = _checked(output, table)
        refuse_after_fork("read a table to predict")
        if self._sites is not None:
            predicted = self._sites.predict(pairs)
        else:
            predicted = pair_table(self._recommender("predict"), read_pairs(pairs), titles, self._runner)
        return destination.deliver(Answer.of(predicted), self._run, self._runner)

    def weights(
        self,
        user: Id | None = None,
        *,
        source: Id | None = None,
        top: int | None = None,
        output: Output = None,
        table: str | None = None,
    ) -> pl.DataFrame | None:
        """Whose data helps `user`, whom `source` helps, or else every listed weight."""
        destination = _checked(output, table)
        check_count("top", 1 if top is None else top, 1)
        if self._sites is not None:
            answer = Answer.of(self._sites.weights(_name(user), _name(source), top))
        elif user is None and source is None:
            answer = Answer(everyones_weights(self._recommender("weights"), top), ("user", None), for_everyone=True)
        else:
            answer = Answer.of(weights_between(self._recommender("weights"), user, source, top, self._runner))
        return destination.deliver(answer, self._run, self._runner)

    def explain(
        self,
        user: Id | None = None,
        item: Id | None = None,
        *,
        history: Source | Iterable[Id] | None = None,
        scale: Scale | None = None,
        top: int | None = None,
    ) -> Reasons | pl.DataFrame:
        """What counts for one item in one person's list. A grouped table's explanation comes as a table."""
        check_count("top", 1 if top is None else top, 1)
        if item is None or (user is None and history is None):
            raise InputError("Give an item to explain, and a user or a history.")
        if self._sites is not None and history is None:
            return self._sites.explain(str(_name(user)), str(_name(item)), top)
        run = self._recommender("explain --history")
        place = run.find_item(item)
        return reasons_for(run, one_recipient(run, user, history, scale), place, top or _PARTS_NAMED)

    def similar(
        self,
        item: Id | Iterable[Id] | None = None,
        *,
        together: bool = False,
        output: Output = None,
        table: str | None = None,
        **options: Any,
    ) -> pl.DataFrame | None:
        """The items most like some items or every item, or those that are bought `together` with them."""
        return self._for_items("together" if together else "similar", item, _checked(output, table), options)

    def audience(
        self, item: Id | Iterable[Id] | None = None, *, output: Output = None, table: str | None = None, **options: Any
    ) -> pl.DataFrame | None:
        """The users who are likeliest to take up each of some items, or of every item."""
        return self._for_items("audience", item, _checked(output, table), options)

    def _for_items(self, kind: Kind, item: Any, destination: Destination, given: dict[str, Any]) -> pl.DataFrame | None:
        run, options = self._recommender("audience" if kind == "audience" else "similar"), ListOptions(**given)
        options.check_for(kind)
        items = None if item is None else np.array(list(dict.fromkeys(map(run.find_item, as_list(item)))), np.int64)
        answer = item_answer(run, Rules.of(options, run.items), kind, items, self._runner)
        return destination.deliver(answer, run, self._runner)

    def _recommender(self, command: str) -> ServedRun:
        if not isinstance(self._run, ServedRun):
            raise InputError(
                f"`{command}` does not apply to {self._run.store.location}: it holds a grouped table, with no items to "
                "rank. Use `predict` for class probabilities, or `weights` to see which sets help each other."
            )
        return self._run


def _name(given: Id | None) -> str | None:
    return given if given is None or isinstance(given, str) else id_text(given)


def _checked(output: Output, table: str | None) -> Destination:
    destination = Destination(output, table)
    destination.check()
    return destination


def load(store: Location) -> Answers:
    """Keep the published run in memory, for many quick questions. Load again to serve a newer one.

    Parameters
    ----------
    store : path or URL
        The store.

    Returns
    -------
    Answers
        Its methods `recommend`, `predict`, `weights`, `explain`, `similar` and `audience` take what the functions of
        those names take, without the store and the cluster. They may be called from several threads.

    Examples
    --------
    >>> served = dwpz.load("store")
    >>> len(served.recommend(history=["2", "4"], top=5))
    5
    """
    answers = from_published(Store.open(store), lambda run: Answers(run, keep=True))
    if isinstance(answers._run, KeptRun):
        from dwpz.serving.online import warm_up

        warm_up(answers._run)
    return answers
