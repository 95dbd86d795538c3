"""Recovery and reindexing, in the test's own process."""

import functools
import itertools
import random

import pytest

from node.governance import double_sign_guard
from node.recovery.record_import import RecordImport
from node.store import blocking, reindex
from protocol.ballot import Amend, Seal
from protocol.motion import Motion
from storage import export
from storage.block_list import BlockList
from storage.git.archive import Archive
from tests.support.damage import flipped
from tests.support.history import History, decided
from tests.support.samples import Network, key
from tests.support.stack import NETWORK, opened_stack, raws

HISTORY = History(NETWORK)
STATUSES = {
    HISTORY.sealed.id: "canonical",
    HISTORY.withdrawn.id: "withdrawn",
    HISTORY.rejected.id: "rejected",
    HISTORY.pending.id: "mempool",
    HISTORY.revision.id: "mempool",
    HISTORY.update.id: "promoted",
}


def exported(path, records, blocked=None, network=NETWORK):
    lines = [export.record_line(record_id, raw) for record_id, raw in records.items()]
    path.write_bytes(export.heading(network.id, list(records), blocked or BlockList()) + b"".join(lines))
    return export.ExportFile(path)


def statuses(stack):
    with stack.ingest.views() as views:
        return {summary.id: summary.status for summary in views.summaries.values()}


@pytest.fixture
async def stack(tmp_path):
    async with opened_stack(tmp_path / "home") as built:
        yield built


@pytest.mark.parametrize("seed", range(5))
async def test_any_order_gives_the_same_statuses(stack, tmp_path, seed):
    shuffled = random.Random(seed).sample(HISTORY.records, len(HISTORY.records))
    report = await RecordImport(stack.ingest).run({"file": exported(tmp_path / "file", raws(shuffled))})
    assert (report.is_whole, report.restored, statuses(stack)) == (True, len(shuffled), STATUSES)


async def test_damaged_sources_make_up_for_each_other(stack, tmp_path):
    ids = list(whole := raws(HISTORY.records))
    first = exported(tmp_path / "first", whole | {one: flipped(whole[one]) for one in ids[::2]})
    second = exported(tmp_path / "second", whole | {one: whole[one][:50] for one in ids[1::2]})
    report = await RecordImport(stack.ingest).run({"first": first, "second": second})
    assert (report.is_whole, statuses(stack)) == (True, STATUSES)


async def test_an_export_that_is_cut_short_names_what_it_lost(stack, tmp_path):
    file = exported(tmp_path / "file", raws(HISTORY.records))
    file.path.write_bytes(file.path.read_bytes()[:-700].replace(b"\n", b"\r\n"))
    report = await RecordImport(stack.ingest).run({"file": file})
    assert report.damaged == sorted(record.id for record in HISTORY.records[-2:])


async def test_without_the_charter_nothing_is_admitted_and_it_is_named(stack, tmp_path):
    report = await RecordImport(stack.ingest).run(
        {"file": exported(tmp_path / "file", raws(HISTORY.records[1:]))}
    )
    assert (report.restored, report.missing) == (0, [NETWORK.id])


async def test_a_record_of_another_network_is_left_out(stack, tmp_path):
    stray = Network(1, "other").paper()
    file = exported(tmp_path / "file", raws([*HISTORY.records, stray]))
    assert "foreign network" in (await RecordImport(stack.ingest).run({"file": file})).unadmitted[stray.id]


async def test_an_archive_with_no_history_gives_up_its_records_and_says_that_it_may_lack_some(
    stack, tmp_path
):
    archive = Archive(tmp_path / "archive.git", NETWORK.id)
    archive.put(raws(HISTORY.records))
    for file in (*archive.path.glob("objects/pack/*.idx"), archive.path / "refs/heads/main"):
        file.unlink()
    report = await RecordImport(stack.ingest).run({"git": archive})
    assert (statuses(stack), "history is damaged" in report.unread["git"]) == (STATUSES, True)


async def test_a_source_from_before_a_block_brings_nothing_back(stack, tmp_path):
    victim = HISTORY.sealed.id
    blocked = BlockList(ids=[victim, HISTORY.records[-2].id], removed=[victim])
    older = exported(tmp_path / "older", raws(HISTORY.records))
    newer = exported(tmp_path / "newer", raws(HISTORY.records[:1]), blocked)
    report = await RecordImport(stack.ingest).run({"older": older, "newer": newer})
    assert (report.is_whole, report.blocked, stack.in_lmdb(HISTORY.sealed)) == (True, 1, False)
    assert (await RecordImport(stack.ingest).run({"older": older})).held == len(HISTORY.records) - 1
    # A list cannot take a ballot from the ledger.
    assert stack.in_lmdb(HISTORY.records[-2]) and stack.writer.length == len(HISTORY.records)


async def test_a_lone_validator_does_not_vote_over_a_gap_in_its_ledger(tmp_path):
    lone = Network(1, "lone")
    records = [lone.charter]
    for height in (1, 2):
        review = lone.review(0, paper := lone.paper(str(height)))
        records += [paper, review, *decided(lone, height, Seal, {paper.id: [review]})]
    async with opened_stack(tmp_path, network=lone) as stack:
        await RecordImport(stack.ingest).run(
            {"file": exported(tmp_path / "a", raws(records[:4] + records[5:]), network=lone)}
        )
        assert "below height 2" in await double_sign_guard.reason_not_to_vote(stack.ingest, bool)
        await RecordImport(stack.ingest).run({"file": exported(tmp_path / "b", raws(records), network=lone)})
        assert await double_sign_guard.reason_not_to_vote(stack.ingest, bool) is None
        await stack.writer.write(double_sign_guard.begin_recovery)
        assert "interrupted" in await double_sign_guard.reason_not_to_vote(stack.ingest, bool)


async def test_reindexing_gives_the_very_same_views_even_after_blocks(stack):
    await stack.ingest.originate(*HISTORY.records)
    await stack.writer.write(
        lambda batch: blocking.add(batch, [HISTORY.sealed.id], [key("another author").did])
    )
    await blocking.apply(stack.ingest)
    views = stack.views()
    assert await reindex.reindex(stack.ingest, []) == []
    assert stack.views() == views
    # The promoted update stays, as the program needs it.
    assert statuses(stack).keys() == STATUSES.keys() - {HISTORY.sealed.id}


async def test_reindexing_puts_off_what_a_damaged_record_holds_up_until_it_is_mended(stack, tmp_path):
    await stack.ingest.originate(*HISTORY.records)
    views, proposal = stack.views(), next(one for one in HISTORY.records if one.kind == "proposal")
    stack.damage(proposal)
    assert proposal.id in await reindex.reindex(stack.ingest, [])
    assert statuses(stack)[HISTORY.sealed.id] == "promoted"
    assert await stack.ingest.submit([proposal]) == ["repaired"]
    assert stack.views() == views

    stack.damage(proposal)
    assert await reindex.reindex(stack.ingest, [exported(tmp_path / "file", raws([proposal]))]) == []


def amended_history(charters, heights_each):
    """Seals under each charter, and the amendment that leads to the next."""
    network, numbers = Network(4, "amended"), itertools.count(1)
    records, charter = [network.charter], network.charter
    for _ in range(charters):
        for height in itertools.islice(numbers, heights_each):
            paper = network.paper(f"# Paper {height}")
            reviews = [network.review(one, paper, charter=charter.id) for one in range(3)]
            records += [paper, *reviews, *decided(network, height, Seal, {paper.id: reviews})]
        draft = network.sign(charter.body.model_copy(update={"replaces": charter.id}), 0)
        motion = network.sign(Motion(charter=charter.id, amend=draft.id), 0)
        reviews = [network.review(one, motion, charter=charter.id) for one in range(3)]
        entry_type = functools.partial(Amend, consents=[])
        records += [
            draft,
            motion,
            *reviews,
            *decided(network, next(numbers), entry_type, {motion.id: reviews}),
        ]
        charter = draft
    return network, records


async def test_many_amendments_cost_few_retries_and_find_no_heap_of_unsealed_papers(tmp_path, monkeypatch):
    network, records = amended_history(charters=6, heights_each=6)
    monkeypatch.setattr("node.recovery.record_import._BATCH_RECORDS", 8)
    file = exported(tmp_path / "file", raws(reversed(records)), network=network)
    async with opened_stack(tmp_path / "home", network=network) as stack:
        submitted, submit = [], stack.ingest.submit
        monkeypatch.setattr(stack.ingest, "submit", lambda some: submitted.extend(some) or submit(some))
        report = await RecordImport(stack.ingest).run({"file": file})
        assert (report.is_whole, report.restored) == (True, len(records))
        assert list(statuses(stack).values()).count("canonical") >= 36
    assert len(submitted) < 3 * len(records)
    assert {one.kind for one in submitted[-30:]} == {"paper"}
    assert sorted(file.name for file in (tmp_path / "home" / "store").iterdir()) == ["data.mdb", "lock.mdb"]


def test_an_export_is_read_whole_though_lines_are_lost_or_out_of_order(tmp_path):
    whole = raws(HISTORY.records[1:6])
    file, ids = exported(tmp_path / "file", whole), list(whole)
    first, blocked, *lines = file.path.read_bytes().splitlines(keepends=True)
    listed, records = lines[:5], lines[5:]
    file.path.write_bytes(b"".join([first, blocked, listed[0], *listed[2:], *records[3::-1]]))
    assert sorted(file.scan()) == sorted((whole | {ids[4]: None}).items())
