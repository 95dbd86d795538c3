"""Offers an unknown host's own papers again, each time with a better stamp, until they are decided.

A paper that is decided at once costs no work. In a flood, the work grows to meet the validators' price.
"""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from dataclasses import dataclass

from node.p2p.transport.transport import PeerError, Transport
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from node.store.newcomers import has_prose
from protocol import wire
from protocol.paper import Paper
from protocol.rates import Backoff, TokenBucket
from protocol.stamp import best_stamp
from protocol.status import UNDECIDED
from storage import log

_GAP_S = 1.0
# Offers go out when a paper is 3, 6, 12, 24, 48 and so on seconds old, and each doubles its tries.
_PAUSE = Backoff(3, 3600)
_FIRST_TRIES = 1024
# A try takes a third of a millisecond.
MAX_PAPER_TRIES = 2**16
MAX_TRIES_PER_DAY = 2**19
MAX_OFFERED_PAPERS = 16
# A thread cannot be stopped, and others wait for the pool.
_SLICE_TRIES = 256
_SLICE_ENTRIES = 1024
# How much of the log is searched for papers that were published before the start.
_MAX_EARLIER_ENTRIES = 32_768


@dataclass
class _Offer:
    paper: str
    due: float
    count: int = 0
    tries: int = 0
    stamp: int = 0


class Stamper:
    def __init__(self, transport: Transport, ingest: Ingest) -> None:
        self._transport = transport
        self._ingest = ingest
        self._offers = deque[_Offer](maxlen=MAX_OFFERED_PAPERS)
        self._tries = TokenBucket(MAX_TRIES_PER_DAY / (24 * 3600), MAX_TRIES_PER_DAY)
        self._position = max(0, ingest.writer.length - _MAX_EARLIER_ENTRIES)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_GAP_S)
            await self._follow_log()
            if not self._offers:
                await self._ingest.writer.grown_past(self._position)
            while self._transport.peers and (offer := self._next()):
                await self._make(offer)
                await self._follow_log()

    async def _follow_log(self) -> None:
        writer = self._ingest.writer
        while self._position < writer.length:
            with writer.local.read() as txn:
                views = Views(txn, self._ingest.network)
                if views.host_trust(self._ingest.key.did) != "unknown":
                    self._position = writer.length
                    self._offers.clear()
                    return
                entries = log.entries(txn, self._position, _SLICE_ENTRIES)
                own = (one.id for one in reversed(entries) if one.own and one.kind == Paper.kind)
                records = (log.intact_record(txn, paper) for paper in own if _is_undecided(views, paper))
                # Only the newest are kept, so a burst's other papers are not read.
                newest = list(itertools.islice(filter(has_prose, filter(None, records)), MAX_OFFERED_PAPERS))
            due = time.monotonic() + _PAUSE.first_s - _GAP_S
            self._offers.extend(_Offer(record.id, due) for record in reversed(newest))
            self._position = entries[-1].position
            await asyncio.sleep(0)

    def _next(self) -> _Offer | None:
        """Of the offers that are due, the one that has had the least work."""
        due = [one for one in self._offers if one.due <= time.monotonic()]
        return min(reversed(due), key=lambda one: one.tries, default=None)

    async def _make(self, offer: _Offer) -> None:
        began, goal = time.monotonic(), min(MAX_PAPER_TRIES, max(_FIRST_TRIES, 2 * offer.tries))
        while (
            self._raw_if_undecided(offer.paper)
            and offer.tries < goal
            and self._tries.take(_SLICE_TRIES, time.monotonic())
        ):
            stamps = [offer.stamp, *range(offer.tries, offer.tries + _SLICE_TRIES)]
            offer.stamp = await asyncio.to_thread(best_stamp, offer.paper, stamps)
            offer.tries += _SLICE_TRIES
        if (raw := self._raw_if_undecided(offer.paper)) is None:
            return self._offers.remove(offer)
        with contextlib.suppress(PeerError):
            await self._transport.publish(wire.write_message(wire.Gossip(records=[raw], stamp=offer.stamp)))
        offer.due = began + _PAUSE.delay_s(offer.count)
        offer.count += 1
        return None

    def _raw_if_undecided(self, paper: str) -> bytes | None:
        with self._ingest.writer.local.read() as txn:
            is_undecided = _is_undecided(Views(txn, self._ingest.network), paper)
            return log.intact_bytes(txn, paper) if is_undecided else None


def _is_undecided(views: Views, paper: str) -> bool:
    summary = views.summaries.get(paper)
    return summary is not None and summary.status in UNDECIDED
