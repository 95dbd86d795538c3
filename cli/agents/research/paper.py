"""A research report as a paper in Markdown."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from cli.agents.research.literature import SOURCE_TITLES, LiteratureSearch
from cli.agents.research.report import (
    CitedPaper,
    ExperimentPlan,
    Hypothesis,
    PriorWork,
    QuotedFinding,
    ResearchReport,
)
from cli.agents.runs import markup
from cli.agents.runs.markup import bullets, numbered, text
from cli.escaping import table
from protocol.api.papers import Submission
from protocol.text import counted

_MAX_TITLE_GOAL_CHARS = 200
_SHOWN_AUTHORS = 6
_SHOWN_PRIOR_WORKS = 3
_MARKS = ("testability", "feasibility", "risk")
_OUTCOMES = {
    "off": "not asked, as it is turned off",
    "could_not_ask": "could not be asked",
    "withheld": "not asked, to keep the user's files private",
}
_INTRODUCTION = """\
This report was made by `clawnode research` on {date}, for this goal: {goal}

It is a machine's reading of a few papers, and what it offers are conjectures to be tried. A language model \
wrote the statements of findings, the hypotheses, their marks and the plans. A program chose the papers, \
compared each quotation with its source, and put this text together. Nobody has checked the model's \
reasoning."""
_METHOD = """\
The model turned the goal into queries, which were sent to each source. Duplicates and retracted works were \
removed, and the rest were taken in turn from the top of each list. Where no open full text was fetched, \
the abstract stood in. The model read each paper for the goal, and of a long one the passages that bear on \
it. A finding was kept only if its quotation is in the text that was read, allowing for spaces, letter case \
and hyphens. Each hypothesis could cite only those findings. The same model then marked each one separately \
from 1 to 10, beside whatever a search for prior work had found. Its score is the mean of novelty, \
testability, feasibility and 11 less the risk. Novelty counts as 1 where the hypothesis is known, and is \
left out where it could not be checked at all."""
_CAVEAT = """\
A quotation shows that a paper has those words. It does not show that the statement beside it is a fair \
reading, or that the paper is right. The marks are one model's opinion of its own ideas. A search by \
keywords can miss prior work, and the model saw only an abstract or a passage of each hit."""


def title_of(report: ResearchReport) -> str:
    return f"Untested hypotheses: {textwrap.shorten(report.goal, _MAX_TITLE_GOAL_CHARS, placeholder='…')}"


def as_markdown(report: ResearchReport, *, is_public: bool) -> str:
    """A public one has no file's name, and no failure's cause, which may name a path or an address."""
    return markup.document(_blocks(report, is_public))


def as_submission(report: ResearchReport) -> Submission:
    content = as_markdown(report, is_public=True)
    return Submission(title=title_of(report), content=content, tags=["untested-hypotheses"])


def _blocks(report: ResearchReport, is_public: bool) -> Iterator[str]:
    numbers = {paper.id: number for number, paper in enumerate(report.papers, 1)}
    yield from (f"# {text(title_of(report))}", "## Abstract", text(report.summary))
    yield from ("## Introduction", _INTRODUCTION.format(date=report.date, goal=text(report.goal)))
    yield from ("## Methodology", _METHOD)
    if report.since:
        yield f"These searches, but not those for prior work, were for works since {report.since}."
    yield bullets(map(_search, report.searches))
    if report.papers:
        yield from ("## Results", "### What was read", _papers(report))
    if report.findings:
        yield from ("### Findings", bullets(_finding(one, numbers) for one in report.findings))
        hypotheses = [*report.top_hypotheses, *report.other_hypotheses]
        yield from (
            "### Hypotheses",
            _marks(hypotheses),
            bullets(_hypothesis(one, numbers) for one in hypotheses),
            "### Prior work",
            bullets(map(_novelty, hypotheses)),
        )
    for plan in report.experiment_plans:
        yield from _plan(plan)
    yield from ("## Discussion", _CAVEAT)
    yield bullets(
        f"On {one.id}: {text(one.critique.remarks)}" for one in report.top_hypotheses if one.critique
    )
    if report.problems:
        yield "These items failed, were left out, or are in doubt:"
        items = dict.fromkeys(f"{one.phase.capitalize()}, {text(one.item)}" for one in report.problems)
        yield bullets(items) if is_public else markup.problems(report.problems)
    if report.top_hypotheses:
        yield from ("## Conclusion", "By the model's own marks, these are the hypotheses to try first:")
        yield numbered(f"{one.id}: {text(one.statement)}" for one in report.top_hypotheses)
    if report.papers:
        yield "## References"
        yield from (f"[{numbers[one.id]}] {_reference(one, is_public)}" for one in report.papers)


def _search(one: LiteratureSearch) -> str:
    outcome = _OUTCOMES.get(one.outcome) or counted(one.found, "result")
    return f"{SOURCE_TITLES[one.source]}, for “{text(one.query)}”: {outcome}"


def _papers(report: ResearchReport) -> str:
    found = Counter(one.paper for one in report.findings)
    rows = [
        [
            number,
            one.basis if one.is_whole else f"part of the {one.basis}",
            one.characters_read,
            found[one.id],
        ]
        for number, one in enumerate(report.papers, 1)
    ]
    return table(["Reference", "Read", "Characters", "Findings"], rows)


def _finding(finding: QuotedFinding, numbers: dict[str, int]) -> str:
    return (
        f"**{finding.id}**, {finding.kind.replace('_', ' ')}: {text(finding.statement)}\n"
        f"  From [{numbers[finding.paper]}]: “{text(finding.quotation)}”"
    )


def _marks(hypotheses: list[Hypothesis]) -> str:
    rows = [
        [
            one.id,
            f"{one.score:g}",
            _novelty_mark(one, one.critique.novelty),
            *(str(getattr(one.critique, mark)) for mark in _MARKS),
        ]
        if one.critique
        else [one.id, "not critiqued", *[""] * (1 + len(_MARKS))]
        for one in hypotheses
    ]
    return table(["Hypothesis", "Score", "Novelty", *map(str.capitalize, _MARKS)], rows)


def _novelty_mark(one: Hypothesis, mark: int) -> str:
    words = {"known": "known", "partly_checked": f"{mark}, partly checked", "unchecked": "not checked"}
    return words.get(one.novelty.verdict, str(mark))


def _novelty(one: Hypothesis) -> str:
    novelty = one.novelty
    works = [_prior_work(work) for work in novelty.nearest_first[:_SHOWN_PRIOR_WORKS]]
    lines = [f"Nearest prior work: {works.pop(0)}"] if novelty.nearest else []
    lines += [f"{'Other' if lines else 'First'} hits: {'; '.join(works)}"] if works else []
    return f"**{one.id}**: {text(novelty.in_words)}\n" + bullets(
        [*lines, *map(_search, novelty.searches)], "  "
    )


def _prior_work(work: PriorWork) -> str:
    details = [work.year, work.retracted and "retracted", _place(work.id)]
    return text(f"“{work.title}” ({', '.join(map(str, filter(None, details)))})")


def _place(key: str) -> str:
    kind, _, own = key.partition(":")
    return {"clawnode": f"clawnode repository, record {own}", "file": "the user's own file"}.get(kind, key)


def _hypothesis(one: Hypothesis, numbers: dict[str, int]) -> str:
    cited = ", ".join(f"[{numbers[paper]}]" for paper in one.papers)
    grounds = f"It rests on {', '.join(one.findings)}, from {cited}. {text(one.rationale)}"
    return f"**{one.id}**: {text(one.statement)}\n  {grounds}"


def _plan(plan: ExperimentPlan) -> Iterator[str]:
    yield from (f"### A plan to test {plan.hypothesis}", numbered(map(text, plan.steps)))
    lists = {
        "Materials": plan.materials,
        "Expected outcomes": plan.expected_outcomes,
        "Failure modes": plan.failure_modes,
    }
    for heading, lines in lists.items():
        yield from (f"{heading}:", bullets(map(text, lines)))


def _reference(paper: CitedPaper, is_public: bool) -> str:
    if paper.file:
        name = "" if is_public else f", {paper.file} ({paper.id})"
        return text(f"{paper.title.rstrip('.')}. Personal communication: {_place(paper.id)}{name}")
    authors = ", ".join(paper.authors[:_SHOWN_AUTHORS]) + " et al." * (len(paper.authors) > _SHOWN_AUTHORS)
    venue = None if paper.id.startswith("arXiv:") else paper.venue
    parts = [f"{authors} ({paper.year})" if paper.year else authors, paper.title, venue, _place(paper.id)]
    return text(". ".join(part.strip().rstrip(".") for part in parts if part))
