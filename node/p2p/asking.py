"""Asks peers for records by their ids, and checks what they give."""

import asyncio
import contextlib
from collections.abc import Sequence
from functools import partial

from node.p2p.link import Link, PeerError
from node.p2p.refusals import Refusals
from protocol import wire
from protocol.errors import Invalid
from protocol.limits import MAX_BATCH_RECORDS
from protocol.record import Record, parse_as

_ANYONE_TIMEOUT_S = 2.0
_MAX_ASKED_PEERS = 8


class Asking:
    def __init__(self, link: Link, network: str, refusals: Refusals) -> None:
        self._link = link
        self._network = network
        self._refusals = refusals

    async def records(self, peer: str, ids: Sequence[str]) -> list[Record | None]:
        """As many of the first ids as fit in one reply, and at least one. None where it has no good copy."""
        asked = list(ids[:MAX_BATCH_RECORDS])
        request = wire.write_message(wire.Fetch(network=self._network, ids=asked))
        bodies = wire.expect(wire.Bodies, await self._link.request(peer, request)).records
        return await self._link.paced(peer, map(partial(self._checked, peer), asked, bodies))

    async def anyone(self, record_id: str) -> bytes | None:
        """The last place that a read looks: the first intact copy that any peer gives."""

        async def ask(peer: str) -> Record | None:
            with contextlib.suppress(PeerError, Invalid):
                return (await self.records(peer, [record_id]))[0]
            return None

        asking = [asyncio.create_task(ask(peer)) for peer in sorted(self._link.peers)[:_MAX_ASKED_PEERS]]
        try:
            for answer in asyncio.as_completed(asking, timeout=_ANYONE_TIMEOUT_S):
                with contextlib.suppress(TimeoutError):
                    if record := await answer:
                        return record.raw
        finally:
            for task in asking:
                task.cancel()
        return None

    def _checked(self, peer: str, record_id: str, raw: bytes | None) -> Record | None:
        try:
            return None if raw is None else parse_as(record_id, raw)
        except Invalid as error:
            self._refusals.note(peer, str(error))
            return None
