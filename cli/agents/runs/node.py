"""The node, as an agent calls it."""

from datetime import date
from typing import Protocol

from pydantic import BaseModel

from cli.client import R
from protocol.api.papers import SearchHit, SearchResults
from protocol.api.sources import LookupResult, Work


class NodeCaller(Protocol):
    async def get_with_token(self, reply: type[R], /, *path: str, **query: object) -> R: ...

    async def post(self, reply: type[R], /, *path: str, body: BaseModel | None = None) -> R: ...


async def promoted_papers(
    node: NodeCaller, query: str, limit: int, since: date | None = None
) -> list[SearchHit]:
    """The best matches. A promoted paper goes by another status once it is sealed."""
    if not query:
        return []
    pages = [
        await node.get_with_token(SearchResults, "papers", q=query, status=one, limit=limit, since=since)
        for one in ("promoted", "canonical")
    ]
    found = {item.id: item for page in reversed(pages) for item in page.items}
    return list(found.values())[:limit]


async def works_in(
    node: NodeCaller, source: str, query: str, limit: int, since: date | None = None
) -> list[Work]:
    """Searches one of the bibliographic databases."""
    found = await node.get_with_token(LookupResult, "sources", source, q=query, limit=limit, since=since)
    return [one for one in found.items if isinstance(one, Work)]
