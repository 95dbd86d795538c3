"""Reads data files for a caller, in a worker. Nothing is stored."""

from collections.abc import Mapping

from node.base.errors import BadInput
from node.base.workers import ConcurrencyLimit, Worker
from node.updates.tables.reading import read_tidy
from node.updates.tables.sheet import Unreadable
from protocol.api.tables import TidyTables

_MAX_READINGS = 8


class TableReader:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._limit = ConcurrencyLimit(_MAX_READINGS, "readings of tables")

    async def read(self, files: Mapping[str, bytes]) -> TidyTables:
        with self._limit.slot():
            try:
                return TidyTables(tables=await self._worker.call(read_tidy, files))
            except Unreadable as fault:
                raise BadInput(str(fault)) from None
