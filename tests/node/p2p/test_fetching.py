"""How sync fetches a page's records, from a peer that answers as the test says."""

import asyncio
import contextlib
from unittest import mock

import pytest

from node.p2p.sync import log_sync, missing_files
from node.p2p.sync.backlog import Backlog
from node.p2p.sync.progress import PeerProgress
from node.p2p.sync.sync_client import SyncClient
from node.p2p.transport.transport import PeerError, Transport
from protocol import wire
from protocol.files import PaperFile
from protocol.limits import MAX_BATCH_RECORDS
from protocol.paper import Paper
from protocol.rates import Backoff
from tests.support.peer import Peer
from tests.support.stack import NETWORK, RECORDS, opened_stack, raws


class Scripted(Transport):
    """Its one peer holds these records. `give` has each reply's bodies, and returns those to send."""

    def __init__(self, records, give):
        super().__init__(bytes(32), "a topic", [])
        self._peer, self._give = Peer(NETWORK.id), give
        self._peer.log = raws(records)
        self.asked = []

    async def request(self, peer, request):
        reply = await self._peer._answer(peer, request)
        if isinstance(message := wire.read_message(request), wire.Fetch):
            self.asked.append(message.ids)
            bodies = await self._give(wire.expect(wire.Bodies, reply).records)
            return wire.write_message(wire.Bodies(records=bodies))
        return reply


@pytest.fixture
async def stack(tmp_path):
    async with opened_stack(tmp_path) as opened:
        yield opened


async def pull(stack, transport):
    """Says whether the cursor passed the page with nothing left over."""
    syncing = log_sync.LogSync(transport, stack.ingest, mock.Mock(), NETWORK.id, set())
    await syncing._pull_page("peer", progress := PeerProgress(wire.Cursor()))
    return progress.is_caught_up


def giving(change):
    return mock.AsyncMock(side_effect=change)


async def test_a_page_of_more_records_than_one_reply_holds_is_fetched_whole(stack):
    records = [NETWORK.charter, *(NETWORK.paper(str(number)) for number in range(MAX_BATCH_RECORDS + 10))]
    assert await pull(stack, transport := Scripted(records, giving(list)))
    assert list(map(len, transport.asked)) == [MAX_BATCH_RECORDS, 11]
    assert all(map(stack.in_lmdb, records))


@pytest.mark.parametrize("turn_s", [0, 60])
@pytest.mark.parametrize(
    "change", [lambda held: held[:8], lambda held: [*held, b"more"]], ids=["few", "many"]
)
async def test_too_few_bodies_or_too_many_lose_no_record(stack, monkeypatch, change, turn_s):
    monkeypatch.setattr(log_sync, "_TURN_S", turn_s)
    assert await pull(stack, Scripted(RECORDS, giving(change)))
    assert all(map(stack.in_lmdb, RECORDS))


async def test_a_peer_that_fails_midway_is_next_asked_only_for_the_rest(stack):
    with pytest.raises(PeerError):
        await pull(stack, Scripted(RECORDS, giving([[one.raw for one in RECORDS[:8]], PeerError])))
    assert await pull(stack, transport := Scripted(RECORDS, giving(list)))
    assert transport.asked == [[one.id for one in RECORDS[8:]]]


async def test_a_slow_peer_is_not_asked_for_what_others_have_brought_meanwhile(stack, monkeypatch):
    async def give_one_late(bodies):
        await stack.ingest.submit(RECORDS)
        return bodies[:1]

    monkeypatch.setattr(log_sync, "_TURN_S", 0)
    assert await pull(stack, transport := Scripted(RECORDS, give_one_late))
    assert len(transport.asked) == 1


def backlog():
    return [NETWORK.charter, *(NETWORK.paper(str(number)) for number in range(2 * MAX_BATCH_RECORDS))]


@pytest.mark.parametrize(("peer", "is_new"), [("given", True), ("given", False), ("stranger", True)])
async def test_cpu_time_is_granted_only_to_a_given_peer_whose_records_are_stored(stack, peer, is_new):
    # Without the charter, none can be admitted.
    transport = Scripted(RECORDS if is_new else RECORDS[1:], giving(list))
    transport.grant_cpu = grant = mock.Mock()
    syncing = log_sync.LogSync(transport, stack.ingest, mock.Mock(), NETWORK.id, {"given"})
    await syncing._pull_page(peer, PeerProgress(wire.Cursor()))
    earned = [mock.call("given", len(RECORDS) * log_sync.GRANTED_CPU_MS / 1000)]
    assert transport.asked and grant.call_args_list == (earned if peer == "given" and is_new else [])


async def test_another_peers_backlog_waits_while_a_given_peer_leads_and_no_longer(stack):
    transport = Scripted(records := backlog(), giving(list))
    syncing = log_sync.LogSync(transport, stack.ingest, mock.Mock(), NETWORK.id, {"given"})
    syncing.progress["other"] = progress = PeerProgress(wire.Cursor())
    syncing._lead = mock.Mock(lasts=True)
    await syncing._pull_page("other", progress)
    assert (transport.asked, progress.cursor.position, progress.behind) == ([], 0, len(records))
    assert "another peer" in syncing.cause_of_wait("other")
    syncing._lead.lasts = False
    await syncing._pull_page("other", progress)
    assert progress.is_caught_up and all(map(stack.in_lmdb, records))


async def test_replies_are_fetched_and_checked_during_a_commit_but_only_two_ahead(stack):
    transport = Scripted(RECORDS, giving(lambda held: held[:1]))
    client = SyncClient(transport, NETWORK.id, mock.Mock())
    async with contextlib.aclosing(client.replies("peer", [one.id for one in RECORDS], 60)) as replies:
        assert await anext(replies) == RECORDS[:1]
        for _ in range(50):
            await asyncio.sleep(0)
        assert len(transport.asked) == 3


async def test_a_strangers_claim_of_a_long_log_is_not_shown_beside_a_known_peers_word(stack):
    syncing = log_sync.LogSync(Scripted([], list), stack.ingest, mock.Mock(), NETWORK.id, set())
    shown = Backlog(stack.ingest, syncing, lambda: frozenset(["known"])).current
    syncing.progress["stranger"] = PeerProgress(wire.Cursor(), behind=10**9, length=10**9)
    assert shown().total == 10**9
    syncing.progress["known"] = known = PeerProgress(wire.Cursor(), behind=30, length=30)
    assert (shown().peer, shown().total) == ("known", 30)
    known.behind = 0
    assert shown() is None


async def test_files_that_never_come_are_given_up_until_a_verdict_is_given(stack, monkeypatch):
    monkeypatch.setattr(missing_files, "_BACKOFF", Backoff(0, 0))
    file = PaperFile(path="data.csv", size=1, chunks=["0" * 64], sha256="0" * 64)
    paper = NETWORK.sign(Paper(title="Incomplete", content="Text.", files=[file]))
    await stack.ingest.submit([NETWORK.charter, paper])
    client = mock.Mock(chunks=mock.AsyncMock(return_value=[None]))
    files = missing_files.MissingFiles(stack.ingest, client, {"peer": PeerProgress(wire.Cursor(), behind=0)})
    for _ in range(2 * missing_files.MAX_FRUITLESS_TRIES):
        for subject in files._due():
            await files._try(subject, files._attempts[subject])
    assert client.chunks.await_count == missing_files.MAX_FRUITLESS_TRIES
    await stack.ingest.submit([NETWORK.review(1, paper)])
    assert files._due() == [paper.id]


async def test_a_read_finds_a_record_that_arrives_while_others_are_asked(stack):
    async def too_late(_):
        await stack.ingest.submit(RECORDS)

    stack.tiered_reader.add("peers", too_late)
    assert await stack.tiered_reader.get(RECORDS[-1].id) == RECORDS[-1]
