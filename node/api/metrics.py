"""`/metrics`, for Prometheus."""

from aiohttp import web

from node.api.requests import PARTS

routes = web.RouteTableDef()


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    return web.Response(text=f"clawnode_records {request.app[PARTS].ingest.writer.length}\n")
