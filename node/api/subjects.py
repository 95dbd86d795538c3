"""What the routes for papers and for updates share: finding one, listing them, and waiting on one."""

import asyncio
import contextlib
import itertools
import re
from typing import Annotated, Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field

from consensus.lifecycle import Status
from consensus.view import required
from node.api.problems import Problem
from node.api.requests import PARTS, query_of, reply
from node.parts import Parts
from node.reports import report_on
from node.views import Views, listing
from protocol.fields import is_id
from protocol.record import Record
from storage import log

_PREFIX = re.compile(r"[a-z2-7]{1,59}")


class Waiting(BaseModel):
    wait: Literal["tiers", "verdict"] | None = None
    timeout_s: Annotated[float, Field(gt=0, le=600)] = 30


class Receipt(BaseModel):
    id: str
    status: Status


class _Listing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: Status | None = None
    limit: Annotated[int, Field(ge=1)] = 50
    cursor: Annotated[str, Field(pattern=r"^[0-9]{32}$")] | None = None


class _Item(BaseModel):
    id: str
    title: str
    author: str
    author_name: str | None
    time: int
    status: Status
    score: float | None


class _Items(BaseModel):
    items: list[_Item]
    next: str | None


_MAX_PAGE_ITEMS = 1000


async def find(parts: Parts, kind: str, given: str) -> Record:
    """The subject with this id, or the only one of its kind or any other whose id begins so."""
    subject = given.lower()
    if not is_id(subject):
        with parts.ingest.views() as views:
            found = views.subjects_starting(subject, 2) if _PREFIX.fullmatch(subject) else []
        if len(found) > 1:
            raise Problem(400, f"several ids begin with {subject}. Give more of it")
        if not found:
            raise Problem(404, "nothing on this node has an id that begins so")
        subject = found[0]
    record = await read_record(parts, subject)
    if record.kind != kind:
        raise Problem(404, f"{subject} is of the kind {record.kind}, not {kind}", kind=record.kind)
    return record


async def read_record(parts: Parts, record_id: str) -> Record:
    if record := await parts.cascade.get(record_id):
        return record
    with parts.ingest.writer.local.snapshot() as snapshot:
        if log.position_of(snapshot, record_id) is not None:
            raise Problem(
                503, f"this node's copy of {record_id} is damaged, and no tier or peer gave another"
            )
    raise Problem(404, f"{record_id} is not on this node, and no tier or peer gave it")


async def show(request: web.Request, kind: str) -> web.Response:
    parts, waiting = request.app[PARTS], query_of(request, Waiting)
    subject = await find(parts, kind, request.match_info["id"])
    await _wait(parts, subject.id, waiting)
    return reply(await report_on(parts, subject))


def page(request: web.Request, kind: str) -> web.Response:
    ingest, query = request.app[PARTS].ingest, query_of(request, _Listing)
    limit = min(query.limit, _MAX_PAGE_ITEMS)
    with ingest.writer.local.snapshot() as snapshot:
        summaries = Views(snapshot, ingest.network).summaries
        rows = list(itertools.islice(listing(snapshot, kind, query.status, query.cursor or ""), limit + 1))
        items = [_Item(**dict(required(summaries, subject))) for _, subject in rows[:limit]]
    return reply(_Items(items=items, next=rows[limit][0] if len(rows) > limit else None))


async def acknowledge(parts: Parts, subject: str, waiting: Waiting) -> BaseModel:
    """The answer to a write: the id and status, or with `wait=verdict` the whole report."""
    await _wait(parts, subject, waiting)
    if waiting.wait == "verdict":
        return await report_on(parts, await read_record(parts, subject))
    return Receipt(id=subject, status=_status(parts, subject))


def _status(parts: Parts, subject: str) -> Status:
    with parts.ingest.views() as views:
        return required(views.summaries, subject).status


async def _wait(parts: Parts, subject: str, waiting: Waiting) -> None:
    writer = parts.ingest.writer
    if waiting.wait == "verdict":
        # Past the time-out the report is still the answer: it says who is awaited.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(waiting.timeout_s):
                while _status(parts, subject) in ("mempool", "verified"):
                    await writer.grown_past(writer.length)
    elif waiting.wait == "tiers":
        with writer.local.snapshot() as snapshot:
            position = log.position_of(snapshot, subject) or 0
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(waiting.timeout_s):
                for replicator in parts.replicators:
                    await replicator.until_it_has(subject, position)
        lacking = {
            one.tier.name: one.trouble or "it is still catching up"
            for one in parts.replicators
            if not one.has(subject, position)
        }
        if lacking:
            causes = "; ".join(f"{name}: {cause}" for name, cause in lacking.items())
            raise Problem(
                504,
                f"it is stored on this node, but not yet in every tier ({causes})",
                id=subject,
                tiers=lacking,
            )
