"""A validator's index of the papers that it holds, by their wording, for finding copies without a scan.

Every review waits for the index. So in a burst, untrusted hosts' papers are put off until they are reviewed.
"""

import asyncio
import itertools
from collections.abc import Iterator

from pydantic import BaseModel

from node.indexes.views import Summary, Views
from node.reviewing.examiners import body_of
from node.workers import Worker
from protocol.paper import Paper
from protocol.review import Review
from storage import log
from storage.cascade import Cascade
from storage.local import Batch, Reader
from storage.rows import Rows
from storage.writer import Writer
from verify.paper.sketch import Sketch, bands, fewest_shared_bands, overlap_percent, sketch

_BATCH_LINES = 1024
_BATCH_PAPERS = 32
_BURST_LINES = 64
# So many papers share a band by a template or a stock phrase, or by being copies of one paper.
_CROWD_PAPERS = 32
_MAX_CROWDED_BANDS = 3
_PUT_OFF = "copies/put-off/"


class _Sketched(BaseModel):
    sketch: Sketch


def _sketches(reader: Reader) -> Rows[_Sketched]:
    return Rows(reader, "state", "copies/sketch", _Sketched)


def _sketch_all(contents: dict[str, str]) -> dict[str, Sketch]:
    return {paper: sketch(content) for paper, content in contents.items()}


class Copies:
    def __init__(self, writer: Writer, cascade: Cascade, worker: Worker, network: str) -> None:
        self._writer = writer
        self._cascade = cascade
        self._worker = worker
        self._network = network
        self._indexing = asyncio.Lock()

    async def resembling(self, paper: Summary, percent: int) -> list[tuple[Summary, int]]:
        """Papers that may overlap this one by that much, but for its own versions, each with its overlap."""
        async with self._indexing:
            await self._index_through(self._writer.length)
            if self._is_put_off(paper.id):
                await self._index([paper.id], [], None)
        with self._writer.local.snapshot() as snapshot:
            own = _sketches(snapshot).get(paper.id)
            return list(self._resembling(snapshot, own.sketch, paper, percent)) if own else []

    async def like(
        self, unpublished: Sketch, version: Summary | None, percent: int
    ) -> list[tuple[Summary, int]]:
        """The same, for a text that is not held. It may be a version of a paper that is."""
        async with self._indexing:
            await self._index_through(self._writer.length)
        with self._writer.local.snapshot() as snapshot:
            return list(self._resembling(snapshot, unpublished, version, percent))

    async def overlap(self, paper: Summary, other: Summary) -> int | None:
        """In percent. None if they are versions of one paper."""
        with self._writer.local.snapshot() as snapshot:
            if other.id in {version.id for version in Views(snapshot, self._network).versions(paper)}:
                return None
        contents = {one.id: (await body_of(self._cascade, one.id, Paper)).content for one in (paper, other)}
        return overlap_percent(*(await self._worker.call(_sketch_all, contents)).values())

    def _resembling(
        self, reader: Reader, own: Sketch, paper: Summary | None, percent: int
    ) -> Iterator[tuple[Summary, int]]:
        views = Views(reader, self._network)
        versions = {version.id for version in views.versions(paper)} if paper else set()
        for other in _sharing_a_band(reader, own, percent):
            summary, theirs = views.summaries.get(other), _sketches(reader).get(other)
            if summary and theirs and other not in versions:
                yield summary, overlap_percent(own, theirs.sketch)

    async def _index_through(self, position: int) -> None:
        while True:
            with self._writer.local.snapshot() as snapshot:
                done = int(snapshot.get("state", "copies/position") or 0)
                if done >= position:
                    return
                lines = log.lines(snapshot, done, _BATCH_LINES)
                views, is_burst = Views(snapshot, self._network), position - done > _BURST_LINES
                can_wait = {line.id for line in lines if is_burst and _can_wait(views, line)}
                heeds_reviews = next(snapshot.scan("state", _PUT_OFF), None) is not None
            papers, put_off = dict[str, None](), []
            for line in lines:
                if line.id in can_wait:
                    put_off.append(line.id)
                elif line.kind == Paper.kind:
                    papers[line.id] = None
                elif line.kind == Review.kind and heeds_reviews:
                    record = await self._cascade.get(line.id)
                    if record and self._is_put_off(subject := record.body_as(Review).subject):
                        papers[subject] = None
                if len(papers) == _BATCH_PAPERS:
                    break
            await self._index(list(papers), put_off, line.position)

    def _is_put_off(self, paper: str) -> bool:
        with self._writer.local.snapshot() as snapshot:
            return snapshot.get("state", _PUT_OFF + paper) is not None

    async def _index(self, papers: list[str], put_off: list[str], position: int | None) -> None:
        records = [await self._cascade.get(paper) for paper in papers]
        contents = {record.id: record.body_as(Paper).content for record in records if record}
        sketches = await self._worker.call(_sketch_all, contents) if contents else {}

        def store(batch: Batch) -> None:
            for paper in put_off:
                batch.put("state", _PUT_OFF + paper, b"")
            for paper, one in sketches.items():
                batch.delete("state", _PUT_OFF + paper)
                _sketches(batch)[paper] = _Sketched(sketch=one)
                for band in bands(one):
                    batch.put("state", f"copies/band/{band}/{paper}", b"")
            if position is not None:
                batch.put("state", "copies/position", b"%d" % position)

        await self._writer.write(store)


def _sharing_a_band(reader: Reader, own: Sketch, percent: int) -> set[str]:
    """Leaves out the crowds in a few bands, where a copy is sure to share more, and so to be found."""
    found, crowded = set[str](), 0
    spared = min(_MAX_CROWDED_BANDS, fewest_shared_bands(percent) - 1)
    for band in bands(own):
        papers = (paper for paper, _ in reader.scan("state", f"copies/band/{band}/"))
        first = list(itertools.islice(papers, _CROWD_PAPERS))
        crowded += (is_crowded := len(first) == _CROWD_PAPERS)
        if not is_crowded or crowded > spared:
            found.update(first, papers)
    return found


def _can_wait(views: Views, line: log.Line) -> bool:
    summary = views.summaries.get(line.id) if line.kind == Paper.kind else None
    return bool(
        summary and views.footing_of(summary.host) != "trusted" and not views.dossier(line.id).opinions
    )
