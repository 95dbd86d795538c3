"""`/v1/records`, for those who sign for themselves and those who check for themselves."""

from aiohttp import web

from node.api.problems import Problem
from node.api.requests import PARTS, body_of, caller, query_of
from node.api.subjects import read_record
from node.api.waiting import Waiting, wait_for
from protocol.fields import is_id
from protocol.limits import MAX_RECORD_BYTES
from protocol.record import parse

routes = web.RouteTableDef()


@routes.post("/v1/records")
async def submit(request: web.Request) -> web.Response:
    caller(request)
    parts, waiting = request.app[PARTS], query_of(request, Waiting)
    ingest = parts.ingest
    record = parse(await body_of(request, "application/cbor", max_bytes=MAX_RECORD_BYTES))
    (outcome,) = await ingest.originate(record)
    await wait_for(parts, record.id, waiting, is_write=True)
    with ingest.views() as views:
        summary = views.summaries.get(record.id)
    answer = {"id": record.id, "kind": record.kind, "status": summary and summary.status}
    return web.json_response(answer, status=201 if outcome == "stored" else 200)


@routes.get("/v1/records/{id}")
async def show(request: web.Request) -> web.Response:
    if not is_id(record_id := request.match_info["id"]):
        raise Problem(404, "that is not a record's id. This route takes a whole one")
    record = await read_record(request.app[PARTS], record_id)
    return web.Response(body=record.raw, content_type="application/cbor")
