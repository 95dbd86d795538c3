"""The HTTP application."""

from aiohttp import web

from node.api import (
    charter,
    checks,
    exports,
    metrics,
    motions,
    papers,
    peers,
    rankings,
    records,
    remarks,
    sources,
    status,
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
    ):
        app.add_routes(module.routes)
    return app
