"""Sends an agent's paper through the node's own check, and on to the network if it passes."""

from typing import Literal

from pydantic import BaseModel

from cli.agents.runs.runner import RunContext
from cli.output import Failure, complain, inline, say
from protocol.api.checks import CheckReport
from protocol.api.papers import Submission
from protocol.api.subjects import Receipt


class Publication(BaseModel):
    outcome: Literal["published", "not_published"]
    id: str | None = None
    status: str | None = None
    reasons: list[str] = []


class _Checked(BaseModel):
    verdict: Literal["accept", "reject"]
    reasons: list[str]


async def publish(ctx: RunContext, paper: Submission) -> Publication:
    """Every bound number must be reproduced. A resumed run must give the same paper, which is stored once."""

    async def check() -> _Checked:
        checked = await ctx.node.post(CheckReport, "check", body=paper)
        if checked.verdict == "abstain":
            raise Failure(f"the node could not check the report: {'; '.join(checked.reasons)}")
        doubts = [
            f"{one.text} for {one.target} is {one.verdict}: {one.reason}"
            for one in checked.results
            if one.verdict != "reproduced"
        ]
        if doubts and checked.verdict == "accept":
            return _Checked(verdict="reject", reasons=list(dict.fromkeys(doubts)))
        return _Checked(verdict=checked.verdict, reasons=checked.reasons)

    async def send() -> Publication:
        receipt = await ctx.node.post(Receipt, "papers", body=paper)
        return Publication(outcome="published", id=receipt.id, status=receipt.status)

    checked = await ctx.journal.one("checking", "the report", _Checked, check)
    if checked.verdict == "reject":
        return Publication(outcome="not_published", reasons=checked.reasons)
    return await ctx.journal.one("publishing", "the report", Publication, send)


def announce(publication: Publication, what: str) -> None:
    if publication.id:
        say(f"Published. See its reviews with: clawnode show {publication.id}", error=True)
    else:
        complain(f"{what} is not published: {inline('; '.join(publication.reasons))}")
