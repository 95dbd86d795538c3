"""The parts of a node that face its peers, and how they are joined."""

import ipaddress
from collections.abc import Awaitable, Callable
from functools import partial

from node.config import P2P, USUAL_P2P_PORT
from node.ingest import Ingest
from node.p2p.dialer import keep_connected
from node.p2p.gossip import Gossip
from node.p2p.link import Link
from node.p2p.refusals import Refusals
from node.p2p.supply import Supply
from node.p2p.sync import Sync
from protocol import wire
from protocol.identity import peer_id
from protocol.invite import Invite, peer_of
from storage.cascade import Cascade


class Peering:
    def __init__(self, settings: P2P, invite: Invite, ingest: Ingest, cascade: Cascade) -> None:
        host = ipaddress.ip_address(str(settings.host))
        listen = [f"/ip{host.version}/{host}/tcp/{port}" for port in settings.ports(USUAL_P2P_PORT)]
        given = [*invite.addresses, *settings.peers]
        self.link = link = Link(
            ingest.key.seed,
            wire.topic(ingest.network),
            listen,
            limits=settings.limits,
            relay=settings.relay,
            relays=settings.relays,
        )
        self.refusals = Refusals(link)
        self.sync = Sync(link, ingest, self.refusals, invite.charter, set(map(peer_of, given)))
        gossip = Gossip(link, ingest, cascade, self.refusals, self.sync)
        supply = Supply(ingest.writer.local, cascade, ingest.network)
        self.duties: dict[str, Callable[[], Awaitable[None]]] = {
            "libp2p": partial(link.run, gossip.receive, supply.answer),
            "gossip": gossip.run,
            "sync": self.sync.run,
            **{
                f"dialling {address}": partial(keep_connected, link, address)
                for address in given
                if peer_of(address) != peer_id(ingest.key.did)
            },
        }
