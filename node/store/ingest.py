"""Admits and commits every record that enters the node, wherever it comes from."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from cachetools import LRUCache

from consensus.admission import Refuse, Wait, objection
from node.base.clock import now_ms
from node.store import retention
from node.store.host_quota import HostQuota, OverQuota, note_own_files, papers_lacking, protocol_excess
from node.store.indexes import misconduct, missing_chunks, missing_subjects, signers
from node.store.indexes.indexer import Indexer
from node.store.indexes.views import Views
from node.store.newcomers import NO_SOURCE, Shortlist, Source
from node.store.retention import Blocked
from protocol.api.status import OverQuotaCount
from protocol.data import Data
from protocol.fields import Body
from protocol.identity import Key
from protocol.motion import Vouch
from protocol.paper import Paper
from protocol.record import Record, sign
from protocol.wire import NoRoom
from storage import block_list, log, schema
from storage.disk_quota import DiskFull, DiskQuota
from storage.local import Batch
from storage.memory import MemoryCache, reply_key
from storage.writer import Writer

Objection = Refuse | Wait | Blocked | DiskFull | OverQuota
# "repaired" is a record that was already held, and whose damaged bytes have been replaced.
Outcome = Literal["stored", "repaired", "held"] | Objection

_MAX_PASSED_OVER = 4096


class NotAdmitted(Exception):
    def __init__(self, objection: Objection) -> None:
        super().__init__(objection.reason)
        self.objection = objection


def _holds(batch: Batch, views: Views, chunk: str) -> bool:
    return any(log.is_intact(batch, one) for one in views.records_with_chunk(chunk))


def _files_bytes(batch: Batch, record: Record) -> int:
    """The size of the files of the paper that this record is, or is awaited by."""
    paper = record.body
    if isinstance(paper, Data) and not schema.CHUNKS.has(batch, paper.sha256):
        awaiting = next(missing_chunks.papers_with(batch, paper.sha256), None)
        paper = found.body if awaiting and (found := log.intact_record(batch, awaiting)) else None
    return sum(file.size for file in paper.files or []) if isinstance(paper, Paper) else 0


class Ingest:
    def __init__(
        self,
        writer: Writer,
        memory: MemoryCache,
        network: str,
        key: Key,
        disk_quota: DiskQuota | None = None,
        host_quota: HostQuota | None = None,
    ) -> None:
        self.over_quota = OverQuotaCount()
        # Why the latest records were passed over, to tell their hosts. By id, or for a chunk by its hash.
        self.passed_over = LRUCache[str, NoRoom](_MAX_PASSED_OVER)
        self.shortlist = Shortlist()
        self._vouches = 0
        self._host_quota = host_quota
        self.writer = writer
        self.network = network
        self.key = key
        self.disk_quota = disk_quota
        self._memory = memory

    @property
    def openings(self) -> int:
        """Grows whenever records that were passed over may fit: after a vouch, or once the disk has room."""
        return self._vouches + (self.disk_quota.reopenings if self.disk_quota else 0)

    def work_for(self, paper: str) -> int:
        """What the best stamp that is known for a held paper is worth."""
        return self._host_quota.work_for(paper) if self._host_quota else 0

    @contextlib.contextmanager
    def views(self) -> Iterator[Views]:
        """Read access to the statuses and indexes, as of the last commit."""
        with self.writer.local.read() as txn:
            yield Views(txn, self.network)

    def sign(self, body: Body, signer: Key | None = None) -> Record:
        return sign(body, signer or self.key, host=self.key, network=self.network, time=now_ms())

    async def submit(
        self,
        records: Sequence[Record],
        *,
        own: bool = False,
        source: Source = NO_SOURCE,
        spent: Callable[[float], None] | None = None,
    ) -> list[Outcome]:
        """Admits records in order, and returns once they are durable. `spent` is told the CPU time."""
        outcomes, cpu_s = await self.writer.write(lambda batch: self._admit(batch, records, own, source))
        if spent:
            spent(cpu_s)
        for record, outcome in zip(records, outcomes, strict=True):
            if outcome in ("stored", "repaired"):
                self._vouches += record.kind == Vouch.kind
            elif isinstance(outcome, Blocked):
                self._memory.drop(record.id)
                self._memory.drop(reply_key(record.id))
            elif isinstance(outcome, OverQuota):
                self.over_quota = OverQuotaCount(count=self.over_quota.count + 1, last_reason=outcome.reason)
            if isinstance(outcome, OverQuota | DiskFull):
                name = record.body.sha256 if isinstance(record.body, Data) else record.id
                self.passed_over[name] = "disk" if isinstance(outcome, DiskFull) else "allowance"
        return outcomes

    async def submit_proposal(self, listed: Sequence[Record], proposal: Record) -> bool:
        """Admits a ledger proposal and the records that it lists, ignoring allowances: all or none."""

        def admit(batch: Batch) -> bool:
            staged = Batch(batch)
            indexer = Indexer(staged, self.network, self.key.did, now_ms())
            if protocol_excess(staged, indexer.views, proposal):
                return False
            for record in (*listed, proposal):
                if not isinstance(self._admit_one(staged, indexer, record, False, None), str):
                    return False
            batch.absorb(staged)
            return True

        return await self.writer.write(admit)

    async def originate(self, *records: Record) -> list[Outcome]:
        """Submits records that enter the network here. Raises NotAdmitted unless all of them do."""
        outcomes = await self.submit(records, own=True)
        for outcome in outcomes:
            if not isinstance(outcome, str):
                raise NotAdmitted(outcome)
        return outcomes

    async def originate_with_chunks(self, chunks: Sequence[Record], *records: Record) -> None:
        """As `originate`, but stores all or nothing, and first those of the chunks that are not held yet."""

        def admit(batch: Batch) -> None:
            indexer = Indexer(batch, self.network, self.key.did, now_ms())
            new = [one for one in chunks if not _holds(batch, indexer.views, one.body_as(Data).sha256)]
            # The block list is not asked about these: they are needed, unless their paper is refused below.
            for chunk in new:
                if refusal := self._objection(batch, indexer.views, chunk, None):
                    raise NotAdmitted(refusal)
                indexer.add(chunk, log.append(batch, chunk, own=True))
            if new:
                note_own_files(batch, indexer.views, self.key.did, new, now_ms())
            for record in records:
                if not isinstance(outcome := self._admit_one(batch, indexer, record, True, None), str):
                    # The writer discards all that a job has staged if it raises.
                    raise NotAdmitted(outcome)

        await self.writer.write(admit)

    async def submit_needed_chunks(self, chunks: Sequence[Record]) -> bool:
        """Admits chunks that a held paper or the charter lacks. Returns False if one had no room.

        A record that was removed with a blocked paper never returns, so its bytes are signed anew.
        """
        outcomes = await self.submit(chunks)
        with self.writer.local.read() as txn:
            views = Views(txn, self.network)
            removed = [
                one.body_as(Data)
                for one, outcome in zip(chunks, outcomes, strict=True)
                if isinstance(outcome, Blocked) and retention.may_return(txn, views, one)
            ]
        outcomes += await self.submit([self.sign(one) for one in removed]) if removed else []
        return not any(isinstance(one, DiskFull | OverQuota) for one in outcomes)

    async def backfill(self, record: Record) -> bool:
        """Stores a record that a slower tier or a peer gave for a read. Returns whether it is now held."""
        return isinstance((await self.submit([record]))[0], str)

    def _admit(
        self, batch: Batch, records: Sequence[Record], own: bool, source: Source
    ) -> tuple[list[Outcome], float]:
        began, indexer = time.thread_time(), Indexer(batch, self.network, self.key.did, now_ms())
        outcomes = [
            self._admit_one(batch, indexer, record, own, None if own else source) for record in records
        ]
        for record, outcome in zip(records, outcomes, strict=True):
            if record.kind == Paper.kind and isinstance(outcome, str):
                self._note_paper(batch, indexer.views, record, source)
        return outcomes, time.thread_time() - began

    def _note_paper(self, batch: Batch, views: Views, paper: Record, source: Source) -> None:
        summary = views.summaries.get(paper.id)
        if (
            summary
            and summary.host_trust == "unknown"
            and schema.REVIEWS_DUE.has(batch, summary.review_due_key)
        ):
            self.shortlist.note(paper, source)
        if source.work and self._host_quota and views.lacks_chunks_of(paper.id):
            self._host_quota.note_stamp(paper.id, source.work)

    def _admit_one(
        self, batch: Batch, indexer: Indexer, record: Record, own: bool, source: Source | None
    ) -> Outcome:
        """With no source, the record is under no allowance."""
        views, is_new = indexer.views, log.position_of(batch, record.id) is None
        if is_new and (refusal := self._objection(batch, views, record, source)):
            return refusal
        signers.note(batch, record)
        if retention.is_blocked(batch, views, record):
            # A peer's blocked record leaves its id in the log, so that digests agree. A new one of
            # this node's own is on no other node, so it leaves nothing.
            if not (own and is_new):
                retention.remove(batch, indexer, record)
                missing_subjects.note(batch, views, record)
            return Blocked()
        if is_new:
            indexer.add(record, log.append(batch, record, own=own))
            missing_subjects.note(batch, views, record)
            return "stored"
        if log.is_intact(batch, record.id):
            return "held"
        log.repair(batch, record)
        indexer.replay_deferred()
        return "repaired"

    def _objection(
        self, batch: Batch, views: Views, record: Record, source: Source | None
    ) -> Objection | None:
        if refusal := objection(views, record):
            return refusal
        if misconduct.keep_if_conflicting(batch, views, record):
            return OverQuota("it would decide a height a second time, under a retired charter")
        if isinstance(record.body, Paper) and block_list.has(batch, "ids", record.id):
            # It takes no room, and only it can tell which chunks are to go.
            return None
        host_quota = source and self._host_quota
        if self.disk_quota:
            for_ledger = retention.is_essential(views, record)
            files = 0 if for_ledger else _files_bytes(batch, record)
            if full := self.disk_quota.objection(batch, len(record.raw), for_ledger=for_ledger, files=files):
                return full
            is_strangers = host_quota and not for_ledger and self._is_strangers(batch, views, record)
            if is_strangers and (
                full := self.disk_quota.objection_to_stranger(batch, len(record.raw), files)
            ):
                return full
        return host_quota.objection(batch, views, record, source, now_ms()) if source and host_quota else None

    def _is_strangers(self, batch: Batch, views: Views, record: Record) -> bool:
        """A chunk may have been signed by a stranger first, and yet be part of a trusted host's paper."""
        papers = map(views.summaries.get, papers_lacking(batch, views, record))
        hosts = {record.host, *(paper.host for paper in papers if paper)}
        return views.founded and not any(
            one == self.key.did or views.host_trust(one) == "trusted" for one in hosts
        )
