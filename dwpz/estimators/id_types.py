"""Gives answers back in the caller's kind of frame, with ids of the caller's types, so that merges work."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import UUID

import polars as pl

from dwpz.io.ids import id_text


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


@dataclass(frozen=True)
class IdType:
    """How one column of ids was given."""

    dtype: Any  # polars' or pandas'
    originals: dict[str, Any]  # by the id as text

    @staticmethod
    def of(column: Any) -> "IdType":
        distinct = column.drop_nulls().unique().to_list() if isinstance(column, pl.Series) else column.dropna().unique()
        return IdType(column.dtype, {id_text(value): value for value in distinct})

    def restored(self, ids: pl.Series) -> Any:
        """A series of the given type, or of text if that type cannot hold an id, such as a visitor's name."""
        distinct = ids.cast(pl.String).unique(maintain_order=True)
        places = ids.cast(pl.String).replace_strict(distinct, range(len(distinct)), return_dtype=pl.UInt32).to_numpy()
        make = self._polars if isinstance(self.dtype, pl.DataType) else self._pandas
        try:
            return make([None if text is None else self._original(text) for text in distinct], self.dtype, places)
        except (ValueError, TypeError, ArithmeticError, pl.exceptions.PolarsError):
            return make(distinct.to_list(), None, places)

    def _original(self, text: str) -> Any:
        if (key := id_text(text)) in self.originals:
            return self.originals[key]
        # An item that only the item table lists, or a user whom the events do not have.
        value = _parser(next(iter(self.originals.values())))(text)
        if id_text(value) != key:  # as with 007 among integers
            raise ValueError(text)
        return value

    @staticmethod
    def _polars(values: list[Any], dtype: Any, places: Any) -> pl.Series:
        return pl.Series(values, dtype=pl.String if dtype is None else dtype).gather(places)

    @staticmethod
    def _pandas(values: list[Any], dtype: Any, places: Any) -> Any:
        import pandas as pd

        if isinstance(dtype, pd.CategoricalDtype):
            new = pd.Index([value for value in values if value is not None]).difference(dtype.categories)
            dtype = pd.CategoricalDtype(dtype.categories.append(new), dtype.ordered) if len(new) else dtype
        elif None in values and pd.api.types.is_integer_dtype(dtype):
            dtype = pd.Series([], dtype=dtype).convert_dtypes().dtype  # NumPy's integers have no gap
        return pd.Series(values, dtype=dtype).take(places).reset_index(drop=True)


def _parser(example: Any) -> Callable[[str], Any]:
    kind = type(example.item() if hasattr(example, "item") else example)
    return kind if kind in (int, float, Decimal, UUID) else str


def as_given(answer: pl.DataFrame, types: dict[str, IdType], pandas: bool) -> Any:
    """`types` are by the name of the answer's column."""
    columns = {name: types[name].restored(answer[name]) if name in types else answer[name] for name in answer.columns}
    if not pandas:
        return pl.DataFrame(columns)
    import pandas as pd

    # Through NumPy, because polars' own conversion needs pyarrow.
    return pd.DataFrame({name: c.to_numpy() if isinstance(c, pl.Series) else c for name, c in columns.items()})
