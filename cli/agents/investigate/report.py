"""What an investigation gives. Claims, tests and what was seen are copied into it by the program."""

from collections.abc import Iterator

from pydantic import BaseModel

from cli.agents.investigate.analyses import AnalysisTest
from cli.agents.investigate.claim_tests import CodeTest
from cli.agents.investigate.findings import ClaimFinding, ClaimVerdict
from cli.agents.investigate.personas import VOTERS
from cli.agents.investigate.voting import CONFIRMING
from cli.agents.investigate.writing import Sentence
from cli.agents.runs import markup
from cli.agents.runs.journal import StepProblem
from cli.agents.runs.markup import bullets, text
from cli.escaping import fenced

_METHOD = f"""\
Made by `clawnode investigate` on {{date}}. A language model made the claims, voted on them as three \
personas, and chose their tests. A program ran the tests. A consensus of {CONFIRMING} confirms a claim that \
has no test, and a test outranks the vote. A test shows only what it asks, so read its question."""


class InvestigationReport(BaseModel):
    topic: str
    date: str
    summary: str
    repositories: list[str]
    hosts: list[str]
    # Each table's path as the tests know it, with the name of its file.
    data: dict[str, str] = {}
    # The Scout's words, which nothing has checked.
    overview: str
    gaps: list[str]
    confirmed: list[ClaimFinding]
    refuted: list[ClaimFinding]
    untested: list[ClaimFinding]
    writer: dict[ClaimVerdict, list[Sentence]]
    problems: list[StepProblem]


def title_of(report: InvestigationReport) -> str:
    return f"Investigation: {report.topic}"


def as_markdown(report: InvestigationReport) -> str:
    return markup.document(_blocks(report))


def _blocks(report: InvestigationReport) -> Iterator[str]:
    yield from (f"# {text(title_of(report))}", report.summary, _METHOD.format(date=report.date))
    tables = [f"{name} as {path}" for path, name in report.data.items()]
    allowed = text(", ".join([*report.repositories, *report.hosts, *tables]))
    yield f"It was allowed to read: {allowed or 'no repository or host'}"
    if tables:
        yield "The model was not shown the rows, so in this run no vote confirms a claim."
    sections: dict[ClaimVerdict, list[ClaimFinding]] = {
        "confirmed": report.confirmed,
        "refuted": report.refuted,
        "untested": report.untested,
    }
    for verdict, findings in sections.items():
        yield f"## {verdict.capitalize()}"
        if sentences := report.writer.get(verdict):
            yield "In the Writer's words: " + " ".join(
                f"{text(one.text)} ({', '.join(one.findings)})" for one in sentences
            )
        yield "" if findings else "None."
        for finding in findings:
            yield from _finding(finding)
    yield from ("## What was asked", f"The Scout's overview, which is unchecked: {text(report.overview)}")
    yield bullets(map(text, report.gaps))
    if report.problems:
        yield from ("## What failed or was refused", markup.problems(report.problems))


def _finding(one: ClaimFinding) -> Iterator[str]:
    label = "confirmed by vote alone" if one.decided_by == "vote" else one.verdict
    yield f"**{one.id}, {label}:** {text(one.claim)}"
    lines = ["No test was found for it."]
    if one.tested:
        seen = "Seen" if one.decided_by else "Could not test"
        lines = [f"Test: {text(one.tested.question)}", f"{seen}: {text(one.tested.observed)}"]
    if one.not_covered:
        lines.append(f"The test does not touch: {text(' '.join(one.not_covered))}")
    if one.evidence:
        lines.append(f"Evidence, from {text(one.evidence.source)}: “{text(one.evidence.quotation)}”")
    votes = (
        f"{name} {f'{vote.vote} {vote.confidence:g}' if (vote := one.votes.get(name)) else 'gave no vote'}"
        for name in VOTERS
    )
    yield bullets([*lines, f"Consensus {one.consensus:g}: {', '.join(votes)}"])
    if isinstance(one.test, CodeTest | AnalysisTest):
        yield fenced(one.test.code)
