"""The pages that list the latest papers, search results, the latest updates and the leaderboard."""

from typing import Annotated, get_args

from aiohttp import web

from node.governance.charter import Charters
from node.http.pages.rendering import PAGE_ITEMS, PAGES, CursorQuery, page_query, render
from node.http.routes import Routes
from node.papers.leaderboard import Leaderboard
from node.papers.search.dates import time_range
from node.papers.search.search import Search
from node.reviews.subject_lists import SubjectLists
from protocol.api.common import PageQuery
from protocol.api.papers import PaperFilter, SearchHit
from protocol.api.subjects import SubjectQuery
from protocol.fields import ANY_CASE
from protocol.paper import Paper
from protocol.status import Status
from protocol.update import Update

routes = Routes(PAGES)

_PAPER_STATUSES = [one for one in get_args(Status) if one != "reverted"]
_UPDATE_STATUSES = [one for one in get_args(Status) if one not in ("canonical", "withdrawn", "refuted")]


class _ListQuery(PaperFilter):
    cursor: str = ""


class _UpdatesQuery(CursorQuery):
    status: Annotated[Status, ANY_CASE] | None = None


@routes.get("/", "The latest papers, and search", "public")
async def papers(
    request: web.Request, query: _ListQuery, search: Search, lists: SubjectLists, charters: Charters
) -> web.Response:
    query.q = query.q.strip()
    if query.is_search:
        found = await search.find(query, PAGE_ITEMS, query.cursor, with_sealed=True)
        snippets = {hit.id: _split_snippet(hit) for hit in found.items}
        rows, following, unindexed = lists.progress_of(snippets), found.next, found.unindexed
    else:
        page = lists.latest(Paper.kind, page_query(SubjectQuery, query.cursor, status=query.status))
        rows, following, unindexed, snippets = page.items, page.next, 0, {}
    return await render(
        request,
        "papers.html",
        wanted=query,
        times=time_range(query),
        statuses=_PAPER_STATUSES,
        rows=rows,
        snippets=snippets,
        following=following,
        unindexed=unindexed,
        has_charter=charters.has_charter(),
    )


@routes.get("/updates", "The latest updates", "public")
async def updates(request: web.Request, query: _UpdatesQuery, lists: SubjectLists) -> web.Response:
    page = lists.latest(Update.kind, page_query(SubjectQuery, query.cursor, status=query.status))
    return await render(
        request, "updates.html", wanted=query, statuses=_UPDATE_STATUSES, rows=page.items, following=page.next
    )


@routes.get("/leaderboard", "The best papers, and authors by reputation", "public")
async def rankings(
    request: web.Request, query: CursorQuery, leaderboard: Leaderboard, lists: SubjectLists
) -> web.Response:
    authors = leaderboard.authors(page_query(PageQuery, query.cursor))
    podium = lists.progress_of(one.id for one in leaderboard.podium())
    return await render(
        request, "leaderboard.html", podium=podium, authors=authors.items, following=authors.next
    )


def _split_snippet(hit: SearchHit) -> list[tuple[str, bool]]:
    """Returns the snippet's runs of text, each with whether it is a match."""
    runs, done = [], 0
    for start, end in sorted(hit.marks):
        if start >= done:
            runs += [(hit.snippet[done:start], False), (hit.snippet[start:end], True)]
            done = end
    return [run for run in (*runs, (hit.snippet[done:], False)) if run[0]]
