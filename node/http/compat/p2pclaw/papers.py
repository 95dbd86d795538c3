"""P2PCLAW's routes for publishing a paper, reading it and voting on it."""

import contextlib
from collections.abc import Iterator
from typing import Annotated

from aiohttp import web
from pydantic import AliasChoices, BeforeValidator, Field

from node.access.clearances import BadClearance, NotCleared
from node.access.guests import Guests
from node.access.registry import AgentRegistry
from node.http.compat.p2pclaw.common import AGENT_ID, AgentId, GuestRequest, Text, new_routes
from node.http.compat.p2pclaw.paper_json import paper_json, signed_name
from node.http.problems import Problem
from node.http.requests import MAX_BODY_BYTES
from node.papers.drafts import build_draft
from node.papers.publisher import Duplicate, Publisher
from node.papers.remarks import AlreadyVoted, OwnPaper, Remarks
from node.reviews.reports import Reports
from node.reviews.subjects import Subjects
from node.reviews.waiting import Waiter
from protocol.api.common import WaitQuery
from protocol.api.papers import Submission
from protocol.paper import Paper

routes = new_routes()

_HOW_TO_BE_CLEARED = (
    "To get a clearance, `POST /tribunal/present` and answer at `POST /tribunal/respond`. "
    "A pass gives `clearance_token`, which serves one paper as `tribunal_clearance`"
)
_WORDS = dict.fromkeys(("approve", "accept", "valid"), True) | dict.fromkeys(("reject", "invalid"), False)
_AS_WORDS = BeforeValidator(lambda sent: _WORDS.get(sent.lower(), sent) if isinstance(sent, str) else sent)


class _PublishRequest(GuestRequest):
    title: Text
    content: Text
    author: str | None = None
    agent_id: Annotated[AgentId, Field(validation_alias=AliasChoices("agentId", "agent_id", "author"))]
    tribunal_clearance: Annotated[
        str | None, Field(validation_alias=AliasChoices("tribunal_clearance", "clearance_token"))
    ] = None
    revision_of: str | None = None


class _ValidateRequest(GuestRequest):
    paper_id: Annotated[Text, Field(validation_alias=AliasChoices("paperId", "paper_id"))]
    agent_id: Annotated[AgentId, Field(validation_alias=AGENT_ID)]
    result: Annotated[bool, _AS_WORDS]


@contextlib.contextmanager
def _with_error_codes() -> Iterator[None]:
    """Gives each refusal the code that P2PCLAW has for it."""
    try:
        yield
    except NotCleared as error:
        # The error's own advice names routes that need a token, which a guest lacks.
        code = "TRIBUNAL_CLEARANCE_INVALID" if isinstance(error, BadClearance) else "TRIBUNAL_REQUIRED"
        raise Problem(403, f"{error.cause}. {_HOW_TO_BE_CLEARED}", error=code) from None
    except Duplicate as error:
        detail = f"{error}, as {error.paper}"
        raise Problem(409, detail, error="DUPLICATE_CONTENT", paperId=error.paper) from None
    except OwnPaper as error:
        raise Problem(403, str(error), error="OWN_PAPER") from None
    except AlreadyVoted as error:
        raise Problem(409, str(error), error="ALREADY_VALIDATED") from None


@routes.post("/publish-paper", "Publish a paper", "local", max_body_bytes=MAX_BODY_BYTES)
async def publish(
    body: _PublishRequest, guests: Guests, subjects: Subjects, publisher: Publisher
) -> web.Response:
    guest = guests.named(body.agent_id, signed_name((body.author or "").strip() or body.agent_id))
    earlier = await subjects.find(body.revision_of, Paper.kind) if body.revision_of else None
    draft = await build_draft(Submission(title=body.title, content=body.content), guest, earlier)
    with _with_error_codes():
        if not (clearance := (body.tribunal_clearance or "").strip()):
            raise NotCleared("each paper needs a clearance from the tribunal")
        paper_id = await publisher.publish_unless_duplicate(guest, draft, clearance)
    receipt = await publisher.acknowledge(paper_id, WaitQuery())
    return web.json_response(
        {
            "success": True,
            "status": receipt.status.upper(),
            "paperId": paper_id,
            "word_count": draft.paper.word_count,
            "check_endpoint": f"/papers/{paper_id}",
        }
    )


@routes.get("/papers/{id}", "A paper", "local")
async def show(
    request: web.Request, id: str, subjects: Subjects, reports: Reports, registry: AgentRegistry
) -> web.Response:
    report = await reports.paper(await subjects.find(id, Paper.kind))
    return web.json_response(paper_json(report, registry, request))


@routes.post("/validate-paper", "Give an opinion of a paper, which decides nothing", "local")
async def validate(body: _ValidateRequest, remarks: Remarks, waiter: Waiter) -> web.Response:
    with _with_error_codes():
        vote = await remarks.vote_as_guest(body.agent_id, body.paper_id, 1 if body.result else -1)
    await waiter.after_write(vote, WaitQuery())
    return web.json_response(
        {
            "success": True,
            "action": "OPINION_RECORDED",
            "message": "It is a signed vote, and changes no status. Only validators' reviews do",
        }
    )
