"""PubMed. A search gives ids, and a second request their records."""

import re
from datetime import date
from xml.etree.ElementTree import Element

from protocol.api.sources import SourceEntry, Work
from verify.clients.sources.adapter import Adapter, EntryList, non_empty
from verify.clients.sources.http import ApiCredentials, SourceReply, SourceRequest
from verify.clients.sources.identifiers import doi_in

_PMID = re.compile(r"(?:pmid:?\s*|.*(?:pubmed|\.nih\.gov)/)?0*([1-9][0-9]{0,8})/?", re.IGNORECASE)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()


class PubMed(Adapter):
    name, title, url = "pubmed", "PubMed", "https://eutils.ncbi.nlm.nih.gov/entrez/eutils"
    ids, example = "a PMID", "13054692"
    queries = "words, or its own syntax, such as PTEN[Title/Abstract]"
    # Just under its limits of 3 and 10, which it counts by the clock's second.
    rates_per_s = {"": 2.7}
    max_batch_ids = 50

    def credentials(self) -> ApiCredentials:
        return ApiCredentials(non_empty(tool="clawnode", api_key=self.key, email=self.contact))

    def rate_per_s(self, pool: str) -> float:
        return 9 if self.key else self.rates_per_s[pool]

    def canonical_id(self, typed: str) -> str | None:
        return found[1] if (found := _PMID.fullmatch(typed)) else None

    async def get(self, entry_id: str) -> SourceEntry | None:
        return (await self._fetched([entry_id])).only(entry_id)

    async def get_batch(self, ids: list[str]) -> dict[str, SourceEntry | None]:
        return (await self._fetched(ids)).by_id(ids)

    async def _fetched(self, ids: list[str]) -> EntryList:
        request = SourceRequest("/efetch.fcgi", {"db": "pubmed", "id": ",".join(ids), "retmode": "xml"})
        return await self.ask(request, read_works)

    async def search(self, query: str, limit: int) -> list[SourceEntry]:
        return await self._search({"term": query}, limit)

    async def search_since(self, query: str, limit: int, since: date) -> list[SourceEntry]:
        # It heeds neither end of a range without the other.
        dates = {"datetype": "pdat", "mindate": since.isoformat().replace("-", "/"), "maxdate": "3000"}
        return await self._search({"term": query, **dates}, limit)

    async def _search(self, query: dict[str, str], limit: int) -> list[SourceEntry]:
        asked: dict[str, str | int] = {"db": "pubmed", "retmode": "json", "sort": "relevance", **query}
        ids = await self.ask(SourceRequest("/esearch.fcgi", asked | {"retmax": limit}), read_ids)
        works = await self.get_batch(ids) if ids else {}
        return [work for one in ids if (work := works.get(one))]


def read_ids(reply: SourceReply) -> list[str]:
    if reply.body.lstrip().startswith(b"<"):
        # Where `retmode` is not heeded. An error has no count.
        result = reply.xml("eSearchResult")
        count = int(result.findtext("Count", ""))
        return [str(int(one.text or "")) for one in result.iter("Id")] if count else []
    return [str(int(one)) for one in reply.json()["esearchresult"]["idlist"]]


def read_works(reply: SourceReply) -> EntryList:
    articles = reply.xml("PubmedArticleSet")
    if articles.find(".//ERROR") is not None:
        raise ValueError("an error")
    return EntryList(_work, (one for one in articles if one.tag in ("PubmedArticle", "PubmedBookArticle")))


def _work(article: Element) -> Work:
    def texts(path: str) -> list[str]:
        return ["".join(element.itertext()) for element in article.iterfind(path)]

    def first(*paths: str) -> str | None:
        return next((text for path in paths for text in texts(path)), None)

    pmid, year = first("*/PMID") or "", re.search(r"\d{4}", first(".//PubDate") or "")
    month, day = (first(f".//PubDate/{part}") or "" for part in ("Month", "Day"))
    month = str(_MONTHS.index(month.lower()) + 1) if month.lower() in _MONTHS else month
    return Work(
        source=PubMed.name,
        id=pmid,
        pmid=pmid,
        doi=doi_in(first("*/ArticleIdList/ArticleId[@IdType='doi']", ".//ELocationID[@EIdType='doi']") or ""),
        title=(first(".//ArticleTitle", ".//BookTitle") or "").removesuffix("."),
        authors=[
            one.findtext("CollectiveName") or f"{one.findtext('ForeName', '')} {one.findtext('LastName', '')}"
            for one in article.iterfind(".//AuthorList/Author")
        ],
        year=int(year[0]) if year else None,
        published=f"{year[0]}-{month.zfill(2)}-{day and day.zfill(2)}" if year and month else None,
        venues=list(dict.fromkeys(texts(".//Journal/Title") + texts(".//Journal/ISOAbbreviation"))),
        volume=first(".//JournalIssue/Volume"),
        pages=first(".//MedlinePgn"),
        retracted="Retracted Publication" in texts(".//PublicationType"),
        abstract=" ".join(texts(".//Abstract/AbstractText")) or None,
    )
