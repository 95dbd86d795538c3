"""Lists the peers that a node knows of, and writes invites for new ones."""

import asyncio
import contextlib
import logging
import math
import time

from consensus.confirmation import pin_of
from node.health.status import visible_error
from node.p2p.discovery.scopes import Scope, limit_of_invite, widest_scope
from node.p2p.peering import Peering
from node.store.ingest import Ingest
from protocol.api.peers import PeerAddress, PeerReport
from protocol.invite import Invite

logger = logging.getLogger(__name__)

_MAX_START_WAIT_S = 10


class PeerDirectory:
    def __init__(self, ingest: Ingest, peering: Peering) -> None:
        self._ingest = ingest
        self._peering = peering

    async def wait_for_addresses(self) -> None:
        """HTTP answers a second or two before libp2p listens, and until then the node has no address."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._peering.transport.first_attempt.wait(), _MAX_START_WAIT_S)

    async def invite(self) -> Invite:
        await self.wait_for_addresses()
        network, addresses = self._ingest.network, self._peering.invite_addresses()
        with self._ingest.views() as views:
            charter, amendment = pin_of(views)
        return Invite(network=network, charter=charter, amendment=amendment, addresses=addresses)

    async def invite_with_warning(self) -> Invite:
        invite = await self.invite()
        if widest_scope(invite.addresses) == Scope.LOOPBACK:
            logger.warning("%s", limit_of_invite(invite.addresses))
        return invite

    def peers(self, *, with_details: bool, with_addresses: bool = False) -> list[PeerReport]:
        """Connected peers come first. `with_details` shows each error's own text."""
        peering, transport = self._peering, self._peering.transport
        known, validators = peering.book.by_peer(), peering.validators()
        bans, now = transport.bans, time.monotonic()
        reports = []
        for peer in {*transport.connections, *bans, *known, *validators} - {peering.book.me}:
            report = PeerReport(peer=peer, validator=peer in validators, given=peer in peering.book.given)
            if ban := bans.get(peer):
                report.state, report.trouble = "timed out", ban.reason
                report.time_out_s = math.ceil(ban.until - now)
            elif connection := transport.connections.get(peer):
                report.state, report.direction = "connected", "inbound" if connection.inbound else "outbound"
                report.relayed, report.connected_s = connection.ip is None, int(now - connection.since)
                report.ip = connection.ip if with_addresses else None
                if progress := peering.sync.progress.get(peer):
                    report.behind, report.passed_over = progress.known_behind, progress.unstored_count
                    report.lacks = peering.confirmations.lacks(peer)
                    report.waiting_for = peering.sync.cause_of_wait(peer) if progress.behind else None
                    report.trouble = visible_error(
                        progress.trouble, "this node cannot sync with it", with_details=with_details
                    )
            elif peer in known:
                last = max(known[peer], key=lambda entry: entry.tried or 0.0)
                report.trouble = visible_error(
                    last.error, "it could not be reached", with_details=with_details
                )
            else:
                report.trouble = "no address is known"
            if with_addresses:
                report.addresses = [
                    PeerAddress(address=entry.address, reached=entry.reached is not None, trouble=entry.error)
                    for entry in known.get(peer, ())
                ]
            reports.append(report)
        return sorted(reports, key=lambda report: report.cursor)
