"""The memory tier: the records used last, and replies about them, up to a number of bytes."""

import zlib
from typing import NamedTuple

from cachetools import LRUCache

from protocol.record import Record
from storage.inputs import Inputs

# Parsed, a record also holds its text as a string of up to two bytes a character, and that string's UTF-8.
_PARSED_FACTOR = 4
_BYTES_OVERHEAD = 256
_OBJECT_OVERHEAD = 2048


class Reply(NamedTuple):
    raw: bytes
    inputs: Inputs


Held = Record | Reply | bytes


class _Entry(NamedTuple):
    held: Held
    checksum: int
    weight: int


def reply_key(record_id: str) -> str:
    return f"reply/{record_id}"


def _weight(held: Held) -> int:
    if isinstance(held, bytes):
        return len(held) + _BYTES_OVERHEAD
    if isinstance(held, Reply):
        return len(held.raw) + held.inputs.size_bytes() + _OBJECT_OVERHEAD
    return _PARSED_FACTOR * len(held.raw) + _OBJECT_OVERHEAD


def _checksum(held: Held) -> int:
    return zlib.crc32(held if isinstance(held, bytes) else held.raw)


class MemoryCache:
    """A write leaves a record's bytes here. The first read replaces them with the parsed record."""

    def __init__(self, max_bytes: int) -> None:
        self._entries = LRUCache[str, _Entry](max_bytes, lambda entry: entry.weight)

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def get(self, key: str) -> Held | None:
        if key not in self._entries:
            return None
        held, checksum, _ = self._entries[key]
        if _checksum(held) != checksum:
            self.drop(key)
            return None
        return held

    def put(self, key: str, held: Held) -> None:
        if (weight := _weight(held)) > self._entries.maxsize:
            self.drop(key)
        else:
            self._entries[key] = _Entry(held, _checksum(held), weight)

    def drop(self, key: str) -> None:
        self._entries.pop(key, None)
