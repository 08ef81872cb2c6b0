"""Every array that is stored is declared once, on the field that holds it:

    counts: Annotated[np.ndarray, Array("items", "int32", "How many users have had each item.")]
    links: Annotated[Rows, Array("items, items", "sparse", "The share of one item's buyers who bought the other.")]

The store checks each array against its declaration when it writes one, and the manual's reference lists them all.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Array:
    dimensions: str  # names, with commas between them; "items, ..." allows further dimensions
    dtype: str  # a NumPy type's name, "text", or "sparse" for Rows; "|" separates alternatives
    meaning: str

    def admits(self, values: np.ndarray) -> bool:
        names = self.dimensions.split(", ")
        shaped = values.ndim >= len(names) - 1 if names[-1] == "..." else values.ndim == len(names)
        return shaped and ("text" if values.dtype.kind in "OTU" else values.dtype.name) in self.dtype.split("|")
