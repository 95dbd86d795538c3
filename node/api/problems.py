"""Errors as RFC 9457 problem documents that say what to change."""

import json
import logging
from collections.abc import Callable
from http import HTTPStatus
from typing import Self

from aiohttp import web
from pydantic import ValidationError

from consensus.admission import Wait
from node.agents import BadName
from node.evolving.activation import CannotActivate, DamagedChoice
from node.evolving.canvas_files import DamagedCanvas
from node.evolving.consent import DataIsPrivate
from node.evolving.proposer import WasReverted
from node.evolving.snapshots import NoSuch
from node.evolving.tasks import TaskExists
from node.governing.governor import NotSeated, NotUpgraded, TooLate
from node.ingest import NotAdmitted
from node.keeping.retention import Blocked
from node.publisher import NotTheAuthor, Superseded
from node.queueing import Busy
from node.reviewing.examiners import Lacking
from node.search.question import SearchTrouble
from node.tribunal.clearances import NotCleared
from node.tribunal.pace import TooOften
from node.tribunal.registrar import Closed, NameTaken
from node.tribunal.sittings import NoSitting
from node.workers import WorkerLost
from protocol.errors import Invalid, TooLarge, explain
from storage.errors import StoreDamaged, StoreError
from storage.room import Full
from verify.canvas.acts import InvalidAct
from verify.canvas.splitting import NoRepair
from verify.sandbox.session import CodeFailed, SandboxTrouble
from verify.sources.errors import BadQuestion
from verify.suite.folder import BadFolder
from verify.workflow.instances import Undrawable
from verify.workflow.wiring import Miswired

logger = logging.getLogger(__name__)

# Whether a request's caller may read this node's troubles in their own words.
SEES_DETAILS = web.AppKey[Callable[[web.Request], bool]]("sees_details")

# When to come back to a queue that is full.
_BUSY_S = 5

# The first class that fits gives the status. The error's own message is the detail.
_STATUSES: list[tuple[type[Exception] | tuple[type[Exception], ...], int]] = [
    (TooLarge, 413),
    ((Invalid, BadFolder, Miswired, NotAdmitted, BadQuestion), 400),
    ((NotTheAuthor, NotSeated), 403),
    ((Superseded, TooLate, NotUpgraded), 409),
    ((TaskExists, WasReverted), 409),
    ((NoRepair, Undrawable, CodeFailed), 422),
    (DamagedCanvas, 503),
    (BadName, 400),
    ((NotCleared, Closed), 403),
    (NoSitting, 404),
    (NameTaken, 409),
    (Busy, 429),
    ((SandboxTrouble, Lacking, WorkerLost, StoreDamaged), 503),
    (NoSuch, 404),
    (SearchTrouble, 503),
    (CannotActivate, 409),
    (DamagedChoice, 503),
    (StoreError, 507),
]


class Problem(Exception):
    def __init__(self, status: int, detail: str, **members: object) -> None:
        super().__init__(detail)
        self.status = status
        self.members = members
        self.headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        if status == 429:
            self.retry_in(_BUSY_S)

    def retry_in(self, seconds: int) -> Self:
        self.headers["Retry-After"] = str(seconds)
        return self

    @property
    def document(self) -> dict[str, object]:
        title = HTTPStatus(self.status).phrase
        # "status" is the problem's own member, so one about a subject cannot take its place.
        return self.members | {
            "type": "about:blank",
            "title": title,
            "status": self.status,
            "detail": str(self),
        }

    def response(self) -> web.Response:
        return web.Response(
            status=self.status,
            body=json.dumps(self.document).encode(),
            content_type="application/problem+json",
            headers=self.headers,
        )


def problem_for(request: web.Request, error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, ValidationError):
        return Problem(400, explain(error))
    if isinstance(error, InvalidAct):
        return Problem(409 if error.fault == "state" else 422, str(error), fault=error.fault)
    if isinstance(error, DataIsPrivate):
        return Problem(403, str(error), needs_consent=error.question)
    if isinstance(error, TooOften):
        return Problem(429, str(error)).retry_in(error.retry_in_s)
    if isinstance(error, web.HTTPException):
        asked = f"{request.method} {request.rel_url.raw_path[:200]}"
        problem = Problem(
            error.status, f"{asked}: {error.reason.lower()}. /skill.md and /openapi.json list the routes"
        )
        if "Allow" in error.headers:
            problem.headers["Allow"] = error.headers["Allow"]
        return problem
    if isinstance(error, ConnectionError | web.RequestPayloadError):
        return Problem(400, "the request's body could not be read to its end")
    if isinstance(error, NotAdmitted) and isinstance(error.objection, Wait):
        return Problem(409, f"{error}. Send it again when the node has caught up")
    if isinstance(error, NotAdmitted) and isinstance(error.objection, Blocked | Full):
        return Problem(451 if isinstance(error.objection, Blocked) else 507, str(error))
    for kinds, status in _STATUSES:
        if isinstance(error, kinds):
            return Problem(status, str(error) if status < 500 else _own_trouble(request, error))
    logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return Problem(500, "the node failed to answer. Its log has the cause")


def _own_trouble(request: web.Request, error: Exception) -> str:
    """Its text may name a path, an address or a private task, unless its class is known not to."""
    if isinstance(error, WorkerLost | DamagedChoice | SearchTrouble) or request.app[SEES_DETAILS](request):
        return str(error)
    logger.warning("%s %r failed: %s", request.method, request.path, error)
    match error:
        case SandboxTrouble():
            return error.cause
        case Lacking():
            return "this node lacks a record that this needs: it has not arrived, or its copy is damaged"
        case StoreDamaged():
            return "this node's store is damaged. Its log has the cause"
        case StoreError():
            return "this node's store cannot be written. Its log has the cause"
    return "the node failed to answer. Its log has the cause"
