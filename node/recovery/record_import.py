"""Imports records from backups in any order, and reports what is still damaged or missing."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from pydantic import BaseModel

from consensus.admission import Wait
from node.governance import double_sign_guard
from node.recovery.private.restoring import PrivateReport
from node.recovery.waiting import BALLOTS, PAPERS, WaitingRecords
from node.store import blocking, retention
from node.store.indexes import missing_chunks
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from node.store.retention import Blocked
from protocol.ballot import Ballot
from protocol.charter import Charter
from protocol.data import Data
from protocol.errors import Invalid
from protocol.paper import Paper
from protocol.record import Record, parse_as
from protocol.task import Task
from protocol.update import Update
from storage import block_list, log
from storage.block_list import BlockList
from storage.errors import Incomplete, StoreDamaged, TierError
from storage.local import Batch, ReadTransaction
from storage.tier import Copy

_BATCH_RECORDS = 128
# A few ballots decide a seal, which rewrites the rows of all its papers, and a commit is held in memory.
_BATCH_BALLOTS = 16
_BATCH_BYTES = 4 * 2**20

_SLICE_ENTRIES = 1024


class RecoveryReport(BaseModel):
    """What `clawnode recover --json` prints."""

    network: str
    restored: int = 0
    # Held already, and intact.
    held: int = 0
    # Left out by the block list.
    blocked: int = 0
    # Listed by a backup or the store, and intact in none.
    damaged: list[str] = []
    # Cited by other records, and nowhere to be found. A chunk is named by its hash.
    missing: list[str] = []
    # Intact, but not admitted without something that is damaged or missing. With the reason for each.
    unadmitted: dict[str, str] = {}
    # Backups that could not be read to the end, with the cause.
    unread: dict[str, str] = {}
    # Damage to a backup that another made up for.
    notes: dict[str, str] = {}
    # What the node kept for itself. A gap there does not make the records less whole.
    private: PrivateReport = PrivateReport()

    @property
    def is_whole(self) -> bool:
        return not (self.damaged or self.missing or self.unadmitted or self.unread)


class RecordImport:
    def __init__(
        self, ingest: Ingest, progress: Callable[[str, RecoveryReport], None] = lambda *_: None
    ) -> None:
        self._ingest = ingest
        self._writer = ingest.writer
        self._progress = progress
        with self._writer.local.read() as txn:
            # A blocked record keeps its place in the log.
            held = self._writer.length - block_list.count(txn, "removed")
        self._report = RecoveryReport(network=ingest.network, held=held)
        self._waiting = WaitingRecords(self._writer.local.path)
        self._listed_only: set[str] = set()
        # Chunks that the block list would remove, unless a paper or a charter that comes later has them.
        self._postponed: set[str] = set()

    async def run(
        self, backups: Mapping[str, Copy], block_lists: Sequence[Copy] = (), blocked: Sequence[BlockList] = ()
    ) -> RecoveryReport:
        """`block_lists` are more copies whose block lists, if they can be read, count with `blocked`."""
        with contextlib.closing(self._waiting):
            return await self._run(backups, block_lists, blocked)

    async def _run(
        self, backups: Mapping[str, Copy], block_lists: Sequence[Copy], blocked: Sequence[BlockList]
    ) -> RecoveryReport:
        report, was_empty = self._report, not self._writer.length
        earlier = await self._writer.write(double_sign_guard.begin_recovery)
        # Block lists come first, so that a backup from before a block does not restore what it removed.
        removed = await self._merge_block_lists(backups, block_lists, [*blocked])
        for name, copy in backups.items():
            if not self._writer.length:
                await self._find_charter(name, copy)
        if self._writer.length:
            for name, copy in backups.items():
                await self._import_from(name, copy.scan(self._is_wanted))
            await self._retry_waiting()
            await self._import_postponed(backups)
            await self._writer.write(partial(_log_blocked, removed))
            await blocking.apply(self._ingest)
        if (report.notes.keys() | report.unread.keys()) >= backups.keys():
            report.unread, report.notes = report.notes | report.unread, {}
        self._finish_report()
        is_changed, seen = was_empty or report.restored > 0, self._highest_unadmitted()
        await self._writer.write(
            partial(double_sign_guard.end_recovery, earlier, is_changed=is_changed, seen=seen)
        )
        return report

    async def _merge_block_lists(
        self, backups: Mapping[str, Copy], more: Sequence[Copy], lists: list[BlockList]
    ) -> list[str]:
        for name, copy in backups.items():
            try:
                lists.append(await asyncio.to_thread(copy.blocked))
            except (Invalid, TierError):
                self._report.notes[name] = "its block list cannot be read, so what was blocked may return"
        for copy in more:
            with contextlib.suppress(Invalid, TierError):
                lists.append(await asyncio.to_thread(copy.blocked))
        ids = [record_id for one in lists for record_id in one.ids]
        authors = [author for one in lists for author in one.authors]
        chunks = [chunk for one in lists for chunk in one.chunks]
        await self._writer.write(lambda batch: blocking.add(batch, ids, authors, chunks))
        return [record_id for one in lists for record_id in one.removed]

    async def _find_charter(self, name: str, copy: Copy) -> None:
        """No record is admitted before the first charter, so without it all of them would wait."""
        network = self._ingest.network

        def search() -> Iterator[tuple[str, bytes | None]]:
            with contextlib.suppress(Invalid):
                if raw := copy.get(network):
                    yield network, parse_as(network, raw).raw
                    return
            yield from (found for found in copy.scan(network.__eq__) if found[0] == network)

        await self._import_from(name, search())

    async def _import_postponed(self, backups: Mapping[str, Copy]) -> None:
        """Reads them again, as they might not have fitted in memory."""

        def is_wanted(record_id: str) -> bool:
            return record_id in self._postponed and self._is_wanted(record_id)

        for name, copy in backups.items():
            if any(map(is_wanted, self._postponed)):
                await self._import_from(name, copy.scan(is_wanted), may_postpone=False)

    def _without_blocked_chunks(self, records: list[Record]) -> list[Record]:
        with self._writer.local.read() as txn:
            views = Views(txn, self._ingest.network)
            self._postponed |= {
                one.id for one in records if one.kind == Data.kind and retention.is_blocked(txn, views, one)
            }
        return [one for one in records if one.id not in self._postponed]

    def _without_papers(self, records: list[Record]) -> list[Record]:
        """Papers wait while the ledger does: an amendment rewrites all unsealed papers in one commit."""
        if not self._waiting.count:
            return records
        self._waiting.add([(one, None) for one in records if one.kind == Paper.kind])
        return [one for one in records if one.kind != Paper.kind]

    async def _import_from(
        self, name: str, found: Iterator[tuple[str, bytes | None]], *, may_postpone: bool = True
    ) -> None:
        failures: list[Exception] = []
        while records := await asyncio.to_thread(self._read_some, found, failures):
            if may_postpone:
                records = self._without_papers(self._without_blocked_chunks(records))
            await self._admit(records)
            self._progress(name, self._report)
        for failure in failures:
            is_damage = isinstance(failure, Incomplete | StoreDamaged)
            (self._report.notes if is_damage else self._report.unread)[name] = str(failure)

    def _read_some(
        self, found: Iterator[tuple[str, bytes | None]], failures: list[Exception]
    ) -> list[Record]:
        records: list[Record] = []
        size = 0
        try:
            for record_id, raw in found:
                try:
                    records.append(parse_as(record_id, raw or b""))
                except Invalid:
                    if self._is_wanted(record_id):
                        self._listed_only.add(record_id)
                if (size := size + len(raw or b"")) >= _BATCH_BYTES and records:
                    break
                if len(records) == _BATCH_RECORDS:
                    break
        except (TierError, StoreDamaged, OSError) as error:
            failures.append(error)
        return records

    def _is_wanted(self, record_id: str) -> bool:
        with self._writer.local.read() as txn:
            is_here = log.is_intact(txn, record_id) or block_list.has(txn, "removed", record_id)
        return not is_here and record_id not in self._waiting

    async def _admit(self, records: list[Record]) -> None:
        report, waiting = self._report, list[tuple[Record, Wait | None]]()
        for record, outcome in zip(records, await self._ingest.submit(records), strict=True):
            if isinstance(outcome, Wait):
                waiting.append((record, outcome))
            elif outcome in ("stored", "repaired"):
                report.restored += 1
                report.held -= outcome == "repaired"
            elif not isinstance(outcome, str | Blocked):
                report.unadmitted[record.id] = outcome.reason
        self._waiting.add(waiting)

    async def _retry_waiting(self) -> None:
        """An amendment or an update takes a pass, so a pass tries only the records that may have a chance."""
        waiting, count = self._waiting, None
        while waiting.count not in (0, count):
            count = waiting.count
            waiting.begin_pass()
            for queue in waiting.other_queues():
                if (first := await self._retry(queue, 1)) and waiting.queue_of(first[0].id) != queue:
                    while await self._retry(queue):
                        pass
            while some := await self._retry(BALLOTS, _BATCH_BALLOTS):
                if not self._is_in_reach(some[-1].body_as(Ballot)):
                    break
        while await self._retry(PAPERS):
            pass

    async def _retry(self, queue: str, count: int = _BATCH_RECORDS) -> list[Record]:
        if records := self._waiting.take(queue, count, _BATCH_BYTES):
            await self._admit(records)
            self._progress("the ledger", self._report)
        return records

    def _is_in_reach(self, ballot: Ballot) -> bool:
        with self._ingest.views() as views:
            return ballot.height <= views.ledger.height + 1

    def _finish_report(self) -> None:
        report = self._report
        report.unadmitted |= {one.id: one.cause.reason for one in self._waiting.causes()}
        listed = itertools.chain(
            self._listed_only,
            (entry.id for entries in log.in_slices(self._writer.local, _BATCH_RECORDS) for entry in entries),
        )
        damaged = set(filter(self._is_wanted, listed)) - report.unadmitted.keys()
        cited = {record_id for one in self._waiting.causes() for record_id in one.cause.missing}
        absent = set(filter(self._is_wanted, cited)) | _missing_citations(self._ingest)
        report.damaged, report.missing = sorted(damaged), sorted(absent - damaged - report.unadmitted.keys())
        with self._writer.local.read() as txn:
            report.blocked = block_list.count(txn, "removed")

    def _highest_unadmitted(self) -> int:
        with self._ingest.views() as views:
            return max(
                (one.height for one in self._waiting.causes() if views.is_validator(one.signer)), default=0
            )


def _log_blocked(removed: list[str], batch: Batch) -> None:
    for record_id in removed:
        if log.position_of(batch, record_id) is None:
            log.append_blocked(batch, record_id)
            block_list.add(batch, "removed", [record_id])


def _missing_citations(ingest: Ingest) -> set[str]:
    """Returns the ids of reviewed subjects, and the hashes of chunks, that the store lacks."""
    local = ingest.writer.local
    with local.read() as txn:
        views = Views(txn, ingest.network)
        cited = itertools.chain([ingest.network], views.subjects())
        absent = {subject for subject in cited if log.position_of(txn, subject) is None}
        for entries in log.in_slices(local, _SLICE_ENTRIES):
            for task in (task for entry in entries for task in _tasks_in(txn, views, entry)):
                absent |= {sha256 for sha256 in task.data if not views.record_with_chunk(sha256)}
        for paper, incomplete in missing_chunks.incomplete_papers(txn).items():
            # A stranger's paper may name files that this node never took, or that never existed.
            record = log.intact_record(txn, paper)
            if record and (incomplete.reviewers or record.host == ingest.key.did):
                absent.update(missing_chunks.lacking(views, record.body_as(Paper)))
        return {
            one
            for one in absent
            if not block_list.has(txn, "ids", one) and not block_list.has(txn, "chunks", one)
        }


def _tasks_in(txn: ReadTransaction, views: Views, entry: log.LogEntry) -> list[Task]:
    is_enacted = entry.kind == Charter.kind and views.charters.get(entry.id) is not None
    if not (is_enacted or entry.kind == Update.kind) or not (record := log.intact_record(txn, entry.id)):
        return []
    return record.body.tasks if isinstance(record.body, Charter) else [record.body_as(Update).evidence.task]
