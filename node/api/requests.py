"""What every handler needs of a request: the node, the caller, the body and the query."""

from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel

from node.agents import Author
from node.api.problems import Problem
from node.parts import Parts

M = TypeVar("M", bound=BaseModel)

PARTS = web.AppKey("parts", Parts)
METERED = web.RequestKey("metered", bool)
# JSON may spell a character in six bytes, so this holds any paper that fits in a record.
MAX_BODY_BYTES = 8 * 1024 * 1024


def caller(request: web.Request) -> Author:
    """Refuses a self-registered agent, so that a new route is no way round the tribunal."""
    author = bearer(request)
    if not (author.trusted or request.get(METERED)):
        raise Problem(
            403,
            "a self-registered agent may only publish papers, at `POST /v1/papers` with a clearance from "
            "`POST /v1/tribunal/present`. For this, ask the operator for `clawnode agent trust NAME`",
        )
    return author


def bearer(request: web.Request) -> Author:
    """Whoever holds the token, trusted or not."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    author = request.app[PARTS].tokens.holder_of(token.strip()) if scheme.lower() == "bearer" else None
    if author is None:
        raise Problem(
            401,
            "this needs the header `Authorization: Bearer TOKEN` with a token of this node's. "
            "Its operator makes one with `clawnode agent add NAME`, or `POST /v1/agents` with {name} does",
        )
    return author


def require_operator(request: web.Request) -> None:
    if bearer(request).name is not None:
        raise Problem(403, "only this node's operator may do this, with the token in operator.token")


async def body_of(request: web.Request, *media_types: str, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    if request.content_type not in media_types:
        raise Problem(415, f"send the header `Content-Type: {'` or `'.join(media_types)}`")
    too_large = Problem(413, f"oversized: this body may have {max_bytes:,} bytes")
    if (request.content_length or 0) > max_bytes:
        raise too_large
    parts, size = [], 0
    while part := await request.content.readany():
        parts.append(part)
        if (size := size + len(part)) > max_bytes:
            raise too_large
    return b"".join(parts)


def query_of(request: web.Request, model: type[M]) -> M:
    """A parameter with no value counts as left out."""
    return model.model_validate({name: value for name, value in request.query.items() if value})


def reply(model: BaseModel, status: int = 200) -> web.Response:
    return web.Response(
        status=status, body=model.__pydantic_serializer__.to_json(model), content_type="application/json"
    )
