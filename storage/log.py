"""The records in LMDB, and the log that lists them in the order of commit."""

import hashlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from protocol.errors import Invalid
from protocol.record import Record, parse
from protocol.wire import Cursor
from storage import pieces, schema
from storage.errors import StoreDamaged
from storage.local import Batch, Local, Reader, ReadTransaction

_HASH_BYTES = 32


class Head(NamedTuple):
    length: int = 0
    # Chains the ids in order, so a cursor tells when a log has been rebuilt under it.
    hash: bytes = bytes(_HASH_BYTES)
    # The sum of the ids' hashes: equal on two nodes that hold the same records, in whatever order.
    digest: bytes = bytes(_HASH_BYTES)
    # The records' sizes, added up.
    total: int = 0


class LogEntry(NamedTuple):
    # Counted from 1, so it is also the cursor's position once this entry is read.
    position: int
    hash: bytes
    # Whether the record entered the network at this node, which then has to gossip it.
    own: bool
    kind: str
    id: str
    # The sizes of the records up to this one, added up.
    total: int

    @property
    def cursor(self) -> Cursor:
        return Cursor(position=self.position, hash=self.hash)


def head(reader: Reader) -> Head:
    stored = schema.LOG_HEAD.get(reader)
    if not stored:
        return Head()
    length, total = map(int, stored[2 * _HASH_BYTES :].split())
    return Head(length, stored[:_HASH_BYTES], stored[_HASH_BYTES : 2 * _HASH_BYTES], total)


def append(batch: Batch, record: Record, *, own: bool) -> int:
    position = _add_entry(batch, record.id, record.kind, len(record.raw), own)
    _write(batch, record, position)
    return position


def append_blocked(batch: Batch, record_id: str) -> None:
    """Logs a blocked record without its bytes, so that it is never fetched and the digest covers it."""
    _add_entry(batch, record_id, "blocked", 0, own=False)


def _add_entry(batch: Batch, record_id: str, kind: str, size: int, own: bool) -> int:
    last = head(batch)
    position, total, name = last.length + 1, last.total + size, record_id.encode()
    chained = _chained(last.hash, record_id)
    digest = (int.from_bytes(last.digest) + int.from_bytes(hashlib.sha256(name).digest())) % 2**256
    schema.LOG_HEAD.put(batch, chained + digest.to_bytes(_HASH_BYTES) + b"%d %d" % (position, total))
    schema.LOG_ENTRIES.put(
        batch, f"{position:016d}", chained + b"%d %s %s %d" % (own, kind.encode(), name, total)
    )
    schema.LOG_POSITIONS.put(batch, record_id, position)
    return position


def _chained(before: bytes, record_id: str) -> bytes:
    return hashlib.sha256(before + record_id.encode()).digest()


def is_chained(txn: ReadTransaction, after: int, found: list[LogEntry], end: int) -> bool:
    """Whether these are all the entries between two positions, each as it was written."""
    hashes = [entry.hash for entry in entries(txn, after - 1, 1)] if after else [Head().hash]
    hashes += [entry.hash for entry in found]
    return [entry.position for entry in found] == list(range(after + 1, end + 1)) and all(
        entry.hash == _chained(before, entry.id) and position_of(txn, entry.id) == entry.position
        for before, entry in zip(hashes, found, strict=False)
    )


def position_of(reader: Reader, record_id: str) -> int | None:
    """A record is held if it has a position, even while its bytes here are damaged."""
    return schema.LOG_POSITIONS.get(reader, record_id)


def entries(txn: ReadTransaction, after: int, limit: int) -> list[LogEntry]:
    found = []
    for key, stored in itertools.islice(schema.LOG_ENTRIES.scan(txn, start=f"{after + 1:016d}"), limit):
        own, kind, record_id, total = stored[_HASH_BYTES:].decode().split()
        found.append(LogEntry(int(key), stored[:_HASH_BYTES], own == "1", kind, record_id, int(total)))
    return found


def in_slices(local: Local, size: int) -> Iterator[list[LogEntry]]:
    """The whole log in slices, with no transaction held between them."""
    position = 0
    while True:
        with local.read() as txn:
            found = entries(txn, position, size)
        if not found:
            return
        position = found[-1].position
        yield found


def network_of(local: Local) -> str | None:
    """The id of the store's network, which is that of the log's first record, the charter."""
    return next((found[0].id for found in in_slices(local, 1)), None)


def entry_at(txn: ReadTransaction, cursor: Cursor) -> LogEntry | None:
    """The last entry that a cursor has read, or None if it is at the start or belongs to another log."""
    found = entries(txn, cursor.position - 1, 1) if cursor.position else []
    return found[0] if found and found[0].hash == cursor.hash else None


def _write(batch: Batch, record: Record, position: int) -> None:
    if pieces.suits(record):
        pieces.write(batch, position, record.raw)
    else:
        schema.RECORDS.put(batch, record.id, record.raw)


def repair(batch: Batch, record: Record) -> None:
    """Replaces the damaged bytes of a record that is in the log."""
    erase(batch, record.id)
    if position := position_of(batch, record.id):
        _write(batch, record, position)


def erase(batch: Batch, record_id: str) -> None:
    """Deletes a record's bytes. It keeps its place in the log."""
    schema.RECORDS.delete(batch, record_id)
    if position := position_of(batch, record_id):
        pieces.erase(batch, position)


def read(reader: Reader, record_id: str) -> bytes | None:
    """Raises Invalid if the stored bytes are damaged."""
    try:
        if (raw := schema.RECORDS.get(reader, record_id)) is not None:
            return raw
        position = position_of(reader, record_id)
        return None if position is None else pieces.read(reader, position)
    except StoreDamaged:
        raise Invalid("the checksum does not match") from None


def intact_bytes(reader: Reader, record_id: str) -> bytes | None:
    """A record's bytes, or None if they are missing or damaged."""
    try:
        return read(reader, record_id)
    except Invalid:
        return None


def intact_record(reader: Reader, record_id: str) -> Record | None:
    raw = intact_bytes(reader, record_id)
    return None if raw is None else parse(raw, checksummed=True)


def is_intact(reader: Reader, record_id: str) -> bool:
    return intact_bytes(reader, record_id) is not None
