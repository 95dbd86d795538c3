"""`/v1/agents` and `/v1/tribunal`, and the meter on what a self-registered agent asks."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from node.api.requests import METERED, PARTS, bearer, body_of, reply

routes = web.RouteTableDef()

_MAX_NAME_BYTES = 4096
_MAX_SITTING_BYTES = 256 * 1024
# Any other route that asks for its `caller` is shut to self-registered agents.
_METERED = {
    "GET /v1/sources/{name}",
    *(f"POST /v1/{route}" for route in ("check", "references/check", "proofs/check")),
    *(f"POST /v1/papers/{{id}}/{route}" for route in ("check", "challenges", "comments", "votes")),
}


class _Name(BaseModel):
    name: str


class _Project(BaseModel):
    project_title: Annotated[str, Field(min_length=1, max_length=500)]
    project_description: Annotated[str, Field(max_length=10_000)] = ""


class _Response(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sitting: str
    answers: dict[str, str | None]


@routes.post("/v1/agents")
async def register(request: web.Request) -> web.Response:
    sent = _Name.model_validate_json(await body_of(request, "application/json", max_bytes=_MAX_NAME_BYTES))
    author, token = await request.app[PARTS].registrar.register(sent.name, request.remote)
    return web.json_response({"name": author.name, "did": author.key.did, "token": token}, status=201)


@routes.post("/v1/tribunal/present")
async def present(request: web.Request) -> web.Response:
    author = bearer(request)
    sent = _Project.model_validate_json(
        await body_of(request, "application/json", max_bytes=_MAX_SITTING_BYTES)
    )
    project = f"{sent.project_title}\n{sent.project_description}"
    return reply(await request.app[PARTS].sittings.present(author, project), 201)


@routes.post("/v1/tribunal/respond")
async def respond(request: web.Request) -> web.Response:
    author = bearer(request)
    sent = _Response.model_validate_json(
        await body_of(request, "application/json", max_bytes=_MAX_SITTING_BYTES)
    )
    answers = {question: answer or "" for question, answer in sent.answers.items()}
    return reply(await request.app[PARTS].sittings.respond(author, sent.sitting, answers))


@web.middleware
async def meter(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    resource = request.match_info.route.resource
    if resource and f"{request.method} {resource.canonical}" in _METERED:
        await request.app[PARTS].clearances.allow_check(bearer(request))
        request[METERED] = True
    return await handler(request)
