"""One contract for every tier, and every kind of damage in each."""

import contextlib
import shutil
import subprocess
from dataclasses import replace

import boto3
import pytest

from protocol.errors import Invalid
from storage import log
from storage.block_list import BlockList
from storage.bucket import Bucket
from storage.git.archive import Archive
from storage.git.packs import object_id
from storage.local import Batch, Local
from storage.memory import MemoryCache
from storage.old_store import OldStore
from tests.support.damage import DAMAGES, flipped, rewrite, tamper_with_record
from tests.support.programs import program
from tests.support.stack import NETWORK, PAPER, RECORDS, opened_stack, raws


class InMemory:
    def __init__(self):
        self.memory = MemoryCache(2**24)

    def get(self, record_id):
        return held.raw if (held := self.memory.get(record_id)) else None

    def put(self, records):
        for record_id, raw in records.items():
            self.memory.put(record_id, replace(PAPER, raw=raw))


class InLmdb(OldStore):
    def put(self, records):
        with self.local.read() as txn:
            batch = Batch(txn)
        for record_id, raw in records.items():
            batch.put("records", record_id, raw)
        self.local.commit(batch)


@pytest.fixture
def tier(request, tmp_path):
    if request.param == "lmdb":
        with contextlib.closing(Local(tmp_path / "store")) as local:
            yield InLmdb(local)
    elif request.param == "s3":
        yield Bucket(request.getfixturevalue("bucket"), NETWORK.id)
    else:
        yield InMemory() if request.param == "memory" else Archive(tmp_path / "archive.git", NETWORK.id)


def tiers(*names):
    return pytest.mark.parametrize("tier", names, indirect=True)


@tiers("memory", "lmdb", "git", "s3")
class TestEveryTier:
    def test_what_is_put_comes_back_and_nothing_else_does(self, tier):
        assert tier.get(PAPER.id) is None
        tier.put(raws(RECORDS[:10]))
        tier.put(raws(RECORDS[5:]))
        assert {record.id: tier.get(record.id) for record in RECORDS} == raws(RECORDS)
        assert tier.get(NETWORK.paper("another").id) is None

    def test_the_largest_record_comes_back_whole(self, tier):
        large = NETWORK.paper("é\r\n\0" * 199_800)
        tier.put(raws([large]))
        assert (len(large.raw) > 999_000, tier.get(large.id)) == (True, large.raw)

    def test_a_second_put_replaces_bad_bytes(self, tier):
        tier.put({PAPER.id: flipped(PAPER.raw)})
        tier.put(raws([PAPER]))
        assert tier.get(PAPER.id) == PAPER.raw


@tiers("lmdb", "git", "s3")
def test_a_durable_tier_lists_all_and_reads_what_is_wanted(tier):
    tier.put(raws(RECORDS))
    assert dict(tier.scan()) == raws(RECORDS)
    assert dict(tier.scan(PAPER.id.__eq__)) == dict.fromkeys(raws(RECORDS)) | raws([PAPER])
    assert tier.blocked() == BlockList()


@tiers("git", "s3")
def test_a_replicated_tier_keeps_the_block_list_and_drops_what_it_names(tier):
    tier.put(raws(RECORDS))
    blocked = BlockList(ids=[PAPER.id], removed=[PAPER.id])
    for _ in range(2):
        tier.block(blocked, [PAPER.id])
        assert (tier.get(PAPER.id), tier.blocked()) == (None, blocked)
        assert sorted(tier.ids()) == sorted(raws(RECORDS).keys() - {PAPER.id})


@pytest.fixture
async def stack(tmp_path, bucket):
    both = Bucket(bucket, NETWORK.id), Archive(tmp_path / "archive.git", NETWORK.id)
    async with opened_stack(tmp_path, *both) as built:
        for some in (RECORDS[:3], RECORDS[3:9], RECORDS[9:]):
            await built.ingest.submit(some)
            await built.drain()
        assert await built.scrub() == []
        yield built


def spoil(stack, name, change):
    """Changes what a tier holds for the paper, in a way that the tier's own checksums do not notice."""
    bucket, archive = (replicator.tier for replicator in stack.replicators)
    if name == "lmdb":
        tamper_with_record(stack.writer.local, PAPER.id, change)
    elif name == "git":
        git, clone = (
            [program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"],
            archive.path.with_name("clone"),
        )
        subprocess.run([*git, "clone", "-q", archive.path, clone], check=True)
        rewrite(next(clone.rglob(f"{PAPER.id}.cbor")), change)
        for command in (["commit", "-qam", "Damage"], ["push", "-q"]):
            subprocess.run([*git, "-C", clone, *command], check=True)
        shutil.rmtree(clone)
    elif (changed := change(PAPER.raw)) is not None:
        bucket.put({PAPER.id: changed})
    else:
        s3 = boto3.client("s3", endpoint_url=bucket.location.endpoint_url)
        s3.delete_object(Bucket=bucket.location.bucket, Key=f"{NETWORK.id}/records/{PAPER.id}")


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["lmdb", "s3", "git"])
async def test_damage_is_detected_and_repaired(stack, name, damage):
    spoil(stack, name, DAMAGES[damage])
    for _ in range(2):
        assert await stack.scrub() == [(name, PAPER.id, False)]
    assert await stack.scrub(repair=True) == [(name, PAPER.id, True)]
    assert await stack.scrub() == []
    assert [one.tier.get(PAPER.id) for one in stack.replicators] == [PAPER.raw] * 2


@pytest.mark.parametrize("damage", DAMAGES)
async def test_damage_in_every_tier_is_never_served_and_a_peer_repairs_it(stack, damage):
    async def peer(record_id):
        return PAPER.raw

    names = ["lmdb", "s3", "git"]
    for name in names:
        spoil(stack, name, DAMAGES[damage])
    assert (await stack.tiered_reader.get(PAPER.id), stack.tiered_reader.get_local_bytes(PAPER.id)) == (
        None,
        None,
    )
    assert await stack.scrub(repair=True) == [(name, PAPER.id, False) for name in names]
    stack.tiered_reader.add("peers", peer)
    assert ("lmdb", PAPER.id, True) in await stack.scrub(repair=True)
    assert await stack.scrub() == []


@pytest.mark.parametrize("damage", DAMAGES)
async def test_damage_in_memory_is_never_served_and_is_replaced(stack, damage):
    memory = stack.tiered_reader._memory = MemoryCache(2**20)
    memory.put(PAPER.id, PAPER)
    if (changed := DAMAGES[damage](PAPER.raw)) is None:
        memory.drop(PAPER.id)
    else:
        memory._entries[PAPER.id] = memory._entries[PAPER.id]._replace(held=replace(PAPER, raw=changed))
    assert memory.get(PAPER.id) is None
    assert await stack.tiered_reader.get(PAPER.id) == PAPER == memory.get(PAPER.id)


FILE_DAMAGES = {
    "a bit near the start": lambda content: flipped(content, 30),
    "a bit in the middle": lambda content: flipped(content, len(content) // 2),
    "a bit near the end": lambda content: flipped(content, -30),
    "a truncation": DAMAGES["a truncation"],
    "a deletion": DAMAGES["a deletion"],
}


@pytest.mark.parametrize("damage", FILE_DAMAGES)
@pytest.mark.parametrize("file", ["objects/pack/*.pack", "objects/pack/*.idx", "refs/heads/main"])
async def test_damage_to_the_archives_files_is_detected_and_repaired(tmp_path, file, damage):
    archive = Archive(tmp_path / "archive.git", NETWORK.id)
    async with opened_stack(tmp_path, archive) as stack:
        for some in (RECORDS[:3], RECORDS[3:18], RECORDS[18:]):
            await stack.ingest.submit(some)
            await stack.drain()
        rewrite(max(archive.path.glob(file), key=lambda path: path.stat().st_size), FILE_DAMAGES[damage])
        assert await stack.scrub()
        for record in RECORDS:
            with contextlib.suppress(Invalid):
                assert archive.get(record.id) in (None, record.raw)
        assert all(repaired for _, _, repaired in await stack.scrub(repair=True))
        assert await stack.scrub() == []
    assert dict(archive.scan()) == raws(RECORDS)
    subprocess.run([program("git"), "-C", archive.path, "fsck", "--strict", "--no-dangling"], check=True)


async def test_a_record_that_a_damaged_index_has_lost_is_back_after_one_repair(tmp_path):
    archive, blob = Archive(tmp_path / "archive.git", NETWORK.id), object_id("blob", NETWORK.charter.raw)
    async with opened_stack(tmp_path, archive) as stack:
        await stack.ingest.submit(RECORDS)
        await stack.drain()
        (index,) = [one for one in archive.path.glob("objects/pack/*.idx") if blob in one.read_bytes()]
        rewrite(index, lambda content: content.replace(blob, flipped(blob)))
        assert all(repaired for _, _, repaired in await stack.scrub(repair=True))
    assert archive.get(NETWORK.id) == NETWORK.charter.raw


async def test_a_scrub_that_was_interrupted_goes_on_from_there(tmp_path):
    async with opened_stack(tmp_path) as stack:
        await stack.ingest.submit(RECORDS)
        stack.damage(PAPER)
        assert (await stack.scrubber.step("asked", repair=False, records=8)).checked == 8
    async with opened_stack(tmp_path) as stack:
        resumed = await stack.scrubber.step("asked", repair=False, records=8)
        assert (resumed.checked, [one.id for one in resumed.findings]) == (16, [PAPER.id])
        with stack.writer.local.read() as txn:
            assert log.position_of(txn, PAPER.id) < 8
