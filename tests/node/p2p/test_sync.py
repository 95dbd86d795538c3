"""What a real daemon takes from peers whose logs the test writes."""

import asyncio
import os
import re

from node.base.home_files import init_home, write_network
from protocol import wire
from protocol.ballot import Amend, Certificate, Precommit, Proposal, Seal
from protocol.charter import Charter, Policy
from protocol.identity import peer_id
from protocol.invite import Invite
from protocol.motion import Motion
from protocol.paper import Paper
from protocol.record import sign
from tests.support.history import decided
from tests.support.peer import Peer, until
from tests.support.samples import Network, key
from tests.support.stack import raws

NETWORK = Network()
NOTHING = {f"CLAWNODE_ALLOWANCES__{one}__RECORDS_PER_DAY": "0" for one in ("TRUSTED", "UNKNOWN")}


def mirror(daemons, pin=None, **environment):
    node = daemons.new(**environment)
    init_home(node.home)
    write_network(node.home, NETWORK.id, pin=pin)
    return node.up()


def peer_with(records, seed=None):
    peer = Peer(NETWORK.id, seed or os.urandom(32))
    peer.log = raws([NETWORK.charter, *records])
    return peer


def amendment():
    """Retires all but validator 3 at height 1. Gives the new charter, and every record."""
    body = Charter(validators=[NETWORK.keys[3].did], tasks=[], policy=Policy(), replaces=NETWORK.id)
    charter = NETWORK.sign(body, 1)
    motion = NETWORK.sign(Motion(charter=NETWORK.id, amend=charter.id), 1)
    reviews = [NETWORK.review(validator, motion) for validator in range(3)]
    certificate = Certificate(subject=motion.id, reviews=sorted(one.id for one in reviews))
    proposal = Proposal(height=1, round=0, entry=Amend(certificates=[certificate], consents=[]).model_dump())
    precommits = [NETWORK.sign(Precommit(height=1, round=0, value=proposal.value), one) for one in range(3)]
    return charter, [charter, motion, *reviews, NETWORK.sign(proposal, 1), *precommits]


async def test_a_node_with_no_allowance_left_still_follows_the_ledger_and_fetches_what_is_reviewed(daemons):
    node, (charter, records) = mirror(daemons, **NOTHING), amendment()
    cited, uncited = (sign(Paper(title=t, content=t), key(t), network=NETWORK.id, time=1) for t in "ab")
    peer = peer_with([cited, uncited])
    async with peer.connected_to(node.status()["listen"][0]):
        await until(lambda: node.status()["passed_over"]["count"] >= 2)
        peer.log |= raws([NETWORK.review(validator, cited) for validator in (1, 2)])
        await until(lambda: node.get("/v1/papers")["items"])
        peer.log |= raws(records)
        await until(lambda: node.status()["charter"] == charter.id)
    assert [one["id"] for one in node.get("/v1/papers")["items"]] == [cited.id]
    assert node.status()["records"] == len(peer.log) - 1


class Hesitant(Peer):
    """It answers the first fetch, and the others once it is told to go on."""

    def __init__(self, records):
        super().__init__(NETWORK.id)
        self.log, self.goes_on, self._fetches = raws(records), asyncio.Event(), 0

    async def _answer(self, peer, request):
        if isinstance(wire.read_message(request), wire.Fetch):
            self._fetches += 1
            if self._fetches > 1:
                await self.goes_on.wait()
        return await super()._answer(peer, request)


async def test_a_join_shows_its_progress_and_ends_with_the_reviewed_papers_that_had_no_allowance(daemons):
    papers = [NETWORK.paper(str(number)) for number in range(100)]
    trusted = [NETWORK.sign(Paper(title="Trusted", content=str(number)), 0) for number in range(200)]
    reviews = [NETWORK.review(validator, paper) for paper in papers for validator in (1, 2)]
    peer = Hesitant([NETWORK.charter, *papers, *trusted, *reviews])
    node = daemons.new(CLAWNODE_ALLOWANCES__UNKNOWN__RECORDS_PER_DAY="0")
    async with peer.connected_to():
        invite = Invite(network=NETWORK.id, charter=NETWORK.id, addresses=peer.transport.addresses)
        await asyncio.to_thread(node.up, "--join", invite.as_text())
        shown = "156 of 501 records (31%), waiting for the peer's reply"
        await until(lambda: f"catching up: {shown}" in node.log.read_text())
        assert shown in node.in_process("status")
        assert shown.replace("'", "&#39;") in node.http("GET", "/node").body.decode()
        peer.goes_on.set()
        await until(lambda: re.search(r"in \d+ s: this node holds", node.log.read_text()))
        # Sooner than the minute after which any record that was passed over is tried again.
        done = {"behind": 0, "passed_over": 0, "waiting_for": None}
        await until(lambda: done.items() <= node.status()["sync"][0].items(), 45)
        status = node.status()
    assert (status["records"], status["catching_up"]) == (501, None)


async def test_retired_validators_can_neither_mislead_a_newcomer_nor_freeze_its_ledger(daemons):
    charter, true_history = amendment()
    paper = NETWORK.paper()
    reviews = [NETWORK.review(validator, paper) for validator in range(3)]
    # The true proposer and precommits are at round 0 too: the retired keys sign twice.
    forged = [paper, *reviews, *decided(NETWORK, 1, Seal, {paper.id: reviews})[:4]]
    node = mirror(daemons, charter.id)
    forger, heir = peer_with(forged, NETWORK.keys[0].seed), peer_with(true_history, NETWORK.keys[3].seed)
    address = node.status()["listen"][0]

    def trouble_with(did):
        return next((one["trouble"] for one in node.status()["sync"] if one["peer"] == peer_id(did)), None)

    async with forger.connected_to(address):
        await forger.gossip(*forger.log.values())
        assert "pinned charter" in await until(lambda: trouble_with(NETWORK.keys[0].did))
        status = node.status()
        assert status["records"] == 0 and charter.id in status["pin"]["trouble"]
        async with heir.connected_to(address):
            (conflict,) = await until(lambda: node.status()["ledger"]["conflicts"])
    status = node.status()
    assert (status["charter"], status["ledger"]["halted"], conflict["height"]) == (charter.id, None, 1)
    assert node.get(f"/v1/papers/{paper.id}")["status"] == "mempool"
    assert "a second time" in node.cli("status").stdout
