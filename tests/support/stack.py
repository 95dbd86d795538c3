"""A node's storage in the test's own process: LMDB with tiers behind it, and no memory to hide either."""

import asyncio
import contextlib

from node.base.home import Home
from node.store.ingest import Ingest
from node.store.opening import open_store
from storage import log
from storage.memory import MemoryCache
from storage.replicator import TierReplicator
from storage.scrub import Scrubber
from storage.tiered_reader import TieredReader
from tests.support.damage import flipped, tamper_with_record
from tests.support.samples import Network

NETWORK = Network()
RECORDS = [NETWORK.charter, *(NETWORK.paper(f"# Paper {number}\n") for number in range(20))]
PAPER = RECORDS[5]


def raws(records):
    return {record.id: record.raw for record in records}


class Stack:
    def __init__(self, writer, tiers, network=NETWORK):
        self.writer = writer
        self.ingest = Ingest(writer, MemoryCache(0), network.id, network.keys[0])
        self.tiered_reader = TieredReader(writer.local, MemoryCache(0), self.ingest.backfill)
        self.replicators = [self.follow(tier) for tier in tiers]
        self.scrubber = Scrubber(writer, self.tiered_reader, self.replicators, self.ingest.backfill)

    def follow(self, tier):
        replicator = TierReplicator(tier, asyncio.to_thread, self.writer, self.tiered_reader)
        self.tiered_reader.add(tier.name, replicator.fetch, replicator.repair)
        return replicator

    async def drain(self):
        for replicator in self.replicators:
            await replicator.drain()

    async def scrub(self, repair=False):
        """Each finding's tier and id, and whether it was repaired."""
        while not (found := await self.scrubber.step("asked", repair=repair)).finished:
            pass
        assert not found.unchecked
        return [(one.tier, one.id, one.repaired) for one in found.findings]

    def damage(self, record):
        tamper_with_record(self.writer.local, record.id, flipped)

    def in_lmdb(self, record):
        with self.writer.local.read() as txn:
            return log.is_intact(txn, record.id)

    def views(self):
        """All but the events, which tell in what order this node came to know things."""
        with self.writer.local.read() as txn:
            return {key: value for key, value in txn.scan("views", "") if not key.startswith("event/")}


@contextlib.asynccontextmanager
async def opened_stack(folder, *tiers, network=NETWORK):
    folder.mkdir(parents=True, exist_ok=True)
    async with open_store(Home(folder)) as writer:
        yield Stack(writer, tiers, network)
