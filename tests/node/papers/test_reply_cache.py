"""A paper's reply is kept, and never outlasts what it follows from."""

import asyncio
import contextlib
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import aiohttp
import pytest

from node.base.home import Home
from node.base.home_files import write_network
from node.base.settings import Settings
from node.daemon import main
from node.reviews import reports
from node.store import blocking
from node.store.indexes.views import Views
from protocol.ballot import Seal
from protocol.challenge import Challenge
from protocol.identity import peer_id
from protocol.motion import Vouch
from protocol.paper import Paper
from protocol.review import REFERENCES
from protocol.withdrawal import Withdrawal
from storage.local import Batch, Local
from storage.memory import reply_key
from tests.support import paper_files
from tests.support.history import decided
from tests.support.peer import Peer, until
from tests.support.samples import key
from tests.support.scene import Seated
from tests.support.stack import NETWORK, PAPER, RECORDS, Stack


def opened(folder, network, own_key):
    """None of the node's duties runs, so only the test changes its store."""
    home, settings = Home(folder), Settings(http={"port": 0}, p2p={"port": 0}, sandbox={"backend": "none"})
    home.key.write_text(own_key.seed.hex())
    write_network(home, network.id)
    return main.open_node(home, settings, settings.http)


@pytest.fixture
async def node(tmp_path):
    """A mirror that holds one paper."""
    async with opened(tmp_path, NETWORK, key("mirror")) as (parts, url), aiohttp.ClientSession(url) as http:
        await parts.ingest.originate(NETWORK.charter, PAPER)

        async def show():
            async with http.get(f"/v1/papers/{PAPER.id}") as reply:
                return reply.status, await reply.json(content_type=None)

        async def kept():
            first = await show()
            assert parts.reply_cache.get(PAPER.id) and await show() == first
            return first[1]

        yield SimpleNamespace(parts=parts, show=show, kept=kept)


async def test_a_kept_reply_changes_when_a_review_arrives(node):
    assert (await node.kept())["reviews"] == []
    await node.parts.ingest.submit([review := NETWORK.review(1, PAPER)])
    assert [one["id"] for one in (await node.kept())["reviews"]] == [review.id]


async def test_a_reply_is_still_kept_after_commits_about_other_papers(node):
    await node.kept()
    other = RECORDS[1]
    reviews = [NETWORK.review(one, other) for one in range(3)]
    await node.parts.ingest.originate(other, *reviews, *decided(NETWORK, 1, Seal, {other.id: reviews}))
    with node.parts.ingest.views() as views:
        assert views.ledger.height == 1
    assert node.parts.reply_cache.get(PAPER.id)


async def test_a_kept_reply_changes_when_a_peer_comes_or_goes(node):
    async def is_said_to_be_connected():
        return "it is connected" in (await node.kept())["waiting_for"][0]["reason"]

    transport, other = node.parts.peering.transport, Peer(NETWORK.id)
    running = asyncio.create_task(transport.run(other._hear, other._answer))
    try:
        await transport.started()
        assert not await is_said_to_be_connected()
        async with Peer(NETWORK.id, NETWORK.keys[0].seed).connected_to(*transport.addresses):
            await until(lambda: transport.peers)
            assert await is_said_to_be_connected()
        await until(lambda: not transport.peers)
        assert not await is_said_to_be_connected()
    finally:
        running.cancel()
        await asyncio.wait([running])


async def test_a_block_takes_a_kept_reply_out_of_memory(node, monkeypatch):
    ingest, make_report = node.parts.ingest, node.parts.reports.paper

    async def blocked_meanwhile(*arguments):
        report = await make_report(*arguments)
        await ingest.writer.write(partial(blocking.add, ids=[PAPER.id], authors=[]))
        await blocking.apply(ingest)
        return report

    await node.kept()
    monkeypatch.setattr(node.parts.reports, "paper", blocked_meanwhile)
    await node.parts.reply_cache.make(await node.parts.reader.get(PAPER.id))
    assert (await node.show())[0] == 451
    assert ingest._memory.get(reply_key(PAPER.id)) is None


class Story(Seated):
    """Whatever may happen to papers, at random. After each record, every reply is held to a fresh report."""

    def __init__(self, seed):
        super().__init__(protocol=2)
        self.rng, self.parts, self.told = random.Random(seed), None, 0
        self.papers, self.late_chunks, self.blocked = [], [], set()
        self.passed_over, self.progress = {}, {}
        self.last, self.hits, self.changed_by = {}, 0, set()

    async def tell(self, steps):
        parts, reviewer = self.parts, self.parts._reviewers["paper"]
        parts.reader._slower.clear()
        parts.reports.holders.why_passed_over = lambda peer, _: self.passed_over.get(peer)
        reviewer.progress_on = lambda paper: self.progress.get(paper, "it is in this node's queue")
        for step in steps:
            await getattr(self, step)(self.rng.choice(self.papers or [None]))
            await self.check(step)
            while self.told < len(self.view.log):
                await parts.ingest.submit([self.view.log[self.told]])
                self.told += 1
                await self.check(step)

    async def check(self, step):
        cache = self.parts.reply_cache
        for paper in self.papers:
            if paper.id in self.blocked or paper not in self.view.log[: self.told]:
                assert cache.get(paper.id) is None
                continue
            self.hits += bool(kept := cache.get(paper.id))
            served = kept or await cache.make(await self.parts.reader.get(paper.id))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(reports, "_PaperViews", Views)
                assert served.decode() == (await self.parts.reports.paper(paper)).model_dump_json(), step
            if self.last.setdefault(paper.id, served) != served:
                self.changed_by.add(step)
            self.last[paper.id] = served

    def some_validator(self):
        return self.rng.choice(self.active_set)

    def add_paper(self, paper):
        self.view.add(paper)
        self.papers.append(paper)

    async def publish(self, _):
        self.add_paper(self.paper())

    async def publish_with_files(self, _):
        author = self.rng.choice([None, self.keys[3]])
        chunks, paper = paper_files.signed(self, {"a.bin": self.rng.randbytes(8)}, author)
        self.add_paper(paper)
        self.late_chunks += chunks

    async def send_file(self, _):
        self.view.add(*self.late_chunks)

    async def revise(self, paper):
        self.add_paper(self.sign(Paper(title="Again", content="text", revises=paper.id)))

    async def review_once(self, paper):
        verdict, charter = self.rng.choice(["accept", "reject", "abstain"]), self.view.ledger.charter
        self.view.add(self.review(self.some_validator(), paper, verdict, score=500, charter=charter))

    async def accept(self, paper):
        self.judge(paper, "accept", 3)

    async def recheck(self, paper):
        validator = self.some_validator()
        review = self.review(validator, paper, charter=self.view.ledger.charter).body
        self.view.add(self.sign(review.model_copy(update={"about": REFERENCES}), validator))

    async def seal(self, paper):
        self.judge(paper, "accept", 3)
        self.settle()

    async def withdraw(self, paper):
        self.view.add(self.sign(Withdrawal(paper=paper.id, reason="Wrong.")))

    async def challenge(self, paper):
        await self.seal(paper)
        self.judge(self.sign(Challenge(paper=paper.id, ground="code", line=1)), "accept", 3)

    async def vouch(self, paper):
        stands = not self.view.vouchers_of(paper.host)
        vouch = Vouch(charter=self.view.ledger.charter, host=paper.host, stands=stands, serial=self.told)
        self.view.add(self.sign(vouch, self.keys[0]))

    async def amend(self, _):
        self.move(self.rng.sample(self.keys, 4))
        self.settle()

    async def block(self, paper):
        await self.parts.ingest.writer.write(partial(blocking.add, ids=[paper.id], authors=[]))
        await blocking.apply(self.parts.ingest)
        self.blocked.add(paper.id)

    async def repair(self, paper):
        ingest = self.parts.ingest
        self.view.add(review := self.review(self.some_validator(), paper, charter=self.view.ledger.charter))
        await ingest.submit([review])
        Stack(ingest.writer, []).damage(review)
        await self.check("damage")
        assert await ingest.submit([review]) == ["repaired"]

    async def come_or_go(self, _):
        self.parts.peering.transport.peers ^= {peer_id(self.some_validator().did)}

    async def pass_over(self, _):
        self.passed_over = {peer_id(one.did): "it was passed over" for one in self.rng.sample(self.keys, 2)}

    async def make_progress(self, paper):
        self.progress[paper.id] = f"this node is at step {self.told}"


STEPS = """
    send_file revise review_once accept recheck seal withdraw challenge vouch amend repair
    come_or_go pass_over make_progress
""".split()


async def test_no_kept_reply_ever_differs_from_a_fresh_report(tmp_path):
    changed_by = set()
    for seed in range(4):
        story, folder = Story(seed), tmp_path / str(seed)
        steps = [*STEPS, "publish", "publish_with_files", "block"]
        story.rng.shuffle(steps)
        folder.mkdir()
        async with opened(folder, story, story.keys[3]) as (story.parts, _):
            await story.tell(["publish", "publish_with_files", "publish", *steps])
        assert story.hits > 50
        changed_by |= story.changed_by
    assert changed_by >= set(STEPS)


def test_the_stores_version_is_never_ahead_of_what_can_be_read(tmp_path):
    def commit_numbers():
        for number in range(1, 11):
            batch = Batch(None)
            batch.put("state", "number", b"%d" % number)
            local.commit(batch)

    with contextlib.closing(Local(tmp_path / "store")) as local, ThreadPoolExecutor(1) as thread:
        first, committing = local.version()[1], thread.submit(commit_numbers)
        while not committing.done():
            commits = local.version()[1] - first
            with local.read() as txn:
                assert int(txn.get("state", "number") or 0) >= commits
        assert local.version()[1] == first + 10
