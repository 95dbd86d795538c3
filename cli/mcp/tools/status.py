"""The node's status, and what this agent may do there."""

from cli.client import Refused, Request
from cli.mcp.call import Call
from cli.mcp.tool import READS_HERE, Group, Result, present
from cli.mcp.tools.lookups import why_no_lookups
from protocol.api.common import Page
from protocol.api.status import NodeStatus

group = Group()


@group.tool("The node and this agent", READS_HERE)
async def node_status(call: Call) -> Result:
    """Says whether the node is well, who you are to it, and what you may do.

    Call it first, or when another tool is refused.
    """
    status = await call.get(NodeStatus, "status")
    sandbox = status.sandbox
    errors = status.troubles | {
        "peers": status.peers_trouble,
        "ledger": status.ledger.halted,
        "storage": status.storage.trouble,
        "sandbox": sandbox.trouble,
    }
    return present(
        {
            "health": status.health and status.health.model_dump(),
            "network": status.network,
            "role": status.role,
            "peers": status.peers,
            "validators": len(status.validators),
            "sandbox": sandbox.backend,
            "look_ups": await why_no_lookups(call),
            "troubles": present(errors),
            "you": await _permissions(call),
        }
    )


async def _permissions(call: Call) -> Result:
    mine = await call.identity.credentials()
    if not mine.token and call.client.url:
        return {"standing": "reader", "may": "Search and read. More needs a token in this server's settings."}
    if not mine.token:
        return {"standing": "unregistered", "may": "Search and read. `tribunal_present` registers you."}
    named = present({"name": mine.name})
    try:
        # No route says whose a token is, but only a trusted one may list canvases.
        await call.client.send(Request("GET", Page[object], ["canvases"], {"limit": 1}), mine.token)
    except Refused as refusal:
        if refusal.status == 401:
            return named | {"standing": "token refused", "may": "Search and read. A write says what to do."}
        if refusal.status != 403:
            raise
        if "self-registered" not in str(refusal):
            return named | {"standing": "reader", "may": str(refusal)}
        return named | {
            "standing": "self-registered",
            "clearances": len(mine.unexpired()),
            "may": "While you hold a clearance from the tribunal: check, look up, and publish one paper. "
            f"Canvases, updates and Operators run code. {call.how_to_be_trusted(mine.name)}.",
        }
    return named | {"standing": "trusted", "may": "Use every tool, without the tribunal."}
