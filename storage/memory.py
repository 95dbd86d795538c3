"""The memory tier: the records used last, and replies about them, up to a number of bytes."""

import zlib
from typing import NamedTuple

from cachetools import LRUCache

from protocol.record import Record
from storage.inputs import Inputs

# Parsed, a record also holds its text as a string of up to two bytes a character, and that string's UTF-8.
_PARSED_FACTOR = 4
_OBJECT_OVERHEAD = 2048


class Reply(NamedTuple):
    raw: bytes
    inputs: Inputs


Held = Record | Reply


class _Entry(NamedTuple):
    held: Held
    checksum: int
    weight: int


def reply_key(record_id: str) -> str:
    return f"reply/{record_id}"


def _weight(held: Held) -> int:
    if isinstance(held, Reply):
        return len(held.raw) + held.inputs.size_bytes() + _OBJECT_OVERHEAD
    return _PARSED_FACTOR * len(held.raw) + _OBJECT_OVERHEAD


class MemoryCache:
    """Reads fill it. Writes do not, as a burst would drive out what readers use."""

    def __init__(self, max_bytes: int) -> None:
        self._entries = LRUCache[str, _Entry](max_bytes, lambda entry: entry.weight)

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str) -> Held | None:
        if key not in self._entries:
            return None
        held, checksum, _ = self._entries[key]
        if zlib.crc32(held.raw) != checksum:
            self.drop(key)
            return None
        return held

    def put(self, key: str, held: Held) -> None:
        if (weight := _weight(held)) > self._entries.maxsize:
            self.drop(key)
        else:
            self._entries[key] = _Entry(held, zlib.crc32(held.raw), weight)

    def drop(self, key: str) -> None:
        self._entries.pop(key, None)
