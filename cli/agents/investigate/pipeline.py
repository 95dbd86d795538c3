"""The phases of an investigation, in order."""

from collections import Counter
from functools import partial
from typing import get_args

from cli.agents.investigate import digging, testing, voting, writing
from cli.agents.investigate.digging import Dug, Survey
from cli.agents.investigate.findings import Finding, Verdict
from cli.agents.investigate.memory import Entry, Memory
from cli.agents.investigate.panel import Panel
from cli.agents.investigate.personas import VOTERS, personas_of
from cli.agents.investigate.report import Report
from cli.agents.investigate.scope import Scope
from cli.agents.investigate.testing import Test, Tested
from cli.agents.investigate.voting import CONFIRMING, Vote
from cli.agents.investigate.writing import Written
from cli.agents.lab.conduct import Lab
from cli.agents.lab.markup import counted
from cli.agents.schemas import Form

_DEVISING = f"Give a `test` of one claim, or null if none can decide it.\n{testing.KINDS}"


class _Devised(Form):
    test: Test | None


async def investigate(lab: Lab, topic: str, scope: Scope, max_gaps: int) -> Report:
    panel = Panel(lab.asker, personas_of(lab.home), Memory(lab.database))
    sights = await digging.first_sights(lab, scope, topic)
    survey = await lab.journal.one(
        "surveying", "the topic", Survey, partial(digging.survey, panel, scope, topic, sights, max_gaps)
    )
    digs = {gap: partial(digging.dig, lab, panel, scope, topic, gap, sights) for gap in survey.gaps}
    findings = _findings(lab, await lab.journal.each("digging", Dug, digs))
    await _vote(lab, panel, findings)
    await _test(lab, panel, scope, findings)

    apart = {verdict: [one for one in findings if one.verdict == verdict] for verdict in get_args(Verdict)}
    jobs = {
        verdict: partial(writing.write, panel, topic, verdict, own) for verdict, own in apart.items() if own
    }
    written = await lab.journal.each("writing", Written, jobs, is_vital=False)
    _learn(panel.memory, topic, findings, written)
    for verdict, one in written.items():
        if one.altered:
            lab.journal.note(
                "writing", verdict, "a sentence is left out, as it altered a hash, an address or a number"
            )
    return Report(
        topic=topic,
        date=lab.date,
        summary=_summary(findings),
        repositories=list(scope.repositories),
        hosts=scope.web.origins,
        overview=survey.overview,
        gaps=list(digs),
        confirmed=apart["confirmed"],
        refuted=apart["refuted"],
        untested=apart["untested"],
        writer={verdict: written[verdict].sentences for verdict in apart if verdict in written},
        problems=lab.journal.problems,
    )


def _findings(lab: Lab, dug: dict[str, Dug]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for gap, own in dug.items():
        for seen in own.refused:
            lab.journal.note("digging", seen.label, seen.text)
        for claim, evidence in own.claims:
            new = Finding(id=f"C{len(findings) + 1}", claim=claim.claim, gap=gap, evidence=evidence)
            finding = findings.setdefault(claim.claim, new)
            finding.test = finding.test or claim.test
            if claim.evidence and not finding.evidence:
                lab.journal.note(
                    "digging", finding.id, "its evidence is left out, as it is in nothing that was read"
                )
    return list(findings.values())


def _evidence(finding: Finding) -> str:
    return (
        f"Evidence, from {finding.evidence.source}: {finding.evidence.quotation}" if finding.evidence else ""
    )


async def _vote(lab: Lab, panel: Panel, findings: list[Finding]) -> None:
    ballots = {f"{one.id} by the {voter}": (one, voter) for one in findings for voter in VOTERS}
    jobs = {
        item: partial(voting.vote, panel, voter, one.claim, _evidence(one))
        for item, (one, voter) in ballots.items()
    }
    for item, vote in (await lab.journal.each("voting", Vote, jobs)).items():
        finding, voter = ballots[item]
        finding.votes[voter] = vote


async def _test(lab: Lab, panel: Panel, scope: Scope, findings: list[Finding]) -> None:
    by_id = {one.id: one for one in findings}
    doubtful = {
        one.id: partial(
            panel.ask,
            "developer",
            _Devised,
            _DEVISING,
            f"Claim: {one.claim}",
            [_evidence(one), scope.described],
            scope.known,
        )
        for one in findings
        if not one.test and one.consensus < CONFIRMING
    }
    for name, devised in (
        await lab.journal.each("devising tests", _Devised, doubtful, is_vital=False)
    ).items():
        by_id[name].test = devised.test
    jobs = {one.id: partial(one.test.run, scope, lab.node) for one in findings if one.test}
    for name, tested in (await lab.journal.each("testing", Tested, jobs)).items():
        by_id[name].tested = tested


def _learn(memory: Memory, topic: str, findings: list[Finding], written: dict[str, Written]) -> None:
    """Last, so that nothing of a run is recalled within it. To do it twice changes nothing."""
    for finding in findings:
        if finding.verdict == "refuted":
            memory.retract(finding.claim)
    # A test outranks the vote of a later run too.
    learnt = [one for one in findings if one.tested or not memory.was_tested("researcher", one.claim)]
    lessons = [lesson for one in learnt for lesson in one.lessons("researcher")]
    if any(one.altered for one in written.values()):
        subject = f"On {topic}, you shortened or altered a hash, an address or a number"
        lessons.append(Entry(persona="writer", kind="mistake", subject=subject, detail="copy each one whole"))
    memory.keep(lessons)


def _summary(findings: list[Finding]) -> str:
    count = Counter((one.verdict, one.decided_by) for one in findings)
    return (
        f"{counted(len(findings), 'finding')}: {count['confirmed', 'test']} confirmed by a test, "
        f"{count['confirmed', 'vote']} confirmed by vote alone, {count['refuted', 'test']} refuted by a "
        f"test, and {count['untested', None]} untested."
    )
