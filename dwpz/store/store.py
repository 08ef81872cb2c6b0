"""Records on Zarr. A record is a frozen dataclass of arrays, JSON values, tuples and other such dataclasses."""

import json
import os
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from dwpz.errors import InputError, StoreError
from dwpz.io.locations import Location, is_url
from dwpz.store.backends import memory
from dwpz.store.backends.disk import Disk
from dwpz.store.backends.files import Bytes, Files
from dwpz.store.records.cache import Cache
from dwpz.store.records.checksums import Checksums
from dwpz.store.records.declared import check_declared
from dwpz.store.records.layout import array_names, join, parents, split
from dwpz.store.records.zarr_files import METADATA, decode, encode, group

FORMAT = 2
POINTER = "pointer"
RUNS = "runs"
EVALUATIONS = "evaluations"
SCRATCH = "scratch"  # an evaluation's own store
PROBES = "probes"  # show that workers see this very store
Record = TypeVar("Record")
_FILES_AT_ONCE = 16
_MARK = group({"dwpz_format": FORMAT})

# Keyed by a record's digest, so a path that is reused for other data never hits.
_arrays = Cache(limit=200_000_000, size=lambda array: array.nbytes + 1024)


class Store:
    """Paths are relative and use "/". A store pickles as its location, and touches nothing until it is used."""

    def __init__(self, location: Location) -> None:
        if not isinstance(location, str | os.PathLike):
            raise InputError(
                f"A store is a folder or an s3:// URL, not a {type(location).__name__}. To work on a table in memory, "
                "call dwpz.Recommender().fit(events). To put one in a store, call dwpz.ingest(events, store='store')."
            )
        self.files = _files_at(os.fspath(location))
        self.location = self.files.location

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.location,)

    @staticmethod
    def open(location: "Location | Store") -> "Store":
        store = location if isinstance(location, Store) else Store(location)
        if not store._is_marked():
            raise StoreError(f"There is no dwpz store at {store.location}. `dwpz ingest` makes one.")
        return store

    @staticmethod
    def create(location: "Location | Store") -> "Store":
        """Open the store, making it first if the place is empty."""
        store = location if isinstance(location, Store) else Store(location)
        others = [name for name in store.files.children("") if name != "lost+found"]
        if store._is_marked():
            return store
        if others:
            raise InputError(
                f"{store.location} is not a dwpz store and holds other files, such as {others[0]}. "
                "Nothing was changed. Give a new or empty folder."
            )
        store.files.put({METADATA: _MARK}, durable=True)
        return store

    def write(self, path: str, record: object, cache: bool = False, durable: bool = False) -> None:
        """The record appears whole or not at all. One without arrays replaces an older one atomically.

        It survives a power cut only if `durable` or once flushed. No record may lie inside another.
        """
        check_declared(record)
        arrays: dict[str, np.ndarray] = {}
        fields = split(record, arrays)
        files: dict[str, Bytes] = {f"{name}/{METADATA}": group() for array in arrays for name in parents(array)}
        files |= encode(arrays)
        checksums = Checksums.of(fields, files)
        folders = [f"{folder}/{METADATA}" for folder in parents(path)]
        older, *marks = self.files.get([f"{path}/{METADATA}", *folders])
        if files and older not in (None, checksums.metadata):
            self.remove(path)
        self.files.put({name: group() for name, mark in zip(folders, marks, strict=True) if mark != group()}, durable)
        self.files.put({f"{path}/{name}": content for name, content in files.items()}, durable)
        self.files.put({f"{path}/{METADATA}": checksums.metadata}, durable)
        if cache:
            for name, array in arrays.items():
                _arrays.add((checksums.digest, name), array)

    def read(self, path: str, kind: type[Record], part: str = "") -> Record:
        """The record, or just the field at `part`, such as "data/ratings", whose type is then `kind`."""
        checksums, fields, names = self._outline(path, kind, part)
        return join(kind, fields, self._load(path, checksums, names).__getitem__)

    def cached(self, path: str, kind: type[Record], part: str = "") -> Record:
        """Like `read`, but each array loads once per process. Callers share the arrays and must not change them."""
        checksums, fields, names = self._outline(path, kind, part)
        with _arrays.lock:
            arrays = {name: _arrays.get((checksums.digest, name)) for name in names}
            for name, array in self._load(path, checksums, [name for name in names if arrays[name] is None]).items():
                arrays[name] = array
                _arrays.add((checksums.digest, name), array)
        return join(kind, fields, arrays.__getitem__)

    def has(self, path: str) -> bool:
        return self.files.get([f"{path}/{METADATA}"])[0] is not None

    def intact(self, path: str) -> bool:
        """Like `has`, but checks every byte. Unpublished work may not have survived a power cut."""
        return next(self.faults(path), None) is None

    def faults(self, path: str) -> Iterator[tuple[str, str]]:
        """Each file of the record that is "missing" or "damaged"."""
        checksums = self._checksums(path)
        if isinstance(checksums, str):
            yield f"{path}/{METADATA}", checksums
            return
        names = list(checksums.files)
        for some in (names[start : start + _FILES_AT_ONCE] for start in range(0, len(names), _FILES_AT_ONCE)):
            for name, content in zip(some, self.files.get([f"{path}/{name}" for name in some]), strict=True):
                if fault := checksums.fault(name, content):
                    yield f"{path}/{name}", fault

    def records(self, folder: str) -> list[str]:
        """The paths, within the folder, of the records at any depth under it."""
        names = self.children(folder)
        found = []
        for name, metadata in zip(names, self.files.get([f"{folder}/{n}/{METADATA}" for n in names]), strict=True):
            if metadata == group():
                found += [f"{name}/{inner}" for inner in self.records(f"{folder}/{name}")]
            elif metadata is not None:
                found.append(name)
        return found

    def children(self, path: str) -> list[str]:
        """The names inside a folder of records, whole or not."""
        return [name for name in self.files.children(path) if name != METADATA]

    def remove(self, path: str) -> None:
        """Remove a record or a folder of records, if it is there."""
        self.files.unlink(f"{path}/{METADATA}")
        self.files.remove(path)

    def _is_marked(self) -> bool:
        try:
            found = json.loads(self.files.get([METADATA])[0] or "")["attributes"]["dwpz_format"]
        except (ValueError, KeyError, TypeError):
            if self.intact(POINTER):
                raise StoreError(
                    f"{METADATA} is missing or damaged in the store {self.location}. "
                    f"Write this line to that file: {_MARK.decode()}"
                ) from None
            return False
        if isinstance(found, str) or found in range(1, FORMAT):  # text marks a migration that was interrupted
            raise StoreError(
                f"The store {self.location} has format {found}, and this dwpz reads format {FORMAT}. "
                f"Run `dwpz migrate {self.location}`, which converts it in place."
            )
        if found != FORMAT:
            raise StoreError(
                f"The store {self.location} has format {found}, and this dwpz reads format {FORMAT}. "
                "Use the version of dwpz that wrote it, or ingest into a new store."
            )
        return True

    def _checksums(self, path: str) -> Checksums | str:
        """The record's checksums, or what is wrong with it."""
        [metadata] = self.files.get([f"{path}/{METADATA}"])
        return "missing" if metadata is None else Checksums.parse(metadata) or "damaged"

    def _outline(self, path: str, kind: type, part: str) -> tuple[Checksums, Any, list[str]]:
        """The record's checksums, the JSON of the part, and the names of its arrays."""
        checksums = self._checksums(path)
        if isinstance(checksums, str):
            raise self._unreadable(f"{path}/{METADATA}", checksums)
        fields = checksums.fields
        for name in filter(None, part.split("/")):
            fields = fields[name]
        return checksums, fields, array_names(kind, fields)

    def _load(self, path: str, checksums: Checksums, names: list[str]) -> dict[str, np.ndarray]:
        wanted = [file for file in checksums.files if file.rpartition("/")[0] in names]
        files = {}
        for file, content in zip(wanted, self.files.get([f"{path}/{file}" for file in wanted]), strict=True):
            if fault := checksums.fault(file, content):
                raise self._unreadable(f"{path}/{file}", fault)
            files[file] = content or b""
        return decode(names, files) if names else {}

    def _unreadable(self, path: str, fault: str) -> StoreError:
        return StoreError(
            f"{path} is {fault} in the store {self.location}. "
            "`dwpz verify` lists all damage and says how to repair it; `dwpz rollback` serves the run before."
        )


def _files_at(location: str) -> Files:
    if not location:
        raise InputError("The store's location is empty. Give a folder or s3://bucket/prefix.")
    if location.startswith(memory.SCHEME):
        return memory.Memory.at(location)
    if not is_url(location):
        return Disk(location)
    from dwpz.store.backends.bucket import Bucket

    return Bucket(location)
