"""The HTTP application."""

from collections import defaultdict
from functools import partial

from aiohttp import web

from node.api import (
    candidates,
    canvases,
    charter,
    checks,
    clawrxiv,
    events,
    exports,
    guides,
    library,
    metrics,
    motions,
    p2pclaw,
    papers,
    peers,
    program,
    rankings,
    records,
    remarks,
    sources,
    status,
    tasks,
    tribunal,
    updates,
    upkeep,
)
from node.api.door import Door, add_headers
from node.api.privacy import sees_details
from node.api.problems import SEES_DETAILS
from node.api.requests import IS_PUBLIC, PARTS
from node.api.routes import ROUTES, Handler, Route
from node.config import Http
from node.parts import Parts
from node.queueing import Queue
from node.web import assets, citing, frame, lists, overview, paper, update

_MODULES = (
    *(status, guides, events, papers, checks, remarks, rankings, tribunal, sources),
    *(updates, program, library, tasks, canvases, candidates),
    *(records, exports, upkeep, peers, metrics, motions, charter),
    *(p2pclaw, clawrxiv),
    *(lists, paper, update, overview, citing, assets),
)


def all_routes() -> list[Route]:
    return [route for module in _MODULES for route in module.routes]


@web.middleware
async def _with_a_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Links are made of the Host. Without one aiohttp gives the socket's address, which NAT would hide."""
    return await handler(request if "Host" in request.headers else request.clone(host="localhost"))


def make_app(parts: Parts, settings: Http, *, is_public: bool = False) -> web.Application:
    door = Door(parts, settings, frame.PAGES, is_public=is_public)

    @web.middleware
    async def also_for_no_route(request: web.Request, handler: Handler) -> web.StreamResponse:
        return await (door.serve((), request) if request.match_info.http_exception else handler(request))

    app = web.Application(middlewares=[_with_a_host, also_for_no_route])
    app[PARTS], app[ROUTES] = parts, all_routes()
    app[IS_PUBLIC], app[SEES_DETAILS] = is_public, sees_details
    app[events.LISTENERS] = Queue(events.MAX_LISTENERS, "streams of events")
    app.on_response_prepare.append(add_headers)
    sharing = defaultdict[tuple[str, str], list[Route]](list)
    for route in app[ROUTES]:
        sharing[route.path, route.method].append(route)
    # aiohttp wants the methods of one path added together.
    for (path, method), routes in sorted(sharing.items(), key=lambda one: one[0]):
        app.add_routes([web.route(method, path, partial(door.serve, routes))])
    return app
