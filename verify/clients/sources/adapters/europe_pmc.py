"""Europe PMC: the life sciences, preprints included. bioRxiv has no search of its own."""

import re
from datetime import date
from typing import Any

from protocol.api.sources import SourceEntry, Work
from verify.clients.sources.adapter import MATCH_CANDIDATES, Adapter, EntryList, distinct, optional, words
from verify.clients.sources.documents import FullTextLocation
from verify.clients.sources.http import SourceReply, SourceRequest
from verify.clients.sources.identifiers import doi_in

_OWN_ID = re.compile(r"(?:pmid:?\s*)?((?:pmc|ppr)?[1-9][0-9]{0,9})", re.IGNORECASE)
_HAS_TEXT = re.compile(r"(?:PMC|PPR)[0-9]{1,10}")


class EuropePmc(Adapter):
    name, title = "europe_pmc", "Europe PMC"
    url = "https://www.ebi.ac.uk/europepmc/webservices/rest/search"
    endpoint = "/search"
    ids, example = "a DOI, a PMID, a PMC id or a preprint's PPR id", "13054692"
    queries = "words, or its own syntax, such as AUTH:crick"
    rates_per_s = {"": 5}

    def canonical_id(self, typed: str) -> str | None:
        return own[1].upper() if (own := _OWN_ID.fullmatch(typed)) else doi_in(typed)

    async def get(self, entry_id: str) -> SourceEntry | None:
        return next(iter(await self.search(_query_for(entry_id), 1)), None)

    async def search(self, query: str, limit: int) -> list[SourceEntry]:
        return await self.ask(_request(query, limit), read_list)

    async def search_since(self, query: str, limit: int, since: date) -> list[SourceEntry]:
        return await self.search(f"({query}) AND FIRST_PDATE:[{since} TO 2099-12-31]", limit)

    async def document(self, entry_id: str) -> FullTextLocation | None:
        own: str | None = entry_id
        if not _HAS_TEXT.fullmatch(entry_id):
            own = await self.ask(_request(_query_for(entry_id), 1), _read_text_id)
        return FullTextLocation("jats", f"/{own}/fullTextXML") if own else None

    async def match(self, reference: str, title: str) -> list[SourceEntry]:
        return await self.search(f'TITLE:"{words(title)}"', MATCH_CANDIDATES)


class BioRxiv(EuropePmc):
    """It shares Europe PMC's settings and rate limit."""

    name, title = "biorxiv", "bioRxiv, through Europe PMC"
    ids, example = "a DOI or a PPR id", "10.1101/097196"

    async def search(self, query: str, limit: int) -> list[SourceEntry]:
        return await super().search(f'({query}) AND SRC:PPR AND PUBLISHER:"bioRxiv"', limit)


def _query_for(entry_id: str) -> str:
    if "/" in entry_id:
        return 'DOI:"{}"'.format(re.sub(r'["\\]', "", entry_id))
    if entry_id.startswith("PMC"):
        return f"PMCID:{entry_id}"
    return f"EXT_ID:{entry_id} AND SRC:{'MED' if entry_id.isdigit() else 'PPR'}"


def _request(query: str, limit: int) -> SourceRequest:
    return SourceRequest(query={"query": query, "format": "json", "resultType": "core", "pageSize": limit})


def _results(reply: SourceReply) -> list[dict[str, Any]]:
    page = reply.json()
    return page["resultList"]["result"] if int(page["hitCount"]) else []


def read_list(reply: SourceReply) -> list[SourceEntry]:
    return EntryList(_work, _results(reply))


def _read_text_id(reply: SourceReply) -> str | None:
    ids = (item.get("pmcid") or item["id"] for item in _results(reply) if item.get("isOpenAccess") != "N")
    return next(filter(_HAS_TEXT.fullmatch, ids), None)


def _work(item: dict[str, Any]) -> Work:
    """Reads the short form of a result and the full one."""
    journal = optional(item, "journalInfo", "journal") or {}
    venues = [journal.get("title"), journal.get("medlineAbbreviation"), item.get("journalTitle")]
    types = f"{item.get('pubType')} {optional(item, 'pubTypeList', 'pubType')}"
    authors = (item.get("authorString") or "").removesuffix(".").split(", ")
    return Work(
        source=EuropePmc.name,
        id=item["id"],
        doi=item.get("doi"),
        pmid=item.get("pmid"),
        title=(item.get("title") or "").removesuffix("."),
        authors=[re.sub(r"^(.+) ([A-Z]{1,4})$", r"\2 \1", name) for name in authors],
        year=item.get("pubYear"),
        published=item.get("firstPublicationDate"),
        venues=distinct(*venues, optional(item, "bookOrReportDetails", "publisher")),
        volume=item.get("journalVolume") or optional(item, "journalInfo", "volume"),
        pages=item.get("pageInfo"),
        is_preprint=item.get("source") == "PPR",
        retracted="retracted publication" in types.lower(),
        abstract=item.get("abstractText"),
    )
