"""Full-text search of papers. It keeps the index up to date with the log, and answers searches from it."""

import asyncio
import contextlib
import logging
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_args

from pydantic import BaseModel

from node.base.errors import Unready
from node.base.home import write_file
from node.base.workers import ConcurrencyLimit, Worker, WorkerLost
from node.papers.search.dates import time_range
from node.store.indexes import slices
from node.store.indexes.views import Summary
from node.store.ingest import Ingest
from protocol.api.papers import PaperFilter, SearchHit, SearchResults
from protocol.errors import Invalid
from protocol.paper import Paper
from protocol.record import Record, parse
from protocol.status import PROMOTED, Status
from protocol.wire import Cursor
from storage import block_list, log
from storage.tiered_reader import TieredReader

if TYPE_CHECKING:
    from node.papers.search.index import Index

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_HITS = 100
MAX_SEARCHES = 32
# Raise it with any change to what is indexed.
_VERSION = 4
_BATCH_ENTRIES = 4096
_BATCH_BYTES = 16 * 2**20
# Preparing a larger batch would keep the GIL from requests for long. A smaller one is not worth a process.
_MAX_OWN_BATCH_BYTES = 2**19
# A commit costs much the same for one paper as for hundreds.
_BATCH_WAIT_S = 2.0
# Indexing a paper costs twice as much as storing it, so it lets a burst pass first, unless someone searches.
_BURST_RECORDS = 100
_MAX_BATCH_WAITS = 5
# How long a search waits for papers that have just arrived.
_FRESH_S = 3.0
# How many matches are looked through for one page, when few have the status that is asked for.
_MAX_FILTERED = 4096
_NOT_WITHDRAWN: tuple[Status, ...] = tuple(one for one in get_args(Status) if one != "withdrawn")
_NICENESS = 10
_CURSOR = re.compile(r"([0-9]{1,15}):([0-9]{1,9})")


class SearchUnavailable(Unready):
    """The index cannot answer now."""


class _IndexState(BaseModel):
    """How far the index has read the log. It is saved as progress.json."""

    version: int = _VERSION
    position: int = 0
    hash: str = Cursor().hash.hex()
    # The position of the last paper that it holds.
    last: int = 0
    # Papers whose bytes were damaged when their turn came, by position.
    owed: dict[int, str] = {}
    # The version of the block list that it has applied.
    blocks: int = 0


class Search:
    def __init__(self, folder: Path, ingest: Ingest, tiered_reader: TieredReader, worker: Worker) -> None:
        self._worker = worker
        self._folder, self._file = folder, folder / "progress.json"
        self._ingest, self._writer, self._tiered_reader = ingest, ingest.writer, tiered_reader
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="search", initializer=_lower_priority)
        self._limit = ConcurrencyLimit(MAX_SEARCHES, "searches")
        self._index: Index | None = None
        self._opening = threading.Lock()
        self._state = self._load_state()
        # The length of the log when the index was last begun from nothing.
        self._rebuilt_at = 0 if self._state.position else self._writer.length
        self._is_damaged = False
        self._state_changed, self._has_waiters = asyncio.Event(), asyncio.Event()
        self.error: str | None = None

    @property
    def behind(self) -> int:
        return self._writer.length - self._state.position + len(self._state.owed)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def find(
        self, wanted: PaperFilter, limit: int, cursor: str = "", *, with_sealed: bool = False
    ) -> SearchResults:
        """A cursor names the last paper that the first page could see, so that new ones shift no page.

        `with_sealed` makes the status `promoted` include `canonical`.
        """
        # Later, a bad date would be taken for damage to the index.
        time_range(wanted)
        if cursor and not _CURSOR.fullmatch(cursor):
            raise Invalid("that cursor is not of a search. Give the `next` of the page before")
        statuses = (wanted.status,) if wanted.status else _NOT_WITHDRAWN
        if with_sealed and wanted.status == "promoted":
            statuses = PROMOTED
        with self._limit.slot():
            await self._await_fresh_index()
            last, offset = map(int, cursor.split(":")) if cursor else (self._state.last, 0)
            found, following = await self._filter_by_status(
                wanted, statuses, min(limit, MAX_HITS), last, offset
            )
            held = [(one, raw) for one in found if (raw := self._tiered_reader.get_local_bytes(one.id))]
            papers = (parse(raw, checksummed=True).body_as(Paper) for _, raw in held)
            cut: list[tuple[str, list[tuple[int, int]]]] = await self._query(
                lambda index: index.snippets(wanted, papers), []
            )
        snippets = {one.id: snippet for (one, _), snippet in zip(held, cut, strict=False)}
        hits = []
        for one in found:
            snippet, marks = snippets.get(one.id, ("", []))
            hits.append(SearchHit(**dict(one), snippet=snippet, marks=marks))
        return SearchResults(items=hits, next=following, unindexed=self._unindexed())

    async def numbered(self, wanted: PaperFilter, offset: int, limit: int) -> tuple[list[str], int]:
        """Returns ids from an offset on, and how many match in all. Withdrawn papers are left out."""
        with self._limit.slot():
            await self._await_fresh_index()
            # Its callers' formats cannot say that an answer is incomplete.
            if self._state.position < self._rebuilt_at and self._unindexed():
                raise SearchUnavailable("the search index is being rebuilt. Ask again shortly")
            gone = [one async for one in slices.each_id(self._writer.local, slices.newest_first("withdrawn"))]
            return await self._query(lambda index: index.numbered(wanted, offset, limit, gone), ([], 0))

    def has_block_list(self) -> bool:
        with self._writer.local.read() as txn:
            return self._state.blocks == block_list.version(txn)

    async def until_it_has_block_list(self) -> None:
        await self._until(self.has_block_list)

    async def run(self) -> None:
        # After a crash, the index may hold more than its saved progress says.
        replacing = True
        while True:
            self._has_waiters.clear()
            try:
                await self._reset_if_needed()
                while await self._index_batch(replacing=replacing):
                    replacing = False
                self.error = None
            except Exception as error:
                self.error = str(error)
                self._is_damaged |= not isinstance(error, WorkerLost)
                raise
            await self._await_work()

    async def _await_work(self) -> None:
        awaited = asyncio.create_task(self._has_waiters.wait())
        committed = asyncio.create_task(self._writer.committed())
        try:
            if self._writer.length == self._state.position and self.has_block_list():
                await asyncio.wait([awaited, committed], return_when=asyncio.FIRST_COMPLETED)
            for _ in range(_MAX_BATCH_WAITS):
                length = self._writer.length
                await asyncio.wait([awaited], timeout=_BATCH_WAIT_S)
                if self._writer.length - length < _BURST_RECORDS:
                    break
        finally:
            awaited.cancel()
            committed.cancel()

    async def _reset_if_needed(self) -> None:
        """A deleted paper's words would stay on the disk until a merge, so a block starts the index again."""
        with self._writer.local.read() as txn:
            if (version := block_list.version(txn)) == self._state.blocks and not self._is_damaged:
                return
            removed = block_list.names(txn, "removed", since=self._state.blocks)
        state = self._state
        if self._is_damaged or await self._query(lambda index: any(map(index.has, removed)), False):
            self._state = state = _IndexState()
            self._rebuilt_at = self._writer.length
            self._index, self._is_damaged = None, False
            await self._in_thread(lambda: shutil.rmtree(self._folder, ignore_errors=True))
        await self._save(state.model_copy(update={"blocks": version}))

    async def _index_batch(self, *, replacing: bool) -> bool:
        """Indexes one batch, and says whether there was any."""
        state, batch = self._state, list[tuple[int, bytes]]()
        with self._writer.local.read() as txn:
            entries = log.entries(txn, state.position, _BATCH_ENTRIES)
        due, changes = dict(state.owed), dict[str, object]()
        for entry in entries:
            changes = {"position": entry.position, "hash": entry.hash.hex()}
            if entry.kind == Paper.kind:
                due[entry.position] = entry.id
                if entry.total - entries[0].total > _BATCH_BYTES:
                    break
        papers = list(due.values())
        for position, paper in list(due.items()):
            if (raw := self._tiered_reader.get_local_bytes(paper)) or self._tiered_reader.is_blocked(paper):
                batch += [(position, raw)] if raw else []
                del due[position]
            await asyncio.sleep(0)
        if batch:
            with self._ingest.views() as views:
                held = filter(None, map(views.summaries.get, papers))
                times = {summary.id: summary.listed_at for summary in held}
            await self._add(batch, times, replacing)
            changes["last"] = max(state.last, *(position for position, _ in batch))
        await self._save(state.model_copy(update=changes | {"owed": due}), is_durable=bool(batch))
        return bool(entries)

    async def _add(self, batch: list[tuple[int, bytes]], times: dict[str, int], replacing: bool) -> None:
        if sum(len(raw) for _, raw in batch) > _MAX_OWN_BATCH_BYTES:
            try:
                await self._worker.call(_add_in_worker, self._folder, batch, times, replacing)
            finally:
                # Reloading is not enough: an open index would never delete files that it did not write.
                await asyncio.to_thread(self._close_index)
            return
        # Not in the search thread, whose low priority could leave it waiting for a core with the GIL held.
        documents = await asyncio.to_thread(
            _catching_panics, lambda: list(self._opened().documents(_parsed(batch, times)))
        )
        await self._in_thread(lambda: self._opened().add(documents, replacing=replacing))

    async def _save(self, state: _IndexState, *, is_durable: bool = True) -> None:
        if is_durable and state.last:
            await self._in_thread(lambda: write_file(self._file, state.model_dump_json()))
        self._state = state
        self._state_changed.set()
        self._state_changed = asyncio.Event()

    def _load_state(self) -> _IndexState:
        """If the saved state is of another version or another log, this deletes the index."""
        with contextlib.suppress(OSError, ValueError), self._writer.local.read() as txn:
            saved = _IndexState.model_validate_json(self._file.read_bytes())
            cursor = Cursor(position=saved.position, hash=bytes.fromhex(saved.hash))
            is_whole = (self._folder / "meta.json").exists()
            if saved.version == _VERSION and is_whole and log.entry_at(txn, cursor):
                return saved
        shutil.rmtree(self._folder, ignore_errors=True)
        return _IndexState()

    async def _await_fresh_index(self) -> None:
        length = self._writer.length
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FRESH_S):
                await self._until(lambda: self._state.position >= length)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._has_waiters.set()
            await self._state_changed.wait()

    def _unindexed(self) -> int:
        with self._writer.local.read() as txn:
            entries = log.entries(txn, self._state.position, _BATCH_ENTRIES)
        if len(entries) == _BATCH_ENTRIES:
            return self.behind
        return sum(entry.kind == Paper.kind for entry in entries) + len(self._state.owed)

    async def _filter_by_status(
        self, wanted: PaperFilter, statuses: tuple[Status, ...], limit: int, last: int, offset: int
    ) -> tuple[list[Summary], str | None]:
        """Statuses change too often to be indexed, so the index's matches are filtered here."""
        found, end, size = list[Summary](), offset + _MAX_FILTERED, limit + 1
        bound = None if last >= self._state.last else last
        while offset < end:
            ids: list[str] = await self._query(methodcaller("ranked", wanted, offset, size, bound), [])
            with self._ingest.views() as views:
                for place, summary in enumerate(map(views.summaries.get, ids), offset):
                    if summary and summary.status in statuses:
                        if len(found) == limit:
                            return found, f"{last}:{place}"
                        found.append(summary)
            if len(ids) < size:
                return found, None
            offset, size = offset + size, min(4 * size, 1024)
        return found, f"{last}:{offset}"

    async def _query(self, query: "Callable[[Index], T]", if_empty: T) -> T:
        if not self._state.last:
            return if_empty
        try:
            return await asyncio.to_thread(_catching_panics, lambda: query(self._opened()))
        except SearchUnavailable as error:
            logger.warning("the search index is damaged, and is being rebuilt: %r", str(error))
            self._is_damaged = True
            self._has_waiters.set()
            raise SearchUnavailable(
                "the search index was damaged, and is being rebuilt. Ask again shortly"
            ) from None

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, _catching_panics, work)

    def _opened(self) -> "Index":
        # Not before it is needed, so that a start stays quick and an idle mirror small.
        from node.papers.search.index import Index

        with self._opening:
            if self._index is None:
                self._index = Index(self._folder)
            return self._index

    def _close_index(self) -> None:
        with self._opening:
            self._index = None


def _add_in_worker(
    folder: Path, batch: list[tuple[int, bytes]], times: dict[str, int], replacing: bool
) -> None:
    from node.papers.search.index import Index

    index = _catching_panics(lambda: Index(folder))
    _catching_panics(lambda: index.add(index.documents(_parsed(batch, times)), replacing=replacing))


def _parsed(batch: list[tuple[int, bytes]], times: dict[str, int]) -> Iterator[tuple[int, int, Record]]:
    for position, raw in batch:
        record = parse(raw, checksummed=True)
        yield position, times.get(record.id, record.time), record


def _catching_panics(work: Callable[[], T]) -> T:
    try:
        return work()
    # On damaged files tantivy may panic, which is not an Exception.
    except BaseException as error:
        raise SearchUnavailable(str(error)) from None


def _lower_priority() -> None:
    # On Linux a thread has a priority of its own, and passes it on to those that it starts.
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)
