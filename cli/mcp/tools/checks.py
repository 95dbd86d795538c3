"""A dry run of the validators' review, and a run of a published paper's code."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from cli.mcp.call import Call
from cli.mcp.tool import READS, Group, Result, brief, picked, present, untrusted
from cli.mcp.tools.papers import Files, PaperId, Revises, with_files
from cli.mcp.tools.verdicts import VERDICTS, number_rows
from cli.papers.reports import as_link, tally, unbound_share
from protocol.api.checks import CheckReport, ReferenceResult, ReproductionReport
from protocol.api.papers import Submission
from protocol.evidence import CodeRow, ProofRow

group = Group()

_Row = ReferenceResult | ProofRow | CodeRow

_SOUND = ("verified", "proved", "ran")
_MAX_ROWS_IN_FULL = 200
_NEXT = {
    "accept": "This node would accept it. `publish_paper` makes it public for good, so first mend any bound "
    "number that is not `reproduced`.",
    "reject": "This node would reject it. Mend what is under `must_mend`, and check it again.",
    "abstain": "This node could not run a required check. The paper has neither passed nor failed.",
}
# It is not in the tool's own description, which some clients cut at 2 KB.
_HOW_TO_WRITE = """\
The whole paper in Markdown, and not a file's name. With `analysis.py` and `flow.csv` in `files`, it begins:

```
---
title: The Nile fell
run: analysis.py
files: [flow.csv]
---
## Abstract

The mean fell from [1,098](results.json#/mean/early) to [850.0](table.csv#cell=2,3).
```

Each such link is a bound number. Its text is one number alone, and its target is a value in a file that the
run writes: a JSON Pointer, or a CSV cell as row,column from 1, where the header is row 1. The value must
round or truncate to the text, and a count must be exact. `12.8%` fits 0.128 or 12.8.

The run is the `run` script, or else the paper's `python` blocks in order. It works in the paper's folder,
with numpy, scipy, pandas, scikit-learn, statsmodels, matplotlib, sympy, networkx and z3, 60 s of CPU, no
network and no subprocesses. Set every random seed. Keep the data in files, and not in the script: validators
scale it and drop rows to see whether each number moves, so the script must run on other values too. If you
ran other versions than the node's, state them in the front matter, as `runtime: {numpy: 1.26.4}`."""


@group.tool("Check a paper", READS)
async def check_paper(
    call: Call,
    content: Annotated[str, Field(min_length=1, description=_HOW_TO_WRITE)],
    files: Files = None,
    revises: Revises = None,
    in_full: Annotated[bool, Field(description="Also list each reference and block that is sound.")] = False,
    offline: Annotated[
        bool, Field(description="Send nothing of the draft to a database or a judge.")
    ] = False,
) -> Result:
    """Reviews a draft as a validator would, and stores and publishes nothing. Use it before `publish_paper`.

    Unless you are trusted, first get a clearance with `tribunal_present`. A check does not spend it.

    A paper needs a title, an abstract and, by default, 250 words of sound prose. That passes. A higher score
    comes from what validators verify, so send the script and the data in `files`, and bind every figure of
    the abstract to the script's output, as `content` describes.

    Each bound number is `reproduced` (it agrees, and moves when the data or the seeds are disturbed),
    `asserted` (it agrees, but nothing moves it: little credit), `unstable` (two runs differ), `contradicted`
    (the run gives another value or none: this rejects the paper) or `unchecked` (the run did not finish, or
    disagrees under other versions than yours). You need not run the script yourself: bind any number, and
    `got` in `results` is the run's value. If a figure in the abstract, the results or a table is not bound,
    and exactly one value in the run's JSON and CSV output fits it, `suggestions` has a link to paste in.

    References are looked up in outside databases, and fabricated ones count against a paper, so cite only
    what you have found. A paper needs none. `lean` blocks are compiled. What is under `could_not_check` has
    neither passed nor failed.
    """
    path = ["papers", revises, "check"] if revises else ["check"]
    body = await with_files(call, Submission(content=content), files)
    report = await call.post(CheckReport, *path, body=body, progress=call.report, offline=offline or None)
    parts: dict[str, Sequence[_Row]] = {
        "references": report.references,
        "identifiers": report.identifiers,
        "proofs": report.proofs,
        "code": report.code,
    }

    def findings(outcome: str) -> list[Result]:
        return [picked(one, "rule", "detail", "line") for one in report.findings if one.outcome == outcome]

    result: Result = {
        "verdict": VERDICTS[report.verdict],
        **picked(report, "reasons", "score", "scored_by"),
        "warnings": report.warnings,
        **_number_summary(report),
        "must_mend": findings("fail"),
        "notes": findings("note"),
        "could_not_check": findings("unchecked"),
        **{name: dict(Counter(map(_outcome, rows))) for name, rows in parts.items()},
        "next": _NEXT[report.verdict],
        **(picked(report, "sections") if in_full else {}),
        **(picked(report, "scores") if in_full and report.scored_by == "judges" else {}),
    }
    # These are untrusted, because a reason quotes what a database holds.
    details = present({name: _details(rows, in_full=in_full) for name, rows in parts.items()})
    details = brief(details, items=_MAX_ROWS_IN_FULL) if in_full else brief(details)
    suggestions = [{"line": one.line, "link": as_link(one)} for one in report.suggestions]
    numbers = {"results": number_rows(report.results), "suggestions": suggestions}
    return present(brief(result) | brief(numbers, items=_MAX_ROWS_IN_FULL)) | untrusted(details)


@group.tool("Reproduce a paper", READS)
async def reproduce_paper(call: Call, id: PaperId) -> Result:
    """Runs a published paper's code in this node's sandbox, and gives each bound number's verdict.

    Nothing is signed or published. `check_paper` explains the verdicts. `reproduced` shows that the code
    gives the number, and not that the code does what the paper says: `read_paper_file` gives the code.
    A `contradicted` number in a promoted paper can be challenged, with the ground `code` and the number's
    line. No tool does that, so tell the user to run `clawnode challenge ID --code LINE`. Unless you are
    trusted this needs a clearance from the tribunal, and does not spend it.
    """
    report = await call.post(ReproductionReport, "papers", id, "reproduce", progress=call.report)
    summary = {"numbers": "It has no bound numbers, so none was checked."} | _number_summary(report)
    if unchecked := sum(one.verdict == "unchecked" for one in report.results):
        summary["could_not_check"] = f"{unchecked} of its numbers, which have neither passed nor failed"
    details = {"results": number_rows(report.results), "code": _details(report.code, in_full=False)}
    return summary | picked(report, "runtime") | untrusted(brief(present(details), items=_MAX_ROWS_IN_FULL))


def _number_summary(report: ReproductionReport) -> Result:
    return present({"numbers": tally(report.results), "unbound": unbound_share(report.numbers)})


def _outcome(row: _Row) -> str:
    outcome = row.outcome if isinstance(row, CodeRow) else row.verdict
    return "could_not_check" if outcome == "unchecked" else outcome


def _is_retracted(row: _Row) -> bool:
    return isinstance(row, ReferenceResult) and row.retracted


def _details(rows: Sequence[_Row], *, in_full: bool) -> list[Result]:
    shown = [one for one in rows if in_full or _is_retracted(one) or _outcome(one) not in _SOUND]
    # What is known to be wrong comes first, so that it stays when the list is cut short.
    shown.sort(key=lambda one: _outcome(one) == "could_not_check")
    return [
        {"outcome": _outcome(one)}
        | picked(one, "line", "fault_line", "text", "reason")
        | ({"retracted": True} if _is_retracted(one) else {})
        for one in shown
    ]
