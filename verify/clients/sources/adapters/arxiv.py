"""arXiv. It asks for one request in three seconds, over one connection."""

import re
from datetime import date
from xml.etree.ElementTree import Element

from protocol.api.sources import SourceEntry, Work
from verify.clients.sources.adapter import MATCH_CANDIDATES, Adapter, EntryList, words
from verify.clients.sources.documents import FullTextLocation
from verify.clients.sources.errors import QueryRefused
from verify.clients.sources.http import SourceReply, SourceRequest
from verify.clients.sources.identifiers import arxiv_id, doi_in

_NAMES = {"": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
_FEED = f"{{{_NAMES['']}}}feed"
_FIELDED = re.compile(r"\b(?:ti|au|abs|cat|all|co|jr):")
# Its index leaves out Lucene's English stop words, so a query that requires one finds nothing.
_UNINDEXED = frozenset(
    "a an and are as at be but by for if in into is it no not of on or such that the their then there these "
    "they this to was will with".split()
)
_MAX_TERMS = 12


class Malformed(QueryRefused):
    """arXiv takes one of the ids for malformed, and so refuses the whole request."""


class Arxiv(Adapter):
    name, title, url = "arxiv", "arXiv", "https://export.arxiv.org/api/query"
    endpoint = "/api/query"
    ids, example = "an arXiv id, such as 1706.03762", "1706.03762"
    queries = "words, or its own syntax, such as ti:graphs AND au:erdos"
    rates_per_s = {"": 1 / 3}
    connections = 1
    max_batch_ids = 50

    def throttles_for_long(self) -> bool:
        return True

    def canonical_id(self, typed: str) -> str | None:
        return arxiv_id(typed)

    def can_batch(self, entry_id: str) -> bool:
        return re.fullmatch(r"(?:.*/)?\d\d(?:0[1-9]|1[0-2])[\d.]+", entry_id) is not None

    async def get(self, entry_id: str) -> SourceEntry | None:
        try:
            return (await self._listed([entry_id])).only(entry_id)
        except Malformed:
            return None

    async def get_batch(self, ids: list[str]) -> dict[str, SourceEntry | None]:
        return (await self._listed(ids)).by_id(ids)

    async def search(self, query: str, limit: int) -> list[SourceEntry]:
        return await self._search(_expression(query), limit)

    async def search_since(self, query: str, limit: int, since: date) -> list[SourceEntry]:
        submitted = f"submittedDate:[{since.isoformat().replace('-', '')}0000 TO 209912312359]"
        return await self._search(f"({_expression(query)}) AND {submitted}", limit)

    async def match(self, reference: str, title: str) -> list[SourceEntry]:
        return await self._search(_every("ti", title), 2 * MATCH_CANDIDATES)

    async def document(self, entry_id: str) -> FullTextLocation | None:
        return FullTextLocation("pdf", f"/pdf/{entry_id}")

    async def _listed(self, ids: list[str]) -> EntryList:
        """Unknown ids are silently left out."""
        return await self.ask(
            SourceRequest(query={"id_list": ",".join(ids), "max_results": len(ids)}), read_feed
        )

    async def _search(self, query: str, limit: int) -> list[SourceEntry]:
        return await self.ask(SourceRequest(query={"search_query": query, "max_results": limit}), read_feed)


def _expression(query: str) -> str:
    return query if _FIELDED.search(query) else _every("all", query)


def _every(field: str, text: str) -> str:
    # How it indexes `don't` is not known, and one term that it lacks would hide the work.
    sure = words(re.sub(r"\w+['’]\w+", " ", text))
    terms = [word for word in sure.split() if word not in _UNINDEXED and len(word) > 1]
    return " AND ".join(f"{field}:{term}" for term in (terms or words(text).split())[:_MAX_TERMS])


def read_feed(reply: SourceReply) -> EntryList:
    entries = reply.xml(_FEED, 400 if reply.status == 400 else 200).findall("entry", _NAMES)
    first = entries[0].findtext("id", "", _NAMES) if entries else ""
    if "/api/errors#incorrect_id_format" in first:
        raise Malformed("it takes an id for malformed")
    if reply.status != 200 or "/api/errors" in first:
        raise ValueError("an error")
    # It may answer an unknown id with an entry that has no title.
    return EntryList(_work, (entry for entry in entries if entry.findtext("title", "", _NAMES).strip()))


def _work(entry: Element) -> Work:
    def text(path: str) -> str:
        return entry.findtext(path, "", _NAMES).strip()

    one = arxiv_id(text("id")) or ""
    return Work(
        source=Arxiv.name,
        id=one,
        arxiv_id=one,
        doi=doi_in(text("arxiv:doi")),
        title=text("title"),
        authors=[name.text or "" for name in entry.findall("author/name", _NAMES)],
        year=int(text("published")[:4]) if text("published")[:4].isdigit() else None,
        published=text("published"),
        venues=["arXiv"],
        is_preprint=True,
        is_revised=re.search(r"v(?!1$)\d+$", text("id")) is not None,
        abstract=text("summary") or None,
    )
