"""Asks peers whether they hold a paper or an update, and remembers their answers.

That a peer has read this node's log past a record does not show that it kept the record. So each peer is
asked about this node's own latest work until it confirms it, and about any subject that someone looks at.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from node.base.clock import now_ms
from node.p2p.sync.own_work import HELD, Answer, OwnWork
from node.p2p.sync.progress import PeerProgress
from node.p2p.sync.sync_client import SyncClient
from node.p2p.transport.transport import PeerError, Transport
from node.store.indexes.missing_chunks import chunks_of
from node.store.ingest import Ingest
from protocol import wire
from protocol.errors import Invalid
from protocol.limits import MAX_PAPER_FILES_BYTES
from protocol.rates import Backoff, TokenBucket
from protocol.status import UNDECIDED
from protocol.text import counted
from storage import log, schema

# Of the peers that are no longer connected, for each subject.
MAX_ABSENT_HOLDERS = 8
STRANGERS_VIEWS_PER_S = 1
# A peer of release 0.1.0 can confirm a record only by sending it. All such peers share this rate.
FETCHED_BYTES_PER_S = 64 * 1024

_MAX_VIEWED_SUBJECTS = 256
_MAX_VIEWS_IN_FLIGHT = 4
_STRANGERS_BURST_VIEWS = 20
_FRESH_MS = 2000
_ROUNDS = Backoff(1, 15)
# How often a peer is asked again about what it has confirmed, besides at each new connection.
_RECHECK_S = 3600
_MAX_REFETCHED_SUBJECTS = 16
_GAP_S = 0.5
_MAX_NAMED_PEERS = 3


class PassedOver(NamedTuple):
    message: str
    remedy: str


@dataclass
class _Link:
    """The asking of one connected peer."""

    rounds: asyncio.Task[None] | None = None
    has_new_work: asyncio.Event = field(default_factory=asyncio.Event)
    views: dict[str, asyncio.Task[bool]] = field(default_factory=dict)
    has_answered: bool = False


class Confirmations:
    def __init__(
        self,
        transport: Transport,
        ingest: Ingest,
        client: SyncClient,
        progress: Mapping[str, PeerProgress],
        read_by: MutableMapping[str, int],
        validators: Callable[[], frozenset[str]],
    ) -> None:
        """`read_by` is how far each peer has read this node's log. `validators` gives peer ids."""
        self._transport = transport
        self._ingest = ingest
        self._client = client
        self._progress = progress
        self._read_by = read_by
        self._validators = validators
        self._links: dict[str, _Link] = {}
        self._own = OwnWork(ingest, self._adopt)
        self._viewed = LRUCache[str, dict[str, Answer]](_MAX_VIEWED_SUBJECTS)
        self._strangers_views = TokenBucket(STRANGERS_VIEWS_PER_S, _STRANGERS_BURST_VIEWS)
        self._fetched_bytes = TokenBucket(FETCHED_BYTES_PER_S, 2 * MAX_PAPER_FILES_BYTES)

    @property
    def connected(self) -> frozenset[str]:
        return self._transport.peers

    @property
    def is_copied(self) -> bool:
        """Whether the charter, and each of this node's latest papers and updates, is confirmed by a peer."""
        return self._own.is_copied(self.connected)

    def lacks(self, peer: str) -> int | None:
        """How many of this node's records a peer has not read, or not confirmed. None until it answers."""
        if not (link := self._links.get(peer)) or not link.has_answered or peer not in self._read_by:
            return None
        read = self._read_by[peer]
        unconfirmed = sum(self._own.subjects[one].position <= read for one in self._unconfirmed(peer))
        return max(0, self._ingest.writer.length - read) + unconfirmed

    def answers(self, subject: str) -> Mapping[str, Answer]:
        """By peer id. Of a peer that has left, only a confirmation is kept."""
        own = self._own.subjects.get(subject)
        known = own.answers if own else self._viewed.get(subject, {})
        return {peer: one for peer, one in known.items() if one.holds or peer in self.connected}

    def why_passed_over(self, peer: str, subject: str) -> str | None:
        """Tells the author of this node's own subject that a peer has passed it over, and what to do."""
        answer = self._own.subjects[subject].answers.get(peer) if subject in self._own.subjects else None
        if answer and answer.is_passed_over:
            return self.explain(answer, self._ingest.key.did)
        return None

    def explain(self, answer: Answer, host: str) -> str:
        what = "its files were" if answer.holding.record else "it was"
        cause = {
            "allowance": "the allowance for its host is used up",
            "disk": "that node has no room on its disk",
            None: "an allowance is used up, the disk is full, or it is blocked",
        }[answer.holding.cause]
        return f"{what} passed over there: {cause}. {self._remedy(answer.holding.cause, host)}"

    def passed_over(self) -> PassedOver | None:
        """This node's undecided work that a validator has passed over, or any peer if none has taken it."""
        validators, peers, subjects = self._validators(), dict[str, Answer](), []
        with self._ingest.views() as views:
            for subject, own in self._own.subjects.items():
                found = {peer: one for peer, one in own.answers.items() if one.is_passed_over}
                if found and any(one.holds for one in own.answers.values()):
                    found = {peer: one for peer, one in found.items() if peer in validators}
                if found and (summary := views.summaries.get(subject)) and summary.status in UNDECIDED:
                    peers |= found
                    subjects.append(subject)
        if not subjects:
            return None
        named = sorted(peers)[:_MAX_NAMED_PEERS]
        more = f" and {len(peers) - len(named)} more" if len(peers) > len(named) else ""
        work = counted(len(subjects), "paper or update", "papers or updates")
        return PassedOver(
            f"{', '.join(named)}{more} passed over {work} of this node, the latest being {subjects[-1]}",
            self._remedy(peers[named[0]].holding.cause, self._ingest.key.did),
        )

    def _remedy(self, cause: wire.NoRoom | None, host: str) -> str:
        if cause == "disk":
            return "Ask that node's operator to make room. It then fetches the work by itself"
        with self._ingest.views() as views:
            if views.founded and views.host_trust(host) == "trusted":
                return "That node tries again as the allowance refills, and its operator can raise it"
        return f"Wait for that node to try again, or ask a validator to run `clawnode vouch {host}`"

    async def refresh(self, subject: str, *, is_strangers: bool) -> None:
        """Asks each peer that has not just answered. If it is cancelled, the answers are still kept."""
        answers, stale_ms = self.answers(subject), now_ms() - _FRESH_MS
        links = {
            peer: link
            for peer, link in self._links.items()
            if (peer not in answers or answers[peer].time_ms < stale_ms)
            and subject not in link.views
            and len(link.views) < _MAX_VIEWS_IN_FLIGHT
        }
        if not links or (is_strangers and not self._strangers_views.take(1, time.monotonic())):
            return
        for peer, link in links.items():
            link.views[subject] = task = asyncio.create_task(self._ask(peer, [subject]))
            task.add_done_callback(partial(lambda views, _: views.pop(subject), link.views))
        await asyncio.wait([link.views[subject] for link in links.values()])

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._own.follow_log())
                tasks.create_task(self._own.keep_saved())
                while True:
                    for peer in self._links.keys() - self.connected:
                        self._part_from(peer)
                    for peer in self.connected - self._links.keys():
                        self._links[peer] = link = _Link()
                        link.rounds = tasks.create_task(self._keep_asking(peer, link))
                    await self._transport.changed()
        finally:
            for peer in list(self._links):
                self._part_from(peer)

    def _part_from(self, peer: str) -> None:
        link, validators = self._links.pop(peer), self._validators()
        for task in filter(None, (link.rounds, *link.views.values())):
            task.cancel()
        self._read_by.pop(peer, None)
        for answers in (*(own.answers for own in self._own.subjects.values()), *self._viewed.values()):
            if peer in answers and not answers[peer].holds:
                del answers[peer]
            absent = answers.keys() - self._links.keys()
            while len(absent) > MAX_ABSENT_HOLDERS:
                _, _, least = min((one in validators, answers[one].time_ms, one) for one in absent)
                absent.remove(least)
                del answers[least]

    async def _keep_asking(self, peer: str, link: _Link) -> None:
        while (protocol := self._protocol_of(peer)) is None:
            await asyncio.sleep(_GAP_S)
        recheck_at, tries = 0.0, 0
        while True:
            link.has_new_work.clear()
            subjects = self._unconfirmed(peer)
            if is_recheck := recheck_at <= time.monotonic():
                latest = list(self._own.subjects)[-_MAX_REFETCHED_SUBJECTS if protocol == 1 else 0 :]
                subjects = list(dict.fromkeys([*subjects, *latest]))
            if await self._ask(peer, subjects[::-1]) and is_recheck:
                link.has_answered, recheck_at = True, time.monotonic() + _RECHECK_S
            is_done = link.has_answered and not self._unconfirmed(peer)
            try:
                await asyncio.wait_for(
                    link.has_new_work.wait(), _RECHECK_S if is_done else _ROUNDS.delay_s(tries)
                )
            except TimeoutError:
                tries += 1
            else:
                tries = 0
                await asyncio.sleep(_ROUNDS.first_s)

    def _unconfirmed(self, peer: str) -> list[str]:
        return [
            subject
            for subject, own in self._own.subjects.items()
            if peer not in own.answers or not own.answers[peer].holds
        ]

    def _protocol_of(self, peer: str) -> int | None:
        return self._progress[peer].protocol if peer in self._progress else None

    async def _ask(self, peer: str, subjects: Sequence[str]) -> bool:
        """Returns whether the peer answered for all of them."""
        with contextlib.suppress(PeerError, Invalid):
            while subjects and (protocol := self._protocol_of(peer)):
                # Taken first, as the peer may read on and store the record while its answer is on its way.
                read = self._read_by.get(peer, 0)
                if protocol == 1:
                    holdings = [await self._transport.charged(peer, partial(self._fetch, peer, subjects[0]))]
                else:
                    holdings = await self._client.holdings(peer, subjects)
                with self._ingest.writer.local.read() as txn:
                    for subject, holding in zip(subjects, holdings, strict=False):
                        was_offered = 0 < (log.position_of(txn, subject) or 0) <= read
                        kept = HELD if holding == HELD else holding
                        self._note(peer, subject, Answer(kept, now_ms(), was_offered))
                subjects = subjects[len(holdings) :]
        return not subjects

    async def _fetch(self, peer: str, subject: str) -> wire.Holding:
        """Has the peer send the record, and then its chunks unless it has sent them before."""
        earlier = self.answers(subject).get(peer)
        if not await self._sends_all(peer, [subject]):
            return wire.Holding()
        if earlier and earlier.holds:
            return HELD
        with self._ingest.writer.local.read() as txn:
            record = log.intact_record(txn, subject)
            ids = [schema.CHUNKS.get(txn, chunk) for chunk in chunks_of(record)] if record else [None]
        # The last chunk is the likeliest to have been passed over, so it goes first and alone.
        held = [one for one in ids[::-1] if one]
        is_whole = len(held) == len(ids) and await self._sends_all(peer, held[:1])
        return wire.Holding(record=True, files=is_whole and await self._sends_all(peer, held[1:]))

    async def _sends_all(self, peer: str, ids: list[str]) -> bool:
        while ids:
            while wait_s := self._fetched_bytes.wait(time.monotonic()):
                await asyncio.sleep(max(wait_s, _GAP_S))
            records = await self._client.records(peer, ids)
            self._fetched_bytes.charge(sum(len(one.raw) for one in records if one), time.monotonic())
            if not all(records):
                return False
            ids = ids[len(records) :]
        return True

    def _note(self, peer: str, subject: str, answer: Answer) -> None:
        if (own := self._own.subjects.get(subject)) is None:
            self._viewed.setdefault(subject, {})[peer] = answer
            return
        earlier = own.answers.get(peer) or Answer(wire.Holding(), 0, was_offered=False)
        own.answers[peer] = answer
        is_later = answer.time_ms // (1000 * _RECHECK_S) != earlier.time_ms // (1000 * _RECHECK_S)
        if earlier.holds != answer.holds or (answer.holds and is_later):
            self._own.save_soon(subject)
        if earlier.holds and not answer.holds and (link := self._links.get(peer)):
            link.has_new_work.set()

    def _adopt(self, subject: str) -> dict[str, Answer]:
        """Has the peers asked about new work of this node's, and gives the answers that are known already."""
        for link in self._links.values():
            link.has_new_work.set()
        return self._viewed.pop(subject, {})
