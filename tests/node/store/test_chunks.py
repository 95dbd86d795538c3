"""Blocks, allowances, the disk quota and recovery, as they bear on a paper's files. The store is real."""

import itertools

import pytest

from node.base.limits import Allowances
from node.papers.paper_files import FalseFile, FileNotHeld, PaperFiles
from node.recovery.record_import import RecordImport
from node.store import blocking, own_allowance
from node.store.host_quota import HostQuota, OverQuota
from node.store.indexes.missing_chunks import incomplete_papers
from node.store.ingest import Ingest, NotAdmitted
from protocol.files import PaperFile
from protocol.limits import MAX_CHUNK_BYTES
from protocol.motion import Vouch
from protocol.paper import Paper
from storage import block_list, export
from storage.disk_quota import DiskQuota
from storage.git.archive import Archive
from storage.memory import MemoryCache
from tests.support.damage import readable_in
from tests.support.paper_files import noise, signed
from tests.support.samples import key
from tests.support.stack import NETWORK, opened_stack

SPAMMER, HONEST = key("spammer"), key("honest")
(SECRET, SHARED), BAD = signed(NETWORK, {"secret": b"FORBIDDEN", "shared": b"shared"}, SPAMMER)
(SHARED_AGAIN,), GOOD = signed(NETWORK, {"mine": b"shared"}, HONEST)
BLOCKS = {"by id": ([BAD.id], []), "by author": ([], [SPAMMER.did])}


@pytest.fixture
async def stack(tmp_path):
    async with opened_stack(tmp_path / "home", Archive(tmp_path / "archive.git", NETWORK.id)) as opened:
        await opened.ingest.submit([NETWORK.charter])
        yield opened


async def block(stack, ids, authors=()):
    await stack.writer.write(lambda batch: blocking.add(batch, ids, authors))
    await blocking.apply(stack.ingest)


async def files_of(stack, paper):
    return await PaperFiles(stack.ingest, stack.tiered_reader).read_all(paper.body.files)


def incomplete(stack):
    with stack.writer.local.read() as txn:
        return {paper: one.lacking for paper, one in incomplete_papers(txn).items()}


@pytest.mark.parametrize("way", BLOCKS)
async def test_a_block_removes_every_record_of_a_file_that_no_other_paper_has(stack, way):
    twin = NETWORK.sign(SECRET.body, key("another host"))
    await stack.ingest.submit([SECRET, SHARED, twin, BAD, GOOD])
    stack.damage(SECRET)
    assert b"FORBIDDEN" in readable_in(stack.writer.local.path)
    await block(stack, *BLOCKS[way])
    assert b"FORBIDDEN" not in readable_in(stack.writer.local.path)
    assert await files_of(stack, GOOD) == {"mine": b"shared"}
    await stack.ingest.submit([late := NETWORK.sign(SECRET.body, key("a third host"))])
    await block(stack, [GOOD.id])
    assert not stack.in_lmdb(late) and not stack.in_lmdb(SHARED)


@pytest.mark.parametrize("step", [1, -1])
async def test_the_chunks_of_a_paper_that_was_blocked_before_it_came_do_not_stay(stack, step):
    await block(stack, [BAD.id])
    for record in [SECRET, BAD][::step]:
        await stack.ingest.submit([record])
    await blocking.apply(stack.ingest)
    assert not stack.in_lmdb(SECRET)


async def test_a_later_paper_may_carry_a_file_that_was_removed(stack):
    await stack.ingest.submit([SECRET, SHARED, BAD])
    await block(stack, [BAD.id])
    await stack.ingest.submit([GOOD])
    assert incomplete(stack) == {GOOD.id: 1}
    await stack.ingest.submit_needed_chunks([SHARED, SECRET])
    assert await files_of(stack, GOOD) == {"mine": b"shared"} and not incomplete(stack)
    assert b"FORBIDDEN" not in readable_in(stack.writer.local.path)
    chunks, own = signed(NETWORK, {"a": b"FORBIDDEN"}, HONEST)
    await stack.ingest.originate_with_chunks(chunks, own)
    assert await files_of(stack, own) == {"a": b"FORBIDDEN"}


async def test_a_chunk_that_is_blocked_by_its_own_id_stays_away_and_another_record_of_it_serves(stack):
    await stack.ingest.submit([SHARED, SHARED_AGAIN, GOOD])
    await block(stack, [SHARED.id])
    assert await files_of(stack, GOOD) == {"mine": b"shared"} and not incomplete(stack)
    await block(stack, [SHARED_AGAIN.id])
    await stack.ingest.submit_needed_chunks([SHARED])
    with pytest.raises(FileNotHeld, match="operator blocked"):
        await files_of(stack, GOOD)


@pytest.mark.parametrize("way", BLOCKS)
@pytest.mark.parametrize("step", [1, -1])
async def test_recovery_from_an_older_backup_keeps_the_block_and_the_shared_file(stack, tmp_path, way, step):
    records = [NETWORK.charter, SECRET, SHARED, BAD, GOOD]
    await stack.ingest.submit(records)
    await block(stack, *BLOCKS[way])
    await stack.drain()
    heading = export.heading(NETWORK.id, [], block_list.BlockList())
    lines = [export.record_line(one.id, one.raw) for one in records[::step] if one != BAD]
    (older := tmp_path / "export").write_bytes(b"".join([heading, *lines]))
    async with opened_stack(tmp_path / "new") as new:
        report = await RecordImport(new.ingest).run(
            {"it": export.ExportFile(older)}, [stack.replicators[0].tier]
        )
        assert report.is_whole and not new.in_lmdb(SECRET)
        assert await files_of(new, GOOD) == {"mine": b"shared"}


async def test_recovery_names_the_lost_chunks_of_a_reviewed_paper(stack, tmp_path):
    await stack.ingest.submit([BAD, GOOD, NETWORK.review(1, GOOD)])
    await stack.drain()
    async with opened_stack(tmp_path / "new") as new:
        report = await RecordImport(new.ingest).run({"git": stack.replicators[0].tier})
    assert report.missing == [SHARED.body.sha256]


async def test_a_scrub_repairs_a_chunk(stack):
    await stack.ingest.submit([SHARED, GOOD])
    await stack.drain()
    stack.damage(SHARED)
    assert await stack.scrub(repair=True) == [("lmdb", SHARED.id, True)]


async def test_a_refused_paper_leaves_no_chunk(stack, tmp_path):
    await block(stack, [], [SPAMMER.did])
    stack.ingest.disk_quota = DiskQuota(stack.writer.local, tmp_path / "archive.git", 4 * 2**20)
    for files, author, cause in (
        ({"a": b"1"}, SPAMMER, "blocked"),
        ({"a": noise(1, 2**21)}, HONEST, "quota"),
    ):
        with pytest.raises(NotAdmitted, match=cause):
            await stack.ingest.originate_with_chunks(*signed(NETWORK, files, author))
    assert stack.writer.length == 1


@pytest.mark.parametrize(
    ("verdict", "rules", "is_taken"),
    [("accept", "paper/3", True), ("abstain", "paper/3", False), ("accept", "paper/2", False)],
)
async def test_a_chunk_is_taken_past_the_allowances_once_enough_validators_must_hold_it(
    stack, verdict, rules, is_taken
):
    none = Allowances.model_validate({name: {"mb_per_day": 0} for name in Allowances.model_fields})
    me = NETWORK.keys[0]
    limited = Ingest(stack.writer, MemoryCache(0), NETWORK.id, me, host_quota=HostQuota(none, me.did))
    await stack.ingest.submit([GOOD])
    for validator in (1, 2):
        assert isinstance((await limited.submit([SHARED]))[0], OverQuota)
        review = NETWORK.review(validator, GOOD, verdict).body.model_copy(update={"rules": rules})
        await stack.ingest.submit([NETWORK.sign(review, validator)])
    await limited.submit([SHARED, SHARED_AGAIN])
    assert (stack.in_lmdb(SHARED), stack.in_lmdb(SHARED_AGAIN)) == (is_taken, False)


def draft(megabytes, numbers=itertools.count()):  # noqa: B008
    chunks = [f"{next(numbers):064x}" for _ in range(2 * megabytes)]
    file = PaperFile(path="a", size=len(chunks) * MAX_CHUNK_BYTES, sha256="0" * 64, chunks=chunks)
    return Paper(title="A paper", content="text", files=[file])


async def test_a_newcomer_is_warned_where_its_allowance_has_no_room(stack):
    newcomer = Ingest(stack.writer, MemoryCache(0), NETWORK.id, HONEST)
    assert own_allowance.warnings_for(newcomer, draft(5)) == []
    assert f"clawnode vouch {HONEST.did}" in own_allowance.warnings_for(newcomer, draft(20))[0]
    for paper in range(2):
        files = {str(one): b"%d %d" % (paper, one) for one in range(250)}
        await newcomer.originate_with_chunks(*signed(NETWORK, files, HONEST))
    assert "used up" in own_allowance.warnings_for(newcomer, draft(5))[0]
    await stack.ingest.submit([NETWORK.sign(Vouch(charter=NETWORK.id, host=HONEST.did), 1)])
    assert own_allowance.warnings_for(newcomer, draft(32)) == []


async def test_a_long_file_is_read_once_to_check_it_and_vouches_for_no_other(stack):
    chunks, paper = signed(NETWORK, {"long": noise("long")})
    await stack.ingest.submit([*chunks, paper])
    files, [file] = PaperFiles(stack.ingest, stack.tiered_reader), paper.body.files
    await files.check(file)
    with pytest.raises(FalseFile):
        await files.check(file.model_copy(update={"chunks": file.chunks[::-1]}))
    stack.damage(chunks[1])
    await files.check(file)
    for attempt in (files.read, files.check):
        with pytest.raises(FileNotHeld, match="damaged"):
            await attempt(file)
