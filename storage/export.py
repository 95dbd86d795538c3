"""The export file. It is lines of text, so damage to one line costs no other, and a cut names what it lost.

clawnode-export 1 <network>
subject <id>                  only in a proof
blocked <JSON>
id <id>                       for each record that follows
hash <SHA-256>                only in a proof
private <owner> <name> <base64>   an encrypted head, named `head-<run>`, or object
record <id> <base64>
"""

import base64
import binascii
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from protocol.errors import Invalid
from protocol.fields import is_id
from storage import block_list
from storage.block_list import BlockList
from storage.tier import Wanted, every, network_in

_MAGIC = b"clawnode-export"
_VERSION = b"1"
_HEAD = "head-"
_MAX_LINE_BYTES = 64 * 2**20


def heading(network: str, ids: Sequence[str], blocked: BlockList, subject: str | None = None) -> bytes:
    lines = [f"{_MAGIC.decode()} {_VERSION.decode()} {network}", *([f"subject {subject}"] if subject else [])]
    return "\n".join([*lines, f"blocked {blocked.model_dump_json()}", ""]).encode() + id_lines(ids)


def id_lines(ids: Iterable[str]) -> bytes:
    return "".join(f"id {record_id}\n" for record_id in ids).encode()


def record_line(record_id: str, raw: bytes) -> bytes:
    return b"record %s %s\n" % (record_id.encode(), base64.b64encode(raw))


def private_line(owner: str, name: str, stored: bytes, *, is_head: bool = False) -> bytes:
    return f"private {owner} {_HEAD * is_head}{name} ".encode() + base64.b64encode(stored) + b"\n"


class ExportSnapshots:
    """One key's snapshot in an export file."""

    def __init__(self, path: Path, owner: str) -> None:
        self._path = path
        # Where each object's base64 begins.
        self._offsets: dict[str, int] = {}
        start = f"private {owner} ".encode()
        with path.open("rb") as file:
            while line := file.readline(_MAX_LINE_BYTES):
                if line.startswith(start):
                    name, _, encoded = line.removeprefix(start).partition(b" ")
                    self._offsets[name.decode(errors="replace")] = file.tell() - len(encoded)

    def heads(self) -> dict[str, bytes]:
        names = (name for name in self._offsets if name.startswith(_HEAD))
        return {name.removeprefix(_HEAD): self.get(name) or b"" for name in names}

    def get(self, name: str) -> bytes | None:
        with contextlib.suppress(KeyError, binascii.Error), self._path.open("rb") as file:
            file.seek(self._offsets[name])
            return base64.b64decode(file.readline(_MAX_LINE_BYTES))
        return None


@dataclass(frozen=True)
class ExportFile:
    path: Path

    def network(self) -> str | None:
        """The network of the first intact record. The heading is not trusted, as it may be damaged."""
        word, rest = next(self._lines(), (b"", b""))
        if word == _MAGIC and (version := rest.partition(b" ")[0]).isdigit() and version != _VERSION:
            raise Invalid("it was written by a later version: upgrade clawnode")
        return network_in(self)

    def blocked(self) -> BlockList:
        return block_list.from_bytes(next((rest for word, rest in self._lines() if word == b"blocked"), b""))

    def get(self, record_id: str) -> bytes | None:
        return next((raw for found, raw in self.scan(record_id.__eq__) if found == record_id), None)

    def scan(self, is_wanted: Wanted = every) -> Iterator[tuple[str, bytes | None]]:
        """The ids are listed in the records' order, so only those whose record is overdue are remembered."""
        listed, overdue = (record_id for record_id, _ in self._named(b"id")), set[str]()
        for record_id, encoded in self._named(b"record"):
            if record_id in overdue:
                overdue.remove(record_id)
            else:
                overdue.update(itertools.takewhile(record_id.__ne__, listed))
            try:
                yield record_id, base64.b64decode(encoded) if is_wanted(record_id) else None
            except binascii.Error:
                yield record_id, None
        yield from ((record_id, None) for record_id in itertools.chain(sorted(overdue), listed))

    def _named(self, kind: bytes) -> Iterator[tuple[str, bytes]]:
        """The id on each line of one kind, and what follows it."""
        for word, rest in self._lines():
            name, _, more = rest.partition(b" ")
            if word == kind and is_id(record_id := name.decode(errors="replace")):
                yield record_id, more

    def _lines(self) -> Iterator[tuple[bytes, bytes]]:
        with self.path.open("rb") as file:
            while line := file.readline(_MAX_LINE_BYTES):
                word, _, rest = line.strip().partition(b" ")
                yield word, rest
