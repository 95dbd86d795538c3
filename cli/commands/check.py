from pathlib import Path
from typing import Annotated

import typer

from cli.client import Client, NotRunning
from cli.output import AgentToken, AsJson, Failure, Progress, inline, say, say_json, say_table
from cli.papers.drafts import Drafts
from cli.papers.reports import say_numbers
from cli.papers.sending import NoFiles, RootOption, prepared, say_contents, say_warnings
from cli.references import say_references
from protocol.api.checks import CheckReport
from protocol.evidence import JudgeRow

_OUTCOMES = {"pass": "ok", "note": "note", "fail": "FAILED", "unchecked": "not checked"}
_VERDICTS = {"accept": "would accept it", "reject": "would reject it", "abstain": "would abstain"}


def check(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(metavar="PATH", help="One paper, in any form that `publish` reads.")
    ],
    revises: Annotated[
        str | None, typer.Option(metavar="ID", help="Check it as a new version of this paper.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Send nothing: ask no database and no judge.")
    ] = False,
    root: RootOption = None,
    no_files: NoFiles = False,
    markdown: Annotated[
        bool,
        typer.Option(
            "--markdown", help="Only print the Markdown that would be sent, whose lines a review counts."
        ),
    ] = False,
    token: AgentToken = None,
    as_json: AsJson = False,
) -> None:
    """Give a paper the review that a validator would, and publish nothing. Exit 1 unless it is accepted.

    It lists the files that would go with the paper, runs its code, and gives each bound number's verdict.
    Unless it is offline, its references are sent to public databases, and its text and code to the judges.
    """
    draft = Drafts(context.obj, root, with_files=not no_files).one(file)
    if markdown:
        say_warnings(draft, draft.warnings, error=True)
        text = draft.paper.submission.content
        say_json({"content": text} | draft.as_json()) if as_json else say(text.removesuffix("\n"))
        return
    route = ("papers", revises.strip(), "check") if revises else ("check",)
    client = Client(context.obj, token=token)
    if not as_json:
        say_contents(draft, "would send", error=False)
    try:
        body = prepared(client, draft)
        report = client.post(CheckReport, *route, body=body, progress=Progress().say, offline=offline or None)
    except NotRunning:
        raise
    except Failure as failure:
        if as_json and draft.gathered and draft.gathered.faults:
            say_json({"error": f"{file}: {failure}"} | draft.as_json())
        raise Failure(f"{file}: {failure}") from None
    if as_json:
        say_json(report.model_dump(mode="json") | draft.as_json(report.warnings))
    else:
        say_warnings(draft, report.warnings, error=False)
        if draft.sizes or draft.warnings or report.warnings:
            say()
        _say_check(report)
    if report.verdict != "accept":
        raise typer.Exit(1)


def _say_check(report: CheckReport) -> None:
    for heading, results in (("references", report.references), ("identifiers", report.identifiers)):
        if results:
            say(f"line  verdict     {heading}")
            say_references(results)
            say()
    if report.results or report.numbers.figures or report.suggestions:
        say_numbers(report)
        say()
    for proof in report.proofs:
        for theorem in proof.theorems if proof.verdict == "proved" else []:
            say(inline(f"proved at line {proof.line}: {theorem.name} : {theorem.statement}"))
            say(f"  axioms: {inline(', '.join(theorem.axioms)) or 'none'}")
    say_table(["judge", one.judge, _judge_summary(one)] for one in report.judges)
    say_table(
        [
            _OUTCOMES.get(one.outcome, one.outcome),
            one.rule,
            f"line {one.line}" if one.line else "",
            one.detail,
        ]
        for one in report.findings
    )
    # Without judges, nobody has marked its novelty or its clarity.
    if report.scores and report.scored_by == "judges":
        say("\n" + ", ".join(f"{name} {score:.2f}" for name, score in report.scores.items()))
    say(f"\nA validator with this node's settings {_VERDICTS[report.verdict]}.")
    for reason in report.reasons if report.verdict != "accept" else []:
        say(f"  {inline(reason)}")


def _judge_summary(judge: JudgeRow) -> str:
    if not judge.scores:
        return judge.trouble or "it gave no scores"
    return f"{sum(judge.scores.values()) // len(judge.scores) / 100:.2f}, in {judge.parts} part(s)"
