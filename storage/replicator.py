"""Follows the log into one tier, in batches, and keeps trying while the tier is down."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel

from protocol.errors import Invalid
from protocol.record import Record
from protocol.wire import Cursor
from storage import log
from storage.cascade import Cascade
from storage.local import Reader, StoreError
from storage.rows import Rows
from storage.tier import Tier, TierError
from storage.writer import Writer

logger = logging.getLogger(__name__)

_BATCH_RECORDS = 256
_BATCH_BYTES = 8 * 1024 * 1024
# A batch waits for the log to fall quiet, so that a paper's reviews join it and a burst is not slowed.
_QUIET_S = 0.2
_MAX_GATHER_S = 2.0
_FIRST_RETRY_S = 0.5
_LAST_RETRY_S = 30.0
_READ_TIMEOUT_S = 5.0


class Progress(BaseModel):
    place: str
    position: int = 0
    hash: str = Cursor().hash.hex()
    # Records before the cursor that the tier is known to lack.
    owed: list[str] = []


class Replicator:
    def __init__(
        self, tier: Tier, call: Callable[..., Awaitable[Any]], writer: Writer, cascade: Cascade
    ) -> None:
        """`call(function, *arguments)` runs a blocking function off the event loop."""
        self.tier = tier
        # Why the tier is behind, if the last attempt failed.
        self.trouble: str | None = None
        self._call = call
        self._writer = writer
        self._cascade = cascade
        self._moved = asyncio.Event()
        self._wanted = asyncio.Event()
        self._checked = False
        with writer.local.snapshot() as snapshot:
            saved = self._rows(snapshot).get(tier.name)
        self._progress = saved if saved and saved.place == tier.place else Progress(place=tier.place)

    @property
    def behind(self) -> int:
        return self._writer.length - self._progress.position + len(self._progress.owed)

    def has(self, record_id: str, position: int) -> bool:
        return self._checked and position <= self._progress.position and record_id not in self._progress.owed

    async def until_it_has(self, record_id: str, position: int) -> None:
        while not self.has(record_id, position):
            self._wanted.set()
            await self._moved.wait()

    async def fetch(self, record_id: str) -> bytes | None:
        if self.trouble and not self._progress.owed:
            raise TierError(self.trouble)
        try:
            async with asyncio.timeout(_READ_TIMEOUT_S):
                raw: bytes | None = await self._call(self.tier.get, record_id)
        except (TimeoutError, OSError) as error:
            raise TierError(f"no answer: {error}") from None
        return raw

    async def mend(self, record: Record) -> None:
        """Writes a record again that a read found missing or damaged in this tier."""
        with self._writer.local.snapshot() as snapshot:
            position = log.position_of(snapshot, record.id)
        if position is not None and position <= self._progress.position:
            try:
                async with asyncio.timeout(_READ_TIMEOUT_S):
                    await self._call(self.tier.put, {record.id: record.raw})
            except (TierError, TimeoutError, OSError) as error:
                logger.warning("%s could not be mended in %s: %s", record.id, self.tier.name, error)

    async def run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            try:
                await self.drain()
                retry_s = _FIRST_RETRY_S
            except (TierError, StoreError, OSError) as error:
                if str(error) != self.trouble:
                    logger.warning("the %s tier is falling behind: %s", self.tier.name, error)
                self.trouble = str(error)
                await asyncio.sleep(retry_s)
                retry_s = min(2 * retry_s, _LAST_RETRY_S)
                continue
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LAST_RETRY_S if self._progress.owed else None):
                    await self._writer.grown_past(self._progress.position)
            await self._gather()

    async def _gather(self) -> None:
        """Ends early for a caller who is waiting for this tier."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MAX_GATHER_S):
                length = None
                while length != self._writer.length and not self._wanted.is_set():
                    length = self._writer.length
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._wanted.wait(), _QUIET_S)
        self._wanted.clear()

    async def drain(self) -> None:
        """Brings the tier up to the log as it is now."""
        if not self._checked:
            await self._check_cursor()
        if self._progress.owed:
            records, _, unread = await self._read(self._progress.owed)
            owed = [record_id for record_id in self._progress.owed if record_id not in records]
            await self._put(records, self._progress.model_copy(update={"owed": owed}))
        length = self._writer.length
        while self._progress.position < length:
            with self._writer.local.snapshot() as snapshot:
                lines = log.lines(snapshot, self._progress.position, _BATCH_RECORDS)
            records, count, unread = await self._read([line.id for line in lines])
            last = lines[count - 1]
            owed = self._progress.owed + unread
            await self._put(
                records,
                Progress(place=self.tier.place, position=last.position, hash=last.hash.hex(), owed=owed),
            )

    async def _check_cursor(self) -> None:
        """Starts again if the tier has been emptied, or replaced by an older copy."""
        cursor = Cursor(position=self._progress.position, hash=bytes.fromhex(self._progress.hash))
        with self._writer.local.snapshot() as snapshot:
            last = log.line_at(snapshot, cursor)
        try:
            in_place = last is not None and await self._call(self.tier.get, last.id) is not None
        except Invalid:
            in_place = False
        if not in_place:
            self._progress = Progress(place=self.tier.place)
        self._checked = True
        self._settle()

    async def _read(self, ids: list[str]) -> tuple[dict[str, bytes], int, list[str]]:
        """One batch: its records, how many of the ids it covers, and those that no tier has intact."""
        records: dict[str, bytes] = {}
        unread, size = [], 0
        for record_id in ids:
            raw = self._cascade.near_bytes(record_id)
            if raw is None and (record := await self._cascade.get(record_id)):
                raw = record.raw
            if raw is None:
                unread.append(record_id)
                continue
            records[record_id] = raw
            if (size := size + len(raw)) >= _BATCH_BYTES:
                break
        return records, len(records) + len(unread), unread

    async def _put(self, records: dict[str, bytes], progress: Progress) -> None:
        if records:
            await self._call(self.tier.put, records)
        if progress != self._progress:
            await self._writer.write(lambda batch: self._rows(batch).__setitem__(self.tier.name, progress))
            self._progress = progress
        self._settle()

    def _settle(self) -> None:
        owed = self._progress.owed
        self.trouble = f"no intact copy of {owed[0]} can be found" if owed else None
        self._moved.set()
        self._moved = asyncio.Event()

    @staticmethod
    def _rows(reader: Reader) -> Rows[Progress]:
        return Rows(reader, "state", "tier", Progress)
