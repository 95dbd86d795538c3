"""Renders a page from its template, with the values that every page uses."""

import asyncio
import contextlib
import functools
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from node.governance.charter import Charters
from node.http.callers import IS_PUBLIC, is_local, is_proxied
from node.http.pages import filters
from node.http.pages.paper_evidence import scored_by
from node.http.problems import Problem
from node.http.routes import ErrorFormat
from protocol.api.common import Message, PageQuery
from protocol.api.subjects import SubjectReport
from protocol.text import clipped, counted

if TYPE_CHECKING:
    from jinja2 import Environment

Q = TypeVar("Q", bound=PageQuery)

PAGE_ITEMS = 25


class CursorQuery(Message):
    cursor: str = ""


async def render(request: web.Request, template: str, **values: Any) -> web.Response:
    """The template runs in a thread, so no value may need an open transaction."""
    return await asyncio.to_thread(_render, request, template, 200, values)


async def render_subject(
    request: web.Request, template: str, report: SubjectReport, charters: Charters, **values: Any
) -> web.Response:
    """Renders the page of a paper or an update, with the values that verdicts.html uses."""
    validator_set = charters.validators_of(report.basis.charter)
    return await render(
        request,
        template,
        report=report,
        validator_set=validator_set,
        # Validators are numbered in the charter's order, as keys are hard to tell apart.
        numbers={did: number for number, did in enumerate(validator_set.validators, 1)},
        me=charters.did,
        network=charters.network,
        **values,
    )


def _render_error(request: web.Request, problem: Problem) -> web.Response:
    is_unrouted = problem.status == 404 and request.match_info.http_exception is not None
    detail = "this node has no page at that address" if is_unrouted else str(problem)
    values = {"status": problem.status, "phrase": HTTPStatus(problem.status).phrase, "detail": detail}
    return _render(request, "error.html", problem.status, values)


PAGES = ErrorFormat(write=_render_error, is_html=True)


def is_refresh(request: web.Request) -> bool:
    """Whether live.js is asking. It needs only what can change, so no paper's text and no code."""
    return "Live-Refresh" in request.headers


def signed_in_mark(request: web.Request) -> str:
    """The name of a cookie that only tells the pages to link to /research. It proves nothing."""
    return f"research-{request.url.port}"


def page_query(kind: type[Q], cursor: str, **fields: object) -> Q:
    """Makes the API's query for one page of a list. It refuses a malformed cursor, as the API does."""
    return kind.model_validate({"limit": PAGE_ITEMS, **fields} | ({"cursor": cursor} if cursor else {}))


def site_url(request: web.Request) -> str:
    """The auth middleware has checked the Host. A proxy in front of the node may have handled TLS."""
    scheme = "https" if request.headers.get("X-Forwarded-Proto") == "https" else "http"
    return str(request.url.origin().with_scheme(scheme))


def _render(request: web.Request, template: str, status: int, values: dict[str, Any]) -> web.Response:
    def url_with(name: str, value: object) -> str:
        kept = {key: given for key, given in request.query.items() if given and key != name}
        return str(request.rel_url.with_query(kept | ({} if value is None else {name: str(value)})))

    is_own_user, is_direct = is_local(request), not (request.app[IS_PUBLIC] or is_proxied(request))
    shared = {
        "path": request.path,
        "query": request.query,
        "url_with": url_with,
        "is_refresh": is_refresh(request),
        # An error's message may name a path, a peer's address or a bucket.
        "is_local": is_own_user,
        "links_research": is_own_user or (is_direct and _has_mark(request)),
    }
    return web.Response(
        status=status,
        text=_environment().get_template(template).render(shared | values),
        content_type="text/html",
        headers={"Cache-Control": "no-store" if is_refresh(request) else "no-cache"},
    )


def _has_mark(request: web.Request) -> bool:
    # An error's page is also made for a Host that is no address.
    with contextlib.suppress(ValueError):
        return signed_in_mark(request) in request.cookies
    return False


@functools.cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("node.http.pages"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass of str, and has been through this already.
        finalize=lambda value: filters.safe_text(value) if type(value) is str else value,
    )
    for one in (filters.short_id, filters.utc_time, filters.iso_date, scored_by, counted, clipped):
        environment.filters[one.__name__] = one
    return environment
