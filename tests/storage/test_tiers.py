"""One contract for the S3 and git tiers, and for the cascade and the replicator over each."""

import asyncio
import contextlib
import subprocess

import pytest

from node.ingest import Ingest
from storage import archive, log
from storage.bucket import Bucket, Location
from storage.cascade import Cascade
from storage.errors import TierError
from storage.local import Local
from storage.memory import Memory
from storage.replicator import Replicator
from storage.writer import Writer
from tests.support.damage import flipped, tamper
from tests.support.programs import free_port, program
from tests.support.samples import Network

NETWORK = Network()
RECORDS = [NETWORK.charter, *(NETWORK.paper(f"# Paper {number}\n") for number in range(20))]
PAPER = RECORDS[5]


@pytest.fixture(params=["git", "s3"])
def tier(request, tmp_path):
    if request.param == "git":
        return archive.Archive(tmp_path / "archive.git", NETWORK.id)
    return Bucket(request.getfixturevalue("bucket"), NETWORK.id)


def raws(records):
    return {record.id: record.raw for record in records}


class Stack:
    """LMDB with a tier behind it, and no memory to hide either."""

    def __init__(self, writer, tier):
        self.writer = writer
        self.ingest = Ingest(writer, Memory(0), NETWORK.id, NETWORK.keys[0])
        self.cascade = Cascade(writer.local, Memory(0), self.ingest.backfill)
        self.replicator = self.follow(tier)

    def follow(self, tier):
        replicator = Replicator(tier, asyncio.to_thread, self.writer, self.cascade)
        self.cascade.add(tier.name, replicator.fetch, replicator.mend)
        return replicator

    async def damage(self, record):
        tamper(self.writer.local, "records", record.id, flipped)

    def in_lmdb(self, record):
        with self.writer.local.snapshot() as snapshot:
            return log.is_intact(snapshot, record.id)


@pytest.fixture
async def stack(tmp_path, tier):
    async with contextlib.AsyncExitStack() as closing:
        writer = Writer(Local(tmp_path / "store"))
        closing.push_async_callback(writer.close)
        built = Stack(writer, tier)
        await built.ingest.submit(RECORDS)
        yield built


def test_what_is_put_is_listed_and_comes_back(tier):
    assert tier.get(PAPER.id) is None
    tier.put(raws(RECORDS[:10]))
    tier.put(raws(RECORDS[5:]))
    assert sorted(tier.ids()) == sorted(raws(RECORDS))
    assert {record.id: tier.get(record.id) for record in RECORDS} == raws(RECORDS)
    assert tier.get(NETWORK.paper("another").id) is None


async def test_the_replicator_catches_up_and_a_new_one_resumes(stack, tier):
    assert stack.replicator.behind == len(RECORDS)
    await stack.replicator.drain()
    assert sorted(tier.ids()) == sorted(raws(RECORDS))
    await stack.ingest.submit([NETWORK.paper("later")])
    assert stack.follow(tier).behind == 1


async def test_a_read_passes_over_damage_in_lmdb_and_mends_it(stack):
    await stack.replicator.drain()
    await stack.damage(PAPER)
    assert stack.cascade.near(PAPER.id) is None
    assert await stack.cascade.get(PAPER.id) == PAPER
    assert stack.in_lmdb(PAPER)
    assert stack.writer.length == len(RECORDS)


async def test_damaged_bytes_are_never_served_and_a_later_source_mends_every_tier(stack, tier):
    await stack.replicator.drain()
    await stack.damage(PAPER)
    tier.put({PAPER.id: flipped(PAPER.raw)})
    assert await stack.cascade.get(PAPER.id) is None

    async def peer(record_id):
        return PAPER.raw

    stack.cascade.add("peers", peer)
    assert await stack.cascade.get(PAPER.id) == PAPER
    assert (stack.in_lmdb(PAPER), tier.get(PAPER.id)) == (True, PAPER.raw)


async def test_a_record_with_no_intact_copy_holds_up_no_other_and_is_still_owed(stack, tier):
    await stack.damage(PAPER)
    await stack.replicator.drain()
    assert (stack.replicator.behind, len(list(tier.ids()))) == (1, len(RECORDS) - 1)
    assert PAPER.id in stack.replicator.trouble
    await stack.ingest.submit([PAPER])
    await stack.replicator.drain()
    assert (stack.replicator.behind, stack.replicator.trouble, tier.get(PAPER.id)) == (0, None, PAPER.raw)


def test_a_bucket_that_cannot_be_asked_is_not_taken_for_an_empty_one(minio):
    for location in (Location("absent", minio), Location("any", f"http://127.0.0.1:{free_port()}")):
        with pytest.raises(TierError, match=location.bucket):
            Bucket(location, NETWORK.id).get(PAPER.id)


def test_a_bucket_keeps_networks_apart_and_lists_past_one_page(bucket):
    many = raws(NETWORK.paper(str(number)) for number in range(1005))
    other = Network(1, "other")
    Bucket(bucket, NETWORK.id).put(many)
    Bucket(bucket, other.id).put(raws([other.charter]))
    assert sorted(bucket.networks()) == sorted([NETWORK.id, other.id])
    assert sorted(Bucket(bucket, NETWORK.id).ids()) == sorted(many)


def test_git_itself_reads_the_archive_even_after_a_kill_left_a_lock(tmp_path):
    tier = archive.Archive(tmp_path / "archive.git", NETWORK.id)
    tier.put(raws(RECORDS[:3]))
    (tier.path / "refs/heads/main.lock").touch()
    tier.put(raws(RECORDS))
    subprocess.run([program("git"), "-C", tier.path, "fsck", "--strict"], check=True)
    subprocess.run([program("git"), "clone", "-q", tier.path, tmp_path / "clone"], check=True)
    (readable,) = (tmp_path / "clone" / "papers").rglob(f"a-paper-{PAPER.id}.md")
    assert readable.read_text() == PAPER.body.content


def test_the_archive_stays_in_a_few_packs_that_git_accepts(tmp_path):
    tier = archive.Archive(tmp_path / "archive.git", NETWORK.id)
    records = [NETWORK.paper(f"# Paper {number}\n" + "é" * 40 * number) for number in range(150)]
    git = [program("git"), "-C", tier.path]
    for number, record in enumerate(records):
        tier.put(raws([record]))
        if number == 3:
            subprocess.run([*git, "gc", "--quiet"], check=True)
    indexes = list(tier.path.glob("objects/pack/*.idx"))
    assert len(indexes) < 24 and not list(tier.path.glob("objects/??/*"))
    subprocess.run([*git, "verify-pack", *indexes], check=True)
    subprocess.run([*git, "fsck", "--strict"], check=True)
    assert {record.id: tier.get(record.id) for record in records} == raws(records)
