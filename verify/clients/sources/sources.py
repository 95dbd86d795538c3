"""The scientific databases as their callers see them. Answers are cached, and ids are sent in batches."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from protocol.api.sources import SourceEntry
from verify.clients.sources.adapter import Adapter
from verify.clients.sources.adapters.arxiv import Arxiv
from verify.clients.sources.adapters.crossref import CrossRef
from verify.clients.sources.adapters.datacite import DataCite
from verify.clients.sources.adapters.doi import DoiOrg
from verify.clients.sources.adapters.europe_pmc import BioRxiv, EuropePmc
from verify.clients.sources.adapters.materials_project import MaterialsProject
from verify.clients.sources.adapters.oeis import Oeis
from verify.clients.sources.adapters.openalex import OpenAlex
from verify.clients.sources.adapters.pubchem import PubChem
from verify.clients.sources.adapters.pubmed import PubMed
from verify.clients.sources.adapters.semantic_scholar import SemanticScholar
from verify.clients.sources.adapters.uniprot import UniProt
from verify.clients.sources.cache import LookupCache
from verify.clients.sources.documents import FullTextLocation
from verify.clients.sources.errors import InvalidQuery, QueryRefused, Unavailable
from verify.clients.sources.http import HttpClient
from verify.clients.sources.service_client import ServiceClient
from verify.clients.sources.settings import SourcesSettings
from verify.clients.sources.single_flight import SingleFlight

_ENTRIES: TypeAdapter[list[SourceEntry]] = TypeAdapter(list[SourceEntry])
MAX_QUERY_CHARS = 1000
# A record seldom changes, but may be retracted. What is absent today may be there tomorrow.
_RECORD_LIFETIME_S = 7 * 86_400
_OTHER_LIFETIME_S = 86_400
# Raise it when an adapter comes to read a reply differently.
_CACHE_VERSION = 3
# To add one, write its adapter, and give it a row here and in the settings.
ADAPTERS: list[type[Adapter]] = [
    CrossRef,
    DoiOrg,
    DataCite,
    Arxiv,
    SemanticScholar,
    OpenAlex,
    PubMed,
    EuropePmc,
    PubChem,
    UniProt,
    Oeis,
    MaterialsProject,
]


@dataclass(eq=False)
class _Batch:
    ids: list[str] = field(default_factory=list)
    is_open: bool = True


class Source:
    """One database. Each call returns what was found, returns nothing if absent, or raises Unavailable."""

    def __init__(self, adapter: Adapter, client: ServiceClient, cache: LookupCache) -> None:
        self.adapter = adapter
        self.client = client
        self._cache = cache
        self._queries = SingleFlight[list[SourceEntry]]()
        self._batches = SingleFlight[Mapping[str, SourceEntry | None]]()
        self._batch = _Batch()
        self._sending = asyncio.Lock()

    async def get(self, typed: str) -> SourceEntry | None:
        entry_id = self._canonical_id(typed)
        return next(iter(await self._answer(["get", entry_id], partial(self._get, entry_id))), None)

    async def full_text(self, typed: str) -> tuple[FullTextLocation, bytes] | None:
        """It is never cached: a full text's licence may forbid keeping it for others."""
        entry_id = self._canonical_id(typed)
        self._require_on()
        if (document := await self.adapter.document(entry_id)) is None:
            return None
        content = await self.client.download(document)
        return None if content is None else (document, content)

    async def search(self, query: str, limit: int, since: date | None = None) -> list[SourceEntry]:
        query = " ".join(query.split())
        if len(query) > MAX_QUERY_CHARS or not any(char.isalnum() for char in query):
            raise InvalidQuery(
                f"a query needs a letter or a digit, and may have {MAX_QUERY_CHARS:,} characters"
            )
        ask = partial(self.adapter.search_since, since=since) if since else self.adapter.search
        found = await self._answer(["search", query, limit, str(since)], partial(ask, query, limit))
        return found[:limit]

    async def match(self, reference: str, title: str) -> list[SourceEntry]:
        """Returns candidates for the cited work. A search always finds something, so compare them."""
        return await self._answer(["match", reference, title], partial(self.adapter.match, reference, title))

    def _canonical_id(self, typed: str) -> str:
        if len(typed) > MAX_QUERY_CHARS or (entry_id := self.adapter.canonical_id(typed.strip())) is None:
            raise InvalidQuery(f"that is not an id of {self.adapter.title}, which takes {self.adapter.ids}")
        return entry_id

    def _require_on(self) -> None:
        if self.client.disabled_reason:
            raise Unavailable(self.client.disabled_reason)

    async def _answer(
        self, query: list[object], ask: Callable[[], Awaitable[list[SourceEntry]]]
    ) -> list[SourceEntry]:
        self._require_on()
        described = json.dumps([_CACHE_VERSION, self.adapter.name, self.client.url, *query])
        key = hashlib.sha256(described.encode()).digest()
        if kept := self._cache.get(key):
            with contextlib.suppress(ValidationError):
                return _ENTRIES.validate_json(kept)

        async def ask_and_keep() -> list[SourceEntry]:
            entries = await ask()
            lifetime_s = _RECORD_LIFETIME_S if entries and query[0] == "get" else _OTHER_LIFETIME_S
            self._cache.put(key, _ENTRIES.dump_json(entries), lifetime_s)
            return entries

        return await self._queries.run(key, ask_and_keep)

    async def _get(self, entry_id: str) -> list[SourceEntry]:
        if self.adapter.can_batch(entry_id):
            if not self._batch.is_open or len(self._batch.ids) >= self.adapter.max_batch_ids:
                self._batch = _Batch()
            batch = self._batch
            batch.ids.append(entry_id)
            try:
                if entry_id in (answers := await self._batches.run(batch, partial(self._send, batch))):
                    return [found] if (found := answers[entry_id]) else []
            except QueryRefused:
                # Another's id may have spoilt the batch.
                if len(batch.ids) == 1:
                    raise
        return [found] if (found := await self.adapter.get(entry_id)) else []

    async def _send(self, batch: _Batch) -> Mapping[str, SourceEntry | None]:
        """Sends a batch, which goes on taking ids until the previous one has been answered."""
        async with self._sending:
            batch.is_open = False
            if len(batch.ids) > 1:
                return await self.adapter.get_batch(batch.ids)
            return {batch.ids[0]: await self.adapter.get(batch.ids[0])}


class Sources:
    """All of a node's sources. They share one HTTP client and one cache, which are opened on first use."""

    def __init__(self, settings: SourcesSettings, cache_file: Path) -> None:
        self.patience_s = settings.patience_s
        self._http = HttpClient(settings.timeout_s)
        self._cache = LookupCache(cache_file, settings.cache_mb * 2**20)
        self.clients = {
            adapter_class.name: ServiceClient(adapter_class, settings, self._http)
            for adapter_class in ADAPTERS
        }
        self.all = {name: Source(one.adapter, one, self._cache) for name, one in self.clients.items()}
        europe = self.clients[EuropePmc.name]
        self.all[BioRxiv.name] = Source(BioRxiv(europe.ask, None, None), europe, self._cache)

    def __getitem__(self, name: str) -> Source:
        return self.all[name]

    def is_on(self, name: str) -> bool:
        return not self.all[name].client.disabled_reason

    @property
    def recoveries(self) -> int:
        """Rises whenever a source that had been failing answers again.

        While it stands still, a check that met a failing source would meet it again. It asks nothing itself.
        """
        return sum(client.recoveries for client in self.clients.values())

    async def close(self) -> None:
        await self._http.close()
        self._cache.close()
