"""The requests and replies of `/v1/check`, and of the checks of references, proofs and code alone."""

from typing import Annotated

from pydantic import AliasChoices, ConfigDict, Field

from protocol.api.common import Message
from protocol.api.papers import SentFile, TitleQuery
from protocol.api.sources import SourceEntry
from protocol.evidence import (
    CodeOutcome,
    CodeRow,
    Finding,
    JudgeRow,
    NumberCounts,
    ProofRow,
    ProofVerdict,
    ReferenceCause,
    ReferenceVerdict,
    ResultVerdict,
    ScoredBy,
)
from protocol.limits import MAX_BOUND_NUMBERS, MAX_CODE_CHARS, MAX_REFERENCES
from protocol.review import Verdict

MAX_REASON_BYTES = 400
MAX_NAME_BYTES = 100
MAX_STATEMENT_BYTES = 600
MAX_AXIOMS = 6
MAX_THEOREMS = 20

_LineInCode = Annotated[int | None, Field(description="The line of the first error, counted from 1.")]


class ReferencesRequest(Message):
    references: Annotated[list[str], Field(max_length=MAX_REFERENCES)]


class ReferenceResult(Message):
    """The verdict on one reference, or on one identifier in a paper's text."""

    text: str
    line: int | None = Field(default=None, description="Its line in the paper, counted from 1.")
    verdict: ReferenceVerdict
    cause: ReferenceCause | None = None
    reason: str
    match: SourceEntry | None = None
    retracted: bool = False


class ReferenceResults(Message):
    results: list[ReferenceResult]


class CodeRequest(Message):
    code: Annotated[str, Field(min_length=1, validation_alias=AliasChoices("code", "content"))]


class Theorem(Message):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(max_length=MAX_NAME_BYTES)
    statement: str = Field(max_length=MAX_STATEMENT_BYTES)
    axioms: list[Annotated[str, Field(max_length=MAX_NAME_BYTES)]] = Field(max_length=MAX_AXIOMS)


class ProofResult(Message):
    """What Lean said of one piece of code."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    verdict: ProofVerdict
    reason: str = Field(max_length=MAX_REASON_BYTES)
    line: _LineInCode = None
    theorems: list[Theorem] = Field(default=[], max_length=MAX_THEOREMS)
    lean_version: str | None = Field(default=None, max_length=MAX_NAME_BYTES)
    is_passing_trouble: bool = Field(
        default=False, description="For `unchecked`: whether another try might give a verdict."
    )
    is_substantial: bool = Field(
        default=False, description="For `proved`: whether some theorem is more than trivial."
    )
    is_past_limit: bool = Field(
        default=False, description="For `failed`: whether it passed a limit, so that Lean gave no answer."
    )


class CodeResult(Message):
    """How one piece of Python ran."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    outcome: CodeOutcome
    reason: str
    line: _LineInCode = None
    output: str = ""
    is_substantial: bool = Field(
        default=False,
        description="False if it has only comments, imports and constant prints, or was not read.",
    )
    is_failed_assertion: bool = Field(
        default=False, description="Whether it failed because one of its own `assert` statements is false."
    )


class NumberResult(Message):
    """The verdict on one bound number."""

    text: str
    target: str
    line: int
    verdict: ResultVerdict
    got: int | float | None = Field(default=None, description="The value that the run gave.")
    reason: str = ""


class MeasureRequest(Message):
    code: Annotated[str, Field(min_length=1, max_length=MAX_CODE_CHARS, description="It runs as a script.")]
    files: list[SentFile] = Field(default=[], description="The data that it may read.")
    targets: list[str] = Field(
        max_length=MAX_BOUND_NUMBERS, description="Where it writes its numbers, such as `out.json#/mean`."
    )


class MeasuredNumber(Message):
    target: str
    value: float
    text: str = Field(description="The value as a paper might print it.")
    verdict: ResultVerdict = Field(description="On that text. With `files`, seeds are not disturbed.")
    reason: str


class Measurement(Message):
    run: CodeResult
    read: list[str] = Field(description="The files that the code opened.")
    numbers: list[MeasuredNumber] = Field(description="For the targets at which it wrote a finite number.")


class SuggestedBinding(Message):
    """A number that is not bound, and the only value in the run's output that fits it."""

    text: str
    line: int
    target: str = Field(description="Percent-encoded, so that it can stand in a link as it is.")


class ReproductionReport(Message):
    """What this node found when it ran a paper. Nothing is signed."""

    results: list[NumberResult] = Field(default=[], description="One for each bound number, in order.")
    numbers: NumberCounts = Field(default_factory=NumberCounts)
    suggestions: list[SuggestedBinding] = []
    code: list[CodeRow] = []
    runtime: dict[str, str] = Field(default={}, description="The versions with which the code was run here.")


class CheckQuery(TitleQuery):
    offline: bool = Field(
        default=False,
        description="Ask no database and no judge, so that nothing of the draft leaves the node.",
    )


class CheckReport(ReproductionReport):
    """The review that this node would give a paper. Unlike a review's evidence, nothing is cut short."""

    verdict: Verdict
    reasons: list[str]
    rules: str
    score: float | None = Field(description="From 0 to 10.")
    scores: dict[str, float] = Field(description="By dimension, from 0 to 10.")
    scored_by: ScoredBy
    depth: float
    sections: list[str]
    findings: list[Finding]
    flags: list[str] = Field(description="The rules that found something to mend.")
    references: list[ReferenceResult]
    identifiers: list[ReferenceResult]
    proofs: list[ProofRow]
    judges: list[JudgeRow] = Field(description="Each judge goes by its name in the node's settings.")
    warnings: list[str] = Field(default=[], description="What might hold the paper up once it is published.")
