"""Reads another LMDB store as a copy to recover from, even one that LMDB cannot open."""

import contextlib
import itertools
import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from protocol.errors import Invalid
from protocol.limits import MAX_RECORD_BYTES
from protocol.record import parse
from storage import block_list, log, pieces
from storage.block_list import BlockList
from storage.errors import Incomplete, StoreDamaged
from storage.local import CHECKSUM_BYTES, Local, ReadTransaction, value_of
from storage.page_check import can_be_read
from storage.tier import Copy, Wanted, every

# How a record begins: an array of two, the payload's length, and the payload's first two keys.
_START = rb"\x82(?:\x58(.)|\x59(..)|\x5a(....))(?=\xa7\x61v\x01\x64body)"
_RECORD_OR_PIECE = re.compile(_START + b"|" + pieces.KEY.pattern.encode(), re.DOTALL)
# What LMDB puts before a row's key begins with the size of its value.
_ROW_HEADER = struct.Struct("<I4x")
_SIGNATURE_BYTES = 66


@dataclass(frozen=True)
class OldStore:
    """A store that LMDB can read."""

    local: Local

    def get(self, record_id: str) -> bytes | None:
        with self.local.read() as txn:
            return log.read(txn, record_id)

    def scan(self, is_wanted: Wanted = every) -> Iterator[tuple[str, bytes | None]]:
        """Goes by the records' own keys, because the log may be the damaged part."""
        has_nameless = False
        with self.local.read() as txn:
            for place, _ in itertools.groupby(txn.record_keys(), _id_or_position):
                if isinstance(place, str):
                    yield place, log.intact_bytes(txn, place) if is_wanted(place) else None
                elif record_id := _id_at(txn, place):
                    yield record_id, _intact_at(txn, place) if is_wanted(record_id) else None
                else:
                    has_nameless = True
        if has_nameless:
            raise Incomplete("a record is damaged, and so is the entry of the log that would name it")

    def blocked(self) -> BlockList:
        try:
            with self.local.read() as txn:
                return block_list.read(txn)
        except StoreDamaged:
            raise Invalid("its block list is damaged") from None


def _id_or_position(key: str) -> str | int:
    return int(piece[1], 16) if (piece := pieces.KEY.fullmatch(key)) else key


def _intact_at(txn: ReadTransaction, position: int) -> bytes | None:
    with contextlib.suppress(StoreDamaged):
        return pieces.read(txn, position)
    return None


def _id_at(txn: ReadTransaction, position: int) -> str | None:
    with contextlib.suppress(StoreDamaged):
        if (found := log.entries(txn, position - 1, 1)) and found[0].position == position:
            return found[0].id
    with contextlib.suppress(Invalid):
        return parse(_intact_at(txn, position) or b"").id
    return None


@dataclass(frozen=True)
class UnreadableStore:
    """A store that LMDB cannot read. Its file is searched for records, whose signatures prove them."""

    file: Path

    def get(self, record_id: str) -> bytes | None:
        return None

    def scan(self, is_wanted: Wanted = every) -> Iterator[tuple[str, bytes | None]]:
        with self.file.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            at, loose = 0, _LoosePieces(content)
            while found := _RECORD_OR_PIECE.search(content, at):
                at = found.end()
                with contextlib.suppress(Invalid, StoreDamaged):
                    if found[4]:
                        record = parse(loose.add(found) or b"")
                    else:
                        size = int.from_bytes(found[1] or found[2] or found[3])
                        signers = 2 if content[at + size : at + size + 1] == b"\x82" else 1
                        end = at + min(size, MAX_RECORD_BYTES) + 1 + signers * _SIGNATURE_BYTES
                        record = parse(content[found.start() : end])
                        at += size
                    yield record.id, record.raw
        raise Incomplete("LMDB cannot read it, so a record that nothing cites may be lost unnoticed")

    def blocked(self) -> BlockList:
        raise Invalid("its block list cannot be read")


class _LoosePieces:
    """The pieces that a search of a store's file has met, until it has met all of a record's."""

    def __init__(self, content: mmap.mmap) -> None:
        self._content = content
        # Where each piece is, by its record's position and then its number.
        self._places: dict[bytes, dict[int, slice]] = {}

    def add(self, key: re.Match[bytes]) -> bytes | None:
        """Returns the record that this piece completes. Raises StoreDamaged if it is no intact row."""
        (size,) = _ROW_HEADER.unpack_from(self._content, max(0, key.start() - _ROW_HEADER.size))
        end = key.end() + min(size, CHECKSUM_BYTES + pieces.PIECE_BYTES)
        value_of("records", key[0], self._content[key.end() : end])
        places = self._places.setdefault(key[4], {})
        places[int(key[5], 16)] = slice(key.end() + CHECKSUM_BYTES, end)
        last = places[max(places)]
        if len(places) <= max(places) or last.stop - last.start == pieces.PIECE_BYTES:
            return None
        del self._places[key[4]]
        return pieces.joined(self._content[places[number]] for number in range(len(places)))


@contextlib.contextmanager
def opened_store(path: Path) -> Iterator[Copy]:
    with contextlib.ExitStack() as stack:
        copy: Copy = UnreadableStore(path / "data.mdb")
        with contextlib.suppress(StoreDamaged):
            if can_be_read(path):
                copy = OldStore(stack.enter_context(contextlib.closing(Local(path, is_read_only=True))))
        yield copy
