"""Typed access to the rows under one prefix of the store. `storage.schema` declares every table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from storage.local import Batch, Reader, Space

V = TypeVar("V")
R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Codec(Generic[V]):
    encode: Callable[[V], bytes]
    decode: Callable[[bytes], V]


BYTES = Codec[bytes](bytes, bytes)
TEXT = Codec[str](str.encode, bytes.decode)
NUMBER = Codec[int](b"%d".__mod__, int)
WORDS = Codec[list[str]](lambda words: " ".join(words).encode(), lambda stored: stored.decode().split())


class Table(Generic[V]):
    """The rows whose keys begin with one prefix. Its methods take and give keys without the prefix."""

    def __init__(self, space: Space, prefix: str, codec: Codec[V]) -> None:
        self.space = space
        self.prefix = prefix
        self._codec = codec

    def under(self, *parts: str) -> "Table[V]":
        """The rows whose keys go on with these parts, each followed by a slash."""
        return Table(self.space, f"{self.prefix}{'/'.join(parts)}/", self._codec)

    def get(self, reader: Reader, key: str) -> V | None:
        stored = reader.get(self.space, self.prefix + key)
        return None if stored is None else self._codec.decode(stored)

    def has(self, reader: Reader, key: str) -> bool:
        return reader.get(self.space, self.prefix + key) is not None

    def scan(self, reader: Reader, *, start: str = "") -> Iterator[tuple[str, V]]:
        """Keys and values in order of key, from `start` on."""
        decode = self._codec.decode
        return ((key, decode(stored)) for key, stored in reader.scan(self.space, self.prefix, start=start))

    def keys(self, reader: Reader, *, starting_with: str = "") -> Iterator[str]:
        return (starting_with + rest for rest, _ in reader.scan(self.space, self.prefix + starting_with))

    def is_empty(self, reader: Reader) -> bool:
        return next(reader.scan(self.space, self.prefix), None) is None

    def put(self, batch: Batch, key: str, value: V) -> None:
        batch.put(self.space, self.prefix + key, self._codec.encode(value))

    def delete(self, batch: Batch, key: str) -> None:
        batch.delete(self.space, self.prefix + key)


class KeySet(Table[bytes]):
    """A table of keys with empty values."""

    def __init__(self, space: Space, prefix: str) -> None:
        super().__init__(space, prefix, BYTES)

    def add(self, batch: Batch, key: str) -> None:
        batch.put(self.space, self.prefix + key, b"")


class Cell(Generic[V]):
    """A single row."""

    def __init__(self, space: Space, key: str, codec: Codec[V]) -> None:
        self.space = space
        self.key = key
        self._codec = codec

    def get(self, reader: Reader) -> V | None:
        stored = reader.get(self.space, self.key)
        return None if stored is None else self._codec.decode(stored)

    def is_set(self, reader: Reader) -> bool:
        return reader.get(self.space, self.key) is not None

    def put(self, batch: Batch, value: V) -> None:
        batch.put(self.space, self.key, self._codec.encode(value))

    def delete(self, batch: Batch) -> None:
        batch.delete(self.space, self.key)


class Flag(Cell[bytes]):
    """A single row with an empty value, which is either there or not."""

    def __init__(self, space: Space, key: str) -> None:
        super().__init__(space, key, BYTES)

    def set(self, batch: Batch) -> None:
        self.put(batch, b"")


class Rows(Generic[R]):
    """A table of JSON values, as a dict of models. It can be changed only if its reader is a batch."""

    def __init__(self, reader: Reader, table: Table[bytes], model: type[R]) -> None:
        self._reader = reader
        self._space = table.space
        self._prefix = table.prefix
        # `model_validate_json` without its wrapper, as the fold reads many small rows.
        self._parse: Callable[[bytes], R] = model.__pydantic_validator__.validate_json

    def get(self, key: str, /) -> R | None:
        stored = self._reader.get(self._space, self._prefix + key)
        return None if stored is None else self._parse(stored)

    def values(self) -> Iterator[R]:
        for _, stored in self._reader.scan(self._space, self._prefix):
            yield self._parse(stored)

    def items(self) -> Iterator[tuple[str, R]]:
        for key, stored in self._reader.scan(self._space, self._prefix):
            yield key, self._parse(stored)

    def __setitem__(self, key: str, row: R, /) -> None:
        self._batch.put(self._space, self._prefix + key, row.__pydantic_serializer__.to_json(row))

    def pop(self, key: str, default: None = None, /) -> R | None:
        row = self.get(key)
        if row is not None:
            self._batch.delete(self._space, self._prefix + key)
        return row

    @property
    def _batch(self) -> Batch:
        if not isinstance(self._reader, Batch):
            raise TypeError("rows cannot be changed in a read transaction")
        return self._reader


class RememberedRows(Rows[R]):
    """Parses each row once. Nothing else may write the rows meanwhile."""

    def __init__(self, reader: Reader, table: Table[bytes], model: type[R]) -> None:
        super().__init__(reader, table, model)
        self._known: dict[str, R | None] = {}

    def get(self, key: str, /) -> R | None:
        if key not in self._known:
            self._known[key] = super().get(key)
        return self._known[key]

    def __setitem__(self, key: str, row: R, /) -> None:
        super().__setitem__(key, row)
        self._known[key] = row

    def pop(self, key: str, default: None = None, /) -> R | None:
        row, self._known[key] = super().pop(key), None
        return row
