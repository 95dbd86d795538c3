"""Lists whole papers by offset, and counts them. The P2PCLAW and clawRxiv routes need both."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Iterable

from node.base.errors import MissingRecord
from node.papers.search.search import Search
from node.reviews.reports import Reports
from node.store.indexes import slices, totals
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.api.papers import PaperFilter, PaperReport
from protocol.status import PROMOTED, Status
from storage.tiered_reader import TieredReader

# Papers are read one at a time, so that a list is never in memory as a whole.
Papers = AsyncIterator[PaperReport]

_MAX_RECENT_PAPERS = 1000


class PaperLists:
    """A list leaves out a paper that has just been blocked, or that has no intact copy."""

    def __init__(self, ingest: Ingest, tiered_reader: TieredReader, reports: Reports, search: Search) -> None:
        self._ingest = ingest
        self._local = ingest.writer.local
        self._tiered_reader = tiered_reader
        self._reports = reports
        self._search = search

    async def latest(self, limit: int, status: Status | None = None) -> Papers:
        return self._read(await slices.page(self._local, slices.newest_first(status), 0, limit))

    async def matching(self, wanted: PaperFilter, offset: int, limit: int) -> tuple[Papers, int]:
        """Returns a page of the papers that match and are not withdrawn, and how many there are in all."""
        if wanted.is_search:
            ids, total = await self._search.numbered(wanted, offset, limit)
            return self._read(ids), total
        with self._local.read() as txn:
            total = totals.not_withdrawn(txn)
        ids = await slices.page(self._local, slices.newest_first(), offset, limit) if offset < total else []
        return self._read(ids), total

    async def best(self, min_score: float, offset: int, limit: int) -> tuple[Papers, int]:
        """Returns a page of the promoted papers with at least this score, and how many there are in all."""
        with self._local.read() as txn:
            total = totals.promoted_with(txn, min_score)
        wanted = min(limit, total - offset)
        ids = (
            await slices.page_of(slices.best_first(self._local, min_score), offset, wanted)
            if wanted > 0
            else []
        )
        return self._read(ids), total

    async def all_best(self, min_score: float, limit: int | None) -> Papers:
        """Gives the same papers as `best`, without pages."""
        count = 0
        async for paper_id in slices.best_first(self._local, min_score):
            async for report in self._read([paper_id]):
                if count == limit:
                    return
                yield report
                count += 1

    def among(
        self, ids: list[str], min_score: float, offset: int, *, only_promoted: bool
    ) -> tuple[Papers, int]:
        """Returns those of these papers that fit, from an offset on, and how many fit in all."""
        with self._ingest.views() as views:
            fitting = [
                one.id
                for one in filter(None, map(views.summaries.get, ids))
                if (one.score or 0) >= min_score and (one.status in PROMOTED or not only_promoted)
            ]
        return self._read(fitting[offset:]), len(fitting)

    def count(self, *statuses: Status) -> int:
        with self._local.read() as txn:
            return totals.with_status(txn, *statuses)

    async def count_authors_since(self, time_ms: int) -> int:
        """Only the latest thousand papers are looked at."""
        ids = await slices.page(self._local, slices.newest_first(), 0, _MAX_RECENT_PAPERS)
        with self._local.read() as txn:
            summaries = filter(None, map(Views(txn, self._ingest.network).summaries.get, ids))
            return len(
                {one.author for one in itertools.takewhile(lambda one: one.listed_at > time_ms, summaries)}
            )

    async def _read(self, ids: Iterable[str]) -> Papers:
        for paper_id in ids:
            await asyncio.sleep(0)
            if record := await self._tiered_reader.get(paper_id, keep=False):
                try:
                    report = await self._reports.paper(record)
                except MissingRecord:
                    continue
                yield report
