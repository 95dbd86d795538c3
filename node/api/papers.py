"""`/v1/papers`."""

from aiohttp import web
from pydantic import BaseModel

from node.api import subjects
from node.api.problems import Problem
from node.api.requests import PARTS, body_of, caller, query_of, reply
from protocol.paper import Paper
from verify.paper.title import title_of, with_lf

routes = web.RouteTableDef()


class _Submission(BaseModel):
    title: str | None = None
    content: str
    abstract: str | None = None
    tags: list[str] | None = None


@routes.post("/v1/papers")
async def publish(request: web.Request) -> web.Response:
    author, waiting = caller(request), query_of(request, subjects.Waiting)
    body = await body_of(request, "application/json", "text/markdown")
    if request.content_type == "application/json":
        sent = _Submission.model_validate_json(body)
    else:
        try:
            sent = _Submission(title=request.query.get("title"), content=body.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise Problem(400, "the paper is not UTF-8 text") from None
    if not sent.content or sent.content.isspace():
        raise Problem(400, "the paper is empty")
    if not (title := (sent.title or "").strip() or title_of(sent.content)):
        raise Problem(400, "the paper has no title. Begin it with `# Title`, or give `title`")
    paper = Paper(
        title=title,
        content=with_lf(sent.content),
        abstract=sent.abstract,
        tags=sent.tags or [],
        author_name=author.name,
    )
    parts = request.app[PARTS]
    paper_id, created = await parts.publisher.publish(author, paper)
    return reply(await subjects.acknowledge(parts, paper_id, waiting), 201 if created else 200)


@routes.get("/v1/papers")
async def page(request: web.Request) -> web.Response:
    return subjects.page(request, Paper.kind)


@routes.get("/v1/papers/{id}")
async def show(request: web.Request) -> web.Response:
    return await subjects.show(request, Paper.kind)
