"""DataCite: the DOIs of arXiv, Zenodo and other repositories."""

from typing import Any

from verify.sources.adapter import Adapter, dig, present, segment, words
from verify.sources.entries import Entry, Work
from verify.sources.messages import Credentials, Reply, Request
from verify.sources.spelling import ARXIV_DOI, doi_in


class DataCite(Adapter):
    name, title, url = "datacite", "DataCite", "https://api.datacite.org"
    ids, example = "a DOI", "10.48550/arxiv.1706.03762"

    def credentials(self) -> Credentials:
        return Credentials(present(mailto=self.contact))

    def spelling(self, typed: str) -> str | None:
        return doi_in(typed)

    async def get(self, one: str) -> Entry | None:
        return await self.ask(Request(f"/dois/{segment(one)}"), read_work)

    async def search(self, query: str, limit: int) -> list[Entry]:
        return await self.ask(Request("/dois", {"query": words(query), "page[size]": limit}), read_list)


def read_work(reply: Reply) -> Entry | None:
    if reply.status == 404 and str(reply.json(404)["errors"][0]["status"]) == "404":
        return None
    return _work(reply.json()["data"]["attributes"])


def read_list(reply: Reply) -> list[Entry]:
    return [_work(item["attributes"]) for item in reply.json()["data"]]


def _work(item: dict[str, Any]) -> Work:
    doi, publisher = item["doi"].lower(), item.get("publisher")
    is_arxiv = doi.startswith(ARXIV_DOI)
    venues = [
        dig(item, "container", "title"),
        publisher["name"] if isinstance(publisher, dict) else publisher,
    ]
    return Work(
        source=DataCite.name,
        id=doi,
        doi=doi,
        arxiv_id=doi.removeprefix(ARXIV_DOI) if is_arxiv else None,
        title=dig(item, "titles", 0, "title") or "",
        authors=[_name(person) for person in item.get("creators") or []],
        year=item.get("publicationYear") or None,
        venues=[venue for venue in venues if venue],
        is_preprint=is_arxiv or dig(item, "types", "resourceTypeGeneral") == "Preprint",
        is_revised=is_arxiv and str(item.get("version") or 1) != "1",
        abstract=dig(item, "descriptions", 0, "description"),
    )


def _name(person: dict[str, Any]) -> str:
    family, _, given = (person.get("name") or "").partition(",")
    return f"{person.get('givenName') or given} {person.get('familyName') or family}"
