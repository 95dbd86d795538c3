"""The libp2p host. All of this runs under trio, in the thread that `link` keeps."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import libp2p
import trio
from libp2p.abc import INotifee
from libp2p.crypto import ed25519, x25519
from libp2p.custom_types import TProtocol
from libp2p.network.config import ConnectionConfig, RetryConfig
from libp2p.peer.id import ID
from libp2p.peer.peerinfo import info_from_p2p_addr
from libp2p.security.noise.transport import Transport as Noise
from libp2p.stream_muxer.yamux.yamux import Yamux
from libp2p.tools.anyio_service import background_trio_service
from multiaddr import Multiaddr

from node.p2p import fixes
from node.p2p.standing import Connection
from protocol.limits import MAX_FRAME_BYTES
from protocol.wire import SYNC_PROTOCOL

logger = logging.getLogger(__name__)

_MAX_REQUEST_BYTES = 64 * 1024
_REQUEST_TIMEOUT_S = 20
_DIAL_TIMEOUT_S = 10
_CLOSE_TIMEOUT_S = 1
# A peer that is in step asks every few seconds.
_IDLE_STREAM_TIMEOUT_S = 120
_LENGTH_BYTES = 4


@dataclass(frozen=True)
class Handlers:
    # Each is given the peer's id and its bytes. The first says whether to relay; the second gives the reply.
    gossip: Callable[[str, bytes], Awaitable[bool]]
    request: Callable[[str, bytes], Awaitable[bytes]]
    peers_changed: Callable[[dict[str, Connection]], None]


async def _read_exactly(stream: Any, size: int) -> bytes:
    parts = []
    while size:
        if not (part := await stream.read(size)):
            raise EOFError("the stream ended")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


async def _read_frame(stream: Any, max_bytes: int) -> bytes:
    size = int.from_bytes(await _read_exactly(stream, _LENGTH_BYTES))
    if size > max_bytes:
        raise ValueError(f"oversized: a frame of {size:,} bytes, and the limit is {max_bytes:,}")
    return await _read_exactly(stream, size)


async def _write_frame(stream: Any, frame: bytes) -> None:
    await stream.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)


class _Watcher(INotifee):
    def __init__(self, opened: Callable[[Any], None], closed: Callable[[], None]) -> None:
        self._opened = opened
        self._closed = closed

    async def connected(self, network: Any, conn: Any) -> None:
        self._opened(conn)

    async def disconnected(self, network: Any, conn: Any) -> None:
        self._closed()

    async def opened_stream(self, network: Any, stream: Any) -> None: ...
    async def closed_stream(self, network: Any, stream: Any) -> None: ...
    async def listen(self, network: Any, multiaddr: Any) -> None: ...
    async def listen_close(self, network: Any, multiaddr: Any) -> None: ...


class Host:
    def __init__(self, seed: bytes, topic: str, handlers: Handlers) -> None:
        fixes.apply()
        keys = ed25519.create_new_key_pair(seed)
        host: Any = libp2p.new_host(
            key_pair=keys,
            # The default list also accepts plaintext.
            sec_opt={
                TProtocol("/noise"): Noise(keys, noise_privkey=x25519.create_new_key_pair().private_key)
            },
            muxer_opt={TProtocol("/yamux/1.0.0"): Yamux},
            # No automatic dialling: `node.p2p.dialer` decides whom to call, and when to call again.
            connection_config=ConnectionConfig(min_connections=0, low_watermark=0),
        )
        self._host = host
        host.get_network().retry_config = RetryConfig(max_retries=0)
        self._router = fixes.Router(
            [TProtocol("/meshsub/1.1.0")],
            degree=6,
            degree_low=4,
            degree_high=12,
            heartbeat_interval=1,
            # The first drops all past ten messages a second; the second stretches the heartbeat to 30 s.
            spam_protection_enabled=False,
            adaptive_gossip_enabled=False,
            eclipse_protection_enabled=False,
        )
        self._pubsub = fixes.CheckedPubsub(self._host, self._router, topic, handlers.gossip)
        self._topic = topic
        self._handlers = handlers
        self._connections: dict[str, Connection] = {}
        self._streams: dict[str, Any] = {}
        self._locks: dict[str, trio.Lock] = {}
        fixes.guard_streams(self._host)
        fixes.stop_automatic_dialling(self._host)
        self._host.set_stream_handler(SYNC_PROTOCOL, self._answer)
        self._host.get_network().register_notifee(_Watcher(self._on_connection, self._report_peers))

    @contextlib.asynccontextmanager
    async def running(self, candidates: Sequence[str]) -> AsyncIterator[list[str]]:
        """Listens on the first address that is free, and gives the addresses with the peer id."""
        async with (
            self._host.run([]),
            background_trio_service(self._pubsub),
            background_trio_service(self._router),
            trio.open_nursery() as self._nursery,
        ):
            await self._pubsub.wait_until_ready()
            await self._pubsub.subscribe(self._topic)
            for candidate in candidates:
                if await self._host.get_network().listen(Multiaddr(candidate)):
                    break
            try:
                yield [str(address) for address in self._host.get_addrs()]
            finally:
                with trio.CancelScope(deadline=trio.current_time() + _CLOSE_TIMEOUT_S, shield=True):
                    for peer in self._peers():
                        await self.hang_up(peer)

    async def dial(self, address: str) -> None:
        peer = info_from_p2p_addr(Multiaddr(address))
        fixes.forget_failed_dial(self._host, peer.peer_id)
        with trio.fail_after(_DIAL_TIMEOUT_S):
            await self._host.connect(peer)
        self._report_peers()

    async def hang_up(self, peer: str) -> None:
        await fixes.hang_up(self._host, ID.from_base58(peer))
        self._report_peers()

    async def publish(self, message: bytes) -> None:
        await self._pubsub.publish(self._topic, message)

    async def subscribers(self) -> set[str]:
        """The peers with which gossip works."""
        return {
            str(peer) for peer in self._pubsub.peer_topics.get(self._topic, ()) if peer in self._pubsub.peers
        }

    async def request(self, peer: str, request: bytes) -> bytes:
        """One at a time over one stream for each peer, because a new stream costs five round trips."""
        async with self._locks.setdefault(peer, trio.Lock()):
            stream = self._streams.pop(peer, None)
            try:
                with trio.fail_after(_REQUEST_TIMEOUT_S):
                    if stream is None:
                        if peer not in self._peers():
                            raise ConnectionError("not connected")
                        stream = await self._host.new_stream(ID.from_base58(peer), [SYNC_PROTOCOL])
                    await _write_frame(stream, request)
                    reply = await _read_frame(stream, MAX_FRAME_BYTES)
            except trio.TooSlowError:
                # The connection may be dead with nobody having said so.
                await self.hang_up(peer)
                raise TimeoutError(f"no reply in {_REQUEST_TIMEOUT_S} s") from None
            except Exception:
                await _reset(stream)
                raise
            self._streams[peer] = stream
            return reply

    async def _answer(self, stream: Any) -> None:
        peer = str(stream.muxed_conn.peer_id)
        try:
            while True:
                with trio.fail_after(_IDLE_STREAM_TIMEOUT_S):
                    request = await _read_frame(stream, _MAX_REQUEST_BYTES)
                with trio.fail_after(_REQUEST_TIMEOUT_S):
                    await _write_frame(stream, await self._handlers.request(peer, request))
        except Exception as error:
            logger.debug("the sync stream of %s ended: %r", peer, error)
            await _reset(stream)

    def _on_connection(self, connection: Any) -> None:
        if fixes.replaces_a_dead_connection(self._host, connection):
            # Both go, and the next dial starts clean.
            self._nursery.start_soon(self.hang_up, str(connection.muxed_conn.peer_id))
        self._report_peers()

    def _peers(self) -> frozenset[str]:
        connections = self._host.get_network().connections
        return frozenset(
            str(peer) for peer, held in connections.items() if any(not one.is_closed for one in held)
        )

    def _report_peers(self) -> None:
        peers = self._peers()
        for gone in self._locks.keys() - peers:
            self._streams.pop(gone, None)
            if not self._locks[gone].locked():
                del self._locks[gone]
        self._connections = {peer: self._connections.get(peer) or self._describe(peer) for peer in peers}
        self._handlers.peers_changed(self._connections)

    def _describe(self, peer: str) -> Connection:
        muxed = self._host.get_network().get_connections(ID.from_base58(peer))[0].muxed_conn
        remote = muxed.get_remote_address()
        return Connection(remote and remote[0], not muxed.is_initiator, time.monotonic())


async def _reset(stream: Any) -> None:
    if stream is not None:
        with contextlib.suppress(Exception), trio.move_on_after(1):
            await stream.reset()
