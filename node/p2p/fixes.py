"""Everything that reaches into py-libp2p 0.8.1's internals, each with the fault that it mends."""

import functools
import logging
import socket
import time
from collections.abc import Awaitable, Callable
from typing import Any

import libp2p.pubsub.gossipsub
import libp2p.pubsub.pubsub
import libp2p.transport.tcp.tcp
from libp2p.exceptions import ValidationError
from libp2p.pubsub.gossipsub import GossipSub
from libp2p.pubsub.pubsub import Pubsub
from libp2p.pubsub.rpc_queue import RpcQueue
from libp2p.stream_muxer.yamux.yamux import YamuxStream

logger = logging.getLogger(__name__)

_MAX_QUEUED_MESSAGES = 1024
_MAX_MESSAGES_IN_FLIGHT = 1024
_CROSSED_DIALS_S = 2.0


@functools.cache
def apply() -> None:
    pubsub: Any = libp2p.pubsub.pubsub
    gossipsub: Any = libp2p.pubsub.gossipsub
    tcp: Any = libp2p.transport.tcp.tcp
    # A peer's queue holds 32 messages, and drops the rest.
    pubsub.RpcQueue = functools.partial(RpcQueue, max_size=_MAX_QUEUED_MESSAGES)
    # Every message carries its sender's signed addresses. Checking them costs more than the message, and
    # would have this node dial wherever a peer says. Working out our own is slow too, and they do not change.
    own_addresses = functools.lru_cache(maxsize=4)(pubsub.env_to_send_in_RPC)
    for module in (pubsub, gossipsub):
        module.maybe_consume_signed_record = lambda *_: True
        module.env_to_send_in_RPC = own_addresses
    # With SO_REUSEPORT two nodes listen on one port without an error, and each gets half of the callers.
    tcp._set_reuse_flags = lambda listener: listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    _update_windows_lazily(YamuxStream)


def _update_windows_lazily(stream_class: Any) -> None:
    """Yamux answers every read, even of one byte, with a frame. Half a window is soon enough."""
    eager = stream_class._auto_tune_and_send_window_update

    async def lazy(stream: Any, *, bytes_read: int = 0) -> None:
        unread = len(stream.conn.stream_buffers.get(stream.stream_id, b""))
        if 2 * (stream.recv_window + unread) <= stream.target_recv_window:
            await eager(stream, bytes_read=0)

    stream_class._auto_tune_and_send_window_update = lazy


def guard_streams(host: Any) -> None:
    """An exception in any inbound stream's handler would end the host."""
    handle = host._swarm_stream_handler

    async def guarded(stream: Any) -> None:
        try:
            await handle(stream)
        except Exception as error:
            peer = stream.muxed_conn.peer_id
            logger.warning("disconnecting %s, whose stream could not be read: %.200r", peer, error)
            # Resetting the stream alone would leave gossip dead in one direction.
            await hang_up(host, peer)

    host.get_network().set_stream_handler(guarded)


async def hang_up(host: Any, peer: Any) -> None:
    try:
        await host.disconnect(peer)
    except Exception as error:
        logger.debug("closing the connection to %s: %r", peer, error)


def stop_automatic_dialling(host: Any) -> None:
    """Even with its watermarks at zero it aims at 150 connections, to addresses that peers have claimed."""

    async def never() -> None: ...

    host.get_network().auto_connector.maybe_connect = never


def replaces_a_dead_connection(host: Any, new: Any) -> bool:
    """A peer that lost power calls again while its old connection looks alive, and gossip stays on the old.

    Two connections are both alive only if each side dialled the other at the same moment.
    """
    return any(
        old is not new
        and (old._direction == new._direction or time.time() - old._created_at > _CROSSED_DIALS_S)
        for old in host.get_network().get_connections(new.muxed_conn.peer_id)
    )


def forget_failed_dial(host: Any, peer: Any) -> None:
    """One failed dial bars a peer for a minute, though it may be back in a second."""
    host.get_network()._negative_peer_cache.evict(str(peer))


class Router(GossipSub):
    def _check_equivocation(self, msg: Any) -> bool:
        """It would keep the last thousand messages whole."""
        return True

    async def publish(self, msg_forwarder: Any, pubsub_msg: Any) -> None:
        await super().publish(msg_forwarder, pubsub_msg)
        # Only adaptive gossip reads this list, and only it would trim it.
        self.recent_message_deliveries.clear()


class CheckedPubsub(Pubsub):
    """Relays a message only after `check` has passed it."""

    def __init__(
        self, host: Any, router: Router, topic: str, check: Callable[[str, bytes], Awaitable[bool]]
    ) -> None:
        super().__init__(host, router, allowed_topics={topic})
        # It starts at the time in seconds, so after a restart new messages would count as seen.
        self.counter = time.time_ns()
        self._check = check
        self._in_flight: set[bytes] = set()

    async def push_msg(self, msg_forwarder: Any, msg: Any) -> None:
        # A message counts as seen only once it is checked, so copies that arrive meanwhile would pass too.
        message_id = self.get_message_id(msg)
        if message_id in self._in_flight or len(self._in_flight) >= _MAX_MESSAGES_IN_FLIGHT:
            return
        self._in_flight.add(message_id)
        try:
            await super().push_msg(msg_forwarder, msg)
        except Exception as error:
            # It would end the host.
            logger.warning("dropped a gossip message from %s: %.200r", msg_forwarder, error)
        finally:
            self._in_flight.discard(message_id)

    async def validate_msg(self, msg_forwarder: Any, msg: Any) -> None:
        """The stock one remembers a refusal for five minutes, though a record may only have been early."""
        if msg_forwarder != self.my_id and not await self._check(str(msg_forwarder), msg.data):
            raise ValidationError("not relayed")

    def notify_subscriptions(self, publish_message: Any) -> None:
        """`check` has delivered it, and nobody reads the subscription's queue."""
