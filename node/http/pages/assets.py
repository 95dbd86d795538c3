"""Serves the pages' style sheet, scripts and icon."""

import functools
import hashlib
from importlib import resources

from aiohttp import web

from node.http.pages.rendering import PAGES
from node.http.problems import Problem
from node.http.routes import Routes

routes = Routes(PAGES)

_TYPES = {
    "pages.css": "text/css",
    "live.js": "text/javascript",
    "research.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@routes.get("/static/{name}", "A file that the pages use", "public")
async def asset(request: web.Request, name: str) -> web.Response:
    if name not in _TYPES:
        raise Problem(404, "the pages use no file of that name")
    body, tag = _read(name)
    headers = {"ETag": f'"{tag}"', "Cache-Control": "no-cache"}
    if any(one.value == tag for one in request.if_none_match or ()):
        return web.Response(status=304, headers=headers)
    return web.Response(body=body, content_type=_TYPES[name], charset="utf-8", headers=headers)


@functools.cache
def _read(name: str) -> tuple[bytes, str]:
    body = (resources.files(__package__) / "static" / name).read_bytes()
    return body, hashlib.sha256(body).hexdigest()[:16]
