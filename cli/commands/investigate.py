"""`clawnode investigate`. The agent is slow to import, so `--help` does not wait for it."""

from typing import Annotated

import typer

from cli.agents.runs import options
from cli.agents.runs.options import Deadline, Fresh, Hosts, MaxTokens, Out, Parallel, Quiet, Repositories
from cli.commands.runs import say_runs
from cli.output import AgentToken, AsJson, say, say_json


def investigate(
    context: typer.Context,
    topic: Annotated[
        list[str], typer.Argument(metavar="TOPIC", help="What to look into. `status` lists the runs.")
    ],
    repositories: Repositories = None,
    hosts: Hosts = None,
    search_sources: Annotated[
        bool,
        typer.Option(
            "--search-sources",
            help="With --repo or --host: let the model search public databases, with what it has read.",
        ),
    ] = False,
    max_gaps: Annotated[int, typer.Option(min=1, max=12, metavar="N", help="Questions to dig into.")] = 4,
    out: Out = None,
    max_tokens: MaxTokens = options.DEFAULT_TOKENS,
    deadline: Deadline = options.DEFAULT_DEADLINE_S,
    parallel: Parallel = options.DEFAULT_PARALLEL,
    fresh: Fresh = False,
    quiet: Quiet = False,
    token: AgentToken = None,
    as_json: AsJson = False,
) -> None:
    """Have a model dig into a topic. Each finding is voted on, and tested before it is reported."""
    subject = options.subject_of(topic)
    if subject.lower() == "status":
        return say_runs(context.obj, "investigate", as_json)

    from cli.agents.investigate import pipeline
    from cli.agents.investigate.report import as_markdown, title_of
    from cli.agents.investigate.scope import ProbeScope
    from cli.agents.runs import markup
    from cli.agents.runs.history import Job
    from cli.agents.runs.runner import RunContext, RunOptions, run_job

    scope = ProbeScope(repositories or [], hosts or [], search_sources=search_sources)

    async def work(ctx: RunContext) -> None:
        if not scope.options:
            ctx.tell("no --repo or --host is given, so only references, identifiers and code can be tested")
        report = await pipeline.investigate(ctx, subject, scope, max_gaps)
        if out:
            markup.save_report(out, report, title_of(report), as_markdown(report))
        if as_json:
            say_json(report)
        else:
            say(markup.saved_notice(out, report.summary, report.problems) if out else as_markdown(report))

    flags = ["--search-sources"] if search_sources else []
    job = Job("investigate", subject, ["--max-gaps", str(max_gaps), *scope.options, *flags])
    run_options = RunOptions(max_tokens, deadline, parallel, token, is_fresh=fresh, is_quiet=quiet)
    return run_job(context.obj, job, run_options, work)
