"""The asyncio face of libp2p. It keeps the host's thread alive, and imports libp2p only in that thread."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

from node.base import tuning
from node.base.limits import PeerLimits
from node.p2p.transport.bans import Ban, Bans
from node.p2p.transport.cpu_time import measure_cpu
from node.p2p.transport.interface import ConnectionInfo, Handlers, HostConfig, Traffic
from node.p2p.transport.log_rate_limit import LogRateLimit
from protocol.encoding import decode
from protocol.errors import Invalid
from protocol.rates import Backoff

if TYPE_CHECKING:
    from node.p2p.transport.bridge import Bridge
    from node.p2p.transport.host import Libp2pHost


logger = logging.getLogger(__name__)
logger.addFilter(LogRateLimit())
# It reports each refused connection and closed stream as an error. Ours say what matters.
logging.getLogger("libp2p").addHandler(logging.NullHandler())
logging.getLogger("libp2p").propagate = False

T = TypeVar("T")

_RESTART = Backoff(1, 60)
_STOP_TIMEOUT_S = 2.0
_SLICE_S = 0.02
MAX_GRANTED_CPU_S = 4


class PeerError(Exception):
    """A peer could not be reached, or did not answer."""


@cache
def _import_bridge() -> type["Bridge"]:
    """Imports libp2p, once. At a restart, `importing` would keep the dead host from being collected."""
    with tuning.importing():
        from node.p2p.transport.bridge import Bridge

    return Bridge


class Transport:
    """Dials, gossips and makes requests for the rest of the node, and knows which peers are connected."""

    def __init__(
        self,
        seed: bytes,
        topic: str,
        listen: Sequence[str],
        *,
        limits: PeerLimits | None = None,
        relay: bool = False,
        relays: Sequence[str] = (),
    ) -> None:
        """`listen` holds addresses to try in order, until one is free."""
        self._config = HostConfig(seed, topic, listen, limits or PeerLimits(), relay, relays)
        self._bridge: Bridge | None = None
        self._changed = asyncio.Event()
        self.first_attempt = asyncio.Event()
        self.addresses: list[str] = []
        self.peers: frozenset[str] = frozenset()
        self.connections: dict[str, ConnectionInfo] = {}
        # The circuit addresses at which this node can now be reached.
        self.relayed_addresses: list[str] = []
        self.restarts = 0
        self.traffic = Traffic()
        self._bans = Bans(self._config.limits)
        # Called for a protocol violation, with the peer and what was wrong.
        self.on_violation: Callable[[str, str], None] = self.strike
        # Gives those of this node's addresses that a peer may be told, for identify and for reservations.
        self.announced_to: Callable[[str], list[str]] = lambda _: []
        # Why others cannot connect to this node, if they cannot.
        self.error: str | None = "libp2p is starting"

    @property
    def bans(self) -> dict[str, Ban]:
        return self._bans.current()

    async def run(
        self,
        on_gossip: Callable[[str, bytes], Awaitable[bool]],
        on_request: Callable[[str, bytes], Awaitable[bytes]],
    ) -> None:
        loop = asyncio.get_running_loop()
        handlers = Handlers(
            gossip=lambda peer, message: self.charged(peer, partial(on_gossip, peer, message)),
            request=lambda peer, request: self.charged(
                peer, partial(self._answer, on_request, peer, request)
            ),
            addresses_for=self._addresses_for,
            peers_changed=self._set_peers,
            relayed_addresses_changed=self._set_relayed_addresses,
            violation=lambda peer, reason: self.on_violation(peer, reason),
            is_banned=self._bans.is_banned,
        )
        is_wanted = True

        def started(bridge: "Bridge", addresses: list[str]) -> None:
            if is_wanted:
                self._start(bridge, addresses)
            else:
                bridge.stop()

        def serve(ended: asyncio.Event) -> None:
            try:
                # The first HTTP answer does not wait for these imports.
                bridge = _import_bridge()(loop)
                bridge.run(self._config, handlers, self.traffic, partial(started, bridge))
            except BaseException:
                logger.exception("libp2p failed")
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set)

        restart_s = _RESTART.first_s
        while True:
            ended = asyncio.Event()
            threading.Thread(target=serve, args=(ended,), name="libp2p", daemon=True).start()
            try:
                await ended.wait()
            except asyncio.CancelledError:
                is_wanted = False
                await self._stop(ended)
                raise
            if self._bridge is not None:
                self._bridge.abandon_calls()
                restart_s = _RESTART.first_s
            self._bridge, self.addresses, self.error = None, [], "libp2p failed, and is starting again"
            self.restarts += 1
            self._set_relayed_addresses([])
            self._set_peers({})
            self.first_attempt.set()
            await asyncio.sleep(restart_s)
            # A host that cannot even start would fill the log.
            restart_s = _RESTART.after(restart_s)

    async def changed(self) -> None:
        """Returns when the host starts or stops, a peer comes or goes, or `relayed_addresses` changes."""
        await self._changed.wait()

    async def started(self) -> None:
        while self._bridge is None:
            await self.changed()

    async def dial(self, address: str) -> None:
        await self._call(lambda host: host.dial(address))

    async def verify_address(self, address: str) -> None:
        await self._call(lambda host: host.swarm.verify_address(address))

    async def disconnect(self, peer: str) -> None:
        await self._call(lambda host: host.disconnect(peer))

    async def publish(self, message: bytes) -> None:
        await self._call(lambda host: host.publish(message))

    async def subscribers(self) -> set[str]:
        return await self._call(lambda host: host.subscribers())

    async def request(self, peer: str, request: bytes) -> bytes:
        return await self._call(lambda host: host.request(peer, request))

    def strike(self, peer: str, reason: str) -> None:
        """Counts a protocol violation against a peer. After a few, it is banned."""
        if (length_s := self._bans.strike(peer, reason)) is None:
            return
        logger.warning("peer %s is timed out for %.0f s: %.200r", peer, length_s, reason)
        if self._bridge is not None:
            self._bridge.disconnect(peer)

    def charge(self, peer: str, cpu_s: float) -> None:
        """Counts CPU time spent on a peer's behalf against its cap."""
        if self._bridge is not None:
            self._bridge.charge(peer, cpu_s)

    def grant_cpu(self, peer: str, cpu_s: float) -> None:
        """Gives a peer CPU time beyond the default limits. A limit that the operator has set holds."""
        if self._bridge is not None and not self._config.limits.is_cpu_chosen:
            self._bridge.grant_cpu(peer, cpu_s, MAX_GRANTED_CPU_S)

    def slowing_limit(self, peer: str) -> str | None:
        """Names the limit of this node that is slowing what it reads from a peer, if one is."""
        return self._bridge.slowing_limit(peer) if self._bridge is not None else None

    async def charged(self, peer: str, work: Callable[[], Awaitable[T]]) -> T:
        """Does `work`, and charges the peer for the time that it takes on the event loop."""
        return await measure_cpu(work(), partial(self.charge, peer))

    async def paced(self, peer: str, work: Iterable[T]) -> list[T]:
        """Consumes a costly iterable in slices, within the peer's CPU limit. Call it inside `charged`."""
        done, began = [], time.thread_time()
        for one in work:
            done.append(one)
            if time.thread_time() - began > _SLICE_S:
                with contextlib.suppress(PeerError):
                    await self._call(lambda host: host.swarm.budgets.of(peer).cpu_s.wait())
                began = time.thread_time()
        return done

    async def _addresses_for(self, peer: str) -> list[str]:
        return await self.charged(peer, partial(self._announce, peer))

    async def _announce(self, peer: str) -> list[str]:
        return self.announced_to(peer)

    async def _answer(
        self, on_request: Callable[[str, bytes], Awaitable[bytes]], peer: str, request: bytes
    ) -> bytes:
        # A request of an unknown type may come from a later version. One that is not CBOR may not.
        try:
            decode(request)
        except Invalid as error:
            self.on_violation(peer, str(error))
        return await on_request(peer, request)

    async def _call(self, function: Callable[["Libp2pHost"], Awaitable[T]]) -> T:
        if self._bridge is None:
            raise PeerError("libp2p is not running")
        try:
            return await asyncio.wrap_future(self._bridge.call(function))
        except Exception as error:
            raise PeerError(str(error)[:300] or type(error).__name__) from None

    def _start(self, bridge: "Bridge", addresses: list[str]) -> None:
        self._bridge, self.addresses = bridge, addresses
        self.first_attempt.set()
        # After a restart, peers look for it on the same port.
        taken = [address.rpartition("/p2p/")[0] for address in addresses]
        self._config = replace(self._config, listen=list(dict.fromkeys([*taken, *self._config.listen])))
        self.error = (
            None
            if addresses or not self._config.listen
            else f"{self._config.listen[0]} is in use, or is not this machine's. Set p2p.port"
        )
        if addresses:
            logger.info("peers can connect to %s", ", ".join(addresses))
        elif self.error:
            logger.error("no peer can connect to this node: %s", self.error)
        self._notify()

    async def _stop(self, ended: asyncio.Event) -> None:
        bridge, self._bridge = self._bridge, None
        if bridge is not None:
            bridge.stop()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _STOP_TIMEOUT_S)
                bridge.abandon_calls()

    def _set_peers(self, connections: dict[str, ConnectionInfo]) -> None:
        peers = frozenset(connections)
        for peer in peers ^ self.peers:
            logger.info("peer %s %s", peer, "connected" if peer in peers else "left")
        self.peers, self.connections = peers, connections
        self._notify()

    def _set_relayed_addresses(self, addresses: list[str]) -> None:
        for address in set(addresses) - set(self.relayed_addresses):
            logger.info("peers can connect to %s", address)
        self.relayed_addresses = addresses
        self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
