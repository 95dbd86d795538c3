"""What a node learns by asking its peers who holds what. The stores, the client and the server are real."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from node.p2p.sync import confirmations, own_work
from node.p2p.sync.confirmations import Confirmations
from node.p2p.sync.sync_client import SyncClient
from node.p2p.sync.sync_server import SyncServer
from protocol import wire
from protocol.paper import Paper
from storage import schema
from tests.support.paper_files import noise, signed
from tests.support.stack import NETWORK, PAPER, RECORDS, opened_stack

PEER = "the peer"


class Pair:
    """A node, and the transport that joins it to one peer."""

    def __init__(self, mine, theirs, protocol):
        self.mine, self.theirs, self.peers, self.requests = mine, theirs, frozenset([PEER]), 0
        self.read_by, self._changed = {PEER: 0}, asyncio.Event()
        self._server = SyncServer(
            theirs.writer.local, theirs.tiered_reader, NETWORK.id, None, dict, theirs.ingest.passed_over.get
        )
        self._progress = {PEER: SimpleNamespace(protocol=protocol)}
        self.known = self.started()

    def started(self):
        client = SyncClient(self, NETWORK.id, None)
        return Confirmations(self, self.mine.ingest, client, self._progress, self.read_by, frozenset)

    async def request(self, peer, request):
        self.requests += 1
        return await self._server.answer("me", request)

    async def changed(self):
        await self._changed.wait()
        self._changed.clear()

    def disconnect(self):
        self.peers = frozenset()
        self._changed.set()

    async def charged(self, peer, work):
        return await work()

    async def paced(self, peer, work):
        return list(work)

    async def answer_on(self, record):
        await self.known.refresh(record.id, is_strangers=False)
        return self.known.answers(record.id)[PEER]

    def saved(self):
        with self.mine.writer.local.read() as txn:
            return set(schema.CONFIRMATIONS.keys(txn))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture(params=[1, 2], ids=["released", "current"])
async def pair(tmp_path, monkeypatch, request):
    for name, value in {"_FRESH_MS": -1, "_GAP_S": 0.01}.items():
        monkeypatch.setattr(confirmations, name, value)
    for name, value in {"_SETTLING_S": 0, "_GAP_S": 0.01, "_SAVE_GAP_S": 0.01}.items():
        monkeypatch.setattr(own_work, name, value)
    monkeypatch.setattr(confirmations, "_ROUNDS", confirmations.Backoff(0.01, 0.05))
    async with opened_stack(tmp_path / "mine") as mine, opened_stack(tmp_path / "theirs") as theirs:
        for stack in (mine, theirs):
            await stack.ingest.submit([NETWORK.charter])
        made = Pair(mine, theirs, request.param)
        running = asyncio.create_task(made.known.run())
        await until(lambda: made.known.lacks(PEER) is not None)
        yield made
        running.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await running


async def test_a_peer_holds_a_paper_only_with_all_of_its_files_and_while_its_copy_is_intact(pair):
    chunks, paper = signed(NETWORK, {"a.bin": noise(1)})
    await pair.mine.ingest.submit([*chunks, paper])
    assert (await pair.answer_on(paper)).holding == wire.Holding()
    await pair.theirs.ingest.submit([paper, chunks[1]])
    assert (await pair.answer_on(paper)).holding == wire.Holding(record=True)
    await pair.theirs.ingest.submit(chunks[:1])
    assert (await pair.answer_on(paper)).holds
    pair.theirs.damage(paper)
    assert not (await pair.answer_on(paper)).holds


async def test_a_peer_that_has_read_past_own_work_without_keeping_it_has_passed_it_over(pair):
    known = pair.known
    assert known.is_copied
    await pair.mine.ingest.originate(PAPER)
    await until(lambda: not known.is_copied and PEER in known.answers(PAPER.id))
    assert known.passed_over() is None
    pair.read_by[PEER] = pair.mine.writer.length
    await until(known.passed_over)
    assert PAPER.id in known.passed_over().message and known.lacks(PEER) == 1
    await pair.theirs.ingest.submit([PAPER])
    await until(lambda: known.is_copied)
    assert (known.passed_over(), known.why_passed_over(PEER, PAPER.id), known.lacks(PEER)) == (None, None, 0)


async def test_only_the_latest_own_work_is_remembered_and_that_outlasts_a_restart(pair, monkeypatch):
    monkeypatch.setattr(own_work, "MAX_OWN_SUBJECTS", 2)
    papers = [pair.mine.ingest.sign(Paper(title=one, content=one)) for one in "abc"]
    await pair.theirs.ingest.submit(papers)
    for paper in papers:
        await pair.mine.ingest.submit([paper])
        await until(lambda paper=paper: paper.id in pair.saved())
    assert pair.saved() == {NETWORK.id, papers[1].id, papers[2].id}
    pair.disconnect()
    restarted = pair.started()
    assert restarted.is_copied and restarted.answers(papers[2].id)[PEER].holds
    monkeypatch.setattr(own_work, "_MAX_ABSENCE_MS", 0)
    assert not restarted.is_copied


async def test_strangers_share_a_limit_on_asking_and_the_operator_does_not(pair):
    await pair.mine.ingest.submit(RECORDS)
    pair.known._strangers_views.rate, before = 1e-9, pair.requests
    for record in RECORDS[1:] * 10:
        await pair.known.refresh(record.id, is_strangers=True)
    assert pair.requests - before == pair.known._strangers_views.capacity
    await pair.theirs.ingest.submit([PAPER])
    assert (await pair.answer_on(PAPER)).holds
