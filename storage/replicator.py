"""Copies the log to the slower tiers in the background, in batches."""

import abc
import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from protocol.errors import Invalid
from protocol.rates import Backoff
from protocol.record import Record
from protocol.wire import Cursor
from storage import block_list, log, schema
from storage.errors import StoreError, TierError
from storage.local import Reader
from storage.private.follower import Follower
from storage.table import Rows
from storage.tier import Tier
from storage.tiered_reader import TieredReader
from storage.writer import Writer

logger = logging.getLogger(__name__)

_BATCH_RECORDS = 256
_BATCH_BYTES = 8 * 1024 * 1024
# A batch waits for the log to fall quiet, so that a paper's reviews join it and a burst is not slowed.
_QUIET_S = 0.2
_MAX_GATHER_S = 2.0
_READ_TIMEOUT_S = 5.0
_RETRY = Backoff(0.5, 30)
_SLOW_S = 3.0
# The home's own archive waits for no other machine. But its worker has a low priority, so on a busy machine
# it may take this long to start, or to write a batch.
_SLOW_ARCHIVE_S = 60.0
# A copy that has nothing to take is asked whether it is still there: seldom, unless somebody is looking.
_UNWATCHED_PROBE_S = 600
_WATCHED_PROBE_S = 15
# An answer that is older than this is not shown as the present state.
_STALE_S = 25

# Runs `function(*arguments)` off the event loop.
Call = Callable[..., Awaitable[Any]]


class TierProgress(BaseModel):
    """How far one tier has copied the log. It is stored, so its fields are part of the store's format."""

    model_config = ConfigDict(serialize_by_alias=True)

    place: str
    position: int = 0
    hash: str = Cursor().hash.hex()
    # Records before the cursor that the copy is known to lack. The alias is the stored name.
    missing: list[str] = Field(default=[], alias="owed")
    # The version of the block list that has been applied to it.
    blocks: int = 0

    @property
    def cursor(self) -> Cursor:
        return Cursor(position=self.position, hash=bytes.fromhex(self.hash))


def saved_progress(reader: Reader) -> Rows[TierProgress]:
    return Rows(reader, schema.TIER_PROGRESS, TierProgress)


class Replicator(abc.ABC):
    """Keeps one copy up to date: saves its progress, retries after failures, and says why it lags."""

    def __init__(self, name: str, place: str, call: Call, writer: Writer) -> None:
        self.name = name
        # Whether the copy would be lost with the home's disk.
        self.is_on_own_disk = name == "git"
        # Keeps the same tier's copy of the private state. Its lag and its errors count as the tier's.
        self.private: Follower | None = None
        self._writer = writer
        self._call = call
        self._failure: str | None = None
        self._calling_since: float | None = None
        # Saved progress is not relied on until the copy has been checked.
        self._confirmed = False
        self._moved = asyncio.Event()
        self._wanted = asyncio.Event()
        # When the last attempt ended. None until `run` begins.
        self._tried_at: float | None = None
        self._tried = asyncio.Event()
        self._awaited_since: float | None = None
        self._pause: asyncio.Timeout | None = None
        with writer.local.read() as txn:
            saved = saved_progress(txn).get(name)
        self.progress = saved if saved and saved.place == place else TierProgress(place=place)

    @abc.abstractmethod
    async def drain(self) -> None:
        """Brings the copy up to date, or raises."""

    @abc.abstractmethod
    async def _await_work(self) -> None: ...

    @property
    def behind(self) -> int:
        """How many records the copy lacks, or 1 if it lacks only the latest private state."""
        records = self._writer.length - self.progress.position + len(self.progress.missing)
        return records or int(bool(self.private and self.private.lags()))

    @property
    def error(self) -> str | None:
        """Why the copy lags, or None if it is only working through a backlog."""
        if self._failure:
            return self._failure
        if self.is_slow:
            return f"it is slow: a call has had no answer for {self._waited_s:.0f} s"
        if self.progress.missing:
            return f"no intact copy of {self.progress.missing[0]} can be found"
        return self.private.error if self.private else None

    @property
    def is_slow(self) -> bool:
        """Whether it has not failed, and has not answered either."""
        return not self._failure and self._waited_s > (_SLOW_ARCHIVE_S if self.name == "git" else _SLOW_S)

    @property
    def _waited_s(self) -> float:
        now = time.monotonic()
        return now - (self._awaited_since or self._calling_since or now)

    def probe(self) -> None:
        """Ends the pause before the next attempt, which finds out whether the copy is still there."""
        if self._pause and not self._pause.expired():
            self._pause.reschedule(0)
        if self.private:
            self.private.wake()

    async def refresh(self) -> None:
        """For somebody who is looking. It returns once `behind` and `error` rest on a recent answer."""
        if self._tried_at is None:
            return
        age_s = time.monotonic() - self._tried_at
        if age_s > _WATCHED_PROBE_S:
            self.probe()
        if age_s > _STALE_S and not (self.behind or self.error):
            self._awaited_since = self._awaited_since or time.monotonic()
            with contextlib.suppress(TimeoutError):
                # By then `error` says that it is slow.
                await asyncio.wait_for(self._tried.wait(), _SLOW_S + _QUIET_S)

    def has(self, record_id: str | None, position: int) -> bool:
        return (
            self._confirmed and position <= self.progress.position and record_id not in self.progress.missing
        )

    def has_block_list(self) -> bool:
        with self._writer.local.read() as txn:
            return self.progress.blocks == block_list.version(txn)

    async def until(self, condition: Callable[[], bool]) -> None:
        """Waits until the progress meets a condition, and meanwhile skips the pause between batches."""
        while not condition():
            self._wanted.set()
            await self._moved.wait()

    async def ask(
        self, function: Callable[..., Any], *arguments: object, timeout_s: float | None = None
    ) -> Any:
        """Calls one of the tier's methods. Raises TierError if it could not be asked."""
        try:
            async with asyncio.timeout(timeout_s):
                return await self._call(function, *arguments)
        except OSError as error:
            raise TierError(f"no answer: {str(error) or 'timed out'}") from None

    async def moved(self) -> None:
        await self._moved.wait()

    async def run(self) -> None:
        retry_s, self._tried_at = _RETRY.first_s, -math.inf
        while True:
            try:
                await self.drain()
            except (TierError, StoreError, OSError) as error:
                if str(error) != self._failure:
                    logger.warning("the %s tier is falling behind: %r", self.name, str(error))
                self._failure = str(error)
                await self._rest(asyncio.Event().wait, retry_s)
                retry_s = _RETRY.after(retry_s)
                continue
            retry_s, self._failure = _RETRY.first_s, None
            await self._rest(self._await_work, self._longest_rest_s())
            self._wanted.clear()

    def _longest_rest_s(self) -> float | None:
        if self.progress.missing:
            return _RETRY.longest_s
        # The scrub and the health monitor watch the home's own archive, without starting its worker.
        return None if self.name == "git" else _UNWATCHED_PROBE_S

    async def _rest(self, until: Callable[[], Awaitable[object]], longest_s: float | None) -> None:
        """Ends an attempt, and waits for the next. `probe` cuts the wait short."""
        self._tried_at, self._awaited_since = time.monotonic(), None
        self._tried.set()
        self._tried = asyncio.Event()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(longest_s) as self._pause:
                    await until()
        finally:
            self._pause = None

    async def _write(self, function: Callable[..., Any], *arguments: object) -> Any:
        self._calling_since = time.monotonic()
        try:
            return await self._call(function, *arguments)
        finally:
            self._calling_since = None

    async def _advance(self, **changes: object) -> None:
        progress = self.progress.model_copy(update=changes)
        if progress != self.progress:
            await self._writer.write(lambda batch: saved_progress(batch).__setitem__(self.name, progress))
            # A copy that can be read may still refuse every write, so only a step forward ends a failure.
            self._failure = None
        self.progress, self._confirmed, self._awaited_since = progress, True, None
        self._moved.set()
        self._moved = asyncio.Event()


class TierReplicator(Replicator):
    """Copies the log's records, and the block list, into an S3 bucket or the git archive."""

    def __init__(self, tier: Tier, call: Call, writer: Writer, tiered_reader: TieredReader) -> None:
        super().__init__(tier.name, tier.place, call, writer)
        self.tier = tier
        self._tiered_reader = tiered_reader

    async def fetch(self, record_id: str) -> bytes | None:
        # A read must not wait on a tier that is known to be down.
        if self._failure:
            raise TierError(self._failure)
        raw: bytes | None = await self.ask(self.tier.get, record_id, timeout_s=_READ_TIMEOUT_S)
        return raw

    async def repair(self, record: Record) -> None:
        """Writes a record again that a read found missing or damaged in this tier."""
        with self._writer.local.read() as txn:
            position = log.position_of(txn, record.id)
        if position is not None and position <= self.progress.position:
            try:
                await self.ask(self.tier.put, {record.id: record.raw}, timeout_s=_READ_TIMEOUT_S)
            except TierError as error:
                logger.warning("%s could not be repaired in %s: %s", record.id, self.name, error)

    async def drain(self) -> None:
        await self._check_cursor()
        await self._apply_block_list()
        if missing := self.progress.missing:
            count, unread = await self._copy(missing)
            await self._advance(missing=unread + missing[count:])
        length = self._writer.length
        while self.progress.position < length:
            with self._writer.local.read() as txn:
                entries = log.entries(txn, self.progress.position, _BATCH_RECORDS)
            count, unread = await self._copy([entry.id for entry in entries])
            last = entries[count - 1]
            await self._advance(
                position=last.position, hash=last.hash.hex(), missing=self.progress.missing + unread
            )

    async def _await_work(self) -> None:
        while self._writer.length == self.progress.position and self.has_block_list():
            await self._writer.committed()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_MAX_GATHER_S):
                length = None
                while length != self._writer.length and not self._wanted.is_set():
                    length = self._writer.length
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._wanted.wait(), _QUIET_S)

    async def _check_cursor(self) -> None:
        """Starts again if the tier has been emptied, or replaced by an older copy."""
        with self._writer.local.read() as txn:
            last = log.entry_at(txn, self.progress.cursor)
            while last and (last.id in self.progress.missing or block_list.has(txn, "removed", last.id)):
                last = log.entries(txn, last.position - 2, 1)[0] if last.position > 1 else None
            first = log.entries(txn, 0, 1)[0] if last else None
        try:
            # The first too: a tier that is emptied under a batch has that batch, and nothing before it.
            probes = {last.id, first.id} - set(self.progress.missing) if last and first else set()
            in_place = all([await self._write(self.tier.get, probe) is not None for probe in probes])
        except Invalid:
            in_place = False
        if last is None:
            # Nothing has been asked of the tier yet, so nothing is known of its health.
            self.progress = TierProgress(
                place=self.tier.place, blocks=0 if self.progress.position else self.progress.blocks
            )
        else:
            await self._advance(**({} if in_place else dict(TierProgress(place=self.tier.place))))
            if self.private and not in_place:
                self.private.start_again()

    async def _apply_block_list(self) -> None:
        if not self.has_block_list():
            with self._writer.local.read() as txn:
                version, blocked = block_list.version(txn), block_list.read(txn)
                removed = block_list.names(txn, "removed", since=self.progress.blocks)
            await self._write(self.tier.block, blocked, removed)
            await self._advance(blocks=version)

    async def _copy(self, ids: list[str]) -> tuple[int, list[str]]:
        """Puts one batch. Returns how many of the ids it covers, and those that no tier has intact."""
        records: dict[str, bytes] = {}
        unread, size, count = [], 0, 0
        for record_id in ids:
            count += 1
            raw = await self._tiered_reader.get_bytes(record_id)
            if raw is not None:
                records[record_id] = raw
            elif not self._tiered_reader.is_blocked(record_id):
                unread.append(record_id)
            if (size := size + len(raw or b"")) >= _BATCH_BYTES:
                break
        if records:
            await self._write(self.tier.put, records)
        return count, unread
