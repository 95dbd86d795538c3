"""Looks things up in the scientific databases for an agent. A caller names a source, never an address."""

import contextlib
import math
from collections.abc import Iterator
from datetime import date

from node.base.errors import BadInput, NotFound, Unready
from node.base.workers import ConcurrencyLimit, Worker
from protocol.api.sources import MAX_RESULTS, FullText, LookupQuery, LookupResult, Retired, SourceStatus, Work
from verify.clients.sources.documents import extract_text
from verify.clients.sources.errors import Unavailable
from verify.clients.sources.sources import Source, Sources

# Each may hold a whole download in memory.
MAX_DOWNLOADS = 8


class Lookups:
    def __init__(self, sources: Sources, worker: Worker) -> None:
        """The worker extracts the text from a downloaded document."""
        self._sources = sources
        self._worker = worker
        self._downloads = ConcurrencyLimit(MAX_DOWNLOADS, "downloads")

    def statuses(self) -> list[SourceStatus]:
        return [_status_of(source) for source in self._sources.all.values()]

    def source_named(self, name: str) -> Source:
        """Ignores case and punctuation, so that `Semantic-Scholar` is found too."""
        known, letters = self._sources.all, "".join(filter(str.isalpha, name.lower()))
        for own_name, source in known.items():
            if own_name.replace("_", "") == letters:
                return source
        raise NotFound(f"there is no such source, only {', '.join(known)}")

    async def look_up(self, name: str, query: LookupQuery) -> LookupResult:
        source = self.source_named(name)
        if (query.q is None) == (query.id is None):
            raise BadInput("give either `q`, to search, or `id`")
        if query.id is not None and (query.since or query.cursor):
            raise BadInput(f"`{'since' if query.since else 'cursor'}` goes with `q`, and not with `id`")
        with _reporting_outage(source):
            return await (_search(source, query) if query.id is None else _get(source, query.id))

    async def full_text(self, name: str, work_id: str) -> FullText:
        """Downloads a work's open full text, and keeps none of it."""
        source = self.source_named(name)
        with _reporting_outage(source), self._downloads.slot():
            if (document := await source.full_text(work_id)) is None:
                return FullText(source=source.adapter.name, outcome="absent")
            text, is_cut = await self._worker.call(extract_text, *document)
        return FullText(source=source.adapter.name, outcome="found", text=text, is_cut=is_cut)


@contextlib.contextmanager
def _reporting_outage(source: Source) -> Iterator[None]:
    try:
        yield
    except Unavailable as outage:
        detail = f"{source.adapter.title} could not be asked: {outage}"
        error = Unready(detail, source=source.adapter.name, outcome="could_not_ask")
        error.retry_in_s = math.ceil(outage.retry_in_s or 0)
        raise error from None


def _status_of(source: Source) -> SourceStatus:
    adapter, client = source.adapter, source.client
    return SourceStatus(
        name=adapter.name,
        title=adapter.title,
        ids=adapter.ids,
        queries=adapter.queries,
        enabled=not client.disabled_reason,
        state="off" if client.disabled_reason else "resting" if client.breaker.open_for_s else "ready",
        trouble=client.disabled_reason or client.error,
        rate_per_s=round(min(client.rates_per_s.values()), 3),
        requests=client.requests,
        waiting=client.waiting,
    )


async def _get(source: Source, entry_id: str) -> LookupResult:
    entry, name = await source.get(entry_id), source.adapter.name
    if entry is None or isinstance(entry, Retired):
        note = f"it has been {entry.reason}" if entry else None
        return LookupResult(source=name, outcome="absent", items=[], note=note)
    return LookupResult(source=name, outcome="found", items=[entry])


async def _search(source: Source, query: LookupQuery) -> LookupResult:
    """Each database pages in its own way, so a later page is cut from a longer first one."""
    end = min(query.cursor + query.limit, MAX_RESULTS)
    try:
        since = date.fromisoformat(query.since) if query.since else None
    except ValueError:
        raise BadInput("since: write a day as 2023-05-17") from None
    entries = await source.search(query.q or "", end, since)
    old = [one for one in entries if since and isinstance(one, Work) and one.is_before(since.isoformat())]
    return LookupResult(
        source=source.adapter.name,
        outcome="found" if len(entries) > len(old) else "absent",
        items=[one for one in entries[query.cursor :] if one not in old],
        next=str(end) if len(entries) == end < MAX_RESULTS else None,
    )
