"""Dials and accepts connections, and keeps one for each peer.

It stands in for libp2p's swarm, which dials any address that a peer has claimed, remembers every peer that it
has met, and ends the whole host if one stream's handler fails.
"""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, cast
from weakref import WeakValueDictionary

import trio
from libp2p.crypto import x25519
from libp2p.crypto.keys import KeyPair, KeyType
from libp2p.crypto.serialization import key_type_to_public_key_deserializer
from libp2p.peer.id import ID
from libp2p.security.noise.exceptions import PeerIDMismatchesPubkey
from libp2p.security.noise.transport import Transport as Noise

from node.base.limits import PeerLimits
from node.p2p.transport import frames, tcp
from node.p2p.transport.budget import PeerBudgets, payer
from node.p2p.transport.circuit import Circuit
from node.p2p.transport.connection import Connection, StreamHandler
from node.p2p.transport.frames import Pipe
from node.p2p.transport.interface import Handlers, Traffic
from node.p2p.transport.session import Session

logger = logging.getLogger(__name__)

HANDSHAKE_TIMEOUT_S = 10.0
MAX_HANDSHAKES = 64
NEXT_CIRCUIT_S = 10.0

_NOISE = "/noise"
_YAMUX = "/yamux/1.0.0"
_CROSSED_DIALS_S = 2.0
_ACCEPT_RETRY_S = 0.1

# A node's key is Ed25519. libp2p reads an RSA key before it checks the size, and would test the primes of a
# huge private one for any peer, while every connection waited.
for _key_type in set(key_type_to_public_key_deserializer) - {KeyType.Ed25519.value}:
    del key_type_to_public_key_deserializer[_key_type]


class Swarm:
    def __init__(
        self, keys: KeyPair, limits: PeerLimits, traffic: Traffic, handlers: Handlers, nursery: trio.Nursery
    ) -> None:
        self.me = str(ID.from_pubkey(keys.public_key))
        self.budgets = PeerBudgets(limits)
        self.connections: dict[str, Connection] = {}
        # Limited circuits that have ended, while the next is awaited. Their peers still count as connected.
        self._cut: dict[str, Connection] = {}
        self.stream_handlers: dict[str, StreamHandler] = {}
        # Each is run for every connection, as long as that lasts.
        self.background_tasks: list[Callable[[Connection], Awaitable[None]]] = []
        self._noise = Noise(keys, noise_privkey=x25519.create_new_key_pair().private_key)
        self._limits = limits
        self._traffic = traffic
        self._handlers = handlers
        self._nursery = nursery
        # Where each unfinished handshake comes from, oldest first.
        self._handshakes: dict[trio.CancelScope, str] = {}
        self._dial_turns: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    async def accept_connections(self, listener: trio.SocketListener) -> None:
        payer.set(unauthenticated := self.budgets.unauthenticated)
        async with listener:
            while True:
                await unauthenticated.cpu_s.wait()
                try:
                    socket = self._metered(await listener.accept())
                except OSError as error:
                    logger.debug("a connection could not be accepted: %r", error)
                    await trio.sleep(_ACCEPT_RETRY_S)
                else:
                    self._nursery.start_soon(self.upgrade_inbound, socket, socket.ip)

    async def upgrade_inbound(self, pipe: Pipe, origin: str) -> Connection | None:
        """Secures and multiplexes an inbound connection. `origin` is its IP address, or its relay."""
        connection = None
        with trio.move_on_after(HANDSHAKE_TIMEOUT_S) as scope:
            self._track_handshake(scope, origin)
            try:
                await frames.agree(pipe, [_NOISE])
                session = Session(pipe, await self._noise.secure_inbound(cast(Any, pipe)))
                # Checked before the last step, so that the peer's dial fails; and after it, as others may
                # have connected.
                self._check_inbound(peer := str(session.peer_id))
                await frames.agree(session, [_YAMUX])
                self._check_inbound(peer)
                connection = self._connect(pipe, session)
            except Exception as error:
                logger.debug("a connection from %s failed: %.300r", origin, error)
            finally:
                self._handshakes.pop(scope, None)
                if connection is None:
                    pipe.reset()
        return connection

    async def dial(self, peer: str, open_pipe: Callable[[], Awaitable[Pipe]]) -> Connection:
        """Gives the connection that the peer has, unless that is limited and this dial finds a better way."""
        self._check_allowed(peer)
        if (old := self.connections.get(peer)) and not old.info.is_limited:
            return old
        with trio.move_on_after(HANDSHAKE_TIMEOUT_S):
            pipe, connection = await open_pipe(), None
            try:
                session = await self._secure(pipe, peer) if self._would_gain(peer, pipe) else None
                # Of two dials that both succeeded, each side might keep a different one.
                async with self._dial_turns.setdefault(peer, trio.Lock()):
                    if session and self._would_gain(peer, pipe):
                        await frames.propose(session, _YAMUX)
                        connection = self._connect(pipe, session)
            except Exception:
                # The peer may have kept its own dial, made at the same moment.
                if self._would_gain(peer, pipe):
                    raise
            finally:
                if connection is None:
                    pipe.reset()
            return self.connection_to(peer)
        raise TimeoutError(f"no connection in {HANDSHAKE_TIMEOUT_S:.0f} s")

    def _would_gain(self, peer: str, pipe: Pipe) -> bool:
        old, is_limited = self.connections.get(peer), isinstance(pipe, Circuit) and pipe.is_limited
        return old is None or (old.info.is_limited and not is_limited)

    async def dial_directly(self, address: str) -> Connection:
        endpoint, _, peer = address.rpartition("/p2p/")

        async def open_pipe() -> Pipe:
            socket = self._metered(await tcp.connect(endpoint))
            socket.budget = self.budgets.of(peer)
            return socket

        return await self.dial(peer, open_pipe)

    async def verify_address(self, address: str) -> None:
        """Has a peer prove that it is at an address. It stops short of what would replace a connection."""
        endpoint, _, peer = address.rpartition("/p2p/")
        with trio.move_on_after(HANDSHAKE_TIMEOUT_S):
            socket = self._metered(await tcp.connect(endpoint))
            try:
                await self._secure(socket, peer)
                return
            finally:
                socket.reset()
        raise TimeoutError(f"no connection in {HANDSHAKE_TIMEOUT_S:.0f} s")

    async def _secure(self, pipe: Pipe, peer: str) -> Session:
        await frames.propose(pipe, _NOISE)
        try:
            return Session(pipe, await self._noise.secure_outbound(cast(Any, pipe), ID.from_base58(peer)))
        except PeerIDMismatchesPubkey:
            raise ConnectionError("another node answers there") from None

    def connection_to(self, peer: str) -> Connection:
        if peer not in self.connections:
            raise ConnectionError("not connected")
        return self.connections[peer]

    async def live_connection_to(self, peer: str) -> Connection:
        """Waits while a circuit is being replaced."""
        while (connection := self._latest(peer)) and connection.ended.is_set():
            await connection.retired.wait()
        return self.connection_to(peer)

    def _latest(self, peer: str) -> Connection | None:
        return self.connections.get(peer) or self._cut.get(peer)

    def disconnect(self, peer: str) -> None:
        if connection := self.connections.pop(peer, None) or self._cut.pop(peer, None):
            connection.close()
            connection.retired.set()
            self._report()

    def _metered(self, stream: trio.SocketStream) -> tcp.Socket:
        try:
            return tcp.Socket(stream, self.budgets.unauthenticated, self._traffic)
        except OSError:
            stream.socket.close()
            raise

    def _check_allowed(self, peer: str) -> None:
        if peer == self.me:
            raise ConnectionError("that is this node")
        if self._handlers.is_banned(peer):
            raise ConnectionError("the peer is timed out")

    def _check_inbound(self, peer: str) -> None:
        self._check_allowed(peer)
        if peer not in self.connections and len(self.connections) >= self._limits.max_connections:
            raise ConnectionError("too many connections")

    def _track_handshake(self, handshake: trio.CancelScope, origin: str) -> None:
        """At the limit, cancels the busiest origin's oldest handshake.

        Refusing new ones instead would let a few silent sockets shut everyone out.
        """
        self._handshakes[handshake] = origin
        if len(self._handshakes) > MAX_HANDSHAKES:
            ((busiest, _),) = Counter(self._handshakes.values()).most_common(1)
            oldest = next(scope for scope, one in self._handshakes.items() if one == busiest)
            del self._handshakes[oldest]
            oldest.cancel()

    def _connect(self, pipe: Pipe, session: Session) -> Connection | None:
        self._check_allowed(peer := str(session.peer_id))
        budget = self.budgets.of(peer)
        # A relayed connection's bytes are paid for on the connection that carries it.
        if isinstance(pipe, tcp.Socket):
            pipe.budget = budget
        connection = Connection(session, pipe, budget, self._handlers.violation)
        if old := self._latest(peer):
            if self._keeps_old(old, connection):
                return None
            old.close()
            old.retired.set()
            self._cut.pop(peer, None)
            if replace(connection.info, since=old.info.since) == old.info and old.info.is_limited:
                # To the rest of the node, one circuit after another is one connection.
                connection.info = old.info
        self.connections[peer] = connection
        self._nursery.start_soon(self._run_connection, connection, pipe)
        self._report()
        return connection

    def _keeps_old(self, old: Connection, new: Connection) -> bool:
        """A peer that lost power dials again while its old connection looks alive, so the new one wins.

        But if each side dialled the other at the same moment, both keep the dial that the lower id made,
        unless only one of the two is limited.
        """
        have_crossed = (
            old.info.inbound != new.info.inbound and new.info.since - old.info.since < _CROSSED_DIALS_S
        )
        if not have_crossed or old.ended.is_set():
            return False
        if old.info.is_limited != new.info.is_limited:
            return new.info.is_limited
        return old.info.inbound == (old.peer < self.me)

    async def _run_connection(self, connection: Connection, pipe: Pipe) -> None:
        try:
            await connection.run(self.stream_handlers, self.background_tasks, self._traffic)
        finally:
            pipe.reset()
        circuit = connection.circuit
        if self.connections.get(connection.peer) is connection and circuit and circuit.may_be_cut:
            self._cut[connection.peer] = self.connections.pop(connection.peer)
            with trio.move_on_after(NEXT_CIRCUIT_S):
                await self._renew(connection, circuit)
        if self._latest(connection.peer) is connection:
            self.disconnect(connection.peer)

    async def _renew(self, old: Connection, circuit: Circuit) -> None:
        if circuit.reopen is None:
            return await old.retired.wait()
        await trio.sleep_until(circuit.renewable_at)
        try:
            if not old.retired.is_set():
                await self.dial(old.peer, circuit.reopen)
        except Exception as error:
            logger.debug("no further circuit to %s: %.300r", old.peer, error)

    def _report(self) -> None:
        self._handlers.peers_changed({peer: one.info for peer, one in (self._cut | self.connections).items()})
