"""Checks every record in every tier, a slice of the log at a time, and rewrites what is wrong."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Literal

from pydantic import BaseModel

from protocol.errors import Invalid
from protocol.record import Record, parse_as
from storage import block_list, log, schema
from storage.errors import StoreDamaged, TierError
from storage.git.pusher import Pusher
from storage.local import Reader, Space
from storage.replicator import TierReplicator
from storage.table import Rows
from storage.tier import Fault, fault_of
from storage.tiered_reader import TieredReader
from storage.writer import Writer

logger = logging.getLogger(__name__)

_SLICE_RECORDS = 128
_SLICE_ROWS = 4096
_MAX_LISTED_FINDINGS = 1000
_BACKGROUND_SLICE_RECORDS = 32
_BACKGROUND_PAUSE_S = 1.0

# The operator's scrub and the background one each save their own progress.
Initiator = Literal["asked", "background"]


class _Finding(BaseModel):
    tier: str
    # A record's id, or None for a fault of the tier as a whole.
    id: str | None
    problem: str
    repaired: bool


class ScrubPass(BaseModel):
    """A scrub's progress. It is stored, so its fields are part of the store's format."""

    repair: bool
    # How many records are checked, of the `total` that were held when it began.
    checked: int = 0
    total: int
    # In seconds since 1970. None while it is under way.
    finished: float | None = None
    found: int = 0
    repaired: int = 0
    findings: list[_Finding] = []
    # The tiers that could not be asked, each with the cause.
    unchecked: dict[str, str] = {}
    # How many of the records each tier had yet to be given. That is lag, and not damage.
    behind: dict[str, int] = {}

    def note(self, tier: str, problem: str, record_id: str | None = None, *, repaired: bool = False) -> None:
        self.found += 1
        self.repaired += repaired
        if len(self.findings) < _MAX_LISTED_FINDINGS:
            self.findings.append(_Finding(tier=tier, id=record_id, problem=problem, repaired=repaired))
            outcome = "repaired" if repaired else "not repaired"
            logger.warning("scrub: %s in %s: %s, %s", record_id or "a fault", tier, problem, outcome)


def passes(reader: Reader) -> Rows[ScrubPass]:
    return Rows(reader, schema.SCRUBS, ScrubPass)


class Scrubber:
    def __init__(
        self,
        writer: Writer,
        tiered_reader: TieredReader,
        replicators: Sequence[TierReplicator],
        backfill: Callable[[Record], Awaitable[bool]],
        pusher: Pusher | None = None,
        check_private: Callable[[ScrubPass], Awaitable[None]] | None = None,
    ) -> None:
        self._check_private = check_private
        self._writer = writer
        self._tiered_reader = tiered_reader
        self._replicators = replicators
        self._backfill = backfill
        self._pusher = pusher
        self._stepping = asyncio.Lock()

    async def step(self, initiator: Initiator, *, repair: bool, records: int = _SLICE_RECORDS) -> ScrubPass:
        """Checks the next slice of the pass that is under way, or begins a pass."""
        async with self._stepping:
            with self._writer.local.read() as txn:
                current = passes(txn).get(initiator)
                if current is None or current.finished is not None or current.repair != repair:
                    current = ScrubPass(repair=repair, total=self._writer.length)
                end = min(current.total, current.checked + records)
                entries = log.entries(txn, current.checked, end - current.checked)
                if not log.is_chained(txn, current.checked, entries, end):
                    problem = str(StoreDamaged(f"its log is broken after record {current.checked}"))
                    current.note("lmdb", problem)
                entries = [entry for entry in entries if not block_list.has(txn, "removed", entry.id)]
                faults = {
                    entry.id: fault
                    for entry in entries
                    if (fault := fault_of(entry.id, partial(log.read, txn)))
                }
            for record_id, fault in faults.items():
                good = await self._intact_copy(current, record_id) if repair else None
                repaired = good is not None and await self._backfill(good)
                current.note("lmdb", fault, record_id, repaired=repaired)
            current.checked = end
            for replicator in self._replicators:
                try:
                    if replicator.name not in current.unchecked:
                        await self._check_records(current, replicator, entries)
                    if replicator.name not in current.unchecked and end == current.total:
                        await self._check_whole(current, replicator)
                except TierError as error:
                    current.unchecked[replicator.name] = str(error)
            if end == current.total:
                await self._check_rows(current)
                await self._check_remote(current)
                if self._check_private:
                    await self._check_private(current)
                current.finished = time.time()
            await self._save(initiator, current)
            return current

    async def run(self, interval_s: float) -> None:
        """Runs a slow pass with repair, one interval after the last pass ended."""
        while True:
            with self._writer.local.read() as txn:
                last = passes(txn).get("background")
            if last is None:
                # Saved, so that a node that restarts often still gets its first pass.
                await self._save("background", ScrubPass(repair=True, total=0, finished=time.time()))
            elif last.finished is not None and (left := last.finished + interval_s - time.time()) > 0:
                await asyncio.sleep(min(left, 3600))
            else:
                await self.step("background", repair=True, records=_BACKGROUND_SLICE_RECORDS)
                await asyncio.sleep(_BACKGROUND_PAUSE_S)

    async def _intact_copy(self, current: ScrubPass, record_id: str) -> Record | None:
        """A read gives up on a tier that is slow, as one is while its worker starts. A repair waits."""
        if record := await self._tiered_reader.get(record_id):
            return record
        for replicator in (one for one in self._replicators if one.name not in current.unchecked):
            try:
                return parse_as(record_id, await replicator.ask(replicator.tier.get, record_id) or b"")
            except TierError as error:
                current.unchecked[replicator.name] = str(error)
            except Invalid:
                continue
        return None

    async def _save(self, initiator: Initiator, current: ScrubPass) -> None:
        await self._writer.write(lambda batch: passes(batch).__setitem__(initiator, current))

    async def _check_rows(self, current: ScrubPass) -> None:
        """Verifies the checksum of every row in LMDB that is not a record."""
        spaces: list[Space] = ["log", "state", "views"]
        for space in spaces:
            start: str | None = ""
            try:
                while start is not None:
                    with self._writer.local.read() as txn:
                        rows = schema.whole_space(space).scan(txn, start=start)
                        start = next(itertools.islice(rows, _SLICE_ROWS, None), (None,))[0]
                    await asyncio.sleep(0)
            except StoreDamaged as error:
                current.note("lmdb", str(error))

    async def _check_remote(self, current: ScrubPass) -> None:
        if pusher := self._pusher:
            try:
                if problem := await pusher.audit(current.repair):
                    repaired = current.repair and not await pusher.audit(False)
                    current.note(pusher.name, problem, repaired=repaired)
            except TierError as error:
                current.unchecked[pusher.name] = str(error)

    async def _check_records(
        self, current: ScrubPass, replicator: TierReplicator, entries: list[log.LogEntry]
    ) -> None:
        ids = [entry.id for entry in entries if entry.position <= replicator.progress.position]
        if lag := len(entries) - len(ids):
            current.behind[replicator.name] = current.behind.get(replicator.name, 0) + lag
        faults: dict[str, Fault] = await replicator.ask(replicator.tier.inspect, ids) if ids else {}
        good = [await self._tiered_reader.get(record_id) for record_id in faults] if current.repair else []
        left = faults
        if raws := {record.id: record.raw for record in good if record}:
            await replicator.ask(replicator.tier.put, raws)
            left = await replicator.ask(replicator.tier.inspect, list(faults))
        for record_id, fault in faults.items():
            if not self._tiered_reader.is_blocked(record_id):
                current.note(replicator.name, fault, record_id, repaired=record_id not in left)

    async def _check_whole(self, current: ScrubPass, replicator: TierReplicator) -> None:
        tier, repair = replicator.tier, current.repair
        if problem := await replicator.ask(tier.audit, repair):
            repaired = repair and not await replicator.ask(tier.audit, False)
            current.note(tier.name, problem, repaired=repaired)
        with self._writer.local.read() as txn:
            blocked = block_list.read(txn)
        try:
            differs = await replicator.ask(tier.blocked) != blocked
        except Invalid:
            differs = True
        # A list that only the tier has is left for `recover` to bring back.
        if differs and blocked != block_list.BlockList() and replicator.has_block_list():
            if repair:
                await replicator.ask(tier.block, blocked, blocked.removed)
            current.note(tier.name, "its block list is wrong", repaired=repair)
