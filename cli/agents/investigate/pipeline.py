"""The phases of an investigation, in order."""

from collections import Counter
from functools import partial
from typing import get_args

from cli.agents.investigate import analyses, gaps, voting, writing
from cli.agents.investigate.analyses import AnalysisTest, AnyTest, Outcome
from cli.agents.investigate.claim_tests import ClaimTestResult
from cli.agents.investigate.findings import ClaimFinding, ClaimVerdict
from cli.agents.investigate.gaps import GapClaims, TopicSurvey
from cli.agents.investigate.memory import MemoryEntry, PersonaMemory
from cli.agents.investigate.personas import VOTERS, Personas, read_personas
from cli.agents.investigate.report import InvestigationReport
from cli.agents.investigate.scope import ProbeScope
from cli.agents.investigate.voting import CONFIRMING, PersonaVote
from cli.agents.investigate.writing import WriterSummary
from cli.agents.runs.runner import RunContext
from cli.agents.schemas import AnswerModel
from protocol.text import counted

_DEVISING = "Give a `test` of one claim, or null if none can decide it."


class _ProposedTest(AnswerModel):
    test: AnyTest | None


def personas_for(ctx: RunContext, scope: ProbeScope) -> Personas:
    return Personas(
        ctx.model_client,
        read_personas(ctx.home),
        PersonaMemory(ctx.database),
        "nothing" if scope.has_analyses else "all" if scope.is_private else "public",
    )


async def investigate(ctx: RunContext, topic: str, scope: ProbeScope, max_gaps: int) -> InvestigationReport:
    await scope.data.require_unchanged(ctx.journal)
    personas, asked = personas_for(ctx, scope), topic
    topic = scope.data.without_names(asked)
    initial = await gaps.initial_results(ctx, scope, topic)
    survey = await ctx.journal.one(
        "surveying", "the topic", TopicSurvey, partial(gaps.survey, personas, scope, topic, initial, max_gaps)
    )
    by_question = {
        gap: partial(gaps.answer_gap, ctx, personas, scope, topic, gap, initial) for gap in survey.gaps
    }
    findings = _findings(ctx, await ctx.journal.each("digging", GapClaims, by_question))
    for finding in findings:
        finding.needs_test = bool(scope.data.tables)
    await _vote(ctx, personas, findings)
    await _test(ctx, personas, scope, findings)

    by_verdict = {
        verdict: [one for one in findings if one.verdict == verdict] for verdict in get_args(ClaimVerdict)
    }
    jobs = {
        verdict: partial(writing.write, personas, topic, verdict, own)
        for verdict, own in by_verdict.items()
        if own
    }
    written = await ctx.journal.each("writing", WriterSummary, jobs, is_required=False)
    # Outside agents can search the memory, and a later run has other tables under the same paths.
    if not scope.data.tables:
        _learn(personas.memory, topic, findings, written, is_private=scope.is_private)
    for verdict, one in written.items():
        if one.altered:
            ctx.journal.note(
                "writing", verdict, "a sentence is left out, as it altered a hash, an address or a number"
            )
    return InvestigationReport(
        topic=asked,
        date=ctx.date,
        summary=_summary(findings),
        repositories=list(scope.repositories),
        hosts=scope.web.origins,
        data={one.path: one.file.name for one in scope.data.tables},
        overview=survey.overview,
        gaps=list(by_question),
        confirmed=by_verdict["confirmed"],
        refuted=by_verdict["refuted"],
        untested=by_verdict["untested"],
        writer={verdict: written[verdict].sentences for verdict in by_verdict if verdict in written},
        problems=ctx.journal.problems,
    )


def _findings(ctx: RunContext, by_gap: dict[str, GapClaims]) -> list[ClaimFinding]:
    findings: dict[str, ClaimFinding] = {}
    for gap, own in by_gap.items():
        for seen in own.refused:
            ctx.journal.note("digging", seen.label, seen.text)
        for claim, evidence in own.claims:
            new = ClaimFinding(id=f"C{len(findings) + 1}", claim=claim.claim, gap=gap, evidence=evidence)
            finding = findings.setdefault(claim.claim, new)
            finding.test = finding.test or claim.test
            if claim.evidence and not finding.evidence:
                ctx.journal.note(
                    "digging", finding.id, "its evidence is left out, as it is in nothing that was read"
                )
    return list(findings.values())


def _evidence(finding: ClaimFinding) -> str:
    return (
        f"Evidence, from {finding.evidence.source}: {finding.evidence.quotation}" if finding.evidence else ""
    )


async def _vote(ctx: RunContext, personas: Personas, findings: list[ClaimFinding]) -> None:
    ballots = {f"{one.id} by the {voter}": (one, voter) for one in findings for voter in VOTERS}
    jobs = {
        item: partial(voting.vote, personas, voter, one.claim, _evidence(one))
        for item, (one, voter) in ballots.items()
    }
    for item, vote in (await ctx.journal.each("voting", PersonaVote, jobs)).items():
        finding, voter = ballots[item]
        finding.votes[voter] = vote


async def _test(ctx: RunContext, personas: Personas, scope: ProbeScope, findings: list[ClaimFinding]) -> None:
    by_id = {one.id: one for one in findings}
    doubtful = {
        one.id: partial(
            personas.ask,
            "developer",
            _ProposedTest,
            f"{_DEVISING}\n{analyses.kinds_in(scope)}",
            f"Claim: {one.claim}",
            [_evidence(one), scope.described],
            scope.known,
        )
        for one in findings
        if not one.test and (one.consensus < CONFIRMING or scope.has_analyses)
    }
    proposals = await ctx.journal.each("devising tests", _ProposedTest, doubtful, is_required=False)
    for name, proposal in proposals.items():
        by_id[name].test = proposal.test
    jobs = {
        one.id: partial(one.test.run, scope, ctx.node)
        for one in findings
        if one.test and not isinstance(one.test, AnalysisTest)
    }
    for name, tested in (await ctx.journal.each("testing", ClaimTestResult, jobs)).items():
        by_id[name].tested = tested
    analyst = analyses.Analyst(ctx, personas, scope)
    analysed = {
        one.id: partial(analyst.test, one.id, one.claim, one.test)
        for one in findings
        if isinstance(one.test, AnalysisTest)
    }
    for name, outcome in (await ctx.journal.each("analysing", Outcome, analysed)).items():
        by_id[name].test, by_id[name].tested = outcome.test, outcome.tested


def _learn(
    memory: PersonaMemory,
    topic: str,
    findings: list[ClaimFinding],
    written: dict[str, WriterSummary],
    *,
    is_private: bool,
) -> None:
    """Last, so that nothing of a run is recalled within it. To do it twice changes nothing."""
    for finding in findings:
        if finding.verdict == "refuted":
            memory.retract(finding.claim)
    # A test outranks the vote of a later run too.
    learnt = [one for one in findings if one.tested or not memory.was_tested("researcher", one.claim)]
    lessons = [lesson for one in learnt for lesson in one.lessons("researcher")]
    if any(one.altered for one in written.values()):
        subject = f"On {topic}, you shortened or altered a hash, an address or a number"
        lessons.append(
            MemoryEntry(persona="writer", kind="mistake", subject=subject, detail="copy each one whole")
        )
    memory.keep(one.as_private() if is_private else one for one in lessons)


def _summary(findings: list[ClaimFinding]) -> str:
    count = Counter((one.verdict, one.decided_by) for one in findings)
    return (
        f"{counted(len(findings), 'finding')}: {count['confirmed', 'test']} confirmed by a test, "
        f"{count['confirmed', 'vote']} confirmed by vote alone, {count['refuted', 'test']} refuted by a "
        f"test, and {count['untested', None]} untested."
    )
