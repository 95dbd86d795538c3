"""Requests over a relay that limits its circuits: the reply comes in parts, each of which fits.

The answering end keeps the whole reply for a while, so the asking end goes on from where it was on the next
circuit. One record can be larger than a circuit, so asking for fewer records would not do.
"""

import contextlib
import struct
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from weakref import WeakValueDictionary

import trio
from cachetools import TTLCache

from node.p2p.transport import requests
from node.p2p.transport.circuit import Circuit
from node.p2p.transport.connection import Connection
from node.p2p.transport.frames import ProtocolViolation
from node.p2p.transport.muxer import Stream
from node.p2p.transport.swarm import Swarm
from protocol.limits import MAX_FRAME_BYTES

PROTOCOL = "/clawnode/sync-parts/1"
# How many of one peer's requests can be under way, so that a short reply need not wait for a long one.
SLOTS = 4
MAX_KEPT_BYTES = 32 * 2**20
KEPT_S = 60
REPLY_DEADLINE_S = 600

_MIN_PART_BYTES = 2 * 1024
_MAX_PART_BYTES = 256 * 1024
_MAX_FRUITLESS_CIRCUITS = 3
_ENDING_S = 1.0
# A slot, the offset, and the most bytes to send. At offset 0 the request follows.
_ASKING = struct.Struct(">BII")
# The length of the whole reply, or 0 if it is no longer kept. The part follows.
_GIVING = struct.Struct(">I")


class PartsServer:
    def __init__(self, reply_to: Callable[[str, bytes], Awaitable[bytes]]) -> None:
        self._reply_to = reply_to
        self._kept = TTLCache[tuple[str, int], bytes](MAX_KEPT_BYTES, KEPT_S, trio.current_time, len)

    async def answer(self, connection: Connection, stream: Stream) -> None:
        """Only a relayed peer may have this node keep a reply."""
        if connection.circuit:
            await requests.answer(partial(self._part, connection.circuit), connection, stream)

    async def _part(self, circuit: Circuit, peer: str, asked: bytes) -> bytes:
        if len(asked) < _ASKING.size or asked[0] >= SLOTS:
            raise ProtocolViolation("malformed: not a request for a part")
        slot, offset, most = _ASKING.unpack_from(asked)
        if offset:
            reply = self._kept.get((peer, slot), b"")
        else:
            reply = await self._reply_to(peer, asked[_ASKING.size :])
        size = int(min(most, max(circuit.room_bytes, _MIN_PART_BYTES)))
        # The last part of a long reply may be cut off too, and be asked for again.
        if reply and (offset or len(reply) > size):
            self._kept[peer, slot] = reply
        return _GIVING.pack(len(reply)) + reply[offset : offset + size]


class _Asker:
    """The requests to one peer, which outlive its circuits."""

    def __init__(self) -> None:
        self.vacancies = trio.Semaphore(SLOTS)
        self.turn = trio.Lock()
        self._free = list(range(SLOTS))

    @contextlib.contextmanager
    def slot(self) -> Iterator[int]:
        slot = self._free.pop()
        try:
            yield slot
        finally:
            self._free.append(slot)


class PartsClient:
    def __init__(self, swarm: Swarm, ask: Callable[[Connection, str, bytes], Awaitable[bytes]]) -> None:
        """`ask` makes one request of a protocol on a connection."""
        self._swarm = swarm
        self._ask = ask
        self._askers = WeakValueDictionary[str, _Asker]()

    async def request(self, peer: str, request: bytes) -> bytes | None:
        """Gives None if the connection is no longer a limited one."""
        asker = self._askers.setdefault(peer, _Asker())
        if asker.vacancies.statistics().tasks_waiting >= requests.MAX_WAITING_REQUESTS:
            raise ConnectionError("too many requests are waiting for this peer")
        with trio.move_on_after(REPLY_DEADLINE_S):
            async with asker.vacancies:
                with asker.slot() as slot:
                    return await self._whole(asker, peer, slot, request)
        raise TimeoutError(f"no whole reply through the relay in {REPLY_DEADLINE_S} s")

    async def _whole(self, asker: _Asker, peer: str, slot: int, request: bytes) -> bytes | None:
        reply, total = bytearray(), None
        while total is None or len(reply) < total:
            # It keeps its turn when a circuit ends, or the others could use up each new one before it.
            async with asker.turn:
                for _ in range(_MAX_FRUITLESS_CIRCUITS + 1):
                    connection = await self._swarm.live_connection_to(peer)
                    if not (connection.circuit and connection.circuit.is_limited):
                        return None
                    given = await self._part(connection, connection.circuit, slot, len(reply), request)
                    if given is not None:
                        break
                else:
                    raise ConnectionError("the relay ends each circuit before anything has passed")
            length, part = int.from_bytes(given[: _GIVING.size]), given[_GIVING.size :]
            if (
                not part
                or total not in (None, length)
                or not len(reply) + len(part) <= length <= MAX_FRAME_BYTES
            ):
                raise ConnectionError("the peer no longer has the rest of its reply")
            reply += part
            total = length
        return bytes(reply)

    async def _part(
        self, connection: Connection, circuit: Circuit, slot: int, offset: int, request: bytes
    ) -> bytes | None:
        """Gives None if the circuit has ended instead."""
        sent = b"" if offset else request
        if (room := min(circuit.room_bytes - len(sent) / 2, _MAX_PART_BYTES)) < _MIN_PART_BYTES:
            if not circuit.has_used(1 / 3):
                raise ConnectionError("the relay's limit on data is too small for the request")
            with trio.move_on_at(circuit.renewable_at):
                await connection.ended.wait()
            connection.close()
            return None
        try:
            return await self._ask(connection, PROTOCOL, _ASKING.pack(slot, offset, int(room)) + sent)
        except Exception:
            # A stream ends a moment before its connection does.
            with trio.move_on_after(_ENDING_S):
                await connection.ended.wait()
            if not connection.ended.is_set():
                raise
        return None
