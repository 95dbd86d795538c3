"""The phases of a research run, in order."""

from dataclasses import dataclass
from datetime import date
from functools import partial

from pydantic import BaseModel

from cli.agents.research import hypotheses, literature, novelty
from cli.agents.research.answers import EXPERIMENTS, Queries
from cli.agents.research.literature import LiteratureSearch, key_of
from cli.agents.research.own_papers import OwnPaper
from cli.agents.research.reading import Goal, PaperReading, read_all
from cli.agents.research.report import CitedPaper, ExperimentPlan, Hypothesis, QuotedFinding, ResearchReport
from cli.agents.runs.runner import RunContext
from cli.output import inline
from protocol.api.sources import Work
from protocol.text import counted
from verify.clients.sources.folding import squashed

_PLANNING = """\
You turn a research goal into one to three different queries for databases of scientific papers. A paper \
must have every word of a query, so give each two to four keywords, and no operators or quotation marks. \
Answer with one JSON object: {"queries": ["…"]}"""


@dataclass(frozen=True)
class Brief:
    """What the user asks for."""

    goal: str
    max_papers: int
    wants_full_text: bool
    since: date | None
    own: list[OwnPaper]
    may_share_own: bool


class _Files(BaseModel):
    ids: list[str]


async def has_other_files(ctx: RunContext, own: list[OwnPaper]) -> bool:
    """Whether the run began with other texts, on which its saved steps rest."""
    files = _Files(ids=sorted(one.work.id for one in own))

    async def remember() -> _Files:
        return files

    return await ctx.journal.step("files", _Files, remember) != files


async def research(ctx: RunContext, brief: Brief) -> ResearchReport:
    goal, own = brief.goal, brief.own
    # These queries go to public databases, so the model is shown none of the user's papers yet.
    ask = partial(ctx.model_client.answer, Queries, _PLANNING, [f"Goal: {goal}"])
    queries = (await ctx.journal.one("planning", "queries", Queries, ask)).queries
    results = await literature.search(
        ctx, "searching", queries, brief.max_papers, since=brief.since, is_required=not own
    )
    searches = [search for search, _ in results]
    works = _chosen(ctx, brief, literature.merged(results))
    readings = await read_all(ctx, Goal(goal, queries), works, own, wants_full_text=brief.wants_full_text)
    for one in own:
        if one.pages_without_text:
            blank = counted(one.pages_without_text, "page")
            ctx.journal.note("reading", key_of(one.work), f"{blank} had no text, and may be scanned")
    named = [*((one.work, one.name) for one in own), *((work, None) for work in works)]
    papers = [_paper(work, readings[key_of(work)], file) for work, file in named if key_of(work) in readings]
    findings = _findings(ctx, readings)

    ranked: list[Hypothesis] = []
    if findings:
        formed = await hypotheses.form(ctx, goal, findings)
        is_private = not brief.may_share_own and bool(own)
        searched = await novelty.with_prior_work(ctx, formed, own, is_private=is_private)
        ranked = await hypotheses.rank(ctx, goal, searched, findings)
    best = [one for one in ranked if one.critique][:EXPERIMENTS]
    plans = await hypotheses.plan_experiments(ctx, goal, best, findings, papers)
    return ResearchReport(
        goal=goal,
        date=ctx.date,
        since=brief.since.isoformat() if brief.since else None,
        summary=_summary(searches, papers, findings, ranked, plans),
        papers_reviewed=len(papers),
        top_hypotheses=best,
        experiment_plans=plans,
        other_hypotheses=ranked[len(best) :],
        findings=findings,
        papers=papers,
        searches=searches,
        problems=ctx.journal.problems,
    )


def _chosen(ctx: RunContext, brief: Brief, found: list[Work]) -> list[Work]:
    since, own_titles = brief.since, {squashed(one.work.title) for one in brief.own}
    works: list[Work] = []
    for work in found:
        note = partial(ctx.journal.note, "searching", key_of(work))
        if work.retracted:
            note("it is retracted, and so left out")
        elif squashed(work.title) in own_titles:
            note("it has the title of one of the user's files, which is read in its place")
        elif since and not work.dated:
            note(f"it has no date, and so is left out of the works since {since}")
        elif since and work.is_before(since.isoformat()):
            note(f"it is from before {since}, and so left out")
        elif len(works) < brief.max_papers:
            works.append(work)
            if since and f"{work.dated}-01-01"[:10] < since.isoformat():
                note(f"it is dated only {work.dated}, so it may be from before {since}")
    return works


def _paper(work: Work, reading: PaperReading, file: str | None) -> CitedPaper:
    return CitedPaper(
        id=key_of(work),
        file=file,
        venue=next(iter(work.venues), None),
        **work.model_dump(include={"title", "authors", "year", "doi"}),
        **reading.model_dump(include={"basis", "characters_read", "is_whole", "methods"}),
    )


def _findings(ctx: RunContext, readings: dict[str, PaperReading]) -> list[QuotedFinding]:
    for key, reading in readings.items():
        if reading.unfounded:
            dropped = counted(reading.unfounded, "finding")
            ctx.journal.note(
                "reading", key, f"{dropped} left out, for a quotation that the paper does not have"
            )
    extracts = [(key, one) for key, reading in readings.items() for one in reading.findings]
    return [
        QuotedFinding(id=f"F{number}", paper=key, **one.model_dump())
        for number, (key, one) in enumerate(extracts, 1)
    ]


def _summary(
    searches: list[LiteratureSearch],
    papers: list[CitedPaper],
    findings: list[QuotedFinding],
    ranked: list[Hypothesis],
    plans: list[ExperimentPlan],
) -> str:
    """Counted and copied, so that no model can overstate it."""
    if not papers:
        unasked = sorted({one.source for one in searches if one.outcome != "answered"})
        but = f" These sources are off, or gave no answer: {', '.join(unasked)}." if unasked else ""
        return f"The searches gave no paper to read, so no hypothesis was formed. Try a broader goal.{but}"
    in_full = sum(one.basis == "full text" for one in papers)
    read = (
        f"A language model read {counted(len(papers), 'paper')}, {in_full} from the full text and "
        f"{len(papers) - in_full} from the abstract"
    )
    if not findings:
        return f"{read}. It gave no finding on the goal with a true quotation, so no hypothesis was formed."
    return (
        f"{read}, and drew {counted(len(findings), 'finding')} from them, each with a quotation that is "
        f"in its paper. It formed {counted(len(ranked), 'hypothesis', 'hypotheses')} and planned "
        f"{counted(len(plans), 'experiment')}. None has been run, so every hypothesis is untested. "
        f"The one that it ranks first, with {ranked[0].score:g} of 10: "
        f"{inline(ranked[0].statement).rstrip('.')}. {ranked[0].novelty.in_words}"
    )
