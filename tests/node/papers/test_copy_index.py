"""The copy check and its index, on a real store in the test's own process."""

import asyncio
from types import SimpleNamespace

import pytest

from node.papers import copy_finder
from node.papers.copy_finder import CopyFinder
from node.store import blocking
from node.store.indexes import copy_index
from protocol.ballot import Seal
from protocol.paper import Paper
from storage.local import Local
from tests.support.copying import excerpt
from tests.support.damage import readable_in
from tests.support.history import decided
from tests.support.samples import key, paper_text
from tests.support.stack import NETWORK, opened_stack
from verify.paper.copies.fingerprints import fingerprints

TEXT = paper_text(1, 2400)
WORKER = SimpleNamespace(call=asyncio.to_thread)


class Validator:
    def __init__(self, stack):
        self.stack = stack
        self.copies = CopyFinder(stack.writer, stack.tiered_reader, WORKER, NETWORK.id)
        self._height = 0

    async def hold(self, content, author="author", revises=None):
        paper = NETWORK.sign(Paper(title="A paper", content=content, revises=revises), key(author))
        await self.stack.ingest.submit([paper])
        return paper

    async def seal(self, content, author="author", revises=None):
        return await self.seal_held(await self.hold(content, author, revises))

    async def seal_held(self, paper):
        reviews = [NETWORK.review(validator, paper) for validator in (1, 2, 3)]
        self._height += 1
        await self.stack.ingest.submit([*reviews, *decided(NETWORK, self._height, Seal, {paper.id: reviews})])
        assert self.summary(paper).height == self._height
        return paper

    def summary(self, paper):
        with self.stack.ingest.views() as views:
            return views.summaries.get(paper.id)

    async def similar_to(self, paper):
        return {one.id: overlap for one, overlap in await self.copies.similar_to(self.summary(paper), 80)}

    async def overlap(self, paper, other):
        return await self.copies.overlap(self.summary(paper), self.summary(other))

    def rows(self):
        with self.stack.writer.local.read() as txn:
            return dict(txn.scan("state", "copies/"))


@pytest.fixture
async def validator(tmp_path):
    async with opened_stack(tmp_path) as stack:
        await stack.ingest.submit([NETWORK.charter])
        yield Validator(stack)


async def test_two_sealed_papers_find_each_other(validator):
    whole, part = await validator.seal(TEXT), await validator.seal(excerpt(TEXT, 300, 900), "other")
    await validator.seal(paper_text(2))
    assert await validator.similar_to(part) == {whole.id: 100}
    assert await validator.similar_to(whole) == {part.id: 12}
    assert (await validator.overlap(part, whole), await validator.overlap(whole, part)) == (100, 12)


async def test_only_its_authors_revision_is_a_version(validator):
    first = await validator.seal(TEXT)
    longer = await validator.hold(TEXT + paper_text(2), revises=first.id)
    shorter = await validator.hold(excerpt(TEXT, 500), revises=longer.id)
    for paper in (first, longer, shorter):
        assert await validator.similar_to(paper) == {}
    assert await validator.overlap(shorter, first) is await validator.overlap(first, shorter) is None
    claimed = await validator.hold(excerpt(TEXT, 600), "other", revises=first.id)
    assert (await validator.similar_to(claimed))[first.id] == 100


async def test_a_promoted_excerpt_does_not_stop_the_author_from_revising(validator):
    first, taken = await validator.seal(TEXT), await validator.seal(excerpt(TEXT, 1800), "other")
    revision = await validator.hold(text := f"{TEXT}\nA correction.", revises=first.id)
    assert await validator.similar_to(revision) == {taken.id: 0}
    assert await validator.overlap(revision, taken) == 0
    assert (await validator.copies.similar_to_draft(text, validator.summary(first), 80, WORKER))[0][1] == 0
    theirs = await validator.hold(excerpt(TEXT, 1700), "other", revises=taken.id)
    assert (await validator.similar_to(theirs))[first.id] == 100


async def test_the_released_index_is_replaced_a_slice_at_a_time(validator, monkeypatch):
    original = await validator.seal(TEXT)
    copy = await validator.hold(excerpt(TEXT, 300), "other")
    old = {f"band/{number:08x}/{original.id}": b"" for number in range(320)}
    old |= {f"sketch/{original.id}": b'{"sketch":[1]}', "position": b"%d" % validator.stack.writer.length}
    sizes, commit = [], Local.commit

    def counted(local, batch):
        sizes.append(len(batch.changes["state"]))
        commit(local, batch)

    await validator.stack.writer.write(
        lambda batch: [batch.put("state", f"copies/{row}", value) for row, value in old.items()]
    )
    monkeypatch.setattr(Local, "commit", counted)
    monkeypatch.setattr(copy_index, "_SLICE_ROWS", 100)
    assert await validator.similar_to(copy) == {original.id: 100}
    assert validator.rows().keys() & old.keys() == {"position"}
    assert max(sizes) == 100


async def test_a_paper_is_fingerprinted_once_for_its_index_its_review_and_its_audit(validator, monkeypatch):
    texts = []
    monkeypatch.setattr(copy_finder, "fingerprints", lambda text: texts.append(text) or fingerprints(text))
    paper = await validator.hold(TEXT)
    await validator.similar_to(paper)
    await validator.seal_held(paper)
    await validator.similar_to(paper)
    assert texts == [TEXT]


async def test_a_paper_takes_under_two_kilobytes(validator):
    await validator.hold(TEXT)
    await validator.copies.catch_up()
    assert 0 < sum(len(f"copies/{row}") + len(value) for row, value in validator.rows().items()) < 2000


async def test_a_blocked_paper_leaves_no_trace_in_the_index_or_the_file(validator):
    paper = await validator.seal(TEXT)
    await validator.copies.catch_up()
    writer, keys = validator.stack.writer, [row.split("/")[1] for row in validator.rows() if row[:2] == "k/"]
    await writer.write(lambda batch: blocking.add(batch, [paper.id], []))
    await blocking.apply(validator.stack.ingest)
    assert validator.rows().keys() == {"position", "version"}
    stored = readable_in(writer.local.path)
    assert keys and not any(one.encode() in stored for one in keys)


async def test_a_paper_that_is_blocked_while_it_is_read_is_not_indexed(validator):
    paper, stack = await validator.hold(TEXT), validator.stack

    async def call(function, contents):
        await stack.writer.write(lambda batch: blocking.add(batch, [paper.id], []))
        await blocking.apply(stack.ingest)
        return function(contents)

    await CopyFinder(stack.writer, stack.tiered_reader, SimpleNamespace(call=call), NETWORK.id).catch_up()
    assert validator.rows().keys() == {"position", "version"}
