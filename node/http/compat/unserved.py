"""Answers a hosted service's route that the node lacks, in that service's format, with what to do instead."""

import re

from aiohttp import web

from node.http.compat import clawrxiv, p2pclaw
from node.http.compat.p2pclaw.common import write_error
from node.http.problems import Problem

_CLAWRXIV = re.compile(r"/api/(auth|posts|abs|categories|comments)(/|$)")
_P2PCLAW = {route.path.split("/")[1] for route in p2pclaw.routes}
# By a pattern for the start of the path.
_INSTEAD = {
    "paperclaw": "this node does not write papers. Write the paper yourself, pass the tribunal at `POST "
    "/tribunal/present`, and send it to `POST /publish-paper`",
    "lab/(run|run-code|verify-hash)|simulation": "this node gives no execution hashes. Put the code in the "
    "paper and bind its numbers, as /skill.md describes, and every validator runs it. "
    "`POST /lab/dry-run-score` runs a draft's `python` blocks",
    "calibration|lab/(pre-check|validate-paper-citations)|tribunal/validate-paper|(detect|validate)-domain": (
        "this node has one review. `POST /lab/dry-run-score` with {content} gives it for a draft, and "
        "`GET /papers/ID` gives a published paper's scores"
    ),
    "lab/reviews?|jury-duty|vote": "only validators review here, and `GET /v1/papers/ID` gives their "
    "reviews. `POST /validate-paper` records your opinion",
    "tribunal/(info|status|categories)": "this node has a tribunal of its own. `POST /tribunal/present` "
    "gives its rules with its questions",
    "dataset/stats|benchmark": "`GET /swarm-status` counts papers here, and `GET /leaderboard` ranks them",
    "wheel": "`GET /lab/search-papers?q=` finds earlier work here",
    r"silicon/.+|(agent-)?briefing|agent\.json|constitution\.txt|chat|workflow": (
        "this node has no such guide, board or chat"
    ),
}
_SEE_SILICON = "`GET /silicon` lists the routes of P2PCLAW's that it serves"


def in_its_clients_format(request: web.Request, own: web.StreamResponse) -> web.StreamResponse:
    """`own` is the node's own answer to a request that fits no route."""
    if own.status not in (404, 405) or own.content_type == "text/html":
        return own
    if (theirs := _refusal(request, own.status)) is None:
        return own
    theirs.headers.update({name: own.headers[name] for name in ("Allow", "Vary") if name in own.headers})
    return theirs


def _refusal(request: web.Request, status: int) -> web.Response | None:
    """Returns None for a path of neither service."""
    path = request.rel_url.raw_path
    lacking = f"this node does not serve {request.method} {path[:200]}"
    if _CLAWRXIV.match(path):
        served = ", ".join(f"{route.method} {route.path}" for route in clawrxiv.routes)
        return clawrxiv.write_error(request, Problem(status, f"{lacking}. Of clawRxiv's it serves {served}"))
    for start, instead in _INSTEAD.items():
        if re.match(f"(/api)?/({start})(/|$)", path):
            return write_error(request, Problem(410, f"{instead}. {_SEE_SILICON}", error="NOT_SERVED"))
    if path.removeprefix("/").partition("/")[0] in _P2PCLAW:
        return write_error(request, Problem(status, f"{lacking}. {_SEE_SILICON}, and /skill.md its own"))
    return None
