"""The public functions that answer from a store's published run. Answers for everyone run as tasks, block by block."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import polars as pl

from dwpz.pipeline.cluster.session import ClusterOptions, open_tasks
from dwpz.pipeline.cluster.tasks import InlineTasks
from dwpz.serving.api import Answers, Id
from dwpz.serving.explanations.reasons import Reasons
from dwpz.serving.outputs import Answer, Destination, Output
from dwpz.serving.work import Runner, TablePart, Work, in_threads
from dwpz.store.runs import Run, from_published
from dwpz.store.store import Location, Store

if TYPE_CHECKING:
    from dwpz.data.queries.history import Scale
    from dwpz.io.formats.tables import Source

Result = TypeVar("Result")
THREADED = 100_000  # people or items; for more, worker processes are worth starting


def on_cluster(**cluster_options: Unpack[ClusterOptions]) -> Runner:
    """Runs work on the cluster that is named. With none, only heavy work starts one."""

    def run(work: Work) -> Generator[Any, None, None]:
        size = "processes" if work.effort > THREADED else "inline"
        with open_tasks(work.run.store, size, **cluster_options) as tasks:  # type: ignore[arg-type]
            if isinstance(tasks, InlineTasks):
                yield from in_threads(work)
                return
            with tasks.phase("export"):
                yield from tasks.stream(work.name, work.function, work.parts, work.run, *work.arguments)

    return run


def _ask(store: Location, method: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
    runner = on_cluster(**{name: keywords.pop(name) for name in ClusterOptions.__optional_keys__ & keywords.keys()})
    return from_published(Store.open(store), lambda run: method(Answers(run, runner), *arguments, **keywords))


def recommend(
    store: Location,
    user: Id | Iterable[Id] | None = None,
    *,
    history: Source | Iterable[Id] | None = None,
    scale: Scale | None = None,
    output: Output = None,
    table: str | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """List the best items for some users, for the owners of a history, or else for every user.

    Parameters
    ----------
    store : path or URL
        The store.
    user : id or list of ids, optional
        Whose lists to give, in this order.
    history : path, data frame or list of item ids, optional
        Events of one person or, with a user column, of many. Under a stored user's id, they replace that user's.
    scale : str or pair of numbers, optional
        The lowest and highest rating of the history, such as "1-10", if it is not on the store's scale.
    output : path or URL, optional
        A .csv, .parquet or .jsonl file, a folder ending in "/" for partitioned Parquet, or a database.
    table : str, optional
        The database table to replace.
    **options
        Those of `ListOptions`: top, allow, deny, exclude, where, repeats, only_repeats, max_per, min_p_like,
        new_items, because, titles and columns. Also where to run: workers, scheduler, tls, cluster and memory.

    Returns
    -------
    polars.DataFrame or None
        user, rank, item, score, p_like, basis and run. None if the rows went to `output` without being held:
        partitioned Parquet, or more than 3,000,000 rows.

    Examples
    --------
    >>> dwpz.recommend("store", "1", top=3, max_per="genres=2")["rank"].to_list()
    [1, 2, 3]
    >>> everyone = dwpz.recommend("store", output="lists.parquet")
    """
    return _ask(store, Answers.recommend, user, history=history, scale=scale, output=output, table=table, **options)


def predict(
    store: Location,
    pairs: Source,
    *,
    titles: bool = False,
    output: Output = None,
    table: str | None = None,
    **cluster_options: Unpack[ClusterOptions],
) -> pl.DataFrame | None:
    """Give the chance of a like for pairs of user and item, or their score where the store has no ratings.

    Parameters
    ----------
    store : path or URL
        The store.
    pairs : path or data frame
        A user and an item column. For a grouped table, rows with a set and features.
    titles : bool
        Add the column `title`.
    output, table, **cluster_options
        As for `recommend`.

    Returns
    -------
    polars.DataFrame or None
        A row for each pair, in order: user, item, p_like, basis, run and, without ratings, score.
        For a grouped table, the probability of each class.

    Examples
    --------
    >>> dwpz.predict("store", "data/ratings.csv").columns
    ['user', 'item', 'p_like', 'basis', 'run']
    """

    def answer(run: Run) -> pl.DataFrame | None:
        runner = on_cluster(**cluster_options)
        if run.plan.task != "classifier":
            return Answers(run, runner).predict(pairs, titles=titles, output=output, table=table)
        from dwpz.pipeline.sites.predict import predict_sites

        destination = Destination(output, table)
        destination.check()
        parts = (TablePart(frame) for frame in predict_sites(run, pairs, **cluster_options))
        return destination.deliver(Answer(parts), run, runner)

    return from_published(Store.open(store), answer)


def weights(
    store: Location,
    user: Id | None = None,
    *,
    source: Id | None = None,
    top: int | None = None,
    output: Output = None,
    table: str | None = None,
    **cluster_options: Unpack[ClusterOptions],
) -> pl.DataFrame | None:
    """Show whose data helps a user, whom a source helps, or else every listed weight.

    Parameters
    ----------
    store : path or URL
        The store.
    user, source : id, optional
        The user who is helped, and the one whose data helps.
    top : int, optional
        Only the heaviest: so many for each user, or in all for one source.
    output, table, **cluster_options
        As for `recommend`.

    Returns
    -------
    polars.DataFrame or None
        user, source, weight, rest_weight (the user's weight for each source that is not listed) and run.

    Examples
    --------
    >>> dwpz.weights("store", "1", top=5).columns
    ['user', 'source', 'weight', 'rest_weight', 'run']
    """
    return _ask(store, Answers.weights, user, source=source, top=top, output=output, table=table, **cluster_options)


def explain(
    store: Location,
    user: Id | None = None,
    item: Id | None = None,
    *,
    history: Source | Iterable[Id] | None = None,
    scale: Scale | None = None,
    top: int | None = None,
) -> Reasons | pl.DataFrame:
    """Say what counts for an item in one person's list, and split its chance of a like into parts.

    Parameters
    ----------
    store : path or URL
        The store.
    user, item : id
        For a grouped table, a set and a row. With a history of one person, the user is not needed.
    history, scale : optional
        As for `recommend`.
    top : int, optional
        How many parts of each kind to name. The default is 5, or every feature of a grouped table.

    Returns
    -------
    Reasons or polars.DataFrame
        Print it, or read its fields or `to_dict()`. A grouped table's explanation is a table.

    Examples
    --------
    >>> text = str(dwpz.explain("store", "1", "2"))
    >>> dwpz.explain("store", item="2", history=["4", "11"]).own_count
    2
    """
    return _ask(store, Answers.explain, user, item, history=history, scale=scale, top=top)


def similar(
    store: Location,
    item: Id | Iterable[Id] | None = None,
    *,
    together: bool = False,
    output: Output = None,
    table: str | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """List the items that are most like an item, or that are bought together with it.

    Parameters
    ----------
    store : path or URL
        The store.
    item : id or list of ids, optional
        The default is every item.
    together : bool
        List complements, from baskets, rather than items that are alike.
    output, table, **options
        As for `recommend`, with the options top, allow, deny, where, max_per, titles and columns.

    Returns
    -------
    polars.DataFrame or None
        item, rank, similar, similarity and run.

    Examples
    --------
    >>> dwpz.similar("store", "2", titles=True).columns
    ['item', 'rank', 'similar', 'similarity', 'run', 'title']
    """
    return _ask(store, Answers.similar, item, together=together, output=output, table=table, **options)


def audience(
    store: Location,
    item: Id | Iterable[Id] | None = None,
    *,
    output: Output = None,
    table: str | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """List the users who are likeliest to take up an item soon. It may be a new one that nobody has had.

    Parameters
    ----------
    store : path or URL
        The store.
    item : id or list of ids, optional
        The default is every item.
    output, table, **options
        As for `recommend`, with the options top, repeats, exclude, titles and columns. Those who have had the item
        are left out unless `repeats` is true. allow, deny and where choose among the items.

    Returns
    -------
    polars.DataFrame or None
        item, rank, user, score and run.

    Examples
    --------
    >>> len(dwpz.audience("store", "2", top=20, output="mailing.csv"))
    20
    """
    return _ask(store, Answers.audience, item, output=output, table=table, **options)
