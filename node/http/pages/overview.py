"""The pages of the network's program, and of the node's own state."""

import itertools
from collections.abc import Sequence
from typing import Annotated, TypeVar

from aiohttp import web
from pydantic import Field

from node.health.peers import PeerDirectory
from node.health.status import StatusReporter
from node.http.callers import sees_details
from node.http.pages.rendering import PAGE_ITEMS, PAGES, CursorQuery, page_query, render
from node.http.routes import Routes
from node.reviews.subject_lists import MAX_COUNTED_REVIEWS, SubjectLists
from node.updates.program import Program
from protocol.api.common import Message
from protocol.api.program import ProgramLogQuery
from protocol.api.subjects import SubjectQuery
from protocol.paper import Paper
from protocol.status import UNDECIDED
from protocol.update import Update

T = TypeVar("T")

routes = Routes(PAGES)

_SHOWN_WAITING = 5


class _Offset(Message):
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0


class _Position(CursorQuery, _Offset):
    pass


@routes.get("/program", "The program and its history", "public")
async def program_page(request: web.Request, query: _Position, program: Program) -> web.Response:
    status = program.status()
    skills, more_skills = _page_of(status.skills, query.offset)
    log = program.log(page_query(ProgramLogQuery, query.cursor))
    return await render(
        request,
        "program.html",
        program=status,
        skills=skills,
        offset=query.offset,
        more_skills=more_skills,
        changes=log.items,
        following=log.next,
    )


@routes.get("/node", "This node's health, peers, tiers and queue", "public")
async def node_page(
    request: web.Request,
    query: _Offset,
    reporter: StatusReporter,
    directory: PeerDirectory,
    lists: SubjectLists,
) -> web.Response:
    with_details = sees_details(request)
    node_status = await reporter.refreshed(with_details=with_details)
    peers, more_peers = _page_of(directory.peers(with_details=with_details), query.offset)
    waiting, longer = [], []
    for kind, status in itertools.product((Paper.kind, Update.kind), UNDECIDED):
        page = lists.latest(kind, SubjectQuery(limit=_SHOWN_WAITING, status=status))
        waiting += [(one, await lists.awaited_by(one.id)) for one in page.items]
        longer += [(kind, status)] if page.next else []
    return await render(
        request,
        "node.html",
        status=node_status,
        peers=peers,
        more_peers=more_peers,
        owed=lists.count_reviews_due(),
        max_counted=MAX_COUNTED_REVIEWS,
        waiting=waiting,
        longer=longer,
    )


def _page_of(items: Sequence[T], offset: int) -> tuple[Sequence[T], int | None]:
    """Returns one page of the items, and the next page's offset."""
    end = offset + PAGE_ITEMS
    return items[offset:end], end if end < len(items) else None
