"""The HTTP application."""

from aiohttp import web

from node.api import (
    candidates,
    canvases,
    charter,
    checks,
    exports,
    library,
    metrics,
    motions,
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
from node.api.problems import as_problems
from node.api.requests import PARTS
from node.parts import Parts


def make_app(parts: Parts) -> web.Application:
    app = web.Application(middlewares=[as_problems, tribunal.meter])
    app[PARTS] = parts
    for module in (
        status,
        papers,
        tribunal,
        updates,
        program,
        library,
        records,
        exports,
        upkeep,
        peers,
        metrics,
        motions,
        charter,
        rankings,
        checks,
        sources,
        remarks,
        tasks,
        canvases,
        candidates,
    ):
        app.add_routes(module.routes)
    return app
