"""`clawnode research`. The agent is slow to import, so `--help` does not wait for it."""

from typing import Annotated

import typer

from cli.agents.runs import options
from cli.agents.runs.options import Deadline, Fresh, MaxTokens, Out, Parallel, Quiet
from cli.commands.runs import say_runs
from cli.output import AgentToken, AsJson, complain, inline, say, say_json, say_table
from node.base.home import Home


def research(
    context: typer.Context,
    goal: Annotated[
        list[str],
        typer.Argument(
            metavar="GOAL",
            help="What to find out. `stats` counts what is stored, and `status` lists the runs.",
        ),
    ],
    max_papers: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Papers to read.")] = 10,
    full_text: Annotated[bool, typer.Option(help="Fetch open full texts, or read only abstracts.")] = True,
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

    from cli.agents.research import paper, pipeline, publishing
    from cli.agents.runs import markup
    from cli.agents.runs.history import Job
    from cli.agents.runs.runner import RunContext, RunOptions, run_job

    async def work(ctx: RunContext) -> bool:
        report = await pipeline.research(ctx, subject, max_papers, wants_full_text=full_text)
        markdown = paper.as_markdown(report)
        if out:
            markup.save_report(out, report, paper.title_of(report), markdown)
        if not as_json:
            say(markup.saved_notice(out, report.summary, report.problems) if out else markdown)
        publication = await publishing.publish(ctx, report) if publish else None
        if as_json:
            say_json(report.model_dump() | ({"publication": publication.model_dump()} if publication else {}))
        if publication and publication.id:
            say(f"Published. See its reviews with: clawnode show {publication.id}", error=True)
        elif publication:
            complain(f"the report is not published: {inline('; '.join(publication.reasons))}")
        return bool(report.top_hypotheses) and (not publication or publication.outcome == "published")

    job = Job("research", subject, ["--max-papers", str(max_papers), *["--no-full-text"] * (not full_text)])
    run_options = RunOptions(max_tokens, deadline, parallel, token, is_fresh=fresh, is_quiet=quiet)
    raise typer.Exit(0 if run_job(context.obj, job, run_options, work) else 1)


def _say_stats(home: Home, as_json: bool) -> None:
    from cli.agents.research.reading import counts
    from cli.agents.runs.database import opened

    with opened(home) as database:
        counted = counts(database)
    if as_json:
        say_json(counted)
    else:
        say_table([name.replace("_", " "), f"{number:,}"] for name, number in counted.items())
