"""Stores a small record compressed, in pieces, under its position in the log.

LMDB gives a row of over 2 kB whole pages of its own, and rows with random keys leave a third of each page
empty. Short rows that are added in order fill their pages.
"""

import re
import zlib
from collections.abc import Iterable

from protocol.record import Record
from protocol.review import Review
from storage import schema
from storage.compression import FOR_RECORDS
from storage.errors import StoreDamaged
from storage.local import Batch, Reader

# The last piece of a record is the one that is shorter than this. It may be empty.
PIECE_BYTES = 640
# A larger record wastes little of its pages, and compressing it would cost as much as the rest of a publish.
_MAX_RECORD_BYTES = 8192
# The position, and the piece's number. It sorts after every id.
KEY = re.compile(r"~([0-9a-f]{10})([0-9a-f]{3})")


def suits(record: Record) -> bool:
    """A review does at any size, as most of it is wording that repeats."""
    return len(record.raw) <= _MAX_RECORD_BYTES or record.kind == Review.kind


def write(batch: Batch, position: int, raw: bytes) -> None:
    compressed = FOR_RECORDS.compress(raw)
    for number, start in enumerate(range(0, len(compressed) + 1, PIECE_BYTES)):
        schema.RECORDS.put(batch, _key(position, number), compressed[start : start + PIECE_BYTES])


def read(reader: Reader, position: int) -> bytes | None:
    """None if the first piece is missing. Raises StoreDamaged for any other fault."""
    found: list[bytes] = []
    while not found or len(found[-1]) == PIECE_BYTES:
        if (piece := schema.RECORDS.get(reader, _key(position, len(found)))) is None:
            break
        found.append(piece)
    return joined(found) if found else None


def joined(pieces: Iterable[bytes]) -> bytes:
    try:
        return FOR_RECORDS.expand(b"".join(pieces))
    except zlib.error:
        raise StoreDamaged("a piece of a record is missing") from None


def erase(batch: Batch, position: int) -> None:
    """Tries every key, as damage may have left a gap. A review could have more, but is never blocked."""
    for number in range(_MAX_RECORD_BYTES // PIECE_BYTES + 2):
        schema.RECORDS.delete(batch, _key(position, number))


def _key(position: int, number: int) -> str:
    return f"~{position:010x}{number:03x}"
