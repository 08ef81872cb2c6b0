"""Columns of text, lists and categories as TF-IDF weights."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import polars as pl

from dwpz.data.ids import positions, text_array, text_series
from dwpz.data.log import Column, ColumnKind
from dwpz.numerics.declarations import Array
from dwpz.numerics.rows import Rows
from dwpz.numerics.sampling import lowest

_MOST_TERMS = 100_000
# Comparing two items costs as much as their terms, so a very long text is cut to its opening and its weightiest terms.
_MOST_CHARACTERS, _MOST_TERMS_EACH = 20_000, 128
_COMMON = 0.5  # a word in more than this share of texts is a stop word, in whatever language
_MARKUP = r"</?[a-z][^<>]*>|&#?[a-z0-9]+;"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"


@dataclass(frozen=True)
class Vocabulary:
    name: str
    kind: ColumnKind
    terms: Annotated[np.ndarray, Array("terms", "text", "The terms, sorted.")]
    rarity: Annotated[np.ndarray, Array("terms", "float64", "Inverse document frequencies.")]


def count_terms(column: Column) -> pl.DataFrame:
    """`item`, `term` and `count`, in no order."""
    cells = pl.LazyFrame({"term": text_series(column.values)}).with_row_index("item")
    term = pl.col("term").str.head(_MOST_CHARACTERS) if column.kind == "text" else pl.col("term")
    term = term.str.normalize("NFKC").str.to_lowercase()
    if column.kind == "text":
        found = _words(cells.with_columns(term.str.replace_all(_MARKUP, " ")).collect())
    else:
        found = (
            cells.with_columns(term.str.split("|")).explode("term")
            if column.kind == "list"
            else cells.with_columns(term)
        )
    return found.filter(pl.col("term") != "").group_by("item", "term").len("count").collect()


def _words(texts: pl.DataFrame) -> pl.LazyFrame:
    """Words of two letters or more; in scripts that leave no spaces, overlapping pairs of characters."""
    term = pl.col("term")
    words = term.str.extract_all(r"[\p{L}\p{M}\p{N}]{2,}")
    unspaced = texts.filter(term.str.contains(_UNSPACED))
    if unspaced.is_empty():
        return texts.lazy().with_columns(words).explode("term")
    spaced = texts.lazy().with_columns(term.str.replace_all(f"{_UNSPACED}+", " ")).with_columns(words).explode("term")
    runs = unspaced.lazy().with_columns(term.str.extract_all(f"{_UNSPACED}+")).explode("term")
    pairs = [runs.with_columns(term.str.slice(skip).str.extract_all("..")).explode("term") for skip in (0, 1)]
    return pl.concat([spaced, *pairs, runs.filter(term.str.len_chars() == 1)])


def learn_vocabulary(column: Column, counts: pl.DataFrame) -> Vocabulary:
    """Terms met in at least two items: any other links no item to another."""
    described = counts["item"].n_unique()
    frequencies = counts.group_by("term").len("items").filter(pl.col("items") >= 2)
    if column.kind == "text":
        frequencies = frequencies.filter(pl.col("items") <= max(_COMMON * described, 10))
    frequencies = frequencies.sort("items", "term", descending=[True, False]).head(_MOST_TERMS).sort("term")
    rarity = np.log((1 + described) / (1 + frequencies["items"].to_numpy())) + 1
    return Vocabulary(column.name, column.kind, text_array(frequencies["term"]), rarity)


def weigh_terms(vocabulary: Vocabulary, counts: pl.DataFrame, items: int) -> Rows:
    """Sublinear TF-IDF of unit length."""
    term = positions(vocabulary.terms, counts["term"])
    item, width = counts["item"].to_numpy().astype(np.int64), len(vocabulary.terms)
    known = np.flatnonzero(term >= 0)
    known = known[np.argsort(item[known] * width + term[known])]
    item, term = item[known], term[known]
    weights = (1 + np.log(counts["count"].to_numpy()[known].astype(np.float64))) * vocabulary.rarity[term]
    negated = Rows.from_lengths(np.bincount(item, minlength=items), term, -weights, width)
    if negated.lengths.max(initial=0) > _MOST_TERMS_EACH:
        kept = lowest(negated, _MOST_TERMS_EACH)
        item, term, weights = item[kept], term[kept], weights[kept]
    lengths = np.sqrt(np.bincount(item, weights**2, items))
    return Rows.from_lengths(np.bincount(item, minlength=items), term, weights / lengths[item], width)
