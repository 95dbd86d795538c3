"""Writes git's pack files (gitformat-pack, version 2), and reads them without libgit2.

libgit2 writes objects loose, at two fsyncs each, which hold up LMDB's on the same disk; and its pack builder
spends milliseconds on each object looking for deltas. Here a commit is one pack, and the caller names the
objects that are alike.
"""

import bisect
import contextlib
import fcntl
import hashlib
import io
import itertools
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cachetools import LRUCache

from storage.disk import replacing
from storage.git import deltas

# The search for a delta is slow, and larger objects are seldom reviews or folders.
MAX_ALIKE_BYTES = 64 * 1024
# Up to this size, zlib's default level costs little more time than its fastest.
_MAX_SMALL_BYTES = 8192
# The contents that are kept while a pack is built, as bases for deltas.
_MAX_BASES_BYTES = 16 * 2**20

# A delta names its base by how far before it that is, or by its id.
_TYPES = {"commit": 1, "tree": 2, "blob": 3, "tag": 4, "offset delta": 6, "delta": 7}
_KINDS = {number: kind for kind, number in _TYPES.items()}
_MAX_OBJECT_BYTES = 64 * 2**20
_PACK_HEADER = struct.Struct(">4sII")
_INDEX_HEADER = b"\xfftOc\0\0\0\2"
ID_BYTES = 20
_FANOUT_BYTES = 256 * 4


class _Entry(NamedTuple):
    id: bytes
    crc: int
    offset: int


class Packed(NamedTuple):
    """An object as a pack holds it. For a delta, the size and the bytes are the delta's own."""

    kind: str
    size: int
    deflated: bytes
    base: bytes = b""


def object_id(kind: str, content: bytes) -> bytes:
    return hashlib.sha1(b"%s %d\0%s" % (kind.encode(), len(content), content)).digest()


def _packed(kind: str, content: bytes, base: bytes = b"") -> Packed:
    level = 1 if len(content) > _MAX_SMALL_BYTES or kind == "tree" else zlib.Z_DEFAULT_COMPRESSION
    return Packed(kind, len(content), zlib.compress(content, level), base)


class Pack:
    """Objects that are added with one `likeness` are each stored as a delta of the one before."""

    def __init__(self) -> None:
        self._body = bytearray()
        self._entries: dict[bytes, _Entry] = {}
        # The id and the content of the last object with each likeness.
        self._bases = LRUCache[bytes, tuple[bytes, bytes]](_MAX_BASES_BYTES, lambda base: len(base[1]))

    def __contains__(self, oid: bytes) -> bool:
        return oid in self._entries

    @property
    def size(self) -> int:
        return len(self._body)

    def add(self, oid: bytes, kind: str, content: bytes, likeness: bytes | None = None) -> None:
        if oid not in self._entries:
            self._append(oid, self._as_delta(oid, content, likeness) or _packed(kind, content))

    def add_slice(self, oid: bytes, base: bytes, base_size: int, start: int, size: int) -> None:
        """A blob that is part of another in this pack costs a few bytes: a delta of one instruction."""
        if oid not in self._entries:
            self._append(oid, _packed("delta", deltas.of_slice(base_size, start, size), base))

    def add_packed(self, oid: bytes, packed: Packed, likeness: bytes | None) -> None:
        delta = likeness and self._as_delta(oid, zlib.decompress(packed.deflated), likeness)
        self._append(oid, delta or packed)

    def _as_delta(self, oid: bytes, content: bytes, likeness: bytes | None) -> Packed | None:
        if likeness is None or len(content) > MAX_ALIKE_BYTES:
            return None
        base = self._bases.get(likeness)
        self._bases[likeness] = oid, content
        delta = base and deltas.between(base[1], content)
        return _packed("delta", delta, base[0]) if base and delta else None

    def _append(self, oid: bytes, packed: Packed) -> None:
        kind, base, offset = packed.kind, packed.base, _PACK_HEADER.size + len(self._body)
        if earlier := self._entries.get(base):
            kind, base = "offset delta", _distance(offset - earlier.offset)
        first, rest = _TYPES[kind] << 4 | packed.size & 0x0F, packed.size >> 4
        header = bytes([first | 0x80]) + deltas.varint(rest) if rest else bytes([first])
        stored = header + base + packed.deflated
        self._entries[oid] = _Entry(oid, zlib.crc32(stored), offset)
        self._body += stored

    def save(self, folder: Path) -> Path | None:
        """Returns the index, once both files are durable. git ignores a pack until it has one."""
        if not self._entries:
            return None
        content = _sealed(_PACK_HEADER.pack(b"PACK", 2, len(self._entries)) + self._body)
        entries = sorted(self._entries.values())
        counts = [0] * 256
        for entry in entries:
            counts[entry.id[0]] += 1
        numbers = [*(entry.crc for entry in entries), *(entry.offset for entry in entries)]
        listing = _INDEX_HEADER + struct.pack(">256I", *itertools.accumulate(counts))
        listing += b"".join(entry.id for entry in entries) + struct.pack(f">{len(numbers)}I", *numbers)
        index = folder / f"pack-{content[-ID_BYTES:].hex()}.idx"
        with replacing(index.with_suffix(".pack")) as file:
            file.write(content)
        with replacing(index) as file:
            file.write(_sealed(listing + content[-ID_BYTES:]))
        return index


def _distance(number: int) -> bytes:
    encoded = [number & 0x7F]
    while number := number >> 7:
        number -= 1
        encoded.append(number & 0x7F | 0x80)
    return bytes(reversed(encoded))


def _sealed(content: bytes) -> bytes:
    return content + hashlib.sha1(content).digest()


def _is_sealed(content: bytes | memoryview) -> bool:
    return hashlib.sha1(content[:-ID_BYTES]).digest() == content[-ID_BYTES:]


def is_intact(index: Path) -> bool:
    try:
        with (
            index.with_suffix(".pack").open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pack,
            memoryview(pack) as content,
        ):
            return _is_sealed(content) and _is_sealed(index.read_bytes())
    except (FileNotFoundError, ValueError):
        return False


def read_pack(index: Path) -> dict[bytes, Packed]:
    """A pack's objects by id, in its order. Empty if it is damaged."""
    ids = {entry.offset: entry.id for entry in _read_index(index)}
    content = index.with_suffix(".pack").read_bytes()
    # An index ends with its pack's checksum, and then its own.
    if not ids or not _is_sealed(content) or not index.read_bytes()[:-ID_BYTES].endswith(content[-ID_BYTES:]):
        return {}
    file, objects = io.BytesIO(content), {}
    for start, end in itertools.pairwise([*sorted(ids), len(content) - ID_BYTES]):
        kind, size, base = _read_header(file, start)
        deflated = content[file.tell() : end]
        objects[ids[start]] = Packed(kind, size, deflated, ids[base] if isinstance(base, int) else base)
    return objects


def readable_blobs(pack: Path) -> Iterator[bytes]:
    """The blobs that can be read from a pack that git refuses, as one that is cut short or has no index."""
    index = pack.with_suffix(".idx")
    starts = sorted(entry.offset for entry in _read_index(index)) if index.exists() else []
    # Where each blob that could be read begins, and where its base does, if it is a delta.
    bases: dict[int, int | None] = {}
    with pack.open("rb") as file:
        at: int | None = _PACK_HEADER.size
        while at is not None:
            try:
                kind, _, base = _read_header(file, start := at)
                content, at = _inflate(file), file.tell()
                if kind == "blob":
                    bases[start] = None
                    yield content
                elif isinstance(base, int) and base in bases:
                    content, bases[start] = deltas.applied(_blob_at(file, base, bases), content), base
                    yield content
            except (zlib.error, IndexError, KeyError):
                # Only the index knows where the next one begins.
                following = bisect.bisect_right(starts, start)
                at = starts[following] if following < len(starts) else None


def _blob_at(file: BinaryIO, start: int, bases: dict[int, int | None]) -> bytes:
    chain = [start]
    while (base := bases[chain[-1]]) is not None:
        chain.append(base)
    content = b""
    for start in reversed(chain):
        _read_header(file, start)
        content = _inflate(file) if bases[start] is None else deltas.applied(content, _inflate(file))
    return content


def _read_header(file: BinaryIO, start: int) -> tuple[str, int, bytes | int]:
    """An object's kind and size, and for a delta the id of its base or where that begins."""
    file.seek(start)
    byte = file.read(1)[0]
    kind, size, shift = _KINDS[byte >> 4 & 7], byte & 0x0F, 4
    while byte & 0x80:
        byte = file.read(1)[0]
        size, shift = size | (byte & 0x7F) << shift, shift + 7
    if kind != "offset delta":
        return kind, size, file.read(ID_BYTES if kind == "delta" else 0)
    distance, byte = -1, 0x80
    while byte & 0x80:
        byte = file.read(1)[0]
        distance = (distance + 1) << 7 | byte & 0x7F
    return "delta", size, start - distance


def _inflate(file: BinaryIO) -> bytes:
    inflater, content = zlib.decompressobj(), bytearray()
    while not inflater.eof:
        if not (packed := file.read(16384)) or len(content) > _MAX_OBJECT_BYTES:
            raise zlib.error
        content += inflater.decompress(packed)
    file.seek(-len(inflater.unused_data), os.SEEK_CUR)
    return bytes(content)


def _read_index(index: Path) -> list[_Entry]:
    """Empty if the index is damaged."""
    content = index.read_bytes()
    if not content.startswith(_INDEX_HEADER) or not _is_sealed(content):
        return []
    at = len(_INDEX_HEADER) + _FANOUT_BYTES
    count = int.from_bytes(content[at - 4 : at])
    ids = [content[start : start + ID_BYTES] for start in range(at, at + count * ID_BYTES, ID_BYTES)]
    numbers = struct.unpack_from(f">{2 * count}I", content, at + count * ID_BYTES)
    return [_Entry(*fields) for fields in zip(ids, numbers[:count], numbers[count:], strict=True)]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Any process but the one that merges must hold this to save a pack."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
