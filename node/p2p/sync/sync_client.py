"""Asks peers for records by their ids, and checks what they give."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from node.p2p.sync.refusals import Refusals
from node.p2p.transport.transport import PeerError, Transport
from protocol import wire
from protocol.data import Data
from protocol.errors import Invalid
from protocol.limits import MAX_BATCH_RECORDS
from protocol.record import Record, parse, parse_as

_ANY_PEER_TIMEOUT_S = 2.0
_MAX_ASKED_PEERS = 8


class SyncClient:
    def __init__(self, transport: Transport, network: str, refusals: Refusals) -> None:
        self._transport = transport
        self._network = network
        self._refusals = refusals
        # The peers for whose bytes `replies` is waiting.
        self.awaited: set[str] = set()

    async def records(self, peer: str, ids: Sequence[str]) -> list[Record | None]:
        """As many of the first ids as fit in one reply, and at least one. None where it has no good copy."""
        return await self._checked_all(peer, ids, _bodies(await self._ask(peer, ids)))

    async def chunks(self, peer: str, hashes: Sequence[str]) -> list[Record | None]:
        """As `records`, for chunks that are named by their hashes."""
        request = wire.FetchChunks(network=self._network, hashes=list(hashes[:MAX_BATCH_RECORDS]))
        bodies = _bodies(await self._transport.request(peer, wire.write_message(request)))
        return await self._transport.paced(peer, map(partial(self._checked_chunk, peer), hashes, bodies))

    async def holdings(self, peer: str, ids: Sequence[str]) -> list[wire.Holding]:
        """What the peer says that it holds, of one or more of the first ids."""
        request = wire.Confirm(network=self._network, ids=list(ids[:MAX_BATCH_RECORDS]))
        reply = await self._transport.request(peer, wire.write_message(request))
        return wire.expect(wire.Holdings, reply).holdings[: len(request.ids)]

    async def replies(
        self, peer: str, ids: Sequence[str], for_s: float
    ) -> AsyncGenerator[list[Record | None], None]:
        """As `records`, until all are answered or `for_s` is over.

        While the caller commits one reply, the next is checked, and the one after that is on its way.
        """
        until = time.monotonic() + for_s
        asking = asyncio.create_task(self._ask(peer, ids))

        async def check_next() -> list[Record | None]:
            nonlocal ids, asking
            self.awaited.add(peer)
            bodies = _bodies(await asking)
            self.awaited.discard(peer)
            answered = ids[: len(bodies)]
            ids = ids[len(bodies) :] if time.monotonic() < until else []
            if ids:
                asking = asyncio.create_task(self._ask(peer, ids))
            # So that the request leaves now, and the caller's commit begins.
            await asyncio.sleep(0)
            return await self._checked_all(peer, answered, bodies)

        checking = asyncio.create_task(self._transport.charged(peer, check_next))
        try:
            while True:
                records = await checking
                if not ids:
                    break
                checking = asyncio.create_task(self._transport.charged(peer, check_next))
                yield records
            yield records
        finally:
            asking.cancel()
            checking.cancel()
            self.awaited.discard(peer)

    async def from_any_peer(self, record_id: str) -> bytes | None:
        """The first intact copy that any peer gives. A read asks for this after every tier has failed."""

        async def ask(peer: str) -> Record | None:
            with contextlib.suppress(PeerError, Invalid):
                return (await self.records(peer, [record_id]))[0]
            return None

        requests = [
            asyncio.create_task(ask(peer)) for peer in sorted(self._transport.peers)[:_MAX_ASKED_PEERS]
        ]
        try:
            for answer in asyncio.as_completed(requests, timeout=_ANY_PEER_TIMEOUT_S):
                with contextlib.suppress(TimeoutError):
                    if record := await answer:
                        return record.raw
        finally:
            for task in requests:
                task.cancel()
        return None

    async def _ask(self, peer: str, ids: Sequence[str]) -> bytes:
        request = wire.Fetch(network=self._network, ids=list(ids[:MAX_BATCH_RECORDS]))
        return await self._transport.request(peer, wire.write_message(request))

    async def _checked_all(
        self, peer: str, ids: Sequence[str], bodies: list[bytes | None]
    ) -> list[Record | None]:
        return await self._transport.paced(peer, map(partial(self._checked, peer), ids, bodies))

    def _checked(self, peer: str, record_id: str, raw: bytes | None) -> Record | None:
        try:
            return None if raw is None else parse_as(record_id, raw)
        except Invalid as error:
            self._refusals.note(peer, str(error))
            return None

    def _checked_chunk(self, peer: str, sha256: str, raw: bytes | None) -> Record | None:
        try:
            if (record := None if raw is None else parse(raw)) and record.body_as(Data).sha256 != sha256:
                raise Invalid(f"{record.id} does not hold the chunk {sha256}")
        except Invalid as error:
            self._refusals.note(peer, str(error))
            return None
        return record


def _bodies(reply: bytes) -> list[bytes | None]:
    return wire.expect(wire.Bodies, reply).records
