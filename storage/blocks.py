"""The block list: what this node will not keep. It is the node's own, and no record."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ValidationError

from protocol.errors import Invalid
from protocol.fields import Did, Id
from storage.local import Batch, Reader

# "removed" holds the records that were blocked in fact, by id or by author. They keep their place in the log.
Part = Literal["ids", "authors", "removed"]


class BlockList(BaseModel):
    ids: list[Id] = []
    authors: list[Did] = []
    removed: list[Id] = []

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def from_bytes(stored: bytes | None) -> BlockList:
    try:
        return BlockList() if stored is None else BlockList.model_validate_json(stored)
    except ValidationError:
        raise Invalid("its block list is damaged") from None


def version(reader: Reader) -> int:
    """Rises with every change, so a tier can tell that its copy is old."""
    return int(reader.get("state", "blocks/version") or 0)


def has(reader: Reader, part: Part, name: str) -> bool:
    return reader.get("state", f"blocks/{part}/{name}") is not None


def add(batch: Batch, part: Part, names: Iterable[str]) -> None:
    stamp = b"%d" % (version(batch) + 1)
    for name in names:
        if not has(batch, part, name):
            batch.put("state", f"blocks/count/{part}", b"%d" % (count(batch, part) + 1))
            batch.put("state", f"blocks/{part}/{name}", stamp)
            batch.put("state", "blocks/version", stamp)


def count(reader: Reader, part: Part) -> int:
    return int(reader.get("state", f"blocks/count/{part}") or 0)


def names(reader: Reader, part: Part, *, since: int = 0) -> list[str]:
    return [name for name, stamp in reader.scan("state", f"blocks/{part}/") if int(stamp) > since]


def read(reader: Reader) -> BlockList:
    return BlockList(
        ids=names(reader, "ids"), authors=names(reader, "authors"), removed=names(reader, "removed")
    )
