"""Builds the transport, sync and discovery of one node, and lists their background tasks."""

import ipaddress
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial

from node.base.settings import P2P, USUAL_P2P_PORT
from node.p2p.discovery.address_book import AddressBook
from node.p2p.discovery.dialer import Dialer
from node.p2p.discovery.peer_exchange import PeerExchange
from node.p2p.discovery.scopes import for_invite
from node.p2p.sync.backlog import Backlog
from node.p2p.sync.confirmations import Confirmations
from node.p2p.sync.gossip import Gossiper
from node.p2p.sync.log_sync import LogSync
from node.p2p.sync.progress import lately_heard
from node.p2p.sync.refusals import Refusals
from node.p2p.sync.stamper import Stamper
from node.p2p.sync.sync_client import SyncClient
from node.p2p.sync.sync_server import SyncServer
from node.p2p.transport.transport import Transport
from node.store.ingest import Ingest
from protocol import wire
from protocol.identity import peer_id
from protocol.invite import Invite, peer_of
from storage import schema
from storage.tiered_reader import TieredReader

# A mirror dials the node of its invite every five seconds. A sync that never finishes is not waited for.
_INBOUND_WAIT_S = 20
_MAX_SYNC_WAIT_S = 600
# At an ordinary start, from when the node listens.
PEER_WAIT_S = 10


@lru_cache(maxsize=1)
def _peer_ids(dids: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(peer_id, dids))


class Peering:
    def __init__(self, settings: P2P, invite: Invite, ingest: Ingest, tiered_reader: TieredReader) -> None:
        host = ipaddress.ip_address(str(settings.host))
        listen = [f"/ip{host.version}/{host}/tcp/{port}" for port in settings.ports(USUAL_P2P_PORT)]
        given = [*invite.addresses, *settings.peers]
        self.transport = transport = Transport(
            ingest.key.seed,
            wire.topic(ingest.network),
            listen,
            limits=settings.limits,
            relay=settings.relay,
            relays=settings.relays,
        )
        self.refusals = Refusals(transport)
        self.sync = LogSync(transport, ingest, self.refusals, invite.charter, set(map(peer_of, given)))
        gossip = Gossiper(transport, ingest, tiered_reader, self.refusals, self.sync)
        self._ingest = ingest
        self._began = time.monotonic()
        self._listening_since: float | None = None
        self._accepts_inbound = not host.is_loopback or bool(settings.relays)
        me = peer_id(ingest.key.did)
        self.book = AddressBook(me, given, self.validators)
        self.backlog = Backlog(ingest, self.sync, lambda: self.validators() | self.book.given)
        self.announced = [f"{address}/p2p/{me}" for address in settings.announce]
        self._exchange = PeerExchange(transport, self.book, ingest.network, self.announced)
        self.server = server = SyncServer(
            ingest.writer.local,
            tiered_reader,
            ingest.network,
            self._exchange.addresses_for,
            self.heard,
            ingest.passed_over.get,
        )
        client = SyncClient(transport, ingest.network, self.refusals)
        self.confirmations = Confirmations(
            transport, ingest, client, self.sync.progress, server.read_by, self.validators
        )
        self._dialer = Dialer(transport, self.book, settings, self.validators)
        self.background_tasks: dict[str, Callable[[], Awaitable[None]]] = {
            "libp2p": partial(transport.run, gossip.receive, server.answer),
            "gossip": gossip.run,
            "stamping": Stamper(transport, ingest).run,
            "sync": self.sync.run,
            "logging the backlog": self.backlog.keep_logging,
            "asking who holds what": self.confirmations.run,
            "the address book": partial(self.book.keep_saved, ingest.writer),
            "peer exchange": self._exchange.run,
            "dialling": self._dialer.run,
        }
        if settings.mdns:
            from node.p2p.discovery.mdns import Mdns

            self.background_tasks["mDNS"] = Mdns(transport, self.book, ingest.network).run

    def validators(self) -> frozenset[str]:
        """The peer ids of the validators of the charter in force."""
        with self._ingest.views() as views:
            return _peer_ids(views.active_set.validators if views.founded else ())

    def heard(self) -> dict[str, int]:
        """The other validators that have lately answered, each with how many milliseconds ago."""
        return lately_heard(self.sync.progress, self.validators() - {self.book.me})

    def awaits_peers(self) -> bool:
        """Whether, soon after the start, a peer's log is still being read, or a peer may yet connect."""
        waited_s, progress = time.monotonic() - self._began, self.sync.progress
        if not all(one.is_caught_up for one in progress.values()):
            return waited_s < _MAX_SYNC_WAIT_S
        known = self.book.by_peer().keys()
        return waited_s < _INBOUND_WAIT_S and (
            not known <= progress.keys() if known else self._accepts_inbound
        )

    def expects_peer(self) -> bool:
        """Whether, just after the start, a peer that it has met has yet to answer, or a first may call."""
        with self._ingest.writer.local.read() as txn:
            known = {*self.book.by_peer(), *schema.PEER_CURSORS.keys(txn)}
        answered = {peer for peer, one in self.sync.progress.items() if one.behind is not None}
        if self._listening_since is None and self.transport.first_attempt.is_set():
            self._listening_since = time.monotonic()
        is_early = self._listening_since is None or time.monotonic() - self._listening_since < PEER_WAIT_S
        return is_early and (not known <= answered if known else self._accepts_inbound)

    @property
    def error(self) -> str | None:
        """Why this node has no peer, if it knows of some."""
        return self._dialer.error

    def invite_addresses(self) -> list[str]:
        """Addresses for an invite: this node's, and those of connected peers, or else of any proven ones."""
        proven = [entry for entry in self.book.entries.values() if entry.is_proven]
        up = [
            entry for entry in self.book.working(self.transport.peers) if entry.peer in self.transport.peers
        ]
        return for_invite(self._exchange.own_addresses(), [entry.address for entry in up or proven])
