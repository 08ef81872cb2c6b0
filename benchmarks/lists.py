"""Compare dwpz's lists with the usual peers, and with its own ablations, on what people did next in your log.

    python benchmarks/lists.py EVENTS.csv [--items FILE] [--split days|next|random] [--repeats] [--ablation]

The file has the columns user and item, and time unless the split is random. A time is a date, or seconds, or with
`--split next` a position. `days` hides the last 28 days, `next` each user's last event, and `random` a fifth of the
pairs. Prints a Markdown table, with a 95% interval over users for dwpz's lead. The log is held in memory.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property

import click
import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array
from sklearn.utils.extmath import randomized_svd

import dwpz

DAY, HORIZON = 86_400, 28
EASE_ITEMS, FILTER_RANK, CANDIDATES, RANKER_USERS, BLOCK = 4000, 256, 100, 5000, 500
Scorer = Callable[[np.ndarray], np.ndarray]  # from users to their scores for every item


def hide(events: pl.DataFrame, split: str, repeats: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The known events, and the pairs that a list should hold."""
    when, pair = pl.col("time"), pl.struct("u", "i")
    hidden = {
        "days": when > when.max() - HORIZON * DAY,
        "next": when == when.max().over("u"),
        "random": pair.hash(len(events)) % 5 == 0,
    }[split]
    known = events.filter(~hidden)
    wanted = events.filter(hidden).select("u", "i").unique().join(known, "u", "semi")
    return known, wanted if repeats else wanted.join(known, ["u", "i"], "anti")


class Peers:
    def __init__(self, known: pl.DataFrame, shape: tuple[int, int], split: str, repeats: bool) -> None:
        self.known, self.shape, self.split, self.repeats = known.sort("u", "time"), shape, split, repeats
        self.had = self.matrix(pl.lit(1.0)).minimum(1)

    def matrix(self, weight: pl.Expr) -> csr_array:
        users, items, weights = self.known.select("u", "i", weight=weight.cast(pl.Float32))
        return csr_array((weights.to_numpy(), (users.to_numpy(), items.to_numpy())), self.shape)

    def faded(self, half_life: float) -> csr_array:
        """In days, or in tenths of an event where times are positions."""
        when = pl.col("time")
        age = (when.max() - when) / DAY if self.split == "days" else 10 * (when.rank(descending=True).over("u") - 1)
        return self.matrix(0.5 ** (age / half_life))

    def popular(self, events: csr_array) -> Scorer:
        return lambda users: np.tile(events.minimum(1).sum(axis=0), (len(users), 1))

    def own(self, events: csr_array) -> Scorer:
        """Popularity breaks the ties within a basket."""
        sales = self.faded(14).sum(axis=0)
        return lambda users: events[users].toarray() + 1e-3 * sales / sales.max()

    def ease(self, events: csr_array, histories: csr_array, penalty: float) -> Scorer:
        head = np.argsort(-events.sum(axis=0))[:EASE_ITEMS]
        weights = np.linalg.inv(
            (events[:, head].T @ events[:, head]).toarray() + penalty * np.eye(len(head), dtype="f")
        )
        weights = np.eye(len(head), dtype="f") - weights / weights.diagonal()
        spread = csr_array((np.ones(len(head), "f"), (np.arange(len(head)), head)), (len(head), self.shape[1]))
        return lambda users: histories[users][:, head] @ weights @ spread

    def graph_filter(self) -> Scorer:
        roots = np.sqrt(self.had.sum(axis=0).clip(1))
        normal = (diags_array(self.had.sum(axis=1).clip(1) ** -0.5) @ self.had @ diags_array(1 / roots)).tocsr()
        low, across = (
            randomized_svd(normal, min(FILTER_RANK, *self.shape), n_iter=3, random_state=0)[2],
            normal.T.tocsr(),
        )
        return lambda users: (
            (self.had[users] @ across @ normal).toarray() + 0.3 * (self.had[users] @ (low / roots).T) @ (low * roots)
        )

    def markov_chain(self) -> Scorer:
        pairs = self.known.select("i", following=pl.col("i").shift(-1).over("u")).drop_nulls().to_numpy().T
        counts, latest = csr_array((np.ones(pairs.shape[1]), pairs), (self.shape[1],) * 2), self.faded(10)
        chain = diags_array(1 / (counts.sum(axis=1) + 5)) @ counts
        return lambda users: (latest[users] @ chain).toarray()

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        found = {
            "Popularity": self.popular(self.had),
            "EASE": self.ease(self.had, self.had, 300),
            "GF-CF": self.graph_filter(),
        }
        if self.split != "random":
            recent = self.faded(60).minimum(1)
            found["EASE on recent events"] = self.ease(recent if self.split == "days" else self.had, recent, 200)
        if self.split == "next":
            found["Markov chain"] = self.markov_chain()
        if self.split == "days":
            found |= {f"Best sellers, halving in {days} days": self.popular(self.faded(days)) for days in (7, 30)}
        for days in (30, 120) if self.repeats and self.split != "random" else ():
            found[f"Own purchases, halving in {days} days"] = self.own(self.faded(days))
        return found

    def best(self, scores: np.ndarray, users: np.ndarray, top: int) -> np.ndarray:
        scores = scores if self.repeats else np.where(self.had[users].toarray() > 0, -np.inf, scores)
        top = min(top, self.shape[1])
        items = np.argpartition(-scores, top - 1, axis=1)[:, :top]
        return np.take_along_axis(items, np.argsort(-np.take_along_axis(scores, items, 1), axis=1), 1)

    def candidates(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best by all peers together, and each peer's score for them: as it is, and over the user's best."""
        scores = np.stack([scorer(users) for scorer in self.scorers.values()], axis=2, dtype="f")
        relative = scores / (scores.max(axis=1, keepdims=True) + 1e-9)
        items = self.best(relative.sum(axis=2), users, CANDIDATES)
        return items, np.concatenate(
            [np.take_along_axis(one, items[..., None], 1) for one in (scores, relative)], axis=2
        )


def blocks(users: np.ndarray) -> list[np.ndarray]:
    return np.array_split(users, len(users) // BLOCK + 1)


def as_lists(users: np.ndarray, items: np.ndarray) -> pl.DataFrame:
    top = items.shape[1]
    return pl.DataFrame(
        {"u": users.repeat(top), "i": items.ravel(), "rank": np.tile(np.arange(1, top + 1), len(users))}
    )


def two_stage(peers: Peers, users: np.ndarray, top: int) -> np.ndarray:
    """LightGBM's lambdarank over the other peers' scores, trained on the same split made once more."""
    from lightgbm import LGBMRanker

    known, wanted = hide(peers.known, peers.split, peers.repeats)
    earlier, taught = Peers(known, peers.shape, peers.split, peers.repeats), np.unique(wanted["u"])[:RANKER_USERS]
    items, features = map(np.concatenate, zip(*map(earlier.candidates, blocks(taught)), strict=True))
    labels = np.isin(taught[:, None] * peers.shape[1] + items, wanted["u"] * peers.shape[1] + wanted["i"])
    ranker = LGBMRanker(n_estimators=200, learning_rate=0.04, min_child_samples=200, verbose=-1)
    booster = ranker.fit(
        features.reshape(labels.size, -1), labels.ravel(), group=[items.shape[1]] * len(taught)
    ).booster_
    lists = []
    for items, features in map(peers.candidates, blocks(users)):
        scores = booster.predict(features.reshape(items.size, -1)).reshape(items.shape)
        lists.append(np.take_along_axis(items, np.argsort(-scores, axis=1)[:, :top], 1))
    return np.concatenate(lists)


def our_lists(
    known: pl.DataFrame, items: str | None, sharings: list[str], repeats: bool, top: int
) -> Iterator[pl.DataFrame]:
    with tempfile.TemporaryDirectory() as store:
        dwpz.ingest(known.drop("u", "i", *(["time"] if known["time"].is_null().all() else [])), items, store=store)
        for sharing in sharings:
            dwpz.fit(store, sharing=sharing, repeats=repeats, top=top, force=True)
            yield dwpz.recommend(store, top=top, repeats=repeats)


def by_user(lists: pl.DataFrame, wanted: pl.DataFrame, top: int) -> np.ndarray:
    """(users, 2): recall and NDCG. A user with no list scores zero."""
    ideal = (1 / pl.int_range(2, pl.len().clip(0, top) + 2).log(2)).sum()
    ndcg = (1 / (pl.col("rank") + 1).log(2)).sum() / ideal
    found = (
        wanted.join(lists, ["u", "i"], "left").group_by("u").agg(recall=pl.col("rank").count() / pl.len(), ndcg=ndcg)
    )
    return found.sort("u").drop("u").to_numpy()


@click.command(help=__doc__)
@click.argument("log")
@click.option("--items", help="The item table, which only dwpz reads.")
@click.option("--split", type=click.Choice(["days", "next", "random"]), default="days", show_default=True)
@click.option("--repeats", is_flag=True, help="Lists may hold what their user has had, and having it again counts.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True)
@click.option("--ablation", is_flag=True, help="Also fit dwpz with each other --sharing.")
@click.option("--peers/--no-peers", "with_peers", default=True, help="The peers need the bench extra.")
def main(log: str, items: str | None, split: str, repeats: bool, top: int, ablation: bool, with_peers: bool) -> None:
    events = pl.read_csv(log, schema_overrides={"user": pl.String, "item": pl.String}, try_parse_dates=True)
    when = pl.lit(None) if split == "random" else pl.col("time")
    when = when.dt.epoch("s") if split != "random" and events["time"].dtype.is_temporal() else when
    numbers = {name[0]: pl.col(name).rank("dense").cast(pl.Int64) - 1 for name in ("user", "item")}
    events = events.select("user", "item", time=when.cast(pl.Int64), **numbers)
    (known, wanted), shape = hide(events, split, repeats), (events["u"].n_unique(), events["i"].n_unique())
    users, ours = np.unique(wanted["u"]), []
    print(f"| {len(users):,} users | Recall@{top} | NDCG@{top} | dwpz's lead in NDCG |\n|---|--:|--:|--:|")

    def report(name: str, lists: pl.DataFrame) -> None:
        ours.append(by_user(lists.cast(pl.Int64), wanted, top))
        leads = ours[0][:, 1] - ours[-1][:, 1]
        lead = f"{leads.mean():+.4f} ± {1.96 * leads.std() / len(leads) ** 0.5:.4f}" if len(ours) > 1 else ""
        print("| {} | {:.4f} | {:.4f} | {} |".format(name, *ours[-1].mean(axis=0), lead), flush=True)

    sharings = ["learned", "prior", "pooled", "own"] if ablation else ["learned"]
    for sharing, lists in zip(sharings, our_lists(known, items, sharings, repeats, top), strict=True):
        lists = lists.join(events.select("user", "u").unique(), "user").join(
            events.select("item", "i").unique(), "item"
        )
        report("dwpz" if sharing == "learned" else f"dwpz --sharing {sharing}", lists.select("u", "i", "rank"))
    if with_peers:
        peers = Peers(known, shape, split, repeats)
        for name, scorer in peers.scorers.items():
            report(
                name, as_lists(users, np.concatenate([peers.best(scorer(some), some, top) for some in blocks(users)]))
            )
        report("Two-stage LightGBM", as_lists(users, two_stage(peers, users, top)))


if __name__ == "__main__":
    main()
