"""`clawnode research`. The agent is slow to import, so `--help` does not wait for it."""

import os
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from cli.agents.options import tell
from cli.agents.research.since import parse_since
from cli.agents.runs import options
from cli.agents.runs.options import Deadline, Fresh, MaxTokens, Out, Parallel, Quiet
from cli.commands.runs import say_runs
from cli.output import AgentToken, AsJson, Failure, say, say_json, say_table
from node.base.home import Home
from protocol.api.research import DEFAULT_PAPERS, MAX_PAPERS


def _day(typed: str) -> date:
    try:
        return parse_since(typed)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def research(
    context: typer.Context,
    goal: Annotated[
        list[str],
        typer.Argument(
            metavar="GOAL",
            help="What to find out. `stats` counts what is stored, and `status` lists the runs.",
        ),
    ],
    max_papers: Annotated[
        int, typer.Option(min=1, max=MAX_PAPERS, metavar="N", help="Papers to read, besides your own.")
    ] = DEFAULT_PAPERS,
    full_text: Annotated[bool, typer.Option(help="Fetch open full texts, or read only abstracts.")] = True,
    since: Annotated[
        date | None,
        typer.Option(
            metavar="DATE", parser=_day, help="Read only works from this year, month or day onwards."
        ),
    ] = None,
    pdfs: Annotated[
        list[Path] | None,
        typer.Option(
            "--pdf", metavar="PATH", help="A paper of your own, or a folder of PDFs. Repeat it for more."
        ),
    ] = None,
    share_pdfs: Annotated[
        bool,
        typer.Option(
            "--share-pdfs", help="Let what is drawn from your papers go into public searches and --publish."
        ),
    ] = False,
    out: Out = None,
    publish: Annotated[
        bool, typer.Option("--publish", help="Publish the report, for good, if it passes this node's check.")
    ] = False,
    max_tokens: MaxTokens = options.DEFAULT_TOKENS,
    deadline: Deadline = options.DEFAULT_DEADLINE_S,
    parallel: Parallel = options.DEFAULT_PARALLEL,
    fresh: Fresh = False,
    quiet: Quiet = False,
    token: AgentToken = None,
    as_json: AsJson = False,
) -> None:
    """Have a model read the literature on a goal, form hypotheses and plan experiments."""
    subject = options.subject_of(goal)
    if subject.lower() == "stats":
        return _say_stats(context.obj, as_json)
    if subject.lower() == "status":
        return say_runs(context.obj, "research", as_json)
    if pdfs and publish and not share_pdfs:
        raise typer.BadParameter(
            "the report quotes your papers and gives their titles. To publish that for good, add --share-pdfs"
        )

    from cli.agents import publishing
    from cli.agents.research import paper, pipeline
    from cli.agents.research.own_papers import read_own_papers
    from cli.agents.runs import markup
    from cli.agents.runs.runner import RunContext, RunOptions, run_job
    from node.base.runs import Job, research_options

    paths = sorted({Path(os.path.abspath(os.path.expanduser(path))) for path in pdfs or []})
    brief = pipeline.Brief(subject, max_papers, full_text, since, read_own_papers(paths), share_pdfs)
    is_outdated = False

    async def work(ctx: RunContext) -> bool:
        nonlocal is_outdated
        if is_outdated := await pipeline.has_other_files(ctx, brief.own):
            raise Failure("its files have changed")
        report = await pipeline.research(ctx, brief)
        markdown = paper.as_markdown(report, is_public=publish)
        ctx.keep_report(report.summary, markup.report_files(report, paper.title_of(report), markdown))
        if out:
            markup.save_report(out, report, paper.title_of(report), markdown)
        if not as_json:
            say(markup.saved_notice(out, report.summary, report.problems) if out else markdown)
        publication = None
        if publish and report.top_hypotheses:
            publication = await publishing.publish(ctx, paper.as_submission(report))
        elif publish:
            publication = publishing.Publication(outcome="not_published", reasons=["it has no hypothesis"])
        if as_json:
            say_json(report.model_dump() | ({"publication": publication.model_dump()} if publication else {}))
        if publication:
            publishing.announce(publication, "the report")
        return bool(report.top_hypotheses) and (not publication or publication.outcome == "published")

    deciding = research_options(max_papers, full_text, since)
    deciding += [word for path in paths for word in ("--pdf", str(path))]
    deciding += ["--share-pdfs"] if paths and share_pdfs else []

    def run(*, is_fresh: bool) -> bool:
        run_options = RunOptions(max_tokens, deadline, parallel, token, is_fresh=is_fresh, is_quiet=quiet)
        return run_job(context.obj, Job("research", subject, deciding), run_options, work)

    try:
        has_succeeded = run(is_fresh=fresh)
    except Failure:
        if not is_outdated:
            raise
        tell("your files have changed since the run began, so it starts anew")
        has_succeeded = run(is_fresh=True)
    raise typer.Exit(0 if has_succeeded else 1)


def _say_stats(home: Home, as_json: bool) -> None:
    from cli.agents.research.reading import counts
    from node.base.laboratory import opened

    with opened(home) as database:
        counted = counts(database)
    if as_json:
        say_json(counted)
    else:
        say_table([name.replace("_", " "), f"{number:,}"] for name, number in counted.items())
