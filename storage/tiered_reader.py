"""Reads a record from the fastest tier that has it intact, and repairs the faster tiers that lacked it."""

import logging
from collections.abc import Awaitable, Callable

from protocol.data import Data
from protocol.errors import Invalid
from protocol.record import Record, parse_as
from storage import block_list, log
from storage.errors import TierError
from storage.local import Local
from storage.memory import MemoryCache

logger = logging.getLogger(__name__)

# Gives the unchecked bytes for an id, or None. Raises TierError if it could not be asked.
Fetch = Callable[[str], Awaitable[bytes | None]]
Repair = Callable[[Record], Awaitable[object]]


class TieredReader:
    def __init__(
        self, local: Local, memory: MemoryCache, backfill: Callable[[Record], Awaitable[bool]]
    ) -> None:
        """`backfill` puts a record into LMDB, and says whether it was admitted."""
        self._local = local
        self._memory = memory
        self._backfill = backfill
        self._slower: list[tuple[str, Fetch, Repair | None]] = []

    def add(self, name: str, fetch: Fetch, repair: Repair | None = None) -> None:
        """Adds a tier, which is asked after those that were added before."""
        self._slower.append((name, fetch, repair))

    def get_local(self, record_id: str, *, keep: bool = True) -> Record | None:
        """Reads a record from memory or LMDB, and asks no slower tier."""
        if isinstance(held := self._memory.get(record_id), Record):
            return held
        if (raw := self._from_lmdb(record_id)) is None:
            return None
        record = parse_as(record_id, raw, checksummed=True)
        # Chunks would crowd out all else, and a block removes them without passing through here.
        if keep and record.kind != Data.kind:
            self._memory.put(record_id, record)
        return record

    def get_local_bytes(self, record_id: str) -> bytes | None:
        """As `get_local`, for reading many records: it neither parses the record nor caches it."""
        if held := self._memory.get(record_id):
            return held.raw
        return self._from_lmdb(record_id)

    def _from_lmdb(self, record_id: str) -> bytes | None:
        try:
            with self._local.read() as txn:
                return log.read(txn, record_id)
        except Invalid as error:
            logger.warning("the copy of %s in LMDB is damaged: %s", record_id, error)
            return None

    async def get_bytes(self, record_id: str) -> bytes | None:
        """As `get`, for reading many records: one that is held locally is neither parsed nor cached."""
        if (raw := self.get_local_bytes(record_id)) is not None:
            return raw
        record = await self.get(record_id)
        return record.raw if record else None

    def is_blocked(self, record_id: str) -> bool:
        with self._local.read() as txn:
            return block_list.has(txn, "removed", record_id)

    async def get(self, record_id: str, *, keep: bool = True) -> Record | None:
        """Without `keep`, the parsed record is left out of the memory tier, where it would crowd others."""
        if record := self.get_local(record_id, keep=keep):
            return record
        if self.is_blocked(record_id):
            return None
        to_repair: list[Repair] = []
        for name, fetch, repair in self._slower:
            try:
                raw = await fetch(record_id)
                record = None if raw is None else parse_as(record_id, raw)
            except TierError as error:
                logger.debug("%s could not be asked for %s: %s", name, record_id, error)
                continue
            except Invalid as error:
                logger.warning("the copy of %s in %s is damaged: %s", record_id, name, error)
                record = None
            if record is not None and await self._backfill(record):
                for repair_one in to_repair:
                    await repair_one(record)
                return record
            if repair is not None:
                to_repair.append(repair)
        # It may have arrived by gossip meanwhile.
        return self.get_local(record_id, keep=keep)
