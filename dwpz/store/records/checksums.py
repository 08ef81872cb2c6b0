"""The metadata of a record's group. It is written last and vouches for every other file of the record."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dwpz.store.backends.files import Bytes
from dwpz.store.records.zarr_files import group


@dataclass(frozen=True)
class Checksums:
    fields: Any  # the record as JSON, with names in place of arrays
    files: dict[str, int]  # CRC-32 by path. Unlike a chunk's own checksum, it notices a sound chunk in the wrong place

    @staticmethod
    def of(fields: Any, files: Mapping[str, Bytes]) -> "Checksums":
        return Checksums(fields, {path: zlib.crc32(content) for path, content in files.items()})

    @staticmethod
    def parse(metadata: bytes) -> "Checksums | None":
        """None if any byte differs from what was written."""
        try:
            attributes = json.loads(metadata)["attributes"]
            checksums = Checksums(attributes["fields"], attributes["files"])
        except (ValueError, KeyError, TypeError):
            return None
        return checksums if checksums.metadata == metadata else None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.fields, self.files], allow_nan=False).encode()).hexdigest()

    @property
    def metadata(self) -> bytes:
        return group({"fields": self.fields, "files": self.files, "sha256": self.digest})

    def fault(self, path: str, content: bytes | None) -> str | None:
        if content is None:
            return "missing"
        return None if zlib.crc32(content) == self.files[path] else "damaged"
