"""The cascade and the replicator over each slower tier, and what is particular to each."""

import asyncio
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest

from storage import replicator
from storage.bucket import Bucket, Location
from storage.errors import TierError
from storage.git import archive
from storage.git.remote import Remote
from tests.support.damage import flipped
from tests.support.programs import free_port, program
from tests.support.samples import Network
from tests.support.stack import NETWORK, PAPER, RECORDS, opened_stack, raws


@pytest.fixture(params=["git", "s3"])
def tier(request, tmp_path):
    if request.param == "git":
        return archive.Archive(tmp_path / "archive.git", NETWORK.id)
    return Bucket(request.getfixturevalue("bucket"), NETWORK.id)


@pytest.fixture
async def stack(tmp_path, tier):
    async with opened_stack(tmp_path, tier) as built:
        await built.ingest.submit(RECORDS)
        yield built


@pytest.mark.parametrize("has_latest", [False, True])
async def test_an_archive_that_is_lost_under_a_running_node_is_written_again(tmp_path, has_latest):
    tier = archive.Archive(tmp_path / "archive.git", NETWORK.id)
    async with opened_stack(tmp_path, tier) as stack:
        await stack.ingest.submit(RECORDS)
        await stack.drain()
        shutil.rmtree(tier.path)
        tier.put(raws(RECORDS[-1:] * has_latest))
        await stack.drain()
    assert dict(tier.scan()) == raws(RECORDS)


async def test_the_replicator_catches_up_and_a_new_one_resumes(stack, tier):
    assert stack.replicators[0].behind == len(RECORDS)
    await stack.drain()
    assert sorted(tier.ids()) == sorted(raws(RECORDS))
    await stack.ingest.submit([NETWORK.paper("later")])
    assert stack.follow(tier).behind == 1


async def test_only_the_homes_own_archive_may_take_its_time_to_answer(stack, tier, monkeypatch):
    called = asyncio.Event()

    async def starting_worker(*_):
        called.set()
        await asyncio.Event().wait()

    def error_after(seconds):
        monkeypatch.setattr(replicator, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + seconds))
        return follower.is_slow and follower.error

    follower = replicator.TierReplicator(tier, starting_worker, stack.writer, stack.tiered_reader)
    draining = asyncio.create_task(follower.drain())
    await called.wait()
    assert bool(error_after(10)) == (tier.name == "s3")
    assert "it is slow" in error_after(61)
    draining.cancel()


async def test_a_read_skips_damage_in_lmdb_and_repairs_it(stack):
    await stack.drain()
    stack.damage(PAPER)
    assert stack.tiered_reader.get_local(PAPER.id) is None
    assert await stack.tiered_reader.get(PAPER.id) == PAPER
    assert stack.in_lmdb(PAPER)
    assert stack.writer.length == len(RECORDS)


async def test_a_repair_waits_for_a_tier_that_is_too_slow_for_a_read(stack):
    async def too_slow(record_id):
        raise TierError("no answer: timed out")

    await stack.drain()
    stack.damage(PAPER)
    stack.tiered_reader._slower = [("slow", too_slow, None)]
    assert await stack.scrub(repair=True) == [("lmdb", PAPER.id, True)]


async def test_a_read_from_a_slower_tier_repairs_every_tier(stack, tier):
    async def peer(record_id):
        return PAPER.raw

    await stack.drain()
    stack.damage(PAPER)
    tier.put({PAPER.id: flipped(PAPER.raw)})
    stack.tiered_reader.add("peers", peer)
    assert await stack.tiered_reader.get(PAPER.id) == PAPER
    assert (stack.in_lmdb(PAPER), tier.get(PAPER.id)) == (True, PAPER.raw)


async def test_a_record_with_no_intact_copy_holds_up_no_other_and_is_still_missing(stack, tier):
    stack.damage(PAPER)
    await stack.drain()
    assert (stack.replicators[0].behind, len(list(tier.ids()))) == (1, len(RECORDS) - 1)
    assert PAPER.id in stack.replicators[0].error
    await stack.ingest.submit([PAPER])
    await stack.drain()
    assert (stack.replicators[0].behind, stack.replicators[0].error, tier.get(PAPER.id)) == (
        0,
        None,
        PAPER.raw,
    )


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


def test_a_remote_whose_folder_is_gone_says_so(tmp_path):
    (tier := archive.Archive(tmp_path / "archive.git", NETWORK.id)).put(raws(RECORDS))
    with pytest.raises(TierError, match="there is no such folder"):
        Remote(str(tmp_path / "unmounted.git")).push(tier)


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
