"""The memory tier: the records used last, and replies about them, up to a number of bytes."""

import zlib
from collections import OrderedDict

from protocol.record import Record

# Parsed, a record also holds its text as a string of up to two bytes a character, and that string's UTF-8.
_PARSED_FACTOR = 4
_OVERHEAD_BYTES = {bytes: 256, Record: 2048}


def reply_key(record_id: str) -> str:
    return f"reply/{record_id}"


def _weight(held: Record | bytes) -> int:
    size = len(held) if isinstance(held, bytes) else _PARSED_FACTOR * len(held.raw)
    return size + _OVERHEAD_BYTES[type(held)]


def _checksum(held: Record | bytes) -> int:
    return zlib.crc32(held if isinstance(held, bytes) else held.raw)


class Memory:
    """A write leaves a record's bytes here. The first read replaces them with the parsed record."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self._weights: dict[str, int] = {}
        self._held: OrderedDict[str, tuple[Record | bytes, int]] = OrderedDict()

    def get(self, record_id: str) -> Record | bytes | None:
        if record_id not in self._held:
            return None
        held, checksum = self._held[record_id]
        if _checksum(held) != checksum:
            self.drop(record_id)
            return None
        self._held.move_to_end(record_id)
        return held

    def put(self, record_id: str, held: Record | bytes) -> None:
        self.drop(record_id)
        self._held[record_id] = held, _checksum(held)
        self._weights[record_id] = _weight(held)
        self.used_bytes += self._weights[record_id]
        while self.used_bytes > self.max_bytes:
            self.drop(next(iter(self._held)))

    def drop(self, record_id: str) -> None:
        self._held.pop(record_id, None)
        self.used_bytes -= self._weights.pop(record_id, 0)
