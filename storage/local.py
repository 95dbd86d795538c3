"""The LMDB environment: read transactions, and batches of changes to commit."""

import contextlib
import heapq
import itertools
import mmap
import os
import shutil
import threading
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Literal, Protocol, Self, get_args

import lmdb

from storage.compression import FOR_ROWS
from storage.disk import sync_path
from storage.errors import StoreDamaged, StoreError
from storage.page_check import can_be_read

# `storage.schema` says what each of these holds.
Space = Literal["records", "log", "views", "state"]

FORMAT_KEY = "format"
FORMAT = b"2"
# Format 1 compresses nothing, so its rows are all valid in format 2. It becomes that with its next commit.
_READABLE_FORMATS = (b"1", FORMAT)
# Shorter rows would gain little, and they include those that are read for every record.
_MIN_COMPRESSED_BYTES = 384
# How far the map reaches past what is in use. It takes address space, of which some machines have little.
_MAP_BYTES = 2**28
# A map can grow only while no read transaction is open.
_MAX_GROWTH_WAIT_S = 10.0
_GROWTH_POLL_S = 0.002
CHECKSUM_BYTES = 4
# A compressed row has these bits of its checksum inverted.
_COMPRESSED = 0xFFFFFFFF
# A commit is held in memory, and a row may have a megabyte.
_ROWS_PER_COPY = 32


def _row(space: Space, key: str, value: bytes) -> tuple[bytes, bytes]:
    """A key and a value as they are stored. LMDB has no checksums of its own, so each row begins with one."""
    encoded, mark = key.encode(), 0
    # `storage.pieces` compresses the records that are worth it.
    if len(value) >= _MIN_COMPRESSED_BYTES and space != "records":
        compressed = FOR_ROWS.compress(value)
        if len(compressed) < len(value):
            value, mark = compressed, _COMPRESSED
    return encoded, (zlib.crc32(value, zlib.crc32(encoded)) ^ mark).to_bytes(CHECKSUM_BYTES) + value


def value_of(space: Space, key: bytes, stored: bytes) -> bytes:
    """Raises StoreDamaged unless the row is as it was written."""
    value = stored[CHECKSUM_BYTES:]
    mark = int.from_bytes(stored[:CHECKSUM_BYTES]) ^ zlib.crc32(value, zlib.crc32(key))
    if not mark:
        return value
    try:
        if mark == _COMPRESSED:
            return FOR_ROWS.expand(value)
    except zlib.error:
        pass
    raise StoreDamaged(f"a row of its {space} does not match its checksum")


_FORMAT_ROW = _row("state", FORMAT_KEY, FORMAT)


def _map_for(used_bytes: int) -> int:
    return used_bytes - used_bytes % mmap.PAGESIZE + _MAP_BYTES


def _environment(path: Path, used_bytes: int, *, is_scratch: bool = False) -> lmdb.Environment:
    """Opens LMDB. The map size that is given here overrides the one that the file records."""
    in_use, size = not is_scratch, _map_for(used_bytes)
    return lmdb.open(
        str(path), map_size=size, max_dbs=8, readahead=False, mode=0o700, sync=in_use, lock=in_use
    )


def _append(cursor: "lmdb.Cursor[bytes]", rows: list[tuple[bytes, bytes]]) -> None:
    """Appending fills each page, but passes over the rows whose keys do not come last."""
    seen, added = cursor.putmulti(rows, append=True)
    if added < seen:
        cursor.putmulti(rows)


def _append_all(env: lmdb.Environment, space: Space, rows: Iterator[tuple[bytes, bytes]]) -> None:
    target = env.open_db(space.encode())
    while some := list(itertools.islice(rows, _ROWS_PER_COPY)):
        with env.begin(write=True) as txn:
            _append(txn.cursor(target), some)


class Reader(Protocol):
    """A read transaction, or a batch that is laid over one."""

    def get(self, space: Space, key: str) -> bytes | None: ...
    def scan(self, space: Space, prefix: str, *, start: str = "") -> Iterator[tuple[str, bytes]]: ...


class Local:
    """The node's LMDB store. Any thread may read it, and only the `Writer` commits."""

    def __init__(self, path: Path, *, is_read_only: bool = False) -> None:
        self.path = path
        self._is_read_only = is_read_only
        self._data = path / "data.mdb"
        self._compact = path / "compact"
        self._compactions = 0
        # Set by a commit once it has only the disk to wait for.
        self.staged = threading.Event()
        # Held to begin a read, and to replace the map.
        self._mapping = threading.RLock()
        self._open_reads: set[ReadTransaction] = set()
        self._open()

    def _open(self) -> None:
        try:
            if self._is_read_only:
                # Where the lock cannot be taken, as on a read-only mount, no daemon is writing.
                can_lock = os.access(self.path / "lock.mdb", os.W_OK)
                size = _map_for(self.size())
                self._env = lmdb.open(str(self.path), size, readonly=True, lock=can_lock, max_dbs=8)
            else:
                self._env = _environment(self.path, self.size() if self._data.exists() else 0)
        except lmdb.Error as error:
            raise self._damaged(error) from error
        try:
            self._require_whole_file()
            may_write = not self._is_read_only
            self._spaces = {one: self._env.open_db(one.encode(), create=may_write) for one in get_args(Space)}
            if may_write:
                with self._env.begin(self._spaces["state"], write=True) as txn:
                    txn.put(*_FORMAT_ROW, overwrite=False)
            with self.read() as reader:
                self._format = reader.get("state", FORMAT_KEY)
            if self._format not in _READABLE_FORMATS:
                raise StoreError(f"{self.path} was written by a later version: upgrade clawnode")
        except (lmdb.Error, StoreError) as error:
            self._env.close()
            raise error if isinstance(error, StoreError) else self._damaged(error) from None

    def _require_whole_file(self) -> None:
        """LMDB never writes a page that one commit both took and freed, so a sound file may end early too."""
        page_bytes = self._env.stat()["psize"]
        if self.size() < (expected := self._used_bytes()):
            if self.size() % page_bytes or not can_be_read(self.path):
                raise lmdb.Error("data.mdb is cut short")
            if not self._is_read_only:
                os.truncate(self._data, expected)

    def _damaged(self, error: Exception) -> StoreError:
        if isinstance(error, lmdb.DiskError | lmdb.MemoryError | lmdb.LockError) or "denied" in str(error):
            return StoreError(f"the store in {self.path} cannot be opened: {error}")
        return StoreDamaged(error)

    def size(self) -> int:
        return self._data.stat().st_size

    def _used_bytes(self) -> int:
        return (self._env.info()["last_pgno"] + 1) * self._env.stat()["psize"]

    def version(self) -> tuple[int, int]:
        """A value that changes as soon as a commit is visible. A compaction restarts the commit count."""
        # The environment's `last_txnid` rises earlier, while the commit's last write is being synced.
        with self._mapping, self._env.begin() as txn:
            return self._compactions, txn.id()

    def clear_views(self) -> None:
        try:
            with self._mapping, self._env.begin(write=True) as txn:
                txn.drop(self._spaces["views"], delete=False)
        except lmdb.Error as error:
            raise self._damaged(error) from error

    def copy_compactly(self) -> None:
        """A copy with no deleted bytes. No commit may run meanwhile.

        LMDB's own compact copy would keep those that lie after a large row, in the rest of its page.
        """
        shutil.rmtree(self._compact, ignore_errors=True)
        try:
            self._compact.mkdir()
            with self._env.begin() as txn, _environment(self._compact, self.size(), is_scratch=True) as copy:
                for space, database in self._spaces.items():
                    _append_all(copy, space, txn.cursor(database).iternext())
            sync_path(self._compact / self._data.name)
        except (lmdb.Error, OSError) as error:
            shutil.rmtree(self._compact, ignore_errors=True)
            raise StoreError(f"the store cannot be copied to clear what was deleted: {error}") from error

    def switch_to_copy(self) -> None:
        """Replaces the store's file with the compact copy. No read transaction may be open."""
        self._env.close()
        self._compactions += 1
        try:
            (self._compact / self._data.name).replace(self._data)
            sync_path(self.path)
            self._compact.rmdir()
        finally:
            self._open()

    def read(self) -> "ReadTransaction":
        with self._mapping:
            return ReadTransaction(self._env.begin(), self._spaces, self._open_reads)

    def commit(self, batch: "Batch") -> None:
        """Returns once the changes are on the disk: all of them, or none."""
        try:
            # Early, so that a commit seldom has to wait for a long read.
            if self._env.info()["map_size"] - (used := self._used_bytes()) < _MAP_BYTES // 2:
                with contextlib.suppress(StoreError):
                    self._grow(_map_for(used), wait_s=0)
            while True:
                try:
                    return self._commit(batch)
                except lmdb.MapFullError:
                    self._grow(_map_for(self._env.info()["map_size"]), _MAX_GROWTH_WAIT_S)
        except lmdb.Error as error:
            raise StoreError(f"the store cannot be written: {error}") from error

    def _commit(self, batch: "Batch") -> None:
        with self._env.begin(write=True) as txn:
            if self._format != FORMAT:
                txn.put(*_FORMAT_ROW, db=self._spaces["state"])
            for space, changes in batch.changes.items():
                rows = [_row(space, key, value) for key, value in changes.items() if value is not None]
                if space == "records":
                    _append(txn.cursor(self._spaces[space]), rows)
                else:
                    txn.cursor(self._spaces[space]).putmulti(rows)
                for key in (key for key, value in changes.items() if value is None):
                    txn.delete(key.encode(), db=self._spaces[space])
            self.staged.set()
        self._format = FORMAT

    def _grow(self, size: int, wait_s: float) -> None:
        deadline = time.monotonic() + wait_s
        while True:
            with self._mapping:
                if not self._open_reads:
                    return self._remap(size)
            if time.monotonic() >= deadline:
                raise StoreError("the store cannot be written: a long read keeps it from growing. Try again")
            time.sleep(_GROWTH_POLL_S)

    def _remap(self, size: int) -> None:
        try:
            # Tried first, because LMDB gives up its old map before it asks for the new one.
            mmap.mmap(-1, size - self._env.info()["map_size"], flags=mmap.MAP_PRIVATE, prot=0).close()
        except OSError:
            raise StoreError(
                f"the store cannot be written: it needs {size // 2**20:,} MB of address space, which this "
                "process cannot have. Raise its limit (`ulimit -v`, or LimitAS in a systemd unit)"
            ) from None
        try:
            self._env.set_mapsize(size)
        except lmdb.Error:
            self._env.close()
            self._open()
            raise

    def close(self) -> None:
        self._env.close()


class ReadTransaction:
    """The store as of one commit. Close it soon: LMDB reuses no page that an open one can see."""

    def __init__(
        self,
        txn: "lmdb.Transaction[bytes]",
        spaces: "dict[Space, lmdb._Database]",
        open_reads: set["ReadTransaction"],
    ) -> None:
        self._txn = txn
        self._spaces = spaces
        self._open_reads = open_reads
        open_reads.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._txn.abort()
        self._open_reads.discard(self)
        # It keeps one of LMDB's 126 places for readers until it is freed, and a caller's variable may last.
        del self._txn

    def get(self, space: Space, key: str) -> bytes | None:
        stored = self.stored(space, encoded := key.encode())
        return None if stored is None else value_of(space, encoded, stored)

    def stored(self, space: Space, key: bytes) -> bytes | None:
        """A row as LMDB has it, neither checked nor expanded."""
        try:
            return self._txn.get(key, db=self._spaces[space])
        except (lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
            raise StoreDamaged(error) from error

    def scan(self, space: Space, prefix: str, *, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The rows under a prefix in order of key, from `prefix + start` on. Keys lose the prefix."""
        encoded = prefix.encode()
        try:
            cursor = self._txn.cursor(self._spaces[space])
            for key, stored in cursor if cursor.set_range(encoded + start.encode()) else ():
                if not key.startswith(encoded):
                    return
                value = value_of(space, key, stored)
                yield key[len(encoded) :].decode(), value
        except (lmdb.CorruptedError, lmdb.PageNotFoundError) as error:
            raise StoreDamaged(error) from error

    def record_keys(self) -> Iterator[str]:
        """Every key of the records. Checksums are not verified, so that one damaged row hides no other."""
        try:
            for key in self._txn.cursor(self._spaces["records"]).iternext(values=False):
                yield key.decode(errors="replace")
        except lmdb.Error as error:
            raise StoreDamaged(error) from error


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

    def scan(self, space: Space, prefix: str, *, start: str = "") -> Iterator[tuple[str, bytes]]:
        changes, first = self.changes[space], prefix + start
        changed = sorted(
            (key[len(prefix) :], changes[key]) for key in changes if key.startswith(prefix) and key >= first
        )
        merged = heapq.merge(changed, self._base.scan(space, prefix, start=start), key=lambda row: row[0])
        for key, versions in itertools.groupby(merged, key=lambda row: row[0]):
            if (value := next(versions)[1]) is not None:
                yield key, value

    def put(self, space: Space, key: str, value: bytes) -> None:
        self.changes[space][key] = value

    def delete(self, space: Space, key: str) -> None:
        with contextlib.suppress(StoreDamaged):
            if self.get(space, key) is None:
                return
        self.changes[space][key] = None

    def absorb(self, other: "Batch") -> None:
        for space, changes in other.changes.items():
            self.changes[space].update(changes)
