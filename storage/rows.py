"""Typed rows under one prefix of the store, kept as JSON."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from pydantic import BaseModel

from storage.local import Batch, Reader, Space

R = TypeVar("R", bound=BaseModel)


class Rows(Generic[R]):
    """Behaves as a dict. Over a snapshot it can only be read."""

    def __init__(self, reader: Reader, space: Space, name: str, model: type[R]) -> None:
        self._reader = reader
        self._space = space
        self._prefix = name + "/"
        self._model = model

    def get(self, key: str, /) -> R | None:
        stored = self._reader.get(self._space, self._prefix + key)
        return None if stored is None else self._model.model_validate_json(stored)

    def values(self) -> Iterator[R]:
        for _, stored in self._reader.scan(self._space, self._prefix):
            yield self._model.model_validate_json(stored)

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
            raise TypeError("a snapshot cannot be changed")
        return self._reader
