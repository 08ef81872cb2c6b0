"""Titles as catalogues and review sites write them."""

import polars as pl

from dwpz.data.ids import Texts, text_series

_YEAR = r"\s*[(\[]((?:1[5-9]|20)\d\d)(?:\s*[-–]\s*\d{0,4}\s*)?[)\]]"  # noqa: RUF001
_EXCERPT = 60
_ARTICLES = "the|a|an|le|la|les|l'|il|el|los|las|der|die|das|un|une|una|ein|eine|o|os|i|lo|de|det|den"


def split_year(titles: Texts) -> tuple[pl.Series, pl.Series]:
    """Each title without its "(1999)", and that year or null."""
    titles = text_series(titles)
    years = titles.str.extract(rf"(?s)^.*{_YEAR}", 1).cast(pl.Float64, strict=False)
    return titles.str.replace_all(_YEAR, "").str.strip_chars(), years


def first_words(texts: Texts) -> pl.Series:
    """What stands in for the title of an item that has only a text."""
    words = text_series(texts).str.head(4 * _EXCERPT).str.replace_all(r"\s+", " ").str.strip_chars()
    return words.str.replace(rf"^(.{{{_EXCERPT}}}).+", "$1...")


def match_key(titles: pl.Series) -> pl.Series:
    """The same for "Matrix, The" and "The Matrix", whatever the case, accents and punctuation."""
    return (
        titles.str.normalize("NFKD")
        .str.to_lowercase()
        .str.replace_all("’", "'")  # noqa: RUF001
        .str.replace(rf"^([^(]*?), ({_ARTICLES})\s*($|[:(])", "$2 $1 $3")
        .str.replace(r"^\s*(the|a|an)\s", "")
        .str.replace_all("&", "and")
        .str.replace_all(r"[\u0300-\u036f]|[^\p{L}\p{M}\p{N}]", "")
    )


def other_names(titles: pl.Series) -> pl.Series:
    """For "Seven (a.k.a. Se7en)", the list of "Seven" and "Se7en"."""
    bracketed = (
        pl.first().str.extract_all(r"\([^()]*\)").list.eval(pl.element().str.replace_all(r"^\((a\.k\.a\. )?|\)$", ""))
    )
    bare = pl.first().str.replace_all(r"\s*\([^()]*\)", "")
    return titles.to_frame().select(pl.concat_list(bare, bracketed)).to_series()
