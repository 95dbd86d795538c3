"""`/v1/peers`."""

from aiohttp import web

from node.api.requests import PARTS

routes = web.RouteTableDef()


@routes.get("/v1/peers")
async def peers(request: web.Request) -> web.Response:
    items = [{"peer": peer} for peer in sorted(request.app[PARTS].link.peers)]
    return web.json_response({"items": items, "next": None})
