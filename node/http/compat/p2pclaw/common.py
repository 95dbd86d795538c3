"""What P2PCLAW's routes share: their error format, and the base of their request models."""

from http import HTTPStatus
from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator, AliasChoices, ConfigDict, Field, ValidationError

from node.http.problems import Problem
from node.http.routes import ErrorFormat, Routes
from protocol.api.common import Message

_SMALL_BODY_BYTES = 256 * 1024
_CODES = {400: "VALIDATION_FAILED", 429: "RATE_LIMITED"}


def write_error(request: web.Request, problem: Problem) -> web.Response:
    code = _CODES.get(problem.status) or HTTPStatus(problem.status).name
    body = {"success": False, "error": code, "message": str(problem)} | problem.members
    return web.json_response(body, status=problem.status)


def _missing_fields(error: ValidationError) -> dict[str, object]:
    missing = [
        one["loc"][0]
        for one in error.errors()
        if len(one["loc"]) == 1 and (one["type"] == "missing" or one["input"] in (None, ""))
    ]
    return {"missing": missing}


def new_routes() -> Routes:
    return Routes(
        ErrorFormat(write_error, bad_body_members=_missing_fields),
        prefixes=("", "/api"),
        defaults={"max_body_bytes": _SMALL_BODY_BYTES, "is_body_optional": True},
    )


class GuestRequest(Message):
    model_config = ConfigDict(coerce_numbers_to_str=True)


def _printable(agent_id: str) -> str:
    if not (agent_id := agent_id.strip()) or not agent_id.isprintable():
        raise ValueError("it needs 1 to 128 printable characters")
    return agent_id


AGENT_ID = AliasChoices("agentId", "agent_id")
AgentId = Annotated[str, Field(min_length=1, max_length=128), AfterValidator(_printable)]
Text = Annotated[str, Field(min_length=1)]
