"""The status and the reviews of a paper or an update."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from cli.client import Refused
from cli.gains import gate_rows
from cli.mcp.call import Call
from cli.mcp.tool import READS, Group, Result, brief, picked, present, untrusted
from cli.output import Failure
from cli.papers.reports import tally
from cli.references import UNCHECKED
from protocol.api.checks import NumberResult
from protocol.api.papers import PaperReport
from protocol.api.subjects import ReviewReport, UpdateReport
from protocol.evidence import GateEvidence, ResultRow
from protocol.gain_text import PLUS_MINUS, after_validators, named_tasks, summary
from protocol.status import UNDECIDED

group = Group()

_Route = Literal["papers", "updates"]

_FIRST_WAIT_S = 15
_PASSED = "A quorum of validators accepted it. That does not show that it is right."
_MEANINGS = {
    "mempool": "Undecided: it is stored, and too few validators have given a verdict.",
    "verified": "Undecided: some validators have accepted it, but it is not promoted yet.",
    "promoted": _PASSED,
    "canonical": f"Promoted, and sealed in the ledger. {_PASSED}",
    "rejected": "The validators rejected it.",
    "withdrawn": "Its author withdrew it.",
    "refuted": "It was promoted, and then the validators upheld a challenge to it.",
    "reverted": "It was promoted, and then a motion took it out of the program.",
}
VERDICTS = {"accept": "accept", "reject": "reject", "abstain": "could not judge"}


@group.tool("Follow a paper or an update", READS)
async def get_verdict(
    call: Call,
    id: Annotated[str, Field(min_length=1, description="The id of a paper or an update, or its start.")],
    wait_s: Annotated[float, Field(ge=0, le=40, description="How long to wait if it is undecided.")] = 30,
    evidence_of: Annotated[
        str | None, Field(description="A validator's did:key, to get the evidence of its review too.")
    ] = None,
) -> Result:
    """Gives the status of a paper or an update, with each validator's verdict and reasons.

    It answers as soon as there is a decision. If `decided` is false, `waiting_for` says whose review is
    missing and why: call it again, unless that is a cause which only the user can mend. A review's
    `numbers` counts links, and `distinct_values_reproduced` counts several links to one value once.
    """
    try:
        report = await _await_report(call, "papers", id, wait_s)
    except Refused as refusal:
        if refusal.members.get("kind") != "update":
            raise
        report = await _await_report(call, "updates", id, wait_s)
    result = _verdict_on(report)
    if evidence_of:
        reviews = {one.validator: one for one in report.reviews}
        if evidence_of not in reviews:
            raise Failure(f"it has no review by that validator, only by: {', '.join(reviews) or 'nobody'}")
        result["untrusted"]["evidence"] = brief(reviews[evidence_of].evidence.model_dump(mode="json"))
    return result


async def after_publishing(call: Call, route: _Route, subject: str, *, is_new: bool) -> Result:
    published = {"published": "now, and public for good" if is_new else "before, so nothing was sent again"}
    try:
        return published | _verdict_on(await _await_report(call, route, subject, _FIRST_WAIT_S))
    except Failure as failure:
        # An error here would read as if it had not been published.
        return published | {
            "id": subject,
            "next": f"Its status could not be read: {failure}. Try `get_verdict`.",
        }


def status_of(report: PaperReport | UpdateReport) -> Result:
    paper = report if isinstance(report, PaperReport) else None
    latest = paper.versions[-1].id if paper and paper.versions else report.id
    return picked(report, "id", "status", "score", "refuted_by") | present(
        {
            "decided": report.status not in UNDECIDED,
            "meaning": _MEANINGS.get(report.status),
            "references": UNCHECKED if paper and paper.references_unchecked else None,
            "waiting_for": brief([one.model_dump() for one in report.waiting_for]),
            "distinct_values_reproduced": paper.reproduced or None if paper else None,
            "newer_version": latest if latest != report.id else None,
        }
    )


def gains_in(evidence: GateEvidence) -> list[str]:
    """The summary comes first, so that it stays when the list is cut short."""
    lines = [f"{label}: {value}" for label, value in summary(evidence)] + [
        " ".join(f"{task}: {gain} {effect}".split())
        for task, _, _, gain, effect in gate_rows(named_tasks(evidence))
    ]
    return [PLUS_MINUS, *lines] if lines else []


def number_rows(rows: Sequence[NumberResult | ResultRow]) -> list[Result]:
    """What is wrong comes first, so that it stays when the list is cut short."""
    ordered = sorted(rows, key=lambda one: (one.verdict != "contradicted", one.verdict == "reproduced"))
    return [picked(one, "line", "text", "target", "verdict", "got", "reason") for one in ordered]


async def _await_report(call: Call, route: _Route, subject: str, wait_s: float) -> PaperReport | UpdateReport:
    call.report("waiting for the validators")
    waiting = {"wait": "verdict", "timeout_s": wait_s} if wait_s else {}
    if route == "papers":
        return await call.get(PaperReport, route, subject, **waiting)
    return await call.get(UpdateReport, route, subject, **waiting)


def _verdict_on(report: PaperReport | UpdateReport) -> Result:
    result = status_of(report)
    if report.status in UNDECIDED:
        result["next"] = "Call `get_verdict` with this id to go on waiting."
    elif isinstance(report, UpdateReport) and report.status == "rejected":
        advice = after_validators(report.reviews)
        result["next"] = f"{advice} Its author goes on with the same canvas, and `propose_update`."
    words = picked(report, "title", "name", "author_name") | {"reviews": list(map(_review, report.reviews))}
    return result | untrusted(brief(words))


def _review(review: ReviewReport) -> Result:
    findings = review.evidence.findings
    return picked(review, "validator", "reasons", "score") | present(
        {
            "verdict": VERDICTS[review.verdict],
            "could_not_check": [
                f"{one.rule}: {one.detail}" for one in findings if one.outcome == "unchecked"
            ],
            "numbers": tally(results := review.evidence.results),
            "not_reproduced": number_rows([one for one in results if one.verdict != "reproduced"]),
            "gains": gains_in(review.evidence),
        }
    )
