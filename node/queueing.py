"""A bound on how many requests wait for a worker."""

import contextlib
from collections.abc import Iterator


class Busy(Exception):
    """Too many requests of one kind are under way."""


class Queue:
    def __init__(self, most: int, things: str) -> None:
        self._most = most
        self._things = things
        self._length = 0

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        if self._length >= self._most:
            raise Busy(f"{self._most} {self._things} are under way. Try again when some are done")
        self._length += 1
        try:
            yield
        finally:
            self._length -= 1
