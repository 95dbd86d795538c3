"""The HTTP application."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from aiohttp import web

from node.base.settings import Http
from node.base.workers import ConcurrencyLimit
from node.http import guides
from node.http.auth import AuthMiddleware, Callers, add_headers
from node.http.callers import IS_PUBLIC, SESSIONS, TOKENS
from node.http.compat import clawrxiv, p2pclaw, unserved
from node.http.idempotency import Retries
from node.http.pages import assets, feed, lists, overview, paper, rendering, update
from node.http.pages import research as research_pages
from node.http.requests import LARGE_BODIES, LargeBodies
from node.http.routes import ROUTES, Handler, Route
from node.http.v1 import (
    candidates,
    canvases,
    charter,
    checks,
    events,
    holders,
    library,
    maintenance,
    motions,
    papers,
    peers,
    program,
    records,
    remarks,
    research,
    sources,
    status,
    tasks,
    tribunal,
    updates,
)

_MODULES = (
    *(status, guides, events, papers, holders, checks, remarks, tribunal, sources),
    *(updates, program, library, tasks, canvases, candidates, research),
    *(records, maintenance, peers, motions, charter),
    *(p2pclaw, clawrxiv),
    *(lists, paper, update, overview, research_pages, feed, assets),
)


def all_routes() -> list[Route]:
    return [route for module in _MODULES for route in module.routes]


def make_app(
    handlers: Mapping[Route, Handler], callers: Callers, retries: Retries, settings: Http, *, is_public: bool
) -> web.Application:
    """Makes the application for one address. `handlers` are `all_routes`, each bound to its services."""
    auth = AuthMiddleware(handlers, callers, retries, settings, rendering.PAGES, is_public=is_public)

    @web.middleware
    async def for_any_request(request: web.Request, handler: Handler) -> web.StreamResponse:
        if "Host" not in request.headers:
            # Links are made of the Host. Without one, aiohttp would reveal the socket's address behind NAT.
            request = request.clone(host="localhost")
        if request.match_info.http_exception is None:
            return await handler(request)
        return unserved.in_its_clients_format(request, await auth.serve((), request))

    app = web.Application(middlewares=[for_any_request])
    app[TOKENS], app[ROUTES], app[IS_PUBLIC] = callers.tokens, list(handlers), is_public
    app[SESSIONS] = callers.sessions
    app[events.LISTENERS] = ConcurrencyLimit(events.MAX_LISTENERS, "streams of events")
    app[LARGE_BODIES] = LargeBodies()
    app.on_response_prepare.append(add_headers)
    sharing = defaultdict[tuple[str, str], list[Route]](list)
    for route in app[ROUTES]:
        sharing[route.pattern, route.method].append(route)
    # aiohttp wants the methods of one path added together.
    for (path, method), same in sorted(sharing.items(), key=lambda one: one[0]):
        app.add_routes([web.route(method, path, partial(auth.serve, same))])
    return app
