"""`clawnode investigate`. The agent is slow to import, so `--help` does not wait for it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.agents.runs import options
from cli.agents.runs.options import Deadline, Fresh, Hosts, MaxTokens, Parallel, Quiet, Repositories
from cli.commands.runs import say_runs
from cli.output import AgentToken, AsJson, Failure, complain, inline, say, say_json

if TYPE_CHECKING:
    from cli.agents.investigate.data import DataSet

_NO_FINDING = "no finding was confirmed by an analysis"


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _writable(path: Path | None) -> Path | None:
    if not (path and _is_folder(path)):
        return options.writable(path)
    if path.is_file() or not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path if path.is_file() else path.parent}")
    return path


def investigate(
    context: typer.Context,
    topic: Annotated[
        list[str], typer.Argument(metavar="TOPIC", help="What to look into. `status` lists the runs.")
    ],
    repositories: Repositories = None,
    hosts: Hosts = None,
    data_files: Annotated[
        list[Path] | None,
        typer.Option(
            "--data",
            metavar="FILE",
            help="A table that tests may read, such as a CSV or xlsx file. Repeat it for more.",
        ),
    ] = None,
    search_sources: Annotated[
        bool,
        typer.Option(
            "--search-sources",
            help="With --repo, --host or --data: let the model search public databases with what it knows.",
        ),
    ] = False,
    max_gaps: Annotated[int, typer.Option(min=1, max=12, metavar="N", help="Questions to dig into.")] = 4,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            callback=_writable,
            help="Write the report here, as .json, .md or .html. A new folder gets the paper instead.",
        ),
    ] = None,
    publish: Annotated[
        bool,
        typer.Option(
            "--publish", help="Publish the confirmed analyses, for good, if this node reproduces them."
        ),
    ] = False,
    publish_data: Annotated[
        bool,
        typer.Option(
            "--publish-data",
            help="With --publish: let the paper carry the tables, and draw on --repo and --host, for good.",
        ),
    ] = False,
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

    if publish_data and not publish:
        raise typer.BadParameter("--publish-data has no effect without --publish")
    if publish and (data_files or repositories or hosts) and not publish_data:
        raise Failure(
            "the paper would make public, for good, the tables that it rests on, and could quote what the "
            "model read in a --repo or a --host. Add --publish-data to allow that, or give --out FOLDER in "
            "place of --publish to read the paper first"
        )

    from cli.agents import publishing
    from cli.agents.investigate import paper, pipeline
    from cli.agents.investigate.data import DataSet
    from cli.agents.investigate.report import as_markdown, title_of
    from cli.agents.investigate.scope import ProbeScope
    from cli.agents.publishing import Publication
    from cli.agents.runs import markup
    from cli.agents.runs.runner import RunContext, RunOptions, run_job
    from cli.papers.writing import write_folder
    from node.base.runs import Job

    folder, file = (out, None) if out and _is_folder(out) else (None, out)
    wants_paper = publish or bool(folder)
    data = DataSet.read(data_files or [], context.obj, token)
    scope = ProbeScope(
        repositories or [], hosts or [], data, search_sources=search_sources, is_for_paper=wants_paper
    )

    async def work(ctx: RunContext) -> bool:
        if folder:
            await paper.require_empty(ctx.journal, folder)
        if data.tables:
            _say_what_leaves(data, is_published=publish)
        elif not scope.options:
            ctx.tell(
                "no --repo, --host or --data is given: only references, identifiers and code can be tested"
            )
        report = await pipeline.investigate(ctx, subject, scope, max_gaps)
        if file:
            markup.save_report(file, report, title_of(report), as_markdown(report))
        if not as_json:
            say(markup.saved_notice(file, report.summary, report.problems) if file else as_markdown(report))
        written, publication = None, None
        if wants_paper:
            written = await paper.write(ctx.journal, pipeline.personas_for(ctx, scope), scope, report)
        if written and folder:
            write_folder(folder, written.folder)
            hint = "" if publish else f" `clawnode publish {folder}/paper.md` would publish all of it."
            say(inline(f"The paper is in {folder}, with {', '.join(written.files)}.{hint}"), error=True)
        if publish and written:
            publication = await publishing.publish(ctx, written.submission)
        elif publish:
            publication = Publication(outcome="not_published", reasons=[_NO_FINDING])
        if as_json:
            say_json(report.model_dump(mode="json") | ({"publication": publication} if publication else {}))
        if publication:
            publishing.announce(publication, "the paper")
        elif folder and not written:
            complain(f"no paper is written: {_NO_FINDING}")
        return bool(publication.id if publication else written or not folder)

    flags = {"--search-sources": search_sources, "--publish": publish, "--publish-data": publish_data}
    tables = [part for one in data.tables for part in ("--data", str(one.file))]
    given = ["--max-gaps", str(max_gaps), *scope.options, *tables, *filter(flags.get, flags)]
    # A run that is for a paper asks the model other questions.
    job = Job("investigate", subject, given + (["--out", str(folder.absolute())] if folder else []))
    run_options = RunOptions(max_tokens, deadline, parallel, token, is_fresh=fresh, is_quiet=quiet)
    raise typer.Exit(0 if run_job(context.obj, job, run_options, work) else 1)


def _say_what_leaves(data: "DataSet", *, is_published: bool) -> None:
    """Even with --quiet."""
    for table in data.tables:
        say(inline(f"{table.file} is read as {table.path}, with {table.size}"), error=True)
        for note in table.tidy.notes:
            say(f"  note: {inline(note)}", error=True)
    say(
        "The model is sent no row, and no output or error of a test on the rows. It is sent this:", error=True
    )
    say("\n".join(table.described for table in data.tables), error=True)
    if is_published:
        say("Each table that a confirmed finding reads will be published whole, for good.", error=True)
