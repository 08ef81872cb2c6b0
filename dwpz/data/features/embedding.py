"""Items' texts as vectors, from a pretrained sentence model in ONNX form."""

import json
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from os import cpu_count
from pathlib import Path
from typing import Annotated

import numpy as np

from dwpz.data.ids import keys_of
from dwpz.data.log import Column
from dwpz.errors import InputError
from dwpz.numerics.declarations import Array
from dwpz.numerics.keys import find_sorted

logger = logging.getLogger(__name__)

COLUMN_NAME = "embedded text"
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS, _MOST_CHARACTERS = 256, 4000
_MOST_THREADS = 16
_REMEDY = "Give a sentence model in ONNX form, such as Xenova/all-MiniLM-L6-v2, or a folder that holds one."


@dataclass(frozen=True)
class EmbeddedTexts:
    """What a later ingest needs in order to embed only new texts."""

    model: str
    keys: Annotated[np.ndarray, Array("texts", "uint64", "A hash of each distinct text, ascending.")]
    vectors: Annotated[np.ndarray, Array("texts, dimensions", "float16", "Each text's vector, of unit length.")]


def _folder_of(model: str) -> Path:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=[*_NETWORKS, "*model.onnx_data", _TOKENIZER, _POOLING]))
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"--embed {model} is not a folder, and the hub did not give it ({cause}). {_REMEDY}"
        ) from error


class _SentenceModel:
    def __init__(self, model: str) -> None:
        if not all(map(find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
            raise InputError("--embed needs an optional extra. Install it with: pip install 'dwpz[embed]'")
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        folder = _folder_of(model)
        network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
        if network is None or not (folder / _TOKENIZER).is_file():
            raise InputError(f"--embed {model} lacks {_TOKENIZER} or {' or '.join(_NETWORKS)}. {_REMEDY}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            self._session = onnxruntime.InferenceSession(str(network), options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
            self._first_token = bool(pooling.get("pooling_mode_cls_token"))
            self.width = len(self.vector("a trial"))
        except Exception as error:  # both libraries raise plain exceptions
            raise InputError(f"--embed {model} could not be run ({str(error).strip()}). {_REMEDY}") from error

    def vector(self, text: str) -> np.ndarray:
        """Each text is run alone, so that its vector does not depend on which others arrived with it."""
        tokens = self._tokenizer.encode(text)
        given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        feed = {wanted.name: np.array([given[wanted.name]], np.int64) for wanted in self._session.get_inputs()}
        states = np.atleast_2d(self._session.run(None, feed)[0][0])
        pooled = states[0] if self._first_token else states.mean(axis=0)
        return (pooled / max(float(np.linalg.norm(pooled)), 1e-12)).astype(np.float16)


def _texts(columns: Sequence[Column], titles: np.ndarray | None) -> list[str]:
    """Each item's title, then its text columns, shortest first so that a long one cuts off no other."""
    parts = [
        column.values for column in columns if column.kind == "text" and (titles is None or column.name != "title")
    ]
    rows = zip(*(part.tolist() for part in ([] if titles is None else [titles]) + parts), strict=True)
    first = int(titles is not None)
    return [". ".join(filter(None, [*row[:first], *sorted(row[first:], key=len)]))[:_MOST_CHARACTERS] for row in rows]


def embed_columns(
    model: str, columns: Sequence[Column], titles: np.ndarray | None = None, known: EmbeddedTexts | None = None
) -> tuple[Column, EmbeddedTexts]:
    """A column with a vector for each item, or NaN for an item without text. `model` is a hub name or a folder."""
    texts = _texts(columns, titles)
    written = [place for place, text in enumerate(texts) if text]
    if not written:
        raise InputError("--embed needs an item table with titles or text. Give one with --items, or use --embed none.")
    keys, firsts, places = np.unique(keys_of([texts[at] for at in written]), return_index=True, return_inverse=True)
    known = known if known and known.model == model else None
    before = find_sorted(known.keys, keys) if known else np.full(len(keys), -1)
    new = np.flatnonzero(before < 0)
    if known and not len(new):
        vectors = known.vectors[before]
    else:
        encoder = _SentenceModel(model)
        if known and known.vectors.shape[1] != encoder.width:  # the folder now holds another model
            return embed_columns(model, columns, titles)
        logger.info("Embedding %s new texts with %s.", f"{len(new):,}", model)
        vectors = known.vectors[before] if known else np.empty((len(keys), encoder.width), np.float16)
        with ThreadPoolExecutor(min(cpu_count() or 1, _MOST_THREADS)) as threads:
            for place, vector in zip(
                new, threads.map(encoder.vector, (texts[written[at]] for at in firsts[new])), strict=True
            ):
                vectors[place] = vector
    values = np.full((len(texts), vectors.shape[1]), np.nan, np.float16)
    values[written] = vectors[places]
    return Column(COLUMN_NAME, "embedding", values), EmbeddedTexts(model, keys, vectors)
