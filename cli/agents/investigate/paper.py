"""Writes the findings that an analysis confirmed as a paper. Its numbers are copied from the runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from cli.agents.investigate.analyses import AnalysisTest, Quantity, numbers_in
from cli.agents.investigate.claim_tests import ClaimTestResult
from cli.agents.investigate.data import Table
from cli.agents.investigate.personas import Personas
from cli.agents.investigate.report import InvestigationReport
from cli.agents.investigate.scope import ProbeScope
from cli.agents.runs import markup
from cli.agents.runs.journal import Journal
from cli.agents.runs.markup import text
from cli.agents.schemas import AnswerModel, text_up_to
from cli.escaping import plain, scalar
from cli.output import Failure
from protocol.api.papers import SentFile, Submission
from protocol.paper import DEFAULT_PATH
from protocol.text import clipped, counted

# With fewer, two such papers would share so much of their wording that one counts as a copy.
_MIN_OWN_WORDS = 120
_MAX_TITLE_CHARS = 150
_WRITING = f"""\
Write the prose of a short paper on these findings, which tests have confirmed. Give a `title`; an \
`introduction` on the question and why it matters; and a `discussion` of what the findings mean, and what \
else could explain them. Write at least {_MIN_OWN_WORDS + 30} words in all, in plain sentences. A program \
adds the methods and the measured values, so state no other result, no reference, and no number that the \
findings lack."""
# The sandbox knows a paper's own code, whose seeds it disturbs, by its whole path.
_RUNNER = '''\
"""Runs the test of each finding. Each writes its numbers to the JSON file of its own name."""

import os
import runpy

errors = []
for script in {scripts!r}:
    try:
        runpy.run_path(os.path.abspath(script), run_name="__main__")
    except Exception as error:
        errors.append(error)
if errors:
    raise errors[0]
'''
_TESTING = """\
The model proposed each claim, and wrote a script with limits that its results had to meet. It was never \
shown the value of a result, and could mend a script only while that had decided nothing. A program ran \
every script in a sandbox, compared the results with the limits, and copied them here. It kept a number \
only if repeated runs agreed on it, and if it moved when {disturbed} disturbed."""
_CAUTION = """\
A test shows only what its script computes, which may differ from what the claim says, so read the two \
together. The model also chose the limits. Only confirmed claims are reported here, and nothing corrects for \
the number that were tried, or for other runs on the same question. Treat them as leads that need \
fresh evidence."""


class _Prose(AnswerModel):
    title: Annotated[str, text_up_to(_MAX_TITLE_CHARS)]
    introduction: Annotated[str, text_up_to(2500)]
    discussion: Annotated[str, text_up_to(2500)]


@dataclass(frozen=True)
class _Result:
    id: str
    claim: str
    test: AnalysisTest
    tested: ClaimTestResult

    @property
    def links(self) -> list[tuple[Quantity, str]]:
        """Each number that was reproduced, as a bound number."""
        links = {one.target: f"[{one.text}]({one.target})" for one in self.tested.numbers}
        return [(one, link) for one in self.test.numbers if (link := links.get(one.target_in(self.id)))]


@dataclass(frozen=True)
class Paper:
    content: str
    # The scripts, and the tables that they read.
    files: dict[str, str]

    @property
    def submission(self) -> Submission:
        return Submission(
            content=self.content, files=[SentFile(path=path, text=one) for path, one in self.files.items()]
        )

    @property
    def folder(self) -> dict[str, bytes]:
        return {path: one.encode() for path, one in ({DEFAULT_PATH: self.content} | self.files).items()}


class _Empty(BaseModel):
    pass


async def require_empty(journal: Journal, folder: Path) -> None:
    """Only when the run begins, as an earlier start may have written the paper there."""

    async def look() -> _Empty:
        if folder.is_dir() and any(folder.iterdir()):
            raise Failure(
                f"{folder} is not empty. Name a new folder, or publish a paper that is there with "
                "`clawnode publish`"
            )
        return _Empty()

    await journal.step("folder", _Empty, look)


async def write(
    journal: Journal, personas: Personas, scope: ProbeScope, report: InvestigationReport
) -> Paper | None:
    """None if no analysis confirmed anything. A stranger could check no other finding."""
    results = [
        _Result(one.id, one.claim, one.test, one.tested)
        for one in report.confirmed
        if isinstance(one.test, AnalysisTest) and one.tested
    ]
    if not results:
        return None
    topic = scope.data.without_names(report.topic)
    prose = await journal.one("writing", "the paper", _Prose, lambda: _prose(personas, topic, results))
    tables = [one for one in scope.data.tables if any(one.path in result.tested.tables for result in results)]
    scripts = {f"{one.id}.py": one.test.script_for(one.id) for one in results}
    files = scripts | {one.path: one.tidy.csv for one in tables}
    front_matter = [
        "---",
        f"title: {scalar(plain(prose.title))}",
        "keywords: [machine-written]",
        "run: analysis.py",
        f"files: [{', '.join(files)}]",
        "---",
    ]
    return Paper(
        markup.document(["\n".join(front_matter), *_blocks(report, prose, results, tables)]),
        {"analysis.py": _RUNNER.format(scripts=list(scripts))} | files,
    )


async def _prose(personas: Personas, topic: str, results: list[_Result]) -> _Prose:
    """A sentence with a number of the model's own is left out."""
    lines = [f"{one.id}: {one.claim} (its test showed that {one.test.question})" for one in results]
    known = numbers_in("\n".join(lines))

    def invented(words: str) -> list[str]:
        return [one for one in numbers_in(words) if one not in known]

    def flaws_of(answer: _Prose) -> list[str]:
        words = f"{answer.title} {answer.introduction} {answer.discussion}"
        short = [f"it has under {_MIN_OWN_WORDS} words"] * (len(words.split()) < _MIN_OWN_WORDS)
        return [*short, *(f"{one} is not in the findings" for one in invented(words))]

    def sound(words: str) -> str:
        kept = " ".join(one for one in re.split(r"(?<=[.!?])\s+", words) if not invented(one))
        return kept or "The model wrote nothing here that the tests support."

    prose = await personas.ask("writer", _Prose, _WRITING, f"Topic: {topic}", lines, None, flaws_of)
    return _Prose(
        title=clipped(results[0].claim, _MAX_TITLE_CHARS) if invented(prose.title) else prose.title,
        introduction=sound(prose.introduction),
        discussion=sound(prose.discussion),
    )


def _blocks(
    report: InvestigationReport, prose: _Prose, results: list[_Result], tables: list[Table]
) -> Iterator[str]:
    tried = len(report.confirmed) + len(report.refuted) + len(report.untested)
    yield "## Abstract"
    yield (
        f"A language model wrote this paper and its code, with `clawnode investigate` on {report.date}. "
        f"It tried {counted(tried, 'claim')}, of which this paper reports {len(results)} and drops "
        f"{tried - len(results)}."
    )
    for one in results:
        values = "; ".join(
            f"{_phrase(number.meaning)}: {link}" for number, link in one.links if number.limits
        )
        yield f"{_phrase(one.claim)} ({values})."
    yield from ("## Introduction", text(prose.introduction), "## Methods")
    if tables:
        sizes = "; ".join(f"`{one.path}`, with {one.size}" for one in tables)
        yield (
            f"The data travels with this paper: {sizes}. Whoever ran the agent supplied it, and its origin "
            "has not been checked. The model was given a rough profile of each column, and none of the rows."
        )
    else:
        yield (
            "No data file was supplied. Each script makes its own data by a seeded simulation, or takes a "
            "set that comes with a scientific package."
        )
    yield _TESTING.format(disturbed="the data was" if tables else "the random seeds were")
    dropped = {
        "that a test refuted": len(report.refuted),
        "that could not be tested": len(report.untested),
        "whose support a stranger could not reproduce": len(report.confirmed) - len(results),
    }
    causes = [f"{counted(count, 'claim')} {cause}" for cause, count in dropped.items() if count]
    yield f"The paper leaves out {' and '.join(causes) or 'no claim'}."
    yield "## Results"
    for one in results:
        yield f"**{one.id}.** {_phrase(one.claim)}. The script `{one.id}.py` tests this."
        rows = [f"| {_cell(number.meaning)} | {link} | {_limits(number)} |" for number, link in one.links]
        yield "\n".join(["| Quantity | Value | Had to be |", "|---|--:|---|", *rows])
    yield from ("## Discussion", text(prose.discussion), "## Limitations", _CAUTION)


def _phrase(words: str) -> str:
    return text(words.rstrip(". "))


def _cell(words: str) -> str:
    """A bar ends a cell even within code."""
    return _phrase(words).replace("|", r"\|")


def _limits(number: Quantity) -> str:
    """As code, since a limit is a setting and no result."""
    return f"`{number.limits}`" if number.limits else "any value"
