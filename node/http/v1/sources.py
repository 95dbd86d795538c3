"""`/v1/sources`: the scientific databases."""

from node.http.routes import Routes
from node.papers.lookups import Lookups
from protocol.api.common import Page, PageQuery
from protocol.api.sources import FullText, FullTextQuery, LookupQuery, LookupResult, SourceStatus

routes = Routes()


@routes.get("/v1/sources", "The scientific databases", "open")
async def list_sources(query: PageQuery, lookups: Lookups) -> Page[SourceStatus]:
    items, following = query.cut_list(lookups.statuses())
    return Page(items=items, next=following)


@routes.get("/v1/sources/{name}", "Search one, or get an entry", "metered")
async def look_up(name: str, query: LookupQuery, lookups: Lookups) -> LookupResult:
    return await lookups.look_up(name, query)


@routes.get("/v1/sources/{name}/text", "A work's open full text", "trusted")
async def full_text(name: str, query: FullTextQuery, lookups: Lookups) -> FullText:
    return await lookups.full_text(name, query.id)
