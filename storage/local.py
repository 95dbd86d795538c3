"""The LMDB environment: consistent snapshots to read, and batches of changes to commit."""

import heapq
import itertools
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Literal, Protocol, Self, get_args

import lmdb

# "views" can be rebuilt from "records" and "log". "state" is this node's own: cursors and caches.
Space = Literal["records", "log", "views", "state"]

FORMAT = b"1"
# Sparse, so it costs nothing until it is used. Growing a map would invalidate its readers.
_MAP_BYTES = 2**40


class StoreError(Exception):
    """The store cannot be opened or written."""


class Reader(Protocol):
    def get(self, space: Space, key: str) -> bytes | None: ...
    def scan(self, space: Space, prefix: str) -> Iterator[tuple[str, bytes]]: ...


class Local:
    def __init__(self, path: Path) -> None:
        try:
            self._env = lmdb.open(str(path), map_size=_MAP_BYTES, max_dbs=8, readahead=False, mode=0o700)
            self._spaces = {space: self._env.open_db(space.encode()) for space in get_args(Space)}
            with self._env.begin(self._spaces["state"], write=True) as txn:
                txn.put(b"format", FORMAT, overwrite=False)
                found = txn.get(b"format")
        except lmdb.Error as error:
            raise StoreError(
                f"the store cannot be opened ({error}). Move {path} away, and the node rebuilds it"
            ) from error
        if found != FORMAT:
            self._env.close()
            raise StoreError(f"the store in {path} was written by a later version: upgrade clawnode")

    def snapshot(self) -> "Snapshot":
        return Snapshot(self._env.begin(), self._spaces)

    def commit(self, batch: "Batch") -> None:
        """Returns once the changes are on the disk: all of them, or none."""
        try:
            with self._env.begin(write=True) as txn:
                for space, changes in batch.changes.items():
                    rows = [(key.encode(), value) for key, value in changes.items() if value is not None]
                    txn.cursor(self._spaces[space]).putmulti(rows)
                    for key in (key for key, value in changes.items() if value is None):
                        txn.delete(key.encode(), db=self._spaces[space])
        except lmdb.Error as error:
            raise StoreError(f"the store cannot be written: {error}") from error

    def close(self) -> None:
        self._env.close()


class Snapshot:
    """The store as of one commit. Close it soon: LMDB reuses no page that an open one can see."""

    def __init__(self, txn: "lmdb.Transaction[bytes]", spaces: "dict[Space, lmdb._Database]") -> None:
        self._txn = txn
        self._spaces = spaces

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._txn.abort()

    def get(self, space: Space, key: str) -> bytes | None:
        return self._txn.get(key.encode(), db=self._spaces[space])

    def scan(self, space: Space, prefix: str, *, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The rows under a prefix in order of key, from `prefix + start` on. Keys lose the prefix."""
        cursor = self._txn.cursor(self._spaces[space])
        if cursor.set_range((prefix + start).encode()):
            for key, value in cursor:
                if not (text := key.decode()).startswith(prefix):
                    return
                yield text[len(prefix) :], value


class Batch:
    """Changes that are not yet committed, laid over a reader so that they can be read back."""

    def __init__(self, base: Reader) -> None:
        self._base = base
        self.changes: dict[Space, dict[str, bytes | None]] = {space: {} for space in get_args(Space)}

    @property
    def is_empty(self) -> bool:
        return not any(self.changes.values())

    def get(self, space: Space, key: str) -> bytes | None:
        changes = self.changes[space]
        return changes[key] if key in changes else self._base.get(space, key)

    def scan(self, space: Space, prefix: str) -> Iterator[tuple[str, bytes]]:
        changes = self.changes[space]
        changed = sorted((key[len(prefix) :], changes[key]) for key in changes if key.startswith(prefix))
        merged = heapq.merge(changed, self._base.scan(space, prefix), key=lambda row: row[0])
        for key, versions in itertools.groupby(merged, key=lambda row: row[0]):
            if (value := next(versions)[1]) is not None:
                yield key, value

    def put(self, space: Space, key: str, value: bytes) -> None:
        self.changes[space][key] = value

    def delete(self, space: Space, key: str) -> None:
        if self.get(space, key) is not None:
            self.changes[space][key] = None

    def absorb(self, other: "Batch") -> None:
        for space, changes in other.changes.items():
            self.changes[space].update(changes)
