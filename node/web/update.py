"""An update: its gains, its workflow and its code."""

import asyncio

from aiohttp import web

from node.api import subjects
from node.api.requests import PARTS
from node.api.routes import Routes
from node.reports import report_on
from node.web import signed
from node.web.diagram import diagram_of
from node.web.frame import PAGES, is_refresh, page
from node.web.gains import chart_of
from node.web.standing import facts_of
from protocol.update import Update
from verify.workflow.notation import spelled

routes = Routes(PAGES)


@routes.get("/updates/{id}", "An update beside its evidence", "public")
async def show(request: web.Request) -> web.Response:
    parts, record = request.app[PARTS], await subjects.find(request, Update.kind)
    update = record.body_as(Update)
    operators, claim = update.skill.edit.operators, update.evidence
    code = {
        place: await parts.typesetter.typeset(f"{record.id}/{place}", "python", operator.code)
        for place, operator in operators.items()
        if not is_refresh(request)
    }
    report = await report_on(parts, await subjects.read_record(parts, record.id))
    return await page(
        request,
        "update.html",
        **facts_of(parts, report),
        skill=update.skill,
        source_task=claim.task.name,
        code=code,
        spelled=spelled,
        before=diagram_of(claim.task, claim.before.workflow, []),
        after=diagram_of(claim.task, claim.after.workflow, list(operators.values())),
        chart=await asyncio.to_thread(chart_of, report.reviews),
        seeds={one.validator: signed.text(one.evidence.get("seed")) for one in report.reviews},
    )
