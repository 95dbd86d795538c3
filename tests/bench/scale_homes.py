"""The homes that `make scale` measures: a validator and a mirror that hold the same long history."""

import asyncio
import collections
import contextlib
import functools
import multiprocessing
import random
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import lmdb

from cli.demo.process import wait_until
from node.base.clock import now_ms
from node.base.home import Home
from node.base.home_files import read_key, read_network
from node.governance.bootstrap import write_testnet
from node.papers.check_runner import look_up_references
from node.store.indexes import totals
from node.store.ingest import Ingest
from node.store.opening import open_store
from protocol.ballot import Seal
from protocol.charter import Policy
from protocol.paper import Paper
from protocol.record import sign
from protocol.review import Basis
from storage import log
from storage.local import ReadTransaction
from storage.memory import MemoryCache
from tests.bench.material import real_lines
from tests.support.history import decided
from tests.support.samples import Network, key, paper_text
from verify.paper.check_results import CheckResults
from verify.paper.text_analysis import analyse_text
from verify.paper.verdicts import judge_paper

PAPER_BYTES = 3000
VALIDATORS = 4
SEAL_PAPERS = 50
PAPERS_PER_AUTHOR = 10
PAPER_GAP_MS = 20_000
TAGS = 50
# Only so many papers are judged, and later ones get their verdicts in turn. No tier could gain from that.
JUDGED_PAPERS = 200
PATIENCE_S = 3600
_HEADINGS = ["Abstract", "Introduction", "Methods", "Results", "Discussion", "Conclusion"]

corpus = functools.cache(real_lines)


def text(seed):
    """A title and a text: pieces of real papers in a new order, if there are any."""
    if not corpus():
        return f"Paper {seed}", paper_text(seed, PAPER_BYTES // 9)
    rng, size = random.Random(seed), PAPER_BYTES // len(_HEADINGS)
    title = " ".join(rng.choice(corpus()).split()[:8])[:100]
    sections = (" ".join(entry[:200] for entry in rng.sample(corpus(), 5))[:size] for _ in _HEADINGS)
    body = "".join(f"## {name}\n\n{section}\n\n" for name, section in zip(_HEADINGS, sections, strict=True))
    return title, f"# {title}\n\n{body}## References\n\n1. Work {seed} of the test fixtures.\n"


@functools.cache
def judgement(seed):
    """What a validator that asks no database says of a paper, with all its evidence."""
    analysis = analyse_text(text(seed)[1], Policy(), None)
    lookups = asyncio.run(look_up_references(None, analysis, lambda _: None))
    return judge_paper(analysis, CheckResults(lookups), Policy())


class Testnet(Network):
    """Signs for all the validators of the testnet in a folder."""

    def __init__(self, folder):
        self.homes = [Home(folder / f"node{number}") for number in range(VALIDATORS + 1)]
        self.keys = [read_key(home) for home in self.homes[:VALIDATORS]]
        self.id = read_network(self.homes[0]).network
        self.time = now_ms()

    def sign(self, body, signer=None, host=None):
        signer = self.keys[signer] if isinstance(signer, int) else signer
        return sign(body, signer, host=host, network=self.id, time=self.time)

    def sealed(self, height, numbers, gap_ms=0):
        """Papers, four reviews of each, and the ballots that seal them."""
        records, certified = [], {}
        for number in numbers:
            self.time += gap_ms
            rng, (title, content) = random.Random(number), text(number)
            author = rng.randrange(1 + number // PAPERS_PER_AUTHOR)
            tags, name = [f"tag{rng.randrange(TAGS)}"], f"Author {author}"
            body = Paper(title=title, content=content, tags=tags, author_name=name)
            paper = self.sign(body, key(name), rng.choice(self.keys))
            review = judgement(number % JUDGED_PAPERS).as_review(paper.id, Paper.kind, Basis(charter=self.id))
            review = review.model_copy(update={"verdict": "accept", "score": rng.randrange(300, 900)})
            reviews = []
            for validator in range(VALIDATORS):
                self.time += rng.randrange(20)
                reviews.append(self.sign(review, validator))
            records += [paper, *reviews]
            certified[paper.id] = reviews[:3]
        return records + decided(self, height, Seal, certified)


def _signed(folder, height, numbers, time_ms, gap_ms):
    network = Testnet(folder)
    network.time = time_ms
    return network.sealed(height, numbers, gap_ms)


async def add_papers(folder, papers, gap_ms=0):
    """To the validator, until it has sealed so many. Another process signs, a few seals ahead."""
    network, ahead = Testnet(folder), collections.deque()
    async with open_store(network.homes[0]) as writer:
        ingest = Ingest(writer, MemoryCache(0), network.id, network.keys[0])
        with writer.local.read() as txn:
            held = sealed_papers(txn)
        with ingest.views() as views:
            next_height = views.ledger.height + 1
        starts = range(held, papers, SEAL_PAPERS)
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn) if len(starts) > 1 else ThreadPoolExecutor(1) as signers:
            for height, start in enumerate(starts, next_height):
                numbers = range(start, min(start + SEAL_PAPERS, papers))
                time_ms = network.time - gap_ms * (papers - start)
                ahead.append(signers.submit(_signed, folder, height, numbers, time_ms, gap_ms))
                while len(ahead) > (0 if start == starts[-1] else 4):
                    outcomes = await ingest.submit(ahead.popleft().result())
                    assert set(outcomes) == {"stored"}, outcomes


def sealed_papers(txn):
    return totals.with_status(txn, "canonical")


@contextlib.contextmanager
def watching(home):
    """Gives read transactions on a store, at no cost to its daemon."""
    with lmdb.open(str(home.store), readonly=True, max_dbs=8, map_size=2**40) as env:
        spaces = {space: env.open_db(space.encode(), create=False) for space in ("log", "views")}
        yield lambda: ReadTransaction(env.begin(), spaces, set())


def await_length(begin, length):
    deadline = time.monotonic() + PATIENCE_S
    while True:
        with begin() as txn:
            if log.head(txn).length >= length:
                return
        assert time.monotonic() < deadline, f"the log has not reached {length} records"
        time.sleep(0.002)


def bytes_on_disk(home):
    folders = {"store": home.store, "git": home.archive, "search": home.search}
    return {
        name: sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        for name, folder in folders.items()
    }


def up(node):
    """With patience, as views of another version are rebuilt first."""
    node.start()
    wait_until(node._is_ready, f"{node.name} to start", PATIENCE_S)
    return node


def drained(*nodes):
    """Until they hold the same records, owe no review, and git and search have caught up."""

    def is_drained():
        time.sleep(0.2)
        statuses = [node.status() for node in nodes]
        followers = [one for status in statuses for one in (status["search"], *status["tiers"].values())]
        return len({one["digest"] for one in statuses}) == 1 and not any(one["behind"] for one in followers)

    wait_until(is_drained, "git and search to catch up", PATIENCE_S)
    for node in nodes:
        wait_until(functools.partial(_owes_nothing, node), "the reviews", PATIENCE_S)


def _owes_nothing(node):
    with watching(node.home) as begin, begin() as txn:
        return not any(txn.scan("views", "owed/"))


class Pair:
    """The two daemons of one size. Neither is running when a method returns."""

    def __init__(self, daemons, papers):
        self.papers, self.folder = papers, daemons.folder / str(papers)
        if not self.folder.exists():
            asyncio.run(write_testnet(self.folder, VALIDATORS, 1))
        homes = Testnet(self.folder).homes
        self.validator, self.mirror = daemons.at(homes[0]), daemons.at(homes[-1])
        # The other validators never run.
        invite = read_network(homes[0])
        addresses = [invite.addresses[0], invite.addresses[-1]]
        for home in (homes[0], homes[-1]):
            home.network.write_text(invite.model_copy(update={"addresses": addresses}).model_dump_json())

    def build(self):
        """Goes on from wherever an earlier run stopped."""
        if not (built := self.folder / "built").exists():
            self.fill_validator(self.papers)
            for part in ("store", "archive.git", "cache"):
                shutil.rmtree(self.mirror.home.path / part, ignore_errors=True)
                shutil.copytree(self.validator.home.path / part, self.mirror.home.path / part)
            built.touch()
        nodes = [up(self.validator), up(self.mirror)]
        drained(*nodes)
        for node in nodes:
            wait_until(functools.partial(_has_read_its_peer, node), "the two to meet", PATIENCE_S)
        for node in nodes:
            node.stop()

    def fill_validator(self, papers):
        asyncio.run(add_papers(self.folder, papers, PAPER_GAP_MS))
        # Its first review makes a validator index every paper for the copy check.
        up(self.validator).publish(text(time.time_ns())[1])
        drained(self.validator)
        self.validator.stop()

    def add(self, papers):
        with watching(self.validator.home) as begin, begin() as txn:
            held = sealed_papers(txn)
        asyncio.run(add_papers(self.folder, held + papers))

    def some_papers(self, count):
        """Ids from all over the log."""
        with watching(self.mirror.home) as begin, begin() as txn:
            places = random.choices(range(log.head(txn).length), k=10 * count)
            entries = (log.entries(txn, place, 1)[0] for place in places)
            return [entry.id for entry in entries if entry.kind == Paper.kind][:count]


def _has_read_its_peer(node):
    time.sleep(0.2)
    return [one["behind"] for one in node.status()["sync"]] == [0]
