"""`/v1/research`, the operator's research runs, and `/v1/sessions`, with which a browser signs in to them."""

from aiohttp import web

from node.access.sessions import Sessions
from node.http.callers import known_user, refuse_proxied
from node.http.routes import JSON, Created, Routes
from node.research.researcher import Researcher
from protocol.api.common import Page
from protocol.api.research import (
    BrowserSession,
    ReportQuery,
    ResearchQuery,
    ResearchRequest,
    ResearchRun,
    RunBudget,
    SignInCode,
)

routes = Routes()

_MEDIA_TYPES = {"md": "text/markdown", "html": "text/html", "json": JSON}


@routes.post("/v1/research", "Queue a run of `clawnode research`", "signed-in")
async def start(body: ResearchRequest, researcher: Researcher) -> Created[ResearchRun]:
    """The same goal and options take up their unfinished run, if they have one."""
    return Created(*await researcher.start(body))


@routes.get("/v1/research", "Research runs, the newest first", "signed-in")
async def page(query: ResearchQuery, researcher: Researcher) -> Page[ResearchRun]:
    return await researcher.page(query)


@routes.get("/v1/research/{id}", "A research run and its phases", "signed-in")
async def show(id: str, researcher: Researcher) -> ResearchRun:
    return await researcher.show(id)


@routes.get(
    "/v1/research/{id}/report",
    "A research run's report, as a file",
    "signed-in",
    produces={"text/markdown": str, "text/html": str, JSON: dict[str, object]},
)
async def report(id: str, query: ReportQuery, researcher: Researcher) -> web.Response:
    return web.Response(
        text=await researcher.report(id, query.format),
        content_type=_MEDIA_TYPES[query.format],
        headers={"Content-Disposition": f'attachment; filename="research-{id}.{query.format}"'},
    )


@routes.post("/v1/research/{id}/stop", "Stop a research run, and keep its steps", "signed-in")
async def stop(id: str, researcher: Researcher) -> ResearchRun:
    return await researcher.stop(id)


@routes.post("/v1/research/{id}/resume", "Take up an unfinished run", "signed-in", is_body_optional=True)
async def resume(id: str, body: RunBudget, researcher: Researcher) -> ResearchRun:
    return await researcher.resume(id, body.max_tokens)


@routes.delete("/v1/research/{id}", "Remove a research run and its report", "signed-in")
async def forget(id: str, researcher: Researcher) -> None:
    await researcher.forget(id)


@routes.post("/v1/sessions/codes", "Make a code with which one browser can sign in", "operator", status=201)
async def new_code(sessions: Sessions) -> SignInCode:
    return SignInCode(code=sessions.new_code())


@routes.post("/v1/sessions", "Exchange a code for a browser's token", "open", status=201)
async def sign_in(request: web.Request, body: SignInCode, sessions: Sessions) -> BrowserSession:
    refuse_proxied(request)
    return BrowserSession(token=sessions.begin(body.code, known_user(request)))


@routes.delete("/v1/sessions", "Sign every browser out", "signed-in")
async def sign_out(sessions: Sessions) -> None:
    sessions.end_all()
