"""Ids are text: their hashes, their positions, and their passage between polars and NumPy."""

from bisect import bisect_left
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from dwpz.io.ids import respelled

TEXT = np.dtypes.StringDType()
Texts = np.ndarray | pl.Series | Sequence[str]


def _listed(texts: Texts) -> list[str]:
    if isinstance(texts, pl.Series):
        return texts.fill_null("").to_list()
    return texts.tolist() if isinstance(texts, np.ndarray) else list(texts)


def text_array(texts: Texts) -> np.ndarray:
    """NumPy text, with "" for a null."""
    return np.array(_listed(texts), TEXT)


def text_series(texts: Texts, name: str = "") -> pl.Series:
    return texts.alias(name) if isinstance(texts, pl.Series) else pl.Series(name, _listed(texts), pl.String)


def keys_of(ids: Texts) -> np.ndarray:
    """A 64-bit hash of each id, the same on every machine and in every version."""
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in _listed(ids)])
    return np.frombuffer(digests, "<u8").astype(np.uint64)


def positions(sorted_ids: np.ndarray | pl.Series, wanted: Texts) -> np.ndarray:
    """Where each wanted id stands among the sorted ones, or -1."""
    if len(wanted) * 50 < len(sorted_ids):  # a few look-ups should not pay for hashing every id
        return np.array([_position(sorted_ids, text) for text in _listed(wanted)], np.int64)
    codes = text_series(wanted).cast(pl.Enum(text_series(sorted_ids)), strict=False).to_physical()
    return codes.cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _position(sorted_ids: np.ndarray | pl.Series, text: str) -> int:
    place = bisect_left(sorted_ids, text)
    return place if place < len(sorted_ids) and sorted_ids[place] == text else -1


def sorted_union(*groups: Texts) -> pl.Series:
    return pl.concat([text_series(group) for group in groups]).unique().sort()


def find_ids(sorted_ids: np.ndarray | pl.Series, wanted: Texts) -> np.ndarray:
    """As `positions`, for ids that a user gave: 17001 and 17001.0 find each other."""
    wanted = text_series(wanted).str.strip_chars()
    found = positions(sorted_ids, wanted)
    for spelling in "plain", "decimal":
        if len(lost := np.flatnonzero(found < 0)):
            found[lost] = positions(sorted_ids, respelled(wanted.gather(lost), spelling))
    return found
