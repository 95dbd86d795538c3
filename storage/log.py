"""The records in LMDB, and the log that lists them in the order of commit."""

import hashlib
import itertools
import zlib
from typing import NamedTuple

from protocol.errors import Invalid
from protocol.record import Record
from protocol.wire import Cursor
from storage.local import Batch, Reader, Snapshot

_CHECKSUM_BYTES = 4
_HASH_BYTES = 32


class Head(NamedTuple):
    length: int = 0
    # Chains the ids in order, so a cursor tells when a log has been rebuilt under it.
    hash: bytes = bytes(_HASH_BYTES)
    # The sum of the ids' hashes: equal on two nodes that hold the same records, in whatever order.
    digest: bytes = bytes(_HASH_BYTES)


class Line(NamedTuple):
    # Counted from 1, so it is also the cursor's position once this line is read.
    position: int
    hash: bytes
    # Whether the record entered the network at this node, which then has to gossip it.
    own: bool
    kind: str
    id: str

    @property
    def cursor(self) -> Cursor:
        return Cursor(position=self.position, hash=self.hash)


def head(reader: Reader) -> Head:
    stored = reader.get("log", "head")
    return Head(int(stored[64:]), stored[:32], stored[32:64]) if stored else Head()


def append(batch: Batch, record: Record, *, own: bool) -> int:
    last = head(batch)
    position, name = last.length + 1, record.id.encode()
    chained = hashlib.sha256(last.hash + name).digest()
    digest = (int.from_bytes(last.digest) + int.from_bytes(hashlib.sha256(name).digest())) % 2**256
    batch.put("log", "head", chained + digest.to_bytes(_HASH_BYTES) + b"%d" % position)
    batch.put("log", f"line/{position:016d}", chained + b"%d %s %s" % (own, record.kind.encode(), name))
    batch.put("log", f"position/{record.id}", b"%d" % position)
    write(batch, record)
    return position


def position_of(reader: Reader, record_id: str) -> int | None:
    """A record is held if it has a position, even while its bytes here are damaged."""
    stored = reader.get("log", f"position/{record_id}")
    return int(stored) if stored else None


def lines(snapshot: Snapshot, after: int, limit: int) -> list[Line]:
    found = []
    for key, stored in itertools.islice(snapshot.scan("log", "line/", start=f"{after + 1:016d}"), limit):
        own, kind, record_id = stored[_HASH_BYTES:].decode().split()
        found.append(Line(int(key), stored[:_HASH_BYTES], own == "1", kind, record_id))
    return found


def line_at(snapshot: Snapshot, cursor: Cursor) -> Line | None:
    """The last line that a cursor has read, or None if it is at the start or belongs to another log."""
    found = lines(snapshot, cursor.position - 1, 1) if cursor.position else []
    return found[0] if found and found[0].hash == cursor.hash else None


def write(batch: Batch, record: Record) -> None:
    batch.put("records", record.id, _checksum(record.id, record.raw) + record.raw)


def read(reader: Reader, record_id: str) -> bytes | None:
    """Raises Invalid if the stored bytes are damaged."""
    stored = reader.get("records", record_id)
    if stored is None:
        return None
    raw = stored[_CHECKSUM_BYTES:]
    if stored[:_CHECKSUM_BYTES] != _checksum(record_id, raw):
        raise Invalid("the checksum does not match")
    return raw


def is_intact(reader: Reader, record_id: str) -> bool:
    try:
        return read(reader, record_id) is not None
    except Invalid:
        return False


def _checksum(record_id: str, raw: bytes) -> bytes:
    return zlib.crc32(raw, zlib.crc32(record_id.encode())).to_bytes(_CHECKSUM_BYTES)
