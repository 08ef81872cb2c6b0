"""Item texts as vectors. It is apart from tables.py, so that only an ingest with a model imports what that needs."""

from dataclasses import dataclass

from dwpz.data.descriptions import Descriptions
from dwpz.data.features.embedding import EmbeddedTexts, embed_columns
from dwpz.data.log import Column
from dwpz.store.parts import save_part
from dwpz.store.store import Store


@dataclass(frozen=True)
class Vectors:
    column: Column  # for the rows of the merged item table
    texts: EmbeddedTexts


def saved_vectors(store: Store, model: str, table: Descriptions, earlier: str | None) -> str:
    """What users wrote is left out, since it could not be erased from a vector."""
    known = store.read(earlier, EmbeddedTexts, "texts") if earlier and store.intact(earlier) else None
    return save_part(store, "vectors", Vectors(*embed_columns(model, table.columns, table.titles, known)))
