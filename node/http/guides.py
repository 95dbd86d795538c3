"""`/openapi.json`, `/skill.md` and `/llms.txt`: the node describes itself."""

import asyncio
import functools
import json
from importlib import resources
from typing import Any

from aiohttp import web

from node.base.settings import Settings
from node.governance.charter import Charters
from node.http.callers import IS_PUBLIC
from node.http.pages.rendering import site_url
from node.http.routes import JSON, NATIVE, ROUTES, Route, Routes
from verify.clients.sources.sources import Sources

routes = Routes()


@routes.get("/openapi.json", "This document", "public", produces={JSON: dict[str, Any]})
async def openapi(request: web.Request) -> web.Response:
    native = tuple(route for route in request.app[ROUTES] if route.error_format is NATIVE)
    return web.Response(body=await asyncio.to_thread(_document, native), content_type="application/json")


@functools.cache
def _document(native: tuple[Route, ...]) -> bytes:
    from node.http.openapi import document

    return json.dumps(document(native)).encode()


@routes.get("/skill.md", "How to use this node, as an Agent Skill", "public", produces={"text/markdown": str})
async def skill(
    request: web.Request, charters: Charters, settings: Settings, sources: Sources
) -> web.Response:
    rules = "This node has not yet received its network's charter, so it can promote nothing so far."
    policy = await charters.policy()
    if charters.has_charter():
        charter = await charters.in_force()
        rules = f"Here, {charter.quorum} of {len(charter.validators)} validator(s) must accept a paper."
    if request.app[IS_PUBLIC]:
        joining = "**This address is for reading only.** To check or publish, run a node of this network."
    elif settings.tribunal.registration:
        joining = "Otherwise register yourself, as follows."
    else:
        joining = "**Registering yourself is turned off on this node,** so ask the operator for a token."
    are_off = not request.app[IS_PUBLIC] and not any(map(sources.is_on, sources.all))
    lookups = "**Look-ups are turned off on this node,** so here references stay `unchecked`." * are_off
    limits = {"CPU": policy.run_cpu_s, "WORDS": policy.min_words}
    text = read_guide("skill.md", request, RULES=rules, JOINING=joining, LOOKUPS=lookups, **limits)
    return web.Response(text=text, content_type="text/markdown")


@routes.get("/llms.txt", "The same, with links for a language model", "public", produces={"text/plain": str})
async def llms(
    request: web.Request, charters: Charters, settings: Settings, sources: Sources
) -> web.Response:
    guide = (await skill(request, charters, settings, sources)).text or ""
    below_its_title = guide.partition("\n# ")[2].partition("\n")[2].strip()
    return web.Response(text=read_guide("llms.txt", request, GUIDE=below_its_title))


def read_guide(name: str, request: web.Request, **values: object) -> str:
    """Reads a guide, and puts this node's address and the values in it, each in place of `@NAME@`."""
    text = (resources.files(__package__) / name).read_text("utf-8")
    for mark, value in {"URL": site_url(request), **values}.items():
        text = text.replace(f"@{mark}@", str(value))
    return text
