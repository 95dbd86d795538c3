"""The operator's pages of research runs.

A browser sends no token when it follows a link. So it first gets an empty frame, and research.js fetches the
page again with the token.
"""

import hashlib
import itertools
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from node.access.sessions import CODE_MINUTES, SESSION_DAYS
from node.http.callers import holder, is_operator, refuse_proxied, token_of
from node.http.pages.formatter import Formatter
from node.http.pages.rendering import PAGES, CursorQuery, is_refresh, page_query, render, signed_in_mark
from node.http.problems import Problem
from node.http.routes import Routes
from node.research.researcher import Researcher
from protocol.api import research
from protocol.api.research import ResearchQuery, ResearchRun

routes = Routes(PAGES)

_PHASES = {
    "planning": "The model turns the goal into queries.",
    "searching": "The sources answer each query.",
    "fetching": "The sources send the open full texts.",
    "reading": "The model draws findings from each paper.",
    "hypothesising": "The model forms hypotheses from the findings.",
    "checking novelty": "The sources are searched for each hypothesis.",
    "critiquing": "The model marks each hypothesis.",
    "designing": "The model plans experiments for the best.",
}


class _Search(CursorQuery):
    q: str = ""


@routes.get("/sign-in", "Where the link of `clawnode sign-in` leads", "open")
async def sign_in(request: web.Request) -> web.Response:
    refuse_proxied(request)
    return await render(request, "sign_in.html", minutes=CODE_MINUTES, days=SESSION_DAYS)


@routes.get("/research", "The form for a research goal, and past runs", "open")
async def runs_page(request: web.Request, query: _Search, researcher: Researcher) -> web.Response:
    if not is_operator(request):
        return await _frame(request)
    page = await researcher.page(page_query(ResearchQuery, query.cursor, q=query.q))
    notices = filter(None, [await researcher.model_fault(), *researcher.notices()])
    return await _private(request, "runs.html", runs=page.items, following=page.next, notices=list(notices))


@routes.get("/research/{id}", "A research run's phases, and its report", "open")
async def run_page(
    request: web.Request, id: str, researcher: Researcher, formatter: Formatter
) -> web.Response:
    if not is_operator(request):
        return await _frame(request)
    run, source, text = await researcher.show(id), "", None
    if run.summary is not None:
        # The page has the goal as its heading, in place of the report's first line.
        source = (await researcher.report(id, "md")).partition("\n")[2]
        key = f"report {hashlib.sha256(source.encode()).hexdigest()}"
        text = await formatter.format(key, "markdown", source)
    return await _private(request, "run.html", run=run, phases=list(_phases(run)), source=source, text=text)


def _phases(run: ResearchRun) -> Iterator[tuple[str, str, str, str]]:
    """Each phase's name, standing, meaning and progress. A phase that had nothing to do is left out."""
    for one in run.phases:
        is_current = one.name == run.phase and run.state != "done"
        progress = one.progress if is_current else one.progress.partition(",")[0]
        yield one.name, "current" if is_current else "over", _PHASES.get(one.name, ""), progress
    if run.summary is None and run.state != "done":
        reached = {run.phase, *(one.name for one in run.phases)}
        ahead = list(itertools.takewhile(lambda name: name not in reached, reversed(_PHASES)))
        yield from ((name, "ahead", _PHASES[name], "") for name in reversed(ahead))


async def _private(request: web.Request, template: str, **values: Any) -> web.Response:
    response = await render(request, template, limits=research, **values)
    response.headers["Cache-Control"] = "no-store"
    response.set_cookie(signed_in_mark(request), "1", max_age=SESSION_DAYS * 86_400, samesite="Lax")
    return response


async def _frame(request: web.Request) -> web.Response:
    """It holds nothing of the node's, whoever asks."""
    refuse_proxied(request)
    if holder(request):
        raise Problem(403, "this page is for the node's operator, and not for an agent")
    if signed_in_mark(request) in request.cookies and not (token_of(request) or is_refresh(request)):
        return await render(request, "research.html")
    response = await sign_in(request)
    response.set_status(401)
    response.headers["WWW-Authenticate"] = "Bearer"
    response.del_cookie(signed_in_mark(request))
    return response
