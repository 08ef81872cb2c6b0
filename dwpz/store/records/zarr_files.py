"""Arrays to Zarr files and back, in memory.

Zarr reads a missing chunk as zeros and syncs nothing, so the store moves and checks the bytes itself.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from zarr.api.asynchronous import create_array, open_array
from zarr.codecs import Crc32cCodec
from zarr.core.buffer.cpu import Buffer
from zarr.core.sync import sync
from zarr.storage import MemoryStore

METADATA = "zarr.json"
CHUNK_BYTES = 16 << 20


def group(attributes: Mapping[str, Any] | None = None) -> bytes:
    """The metadata of a group."""
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes or {}}).encode()


def encode(arrays: Mapping[str, np.ndarray]) -> dict[str, memoryview]:
    """Every file of these arrays, by its path."""
    files: dict[str, memoryview] = {}

    async def encode_all() -> None:
        for name, values in arrays.items():
            held: dict[str, Any] = {}
            array = await create_array(
                MemoryStore(held),
                shape=values.shape,
                dtype=values.dtype,
                chunks=_chunks(values),
                compressors=[Crc32cCodec()],
                chunk_key_encoding={"name": "default", "separator": "."},
                config={"write_empty_chunks": True},
                overwrite=True,
            )
            await array.setitem(..., values)
            files.update({f"{name}/{key}": held[key].as_numpy_array().data for key in sorted(held)})

    sync(encode_all())
    return files


def decode(names: Iterable[str], files: Mapping[str, bytes]) -> dict[str, np.ndarray]:
    held: dict[str, Any] = {path: Buffer.from_bytes(content) for path, content in files.items()}
    store = MemoryStore(held, read_only=True)

    async def decode_one(name: str) -> np.ndarray:
        array = await open_array(store=store, path=name, mode="r", zarr_format=3)
        return np.asarray(await array.getitem(...), array.dtype)

    async def decode_all() -> dict[str, np.ndarray]:
        return {name: await decode_one(name) for name in names}

    return sync(decode_all())


def _chunks(values: np.ndarray) -> tuple[int, ...]:
    """Equal runs of whole rows: Zarr pads the last chunk to full size."""
    pieces = max(1, -(-values.nbytes // CHUNK_BYTES))
    return tuple(max(1, -(-size // pieces) if axis == 0 else size) for axis, size in enumerate(values.shape))
