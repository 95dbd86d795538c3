"""Reads each peer's log from a saved cursor, and fetches the records that this node lacks."""

import asyncio
import contextlib
import logging
import time
from functools import partial

from consensus.admission import Refuse, Wait
from node.p2p.sync.missing_files import MissingFiles
from node.p2p.sync.missing_records import MissingRecords
from node.p2p.sync.pin import Pin
from node.p2p.sync.progress import Lead, PeerProgress, Unstored
from node.p2p.sync.refusals import Refusals
from node.p2p.sync.sources import source_of
from node.p2p.sync.sync_client import SyncClient
from node.p2p.transport.log_rate_limit import LogRateLimit
from node.p2p.transport.transport import PeerError, Transport
from node.store.host_quota import OverQuota
from node.store.ingest import Ingest
from protocol import wire
from protocol.ballot import Ballot, Proposal
from protocol.charter import PROTOCOL
from protocol.errors import Invalid
from protocol.identity import peer_id
from protocol.limits import MAX_BATCH_RECORDS
from protocol.rates import Backoff
from protocol.record import Record
from storage import log, schema
from storage.disk_quota import DiskFull
from storage.errors import StoreError

logger = logging.getLogger(__name__)
logger.addFilter(LogRateLimit())

_POLL_S = 2.0
_MIN_GAP_S = 0.02
# A request also fails when two dials cross, and the connection that remains is sound.
_RETRY = Backoff(0.05, _POLL_S)
# Peers take turns, so that a record is fetched only once. A slow one holds up the rest this long.
_MAX_TURN_WAIT_S = 2.0
# After this a turn asks for no more. The rest would give up waiting, and fetch the same records.
_TURN_S = 1.0
# Passes over one batch. An honest log needs a second only for a record that a later one cites.
_MAX_PASSES = 4
# What a given peer earns for each record of its log that is stored, so that a join need not crawl. It is ten
# times the usual cost. Claims earn nothing, and allowances bound what is stored.
GRANTED_CPU_MS = 8
_NOT_YET = (Wait, DiskFull, OverQuota)


class LogSync:
    def __init__(
        self, transport: Transport, ingest: Ingest, refusals: Refusals, pin: str, given: set[str]
    ) -> None:
        self._transport = transport
        self._ingest = ingest
        self._refusals = refusals
        self._client = SyncClient(transport, ingest.network, refusals)
        self._missing = MissingRecords(transport, ingest, self._client)
        self._turn = asyncio.Lock()
        self._given = given
        self._lead = Lead()
        self._synced: set[str] = set()
        # Set when a log is first read, and whenever much of one is unread.
        self.has_backlog = asyncio.Event()
        self.fetch = self._client.from_any_peer
        self.pin = Pin(ingest, pin, given)
        self.progress: dict[str, PeerProgress] = {}
        self._missing_files = MissingFiles(ingest, self._client, self.progress)

    def has_synced_with(self, did: str) -> bool:
        """Whether this node has caught up with that node's log since it started, host quotas aside."""
        return peer_id(did) in self._synced

    def protocol_of(self, did: str) -> int | None:
        """The latest protocol that a node's software follows. None for another node that is not connected."""
        if did == self._ingest.key.did:
            return PROTOCOL
        progress = self.progress.get(peer_id(did))
        return progress.protocol if progress else None

    def cause_of_wait(self, peer: str) -> str:
        """What the reading of a peer's log is waiting for, while some is unread. It names no address."""
        progress = self.progress[peer]
        if progress.is_giving_way:
            return "another peer, whose records are being fetched"
        if limit := self._transport.slowing_limit(peer):
            return f"this node's limit on {limit}"
        if progress.asked_at is not None or peer in self._client.awaited:
            return "the peer's reply, which the network or its own limits may slow"
        return "the next try, as the last failed" if progress.error else "records to be checked and stored"

    def prompt(self, peer: str) -> None:
        if progress := self.progress.get(peer):
            progress.prompted.set()

    async def run(self) -> None:
        readers: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._missing.run())
            tasks.create_task(self._missing_files.run())
            while True:
                for peer in readers.keys() - self._transport.peers:
                    readers.pop(peer).cancel()
                    del self.progress[peer]
                for peer in self._transport.peers - readers.keys():
                    self.progress[peer] = PeerProgress(self._saved_cursor(peer))
                    readers[peer] = tasks.create_task(self._keep_reading(peer, self.progress[peer]))
                await self._transport.changed()

    async def _keep_reading(self, peer: str, progress: PeerProgress) -> None:
        openings, is_first_pass, pause_s = self._ingest.openings, True, _POLL_S
        while True:
            progress.prompted.clear()
            if openings != (openings := self._ingest.openings):
                progress.reconsider()
            if is_first_pass and progress.behind == 0:
                is_first_pass = False
                if self._missing.has_missed_any:
                    # What was passed over may have been reviewed later in the log, and is then taken.
                    progress.reconsider()
            try:
                if await self._transport.charged(peer, partial(self._step, peer, progress)):
                    continue
                pause_s = _POLL_S
            except (PeerError, Invalid, StoreError) as error:
                if str(error) != progress.error and peer in self._transport.peers:
                    logger.warning("cannot sync with %s: %r", peer, str(error))
                pause_s = _RETRY.after(pause_s if progress.error else 0)
                progress.error = str(error)
            if progress.is_giving_way:
                await asyncio.sleep(_POLL_S)
                progress.is_giving_way = False
                continue
            await asyncio.sleep(_MIN_GAP_S)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(progress.prompted.wait(), pause_s)

    async def _step(self, peer: str, progress: PeerProgress) -> bool:
        """Reads one page of a peer's log. Returns whether more is waiting."""
        if not self.pin.trusts(peer) and not self.pin.is_read:
            self.pin.read((await self._client.records(peer, [self.pin.charter]))[0])
        if not self.pin.trusts(peer):
            progress.error = "its log is not read until the pinned charter is in this node's ledger"
            return False
        progress.go_back_if_due()
        before = progress.cursor
        await self._pull_page(peer, progress)
        progress.error = None
        if progress.is_caught_up:
            self._synced.add(peer)
        return progress.cursor != before and bool(progress.behind)

    async def _pull_page(self, peer: str, progress: PeerProgress) -> None:
        request = wire.ListLog(network=self._ingest.network, after=progress.cursor)
        progress.asked_at = asked_at = time.monotonic()
        try:
            page = wire.expect(wire.LogPage, await self._transport.request(peer, wire.write_message(request)))
        finally:
            progress.asked_at = None
        progress.note_answer(page, asked_at)
        if not progress.cursor.position or len(page.ids) >= MAX_BATCH_RECORDS:
            self.has_backlog.set()
        ids = self._lacking(page.ids)
        is_led_by_others = self._lead.lasts and peer not in self._given
        progress.is_giving_way = is_led_by_others and len(ids) >= MAX_BATCH_RECORDS
        if progress.is_giving_way:
            return
        unstored = await self._take(peer, progress, page, ids)
        # The saved cursor stays before whatever was left, so that a restart tries it again.
        if page.end != progress.cursor and not progress.unstored_count and not any(unstored):
            saved = page.end.hash + b"%d" % page.end.position
            await self._ingest.writer.write(lambda batch: schema.PEER_CURSORS.put(batch, peer, saved))
        progress.note(page, unstored)

    async def _take(self, peer: str, progress: PeerProgress, page: wire.LogPage, ids: list[str]) -> Unstored:
        """Fetches and stores these records of a page. Returns how many could not be stored."""
        unstored = Unstored()
        while ids:
            async with contextlib.AsyncExitStack() as turn:
                progress.is_giving_way = True
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_MAX_TURN_WAIT_S):
                        await turn.enter_async_context(self._turn)
                progress.is_giving_way = False
                if not (ids := self._lacking(ids)):
                    break
                replies = contextlib.aclosing(self._client.replies(peer, ids, _TURN_S))
                async for records in await turn.enter_async_context(replies):
                    progress.note_unread(page, len(ids))
                    unadmitted = await self._admit(peer, [record for record in records if record])
                    unstored = unstored.plus(unadmitted).plus(Unstored(stuck=records.count(None)))
                    ids = ids[len(records) :]
        return unstored

    async def _admit(self, peer: str, records: list[Record]) -> Unstored:
        for _ in range(_MAX_PASSES):
            outcomes = await self._ingest.submit(
                records, source=source_of(self._transport, peer), spent=partial(self._transport.charge, peer)
            )
            kept = [pair for pair in zip(records, outcomes, strict=True) if isinstance(pair[1], _NOT_YET)]
            for refusal in (one for one in outcomes if isinstance(one, Refuse)):
                self._refusals.note(peer, refusal.reason)
            has_gained = "stored" in outcomes
            if has_gained and peer in self._given:
                self._lead.extend(stored := outcomes.count("stored"))
                self._transport.grant_cpu(peer, stored * GRANTED_CPU_MS / 1000)
            for record, outcome in kept:
                if isinstance(record.body, Proposal) and isinstance(outcome, Wait) and outcome.missing:
                    has_gained |= await self._missing.complete(peer, record)
            if not (kept and has_gained):
                break
            records = [record for record, _ in kept]
        stuck = sum(isinstance(outcome, Wait) for _, outcome in kept)
        ballots = sum(isinstance(one.body, Ballot) and not isinstance(why, Wait) for one, why in kept)
        return Unstored(stuck, ballots, len(kept) - stuck - ballots)

    def _lacking(self, ids: list[str]) -> list[str]:
        with self._ingest.writer.local.read() as txn:
            return [record_id for record_id in ids if log.position_of(txn, record_id) is None]

    def _saved_cursor(self, peer: str) -> wire.Cursor:
        with self._ingest.writer.local.read() as txn:
            saved = schema.PEER_CURSORS.get(txn, peer)
        return wire.Cursor(position=int(saved[32:]), hash=saved[:32]) if saved else wire.Cursor()
