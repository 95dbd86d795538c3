"""One live connection to a peer. Whatever it starts ends with it, and no failure in it spreads beyond it."""

import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import trio

from node.p2p.transport import frames
from node.p2p.transport.budget import PeerBudget, payer
from node.p2p.transport.circuit import Circuit
from node.p2p.transport.frames import Pipe, ProtocolViolation
from node.p2p.transport.interface import ConnectionInfo, Traffic
from node.p2p.transport.muxer import Muxer, Stream
from node.p2p.transport.session import Session
from node.p2p.transport.tcp import Socket

logger = logging.getLogger(__name__)

MAX_INBOUND_STREAMS = 16


@dataclass(frozen=True)
class StreamHandler:
    """The handler of one protocol's inbound streams."""

    answer: Callable[["Connection", Stream], Awaitable[None]]
    # If not, a peer's new stream takes the place of its last.
    is_concurrent: bool = False


class Connection:
    def __init__(
        self,
        session: Session,
        pipe: Pipe | None,
        budget: PeerBudget,
        on_violation: Callable[[str, str], None],
    ) -> None:
        self.socket = pipe if isinstance(pipe, Socket) else None
        self.circuit = pipe if isinstance(pipe, Circuit) else None
        ip, is_limited = (
            self.socket.ip if self.socket else None,
            bool(self.circuit and self.circuit.is_limited),
        )
        self.peer_id = session.peer_id
        self.peer = str(self.peer_id)
        self.info = ConnectionInfo(ip, not session.is_initiator, time.monotonic(), is_limited)
        self.budget = budget
        self.ended = trio.Event()
        # Set once another has taken its place, or the peer counts as gone.
        self.retired = trio.Event()
        self._on_violation = on_violation
        self._muxer = Muxer(session, budget)
        self._scope = trio.CancelScope(deadline=self.circuit.closes_at if self.circuit else math.inf)
        self._inbound: set[Stream] = set()
        self._latest: dict[str, Stream] = {}

    async def run(
        self,
        stream_handlers: Mapping[str, StreamHandler],
        background_tasks: list[Callable[["Connection"], Awaitable[None]]],
        traffic: Traffic,
    ) -> None:
        payer.set(self.budget)
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._accept_streams, stream_handlers, traffic)
                    for task in background_tasks:
                        nursery.start_soon(task, self)
                    await self._muxer.run()
                    self.close()
        except* Exception as error:
            logger.debug("the connection to %s failed: %.300r", self.peer, error)
        finally:
            self.close()

    def close(self) -> None:
        self._scope.cancel()
        self.ended.set()

    def report_violation(self, violation: ProtocolViolation) -> None:
        self._on_violation(self.peer, str(violation))

    async def open(self, protocol: str) -> Stream:
        stream = await self._muxer.open()
        try:
            await frames.propose(stream, protocol)
        except BaseException:
            stream.reset()
            raise
        return stream

    async def _accept_streams(self, stream_handlers: Mapping[str, StreamHandler], traffic: Traffic) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                stream = await self._muxer.accept()
                if len(self._inbound) < MAX_INBOUND_STREAMS:
                    self._inbound.add(stream)
                    nursery.start_soon(self._answer, stream, stream_handlers)
                else:
                    traffic.dropped += 1
                    stream.reset()

    async def _answer(self, stream: Stream, stream_handlers: Mapping[str, StreamHandler]) -> None:
        try:
            with stream:
                protocol = await frames.agree(stream, stream_handlers)
                if not stream_handlers[protocol].is_concurrent:
                    if protocol in self._latest:
                        self._latest[protocol].reset()
                    self._latest[protocol] = stream
                await stream_handlers[protocol].answer(self, stream)
        except ProtocolViolation as violation:
            self.report_violation(violation)
            self.close()
        except Exception as error:
            logger.debug("a stream of %s ended: %.300r", self.peer, error)
        finally:
            self._inbound.remove(stream)
