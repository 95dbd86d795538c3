"""Notes everything changeable that a result was made from, so that it can be told whether it still holds."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from storage.local import Local, Reader, ReadTransaction, Space, value_of

T = TypeVar("T")
# A scan's rows as far as they were taken, and then None if it ran to its end.
_Scanned = list[tuple[str, bytes] | None]

# About what Python takes for one input, besides its value.
_OVERHEAD_BYTES = 384


class Inputs:
    """The rows that were read, those that were missing included, and the questions that were asked.

    While they all give what they gave, the same code would make the same result. So nothing has to tell a
    cache what a commit has changed.
    """

    def __init__(self, local: Local) -> None:
        self._local = local
        # While the store has this version, the rows need not be read again.
        self._version = local.version()
        # Unset it if the result also rests on something that cannot be looked at again cheaply.
        self.is_complete = True
        # As they are stored. One that is the same again need not be checked or expanded again.
        self._rows: dict[tuple[Space, bytes], bytes | None] = {}
        self._scans: list[tuple[Space, str, str, _Scanned]] = []
        self._answers: list[tuple[Callable[..., object], tuple[object, ...], object]] = []

    def noting(self, txn: ReadTransaction) -> Reader:
        """All of a result's rows must come from one transaction, which began after this object was made."""
        return _NotingReader(txn, self)

    def ask(self, question: Callable[..., T], *arguments: Any) -> T:
        """For what is not in the store. Neither the arguments nor the answer may be changed afterwards."""
        self._answers.append((question, arguments, answer := question(*arguments)))
        return answer

    def are_unchanged(self) -> bool:
        if (version := self._local.version()) != self._version:
            with self._local.read() as txn:
                if not self._are_in(txn):
                    return False
            self._version = version
        for question, arguments, answer in self._answers:
            if question(*arguments) != answer:
                return False
        return self.is_complete

    def _are_in(self, txn: ReadTransaction) -> bool:
        for (space, key), stored in self._rows.items():
            if txn.stored(space, key) != stored:
                return False
        for space, prefix, start, rows in self._scans:
            now = itertools.chain(txn.scan(space, prefix, start=start), [None])
            if list(itertools.islice(now, len(rows))) != rows:
                return False
        return True

    def size_bytes(self) -> int:
        values = [*self._rows.values(), *(row and row[1] for *_, rows in self._scans for row in rows)]
        return sum(map(len, filter(None, values))) + _OVERHEAD_BYTES * (len(values) + 4 * len(self._answers))


class _NotingReader:
    def __init__(self, txn: ReadTransaction, inputs: Inputs) -> None:
        self._txn = txn
        self._rows = inputs._rows
        self._scans = inputs._scans

    def get(self, space: Space, key: str) -> bytes | None:
        encoded = key.encode()
        stored = self._rows[space, encoded] = self._txn.stored(space, encoded)
        return None if stored is None else value_of(space, encoded, stored)

    def scan(self, space: Space, prefix: str, *, start: str = "") -> Iterator[tuple[str, bytes]]:
        rows: _Scanned = []
        self._scans.append((space, prefix, start, rows))
        for row in self._txn.scan(space, prefix, start=start):
            rows.append(row)
            yield row
        rows.append(None)
