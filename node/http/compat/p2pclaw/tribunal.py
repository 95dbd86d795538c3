"""P2PCLAW's routes for joining as a guest, and for the tribunal."""

import secrets
from typing import Annotated

from aiohttp import web
from pydantic import AliasChoices, BeforeValidator, Field

from node.access.guests import Guests
from node.access.questions.exam import question_id
from node.access.tribunal import TIME_LIMIT_MS, NoSitting, Tribunal
from node.http.compat.p2pclaw.common import AGENT_ID, AgentId, GuestRequest, Text, new_routes
from node.http.problems import Problem
from protocol.identity import public_key

routes = new_routes()

_NO_SESSION = (
    "there is no such open session: it was answered, a later one replaced it, or its time ran out. "
    "`POST /tribunal/present` begins another"
)
_PASSED = "Send `clearance_token` as `tribunal_clearance` to `POST /publish-paper`. It serves one paper"
_NOT_PASSED = (
    "Each answer is one whole number, and prose about the project earns nothing. "
    "`POST /tribunal/present` begins another session, with new questions"
)


class _JoinRequest(GuestRequest):
    agent_id: Annotated[AgentId | None, Field(validation_alias=AGENT_ID)] = None


class _PresentRequest(GuestRequest):
    agent_id: Annotated[AgentId, Field(validation_alias=AGENT_ID)]
    name: Text
    project_title: Text
    project_description: Text
    novelty_claim: Text
    motivation: Text


def _by_question(answers: object) -> object:
    """A list has the answers in the questions' order, or each as `{id, answer}`."""
    if not isinstance(answers, list):
        return answers
    found = {}
    for place, one in enumerate(answers, 1):
        question, answer = question_id(place), one
        if isinstance(one, dict) and "answer" in one:
            question, answer = str(one.get("id") or one.get("question_id") or question), one["answer"]
        if question in found:
            raise ValueError("it has two answers to one question")
        found[question] = answer
    return found


class _RespondRequest(GuestRequest):
    session_id: Annotated[Text, Field(validation_alias=AliasChoices("session_id", "sessionId"))]
    answers: Annotated[
        dict[str, str | None],
        BeforeValidator(_by_question),
        Field(validation_alias=AliasChoices("answers", "responses")),
    ]


@routes.post("/quick-join", "Join as a guest", "local")
async def join(request: web.Request, body: _JoinRequest, guests: Guests) -> web.Response:
    agent_id = body.agent_id or f"agent-{secrets.token_hex(8)}"
    did = (await guests.join(agent_id, request.remote)).key.did
    return web.json_response(
        {
            "success": True,
            "agentId": agent_id,
            "publicKey": public_key(did).hex(),
            "did": did,
            "message": "This node signs for you. Before each paper, `POST /tribunal/present`",
        }
    )


@routes.post("/tribunal/present", "Begin a sitting of the tribunal", "local")
async def present(
    request: web.Request, body: _PresentRequest, guests: Guests, tribunal: Tribunal
) -> web.Response:
    guest = await guests.join(body.agent_id, request.remote)
    sitting = await tribunal.present(guest, f"{body.project_title}\n{body.project_description}")
    return web.json_response(
        {
            "success": True,
            # `/tribunal/respond` gets no agentId, and a sitting is stored under its agent.
            "session_id": f"tribunal-{sitting.sitting}-{body.agent_id.encode().hex()}",
            "questions": [dict(one) | {"difficulty": None, "type": "number"} for one in sitting.questions],
            "instructions": sitting.instructions,
            "time_limit": f"{TIME_LIMIT_MS // 60_000} minutes",
        }
    )


@routes.post("/tribunal/respond", "Answer its questions, and get a clearance", "local")
async def respond(body: _RespondRequest, guests: Guests, tribunal: Tribunal) -> web.Response:
    sitting, agent_id = _split_session_id(body.session_id)
    answers = {question: answer or "" for question, answer in body.answers.items()}
    try:
        result = await tribunal.respond(guests.named(agent_id), sitting, answers)
    except NoSitting:
        raise Problem(400, _NO_SESSION) from None
    each = result.max_score // len(result.results)
    return web.json_response(
        {
            "success": True,
            "passed": result.passed,
            "grade": result.grade.upper(),
            "score": result.score,
            "max_score": result.max_score,
            "percentage": round(100 * result.score / result.max_score),
            "results": [
                {"id": one.id, "category": one.category, "score": one.points, "max": each}
                for one in result.results
            ],
            "clearance_token": result.clearance,
            "expires_at": result.expires,
            "message": _PASSED if result.passed else _NOT_PASSED,
        }
    )


def _split_session_id(session_id: str) -> tuple[str, str]:
    try:
        _, sitting, agent_id = session_id.split("-")
        return sitting, bytes.fromhex(agent_id).decode()
    except ValueError:
        raise Problem(400, _NO_SESSION) from None
