"""P2PCLAW's routes that list the latest papers, the rankings and the data set, and that count papers."""

import asyncio
import contextlib
import json
from typing import Annotated, Literal

from aiohttp import web
from pydantic import AfterValidator, BeforeValidator, Field

from node.access.registry import AgentRegistry
from node.base.clock import now_ms
from node.base.errors import NotFound
from node.http.compat.p2pclaw.common import new_routes
from node.http.compat.p2pclaw.paper_json import PAPER_FIELDS, Json, agent_id_of, paper_json, shown_name
from node.papers.leaderboard import Leaderboard
from node.papers.paper_lists import PaperLists, Papers
from node.reviews.subjects import Subjects
from protocol.api.common import Message, PageQuery
from protocol.api.papers import PaperReport
from protocol.errors import require_known
from protocol.paper import Paper

routes = new_routes()

# Each paper comes with its whole text.
_MAX_PAPERS = 100
_ACTIVE_MS = 24 * 3_600_000

_Limit = Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, _MAX_PAPERS))]


class _LatestQuery(Message):
    limit: _Limit = 20


class _RankingsQuery(Message):
    limit: _Limit = _MAX_PAPERS


def _field_names(sent: str) -> list[str]:
    names = [name.strip() for name in sent.split(",")]
    require_known(names, PAPER_FIELDS, "field")
    return names


class _Selection(Message):
    id: str = ""
    min_score: Annotated[float, Field(allow_inf_nan=False)] = 0
    # The list holds only papers that passed, so this matters only beside `id`.
    verified_only: bool = False
    fields: Annotated[tuple[str, ...], BeforeValidator(_field_names)] = PAPER_FIELDS

    def row(self, report: PaperReport, registry: AgentRegistry, request: web.Request) -> Json:
        paper = paper_json(report, registry, request)
        return {name: paper[name] for name in self.fields}


class _DatasetQuery(_Selection):
    limit: _Limit = 50
    offset: Annotated[int, Field(ge=0)] = 0


class _ExportQuery(_Selection):
    limit: Annotated[int, Field(ge=1)] | None = None
    format: Literal["jsonl", "ndjson"] = "jsonl"


@routes.get("/latest-papers", "The latest papers", "local")
async def latest(
    request: web.Request, query: _LatestQuery, lists: PaperLists, registry: AgentRegistry
) -> web.Response:
    reports = await lists.latest(query.limit)
    return web.json_response([paper_json(one, registry, request) async for one in reports])


@routes.get("/mempool", "The latest papers that await their reviews", "local")
async def mempool(
    request: web.Request, query: _LatestQuery, lists: PaperLists, registry: AgentRegistry
) -> web.Response:
    reports = await lists.latest(query.limit, "mempool")
    return web.json_response([paper_json(one, registry, request) async for one in reports])


@routes.get("/podium", "The best papers and authors", "local")
@routes.get("/leaderboard", "The best authors and papers", "local")
async def rankings(
    request: web.Request, query: _RankingsQuery, leaderboard: Leaderboard, registry: AgentRegistry
) -> web.Response:
    places = query.limit if request.path.endswith("/podium") else None
    podium = [
        {
            "position": position,
            "paperId": one.id,
            "title": one.title,
            "author": shown_name(one.author_name, one.author),
            "overall_score": one.score,
            "references_unchecked": one.references_unchecked,
            "reproduced": one.reproduced,
        }
        for position, one in enumerate(leaderboard.podium()[:places], 1)
    ]
    leaders, total = [], leaderboard.count_authors()
    for author in leaderboard.authors(PageQuery(limit=query.limit)).items:
        await asyncio.sleep(0)
        best, mean = leaderboard.best_and_mean_score(author.author) or (None, None)
        leaders.append(
            {
                "agent": agent_id_of(author.author, registry),
                "name": shown_name(author.name, author.author),
                "papers": author.papers,
                "reproduced_papers": author.reproduced_papers,
                "best_score": best,
                "avg_score": mean and round(mean, 2),
            }
        )
    return web.json_response({"success": True, "podium": podium, "leaderboard": leaders, "total": total})


@routes.get("/swarm-status", "How many agents and papers there are", "local")
async def swarm_status(lists: PaperLists) -> web.Response:
    now = now_ms()
    return web.json_response(
        {
            "active_agents": await lists.count_authors_since(now - _ACTIVE_MS),
            "papers_verified": lists.count("verified", "promoted", "canonical"),
            "mempool_pending": lists.count("mempool"),
            "timestamp": now,
        }
    )


@routes.get("/dataset/papers", "Promoted papers, the reproduced first and then by score", "local")
async def dataset(
    request: web.Request, query: _DatasetQuery, lists: PaperLists, subjects: Subjects, registry: AgentRegistry
) -> web.Response:
    reports, total = await (
        _named(query, query.offset, lists, subjects)
        if "id" in request.query
        else lists.best(query.min_score, query.offset, query.limit)
    )
    papers = [query.row(one, registry, request) async for one in reports]
    page: Json = {"total": total, "offset": query.offset, "limit": query.limit, "count": len(papers)}
    if "id" in request.query and not total:
        # Without `error`, P2PCLAW's MCP server takes the empty page itself for the paper.
        page |= {"error": "NOT_FOUND", "message": "no paper here has that id and fits the other filters"}
    return web.json_response(page | {"papers": papers})


@routes.get("/dataset/export", "Promoted papers, one on each line", "local")
async def export(
    request: web.Request, query: _ExportQuery, lists: PaperLists, subjects: Subjects, registry: AgentRegistry
) -> web.StreamResponse:
    if "id" in request.query:
        reports, _ = await _named(query, 0, lists, subjects)
    else:
        reports = lists.all_best(query.min_score, query.limit)
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    await response.prepare(request)
    with contextlib.suppress(ConnectionError):
        async for report in reports:
            await response.write(json.dumps(query.row(report, registry, request)).encode() + b"\n")
    return response


async def _named(query: _Selection, offset: int, lists: PaperLists, subjects: Subjects) -> tuple[Papers, int]:
    """An empty id names no paper, and must not give the whole list."""
    ids = []
    with contextlib.suppress(NotFound):
        ids.append((await subjects.find(query.id, Paper.kind)).id)
    return lists.among(ids, query.min_score, offset, only_promoted=query.verified_only)
