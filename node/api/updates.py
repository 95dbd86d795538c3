"""`/v1/updates` and `/v1/program`."""

from aiohttp import web
from pydantic import BaseModel

from consensus.ledger import snapshot_id
from node.api import subjects
from node.api.problems import Problem
from node.api.requests import PARTS, body_of, caller, query_of, reply
from node.api.waiting import Waiting
from protocol.update import Update

routes = web.RouteTableDef()


class _Folder(BaseModel):
    # Each file's text, by its name.
    files: dict[str, str]
    force: bool = False


class _Promoted(BaseModel):
    id: str
    # None until the update itself has arrived.
    name: str | None
    family: str
    height: int | None
    # The snapshot that a rollback names to revert this update and those after it.
    snapshot_before: str


class _Program(BaseModel):
    id: str
    updates: list[str]
    skills: list[_Promoted]


@routes.post("/v1/updates")
async def propose(request: web.Request) -> web.Response:
    author, waiting, parts = caller(request), query_of(request, Waiting), request.app[PARTS]
    folder = _Folder.model_validate_json(await body_of(request, "application/json"))
    proposed = await parts.proposer.propose(author, folder.files, force=folder.force)
    gate = proposed.gate and proposed.gate.model_dump()
    if proposed.id is None:
        assert proposed.gate is not None
        reasons = "; ".join(proposed.gate.reasons)
        if proposed.gate.verdict == "abstain":
            raise Problem(
                503, f"not published, because this node could not run the gate: {reasons}", gate=gate
            )
        raise Problem(422, f"not published, because it fails the gate on this node: {reasons}", gate=gate)
    answer = await subjects.acknowledge(parts, proposed.id, waiting)
    return web.json_response(answer.model_dump(mode="json") | {"gate": gate}, status=201)


@routes.get("/v1/updates")
async def page(request: web.Request) -> web.Response:
    return subjects.page(request, Update.kind)


@routes.get("/v1/updates/{id}")
async def show(request: web.Request) -> web.Response:
    return await subjects.show(request, Update.kind)


@routes.get("/v1/program")
async def program(request: web.Request) -> web.Response:
    with request.app[PARTS].ingest.views() as views:
        promotions = views.ledger.program if views.founded else []
        updates = [promotion.update for promotion in promotions]
        skills = [
            _Promoted(
                id=promotion.update,
                name=summary.title if (summary := views.summaries.get(promotion.update)) else None,
                family=promotion.family,
                height=views.dossier(promotion.update).height,
                snapshot_before=snapshot_id(views.network, updates[:place]),
            )
            for place, promotion in enumerate(promotions)
        ]
        return reply(_Program(id=snapshot_id(views.network, updates), updates=updates, skills=skills))
