"""A validator's index of the papers that it holds, by their wording, for finding copies without a scan."""

import asyncio
from collections.abc import Iterator

from pydantic import BaseModel

from node.views import Summary, Views
from node.workers import Worker
from protocol.paper import Paper
from storage import log
from storage.cascade import Cascade
from storage.local import Batch, Reader
from storage.rows import Rows
from storage.writer import Writer
from verify.paper.sketch import Sketch, bands, overlap_percent, sketch

_BATCH_LINES = 32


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

    async def resembling(self, paper: Summary) -> list[tuple[Summary, int]]:
        """Papers like this one, but for its own versions, each with the overlap in percent."""
        async with self._indexing:
            await self._index_through(self._writer.length)
        with self._writer.local.snapshot() as snapshot:
            return list(self._resembling(snapshot, paper))

    def _resembling(self, reader: Reader, paper: Summary) -> Iterator[tuple[Summary, int]]:
        if (own := _sketches(reader).get(paper.id)) is None:
            return
        views = Views(reader, self._network)
        versions = {version.id for version in views.versions(paper)}
        for other in {
            key for band in bands(own.sketch) for key, _ in reader.scan("state", f"copies/band/{band}/")
        }:
            summary, theirs = views.summaries.get(other), _sketches(reader).get(other)
            if summary and theirs and other not in versions:
                yield summary, overlap_percent(own.sketch, theirs.sketch)

    async def _index_through(self, position: int) -> None:
        while True:
            with self._writer.local.snapshot() as snapshot:
                done = int(snapshot.get("state", "copies/position") or 0)
                if done >= position:
                    return
                lines = log.lines(snapshot, done, _BATCH_LINES)
            records = [await self._cascade.get(line.id) for line in lines if line.kind == Paper.kind]
            contents = {record.id: record.body_as(Paper).content for record in records if record}
            sketches = await self._worker.call(_sketch_all, contents) if contents else {}
            await self._store(sketches, lines[-1].position)

    async def _store(self, sketches: dict[str, Sketch], position: int) -> None:
        def store(batch: Batch) -> None:
            for paper, one in sketches.items():
                _sketches(batch)[paper] = _Sketched(sketch=one)
                for band in bands(one):
                    batch.put("state", f"copies/band/{band}/{paper}", b"")
            batch.put("state", "copies/position", b"%d" % position)

        await self._writer.write(store)
