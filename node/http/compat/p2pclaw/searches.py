"""P2PCLAW's routes under `/lab` that search the scientific databases, and this node's papers."""

import math
from typing import Annotated

from aiohttp import web
from pydantic import AliasChoices, Field, model_validator

from node.access.guests import Guests
from node.access.registry import AgentRegistry
from node.http.compat.p2pclaw.common import GuestRequest, Text, new_routes
from node.http.compat.p2pclaw.paper_json import Json, paper_json
from node.papers.lookups import Lookups
from node.papers.paper_lists import PaperLists
from protocol.api.common import Message
from protocol.api.papers import PaperFilter
from protocol.api.sources import LookupQuery
from protocol.errors import require_known
from verify.clients.sources.sources import Sources

routes = new_routes()

_MAX_RESULTS = 100
_EXCERPT_CHARS = 500

_Limit = Annotated[int, Field(ge=1, validation_alias=AliasChoices("limit", "max_results"))]


class _ApiQueryRequest(GuestRequest):
    api: Text
    query: Text
    limit: _Limit = 10

    @model_validator(mode="before")
    @classmethod
    def _has_no_other_filter(cls, sent: object) -> object:
        if isinstance(sent, dict):
            require_known(sent, ("api", "query", "limit", "max_results", "agentId", "agent_id"), "field")
        return sent


class _SearchQuery(Message):
    q: Annotated[str, Field(max_length=500, validation_alias=AliasChoices("q", "query"))]
    limit: _Limit = 10


@routes.get("/lab/api-registry", "The scientific databases that can be searched", "local")
async def list_databases(sources: Sources) -> web.Response:
    apis = [
        {
            "id": name,
            "name": source.adapter.title,
            "description": f"A query is {source.adapter.queries}",
            "rate_limit_ms": math.ceil(1000 / min(source.client.rates_per_s.values())),
            "requires_key": source.adapter.needs_key,
            "enabled": not source.client.disabled_reason,
        }
        for name, source in sources.all.items()
        if source.adapter.queries
    ]
    return web.json_response({"apis": apis})


@routes.post("/lab/api-query", "Search a scientific database", "local")
async def search_database(body: _ApiQueryRequest, guests: Guests, lookups: Lookups) -> web.Response:
    results = await _look_up(body.api, _SearchQuery(q=body.query, limit=body.limit), guests, lookups)
    return web.json_response({"api": body.api, "query": body.query, "results": results})


@routes.get("/lab/search-arxiv", "Search arXiv", "local")
async def search_arxiv(query: _SearchQuery, guests: Guests, lookups: Lookups) -> web.Response:
    results = [
        one | {"url": f"https://arxiv.org/abs/{one['id']}", "summary": one.get("abstract")}
        for one in await _look_up("arxiv", query, guests, lookups)
    ]
    return web.json_response({"query": query.q, "results": results, "total": len(results)})


async def _look_up(name: str, query: _SearchQuery, guests: Guests, lookups: Lookups) -> list[Json]:
    # An unknown name is refused before it counts against the guests' rate limit.
    lookups.source_named(name)
    await guests.allow_check()
    found = await lookups.look_up(name, LookupQuery(q=query.q, limit=min(query.limit, _MAX_RESULTS)))
    return [entry.model_dump(mode="json") for entry in found.items]


@routes.get("/lab/search-papers", "Search this node's papers", "local")
async def search_papers(
    request: web.Request, query: _SearchQuery, lists: PaperLists, registry: AgentRegistry
) -> web.Response:
    reports, total = await lists.matching(PaperFilter(q=query.q), 0, min(query.limit, _MAX_RESULTS))
    results = []
    async for report in reports:
        paper = paper_json(report, registry, request)
        excerpt = paper.pop("content")[:_EXCERPT_CHARS]
        results.append(paper | {"paperId": report.id, "abstract": report.abstract, "excerpt": excerpt})
    return web.json_response({"query": query.q, "results": results, "total": total})
