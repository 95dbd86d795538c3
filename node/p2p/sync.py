"""Sync is for truth: pulls each peer's log from a cursor, and fetches the records that this node lacks."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field

from consensus.admission import Refuse, Wait
from node.ingest import Ingest
from node.p2p.link import Link, PeerError
from node.p2p.refusals import Refusals
from protocol import wire
from protocol.errors import Invalid
from protocol.identity import peer_id
from protocol.limits import MAX_BATCH_RECORDS
from protocol.record import Record, parse_as
from storage import log
from storage.errors import StoreError
from storage.room import Full

logger = logging.getLogger(__name__)

_POLL_S = 2.0
_MIN_GAP_S = 0.02
_FIRST_REVISIT_S = 60.0
_LAST_REVISIT_S = 6 * 3600.0
# Peers take turns, so that a record is fetched only once. A slow one holds up the rest this long.
_MAX_TURN_WAIT_S = 2.0
_ASK_TIMEOUT_S = 2.0
_MAX_ASKED_PEERS = 8


@dataclass
class Progress:
    cursor: wire.Cursor
    # How many lines of the peer's log are unread. None until it has answered.
    behind: int | None = None
    # Records that it listed and that could not be had or admitted. The saved cursor stays before them.
    passed_over: int = 0
    trouble: str | None = None
    prompted: asyncio.Event = field(default_factory=asyncio.Event)
    revisit_at: float = 0.0
    revisit_s: float = _FIRST_REVISIT_S


class Sync:
    def __init__(self, link: Link, ingest: Ingest, refusals: Refusals, pin: str, given: set[str]) -> None:
        self._link = link
        self._ingest = ingest
        self._refusals = refusals
        self._turn = asyncio.Lock()
        self._synced: set[str] = set()
        self.progress: dict[str, Progress] = {}

    def has_synced_with(self, did: str) -> bool:
        """Whether, since this node started, it has once held all of that node's log."""
        return peer_id(did) in self._synced

    def prompt(self, peer: str) -> None:
        if progress := self.progress.get(peer):
            progress.prompted.set()

    async def run(self) -> None:
        followers: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                for peer in followers.keys() - self._link.peers:
                    followers.pop(peer).cancel()
                    del self.progress[peer]
                for peer in self._link.peers - followers.keys():
                    self.progress[peer] = Progress(self._saved_cursor(peer))
                    followers[peer] = tasks.create_task(self._follow(peer, self.progress[peer]))
                await self._link.changed()

    async def fetch(self, record_id: str) -> bytes | None:
        """The last place that a read looks: the first intact copy that any peer gives."""

        async def ask(peer: str) -> bytes | None:
            with contextlib.suppress(PeerError, Invalid):
                raw = (await self._bodies(peer, [record_id]))[0]
                return raw and parse_as(record_id, raw).raw
            return None

        asking = [asyncio.create_task(ask(peer)) for peer in sorted(self._link.peers)[:_MAX_ASKED_PEERS]]
        try:
            for answer in asyncio.as_completed(asking, timeout=_ASK_TIMEOUT_S):
                with contextlib.suppress(TimeoutError):
                    if raw := await answer:
                        return raw
        finally:
            for task in asking:
                task.cancel()
        return None

    async def _follow(self, peer: str, progress: Progress) -> None:
        while True:
            progress.prompted.clear()
            try:
                if await self._pull_page(peer, progress):
                    continue
                progress.trouble = None
            except (PeerError, Invalid, StoreError) as error:
                if str(error) != progress.trouble and peer in self._link.peers:
                    logger.warning("cannot sync with %s: %r", peer, str(error))
                progress.trouble = str(error)
            await asyncio.sleep(_MIN_GAP_S)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(progress.prompted.wait(), _POLL_S)

    async def _pull_page(self, peer: str, progress: Progress) -> bool:
        """Says whether more is waiting."""
        if progress.passed_over and time.monotonic() >= progress.revisit_at:
            progress.cursor, progress.passed_over = self._saved_cursor(peer), 0
            # A node that is full would otherwise fetch all that it lacks once a minute.
            progress.revisit_s = min(2 * progress.revisit_s, _LAST_REVISIT_S)
        request = wire.ListLog(network=self._ingest.network, after=progress.cursor)
        page = wire.expect(wire.Page, await self._link.request(peer, wire.write_message(request)))
        progress.behind = max(0, page.length - page.end.position) + len(page.ids)
        if passed_over := await self._take(peer, page.ids):
            progress.passed_over += passed_over
            progress.revisit_at = time.monotonic() + progress.revisit_s
        if page.end != progress.cursor and not progress.passed_over:
            saved = page.end.hash + b"%d" % page.end.position
            await self._ingest.writer.write(lambda batch: batch.put("state", f"peer/{peer}", saved))
        has_moved = page.end != progress.cursor
        progress.cursor, progress.behind = page.end, max(0, page.length - page.end.position)
        if not progress.behind and not progress.passed_over:
            self._synced.add(peer)
            progress.revisit_s = _FIRST_REVISIT_S
        return has_moved and progress.behind > 0

    async def _take(self, peer: str, ids: list[str]) -> int:
        """Makes the listed records durable here. Returns how many had to be passed over."""
        passed_over = 0
        while ids := self._lacking(ids):
            async with contextlib.AsyncExitStack() as turn:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_MAX_TURN_WAIT_S):
                        await turn.enter_async_context(self._turn)
                if not (ids := self._lacking(ids)):
                    break
                bodies = (await self._bodies(peer, ids[:MAX_BATCH_RECORDS]))[: len(ids)]
                records = [self._checked(peer, *answer) for answer in zip(ids, bodies, strict=False)]
                outcomes = await self._ingest.submit([record for record in records if record])
            for outcome in outcomes:
                if isinstance(outcome, Refuse):
                    self._refusals.note(peer, outcome.reason)
            passed_over += records.count(None) + sum(isinstance(one, Wait | Full) for one in outcomes)
            ids = ids[len(bodies) :]
        return passed_over

    def _checked(self, peer: str, record_id: str, raw: bytes | None) -> Record | None:
        try:
            return None if raw is None else parse_as(record_id, raw)
        except Invalid as error:
            self._refusals.note(peer, str(error))
            return None

    async def _bodies(self, peer: str, ids: list[str]) -> list[bytes | None]:
        request = wire.write_message(wire.Fetch(network=self._ingest.network, ids=ids))
        return wire.expect(wire.Bodies, await self._link.request(peer, request)).records

    def _lacking(self, ids: list[str]) -> list[str]:
        with self._ingest.writer.local.snapshot() as snapshot:
            return [record_id for record_id in ids if log.position_of(snapshot, record_id) is None]

    def _saved_cursor(self, peer: str) -> wire.Cursor:
        with self._ingest.writer.local.snapshot() as snapshot:
            saved = snapshot.get("state", f"peer/{peer}")
        return wire.Cursor(position=int(saved[32:]), hash=saved[:32]) if saved else wire.Cursor()
