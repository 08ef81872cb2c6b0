"""Finds items by title and year. A title that fits several items equally matches none."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dwpz.data.items.titles import match_key, other_names, split_year
from dwpz.data.log import Catalogue, Column
from dwpz.io import names

_HALVES = r"^([^:(]+): ", r"(?::| -) ([^:(-]+)$"  # of "Star Wars: Episode V - The Empire Strikes Back"
_SHORTENED = 20  # half a title is the last resort, and must meet an uncut title of the same year
_last_index: list[tuple[Catalogue, pl.DataFrame]] = []  # a loaded run is asked again and again


def match_titles(catalogue: Catalogue, columns: Sequence[Column], titles: pl.Series, years: pl.Series) -> np.ndarray:
    """The position of each title's item, or -1. Sites disagree on release dates, so a year may be one off."""
    words, own_years = split_year(titles.fill_null(""))
    asked = _keyed(words, years.fill_null(own_years))
    gap = (pl.col("year") - pl.col("year_right")).abs().fill_null(0.5)
    aliases = pl.col("alias") + pl.col("alias_right")
    best = (
        _index(catalogue, columns)
        .join(asked, on="key")
        .filter(gap <= 1, (aliases < 4) | (aliases.is_in([_SHORTENED, _SHORTENED + 1]) & (gap == 0)))
        .with_columns(cost=gap + 0.1 * aliases + 0.01 * (pl.col("words") != pl.col("words_right")))
        .filter(pl.col("cost") == pl.col("cost").min().over("place_right"))
        .filter(pl.col("place").n_unique().over("place_right") == 1)
    )
    items = np.full(len(titles), -1)
    items[best["place_right"].to_numpy()] = best["place"].to_numpy()
    return items


def _keyed(words: pl.Series, years: pl.Series) -> pl.DataFrame:
    """A row for each name of each title. `alias` is 0 for all of it, 1 without its brackets, 2 for what they hold."""
    whole = pl.DataFrame({"words": words, "year": years, "key": words}).with_row_index("place")
    bracketed = whole.filter(pl.col("words").str.contains("(", literal=True))
    parts = bracketed.with_columns(key=other_names(bracketed["words"])).explode("key")
    parts = parts.with_columns(alias=pl.when(pl.col("place").is_first_distinct()).then(1).otherwise(2))
    halves = [whole.with_columns(key=pl.col("words").str.extract(half), alias=_SHORTENED) for half in _HALVES]
    keyed = pl.concat([whole.with_columns(alias=0), parts, *halves])
    return keyed.with_columns(key=match_key(keyed["key"])).filter(pl.col("key") != "")


def _index(catalogue: Catalogue, columns: Sequence[Column]) -> pl.DataFrame:
    for known, index in _last_index[:]:
        if known is catalogue:
            return index
    words, years = split_year(catalogue.titles)
    numbers = {column.name: column.values for column in columns if column.kind == "number"}
    for name in names.all_matching(numbers, names.YEAR + names.RELEASE):
        years = years.fill_null(pl.Series(np.floor(numbers[name])).fill_nan(None))
    index = _keyed(words, years)
    _last_index[:] = [(catalogue, index)]
    return index
