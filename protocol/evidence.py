"""What a validator found, as it goes into a review, and the one function that reads it out of one.

A review admits any map as its evidence, so what another validator signed may have any shape.
`read_evidence` keeps every part of it that is well formed, and sets the rest aside as unreadable.
"""

import math
import operator
from functools import partial
from typing import Annotated, Any, Final, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from protocol.fields import FIRST_FAULT

# In place of a required text or result that is missing or malformed. It is neither a pass nor a failure.
UNREADABLE: Final = "unreadable"

# Only "fail" rejects. "unchecked" is for a check that could not run, and costs nothing.
Outcome = Literal["pass", "note", "fail", "unchecked"]
ReferenceVerdict = Literal["verified", "miscited", "fabricated", "unchecked"]
ReferenceCause = Literal[
    # Of "fabricated".
    "invented",
    "wrong_authors",
    "wrong_identifier",
    # Of "unchecked": a database that might list it gave no answer, or databases do not list such works.
    "could_not_ask",
    "not_listed",
]
ProofVerdict = Literal["proved", "failed", "incomplete", "unchecked"]
CodeOutcome = Literal["ran", "failed", "unchecked"]
ResultVerdict = Literal["reproduced", "asserted", "unstable", "contradicted", "unchecked"]
MeasuredEffect = Literal["improves", "regresses", "no clear change", "not counted"]
TaskOrigin = Literal["collection", "generated", "mixed", "redrawn"]
ScoredBy = Literal["judges", "form"]
CodeMatch = Literal["yes", "no", "unclear"]

T = TypeVar("T")


def _as_json(value: Any) -> Any:
    """Turns bytes, which JSON lacks, into hexadecimal text."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return value.hex() if isinstance(value, bytes) else value


_Unparsed = Annotated[Any, AfterValidator(_as_json)]
_Whole = Annotated[int, Field(ge=0, le=10**9)]
_Hundredths = Annotated[int, Field(ge=0, le=1000)]
_List = Annotated[list[T], FIRST_FAULT]
# Not lambdas: these are called for each field of each row, thousands of times for one paper's reviews.
_Optional = Annotated[T | None, Field(exclude_if=partial(operator.is_, None))]
_UNLESS_EMPTY = Field(exclude_if=operator.not_)
_Flag = Annotated[bool, _UNLESS_EMPTY]
_LeftOut = Annotated[_Whole, _UNLESS_EMPTY, Field(description="How many rows the review had no room for.")]


class _Part(BaseModel):
    """Fields that a later version adds are carried along."""

    model_config = ConfigDict(strict=True, extra="allow", defer_build=True)
    __pydantic_extra__: dict[str, _Unparsed] = Field(init=False)

    unreadable: Annotated[dict[str, _Unparsed], _UNLESS_EMPTY] = Field(
        default_factory=dict,
        description="What the validator signed here that is malformed, by field. It is absent if nothing is.",
    )


class Finding(_Part):
    """What one rule found in a paper."""

    rule: str
    outcome: Literal[Outcome, "unreadable"]
    detail: str
    line: _Whole | None = Field(default=None, description="Counted from 1. Null is the paper as a whole.")

    def __str__(self) -> str:
        needs_line = self.line and "on line" not in self.detail
        return f"{self.rule}: {self.detail}" + (f", at line {self.line}" if needs_line else "")


class MatchedEntry(_Part):
    """A database's entry, cut short. `kind` decides which fields it may have."""

    kind: str
    source: str
    id: str
    title: _Optional[str] = None
    authors: _Optional[_List[str]] = None
    year: _Optional[int] = None
    venues: _Optional[_List[str]] = None
    volume: _Optional[str] = None
    pages: _Optional[str] = None
    doi: _Optional[str] = None
    arxiv_id: _Optional[str] = None
    pmid: _Optional[str] = None
    is_preprint: _Flag = False
    is_revised: _Flag = False
    retracted: _Flag = False
    agency: _Optional[str] = None
    name: _Optional[str] = None
    formula: _Optional[str] = None
    weight: _Optional[str] = None
    smiles: _Optional[str] = None
    inchikey: _Optional[str] = None
    genes: _Optional[_List[str]] = None
    organism: _Optional[str] = None
    length: _Optional[int | str] = None
    terms: _Optional[_List[str]] = None
    space_group: _Optional[str] = None
    band_gap_ev: _Optional[str] = None
    is_stable: _Flag = False
    reason: _Optional[str] = None


class ReferenceRow(_Part):
    """The verdict on one reference, or on one identifier in a paper's text."""

    text: str
    line: _Optional[_Whole] = None
    verdict: Literal[ReferenceVerdict, "unreadable"]
    cause: _Optional[ReferenceCause] = None
    reason: str
    match: _Optional[MatchedEntry] = None
    retracted: _Flag = False


class TheoremRow(_Part):
    name: str
    statement: str
    axioms: _List[str] = []


class _CodeBlockRow(_Part):
    reason: str
    line: _Whole | None = Field(default=None, description="The paper's line on which the code block opens.")
    fault_line: _Whole | None = Field(default=None, description="The paper's line of the first error.")


class ProofRow(_CodeBlockRow):
    """What Lean said of one code block."""

    verdict: Literal[ProofVerdict, "unreadable"]
    theorems: _List[TheoremRow] = []
    lean_version: str | None = None
    is_passing_trouble: bool = Field(default=False, description="Whether another try might give a verdict.")


class CodeRow(_CodeBlockRow):
    """How one Python code block ran."""

    outcome: Literal[CodeOutcome, "unreadable"]
    output: str = ""
    is_substantial: bool = Field(
        default=False, description="False if it has only comments, imports and constant prints."
    )


class ResultRow(_Part):
    """The verdict on one bound number."""

    text: str
    target: str
    line: _Optional[_Whole] = None
    verdict: Literal[ResultVerdict, "unreadable"]
    got: _Optional[str] = Field(default=None, description="The value that the run gave, as decimal text.")
    reason: _Optional[str] = None


class NumberCounts(_Part):
    """How many of a paper's numbers had each verdict. Several numbers that point to one value count once."""

    reproduced: _Whole = 0
    asserted: _Whole = 0
    unstable: _Whole = 0
    contradicted: _Whole = 0
    unchecked: _Whole = 0
    figures: _Whole = Field(default=0, description="The numbers in the abstract, the results and the tables.")
    unbound: _Whole = Field(default=0, description="How many of those are not bound.")
    abstract_figures: _Whole = Field(default=0, description="The numbers in the abstract, bound or not.")
    abstract_reproduced: _Whole = Field(default=0, description="How many of those were reproduced.")


class JudgeRow(_Part):
    """One judge's scores, or why it gave none."""

    judge: str
    scores: _Optional[dict[str, _Hundredths]] = Field(default=None, description="In hundredths of a point.")
    parts: _Optional[_Whole] = Field(default=None, description="In how many parts it read the paper.")
    code_matches_text: _Optional[CodeMatch] = Field(
        default=None, description="Its opinion of whether the paper's code does what the text says."
    )
    trouble: _Optional[str] = None


class ReplayErrors(_Part):
    """The error on an update's source task, as decimal text."""

    before: str | None = Field(default=None, description="Null if the workflow fails without the update.")
    after: str


class TaskRow(_Part):
    """What an update does to the error on one task. Measurements are decimal text."""

    task: str
    effect: Literal[MeasuredEffect, "unchecked", "harms", "fails", "repairs", "unreadable"] = Field(
        description="`harms`, `fails` and `repairs` are only for private tasks, which no review shows."
    )
    origin: _Optional[TaskOrigin] = Field(
        default=None, description="How the validator made it from its seed. Absent for a task of the charter."
    )
    instances: _Optional[_Whole] = None
    is_source: _Optional[bool] = Field(default=None, description="Whether it has the source task's data.")
    before: _Optional[str] = None
    after: _Optional[str] = None
    gain: _Optional[str] = Field(default=None, description="The relative fall in error.")
    standard_error: _Optional[str] = None
    against: _Optional[Literal["baseline"]] = Field(
        default=None,
        description="Present if the program fails or is perfect here, so `before` is the baseline's.",
    )
    cause: _Optional[str] = None


class GroupRow(_Part):
    """The mean gain on the charter's data, or on fresh data. Measurements are decimal text."""

    group: Literal["charter", "fresh", "unreadable"]
    tasks: _Whole = 0
    gain: _Optional[str] = Field(default=None, description="The mean of the tasks' bounded gains.")
    standard_error: _Optional[str] = Field(default=None, description="Of that mean, over the tasks.")


class NoEvidence(_Part):
    """The evidence of an abstention that checked nothing. Every other kind adds its parts to this."""

    # With a return type, pydantic would put that in the JSON schema in place of the fields.
    @model_serializer(mode="wrap")
    def _only_given_parts(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {name: part for name, part in dump(self).items() if name in self.model_fields_set}


class ReferenceEvidence(NoEvidence):
    """The evidence of a later check of a sealed paper's references."""

    references: _List[ReferenceRow] = []
    references_left_out: _LeftOut = 0


class PaperEvidence(ReferenceEvidence):
    findings: _List[Finding] = []
    sections: dict[str, _Whole] = Field(default={}, description="The line of each section's heading.")
    scores: dict[str, _Hundredths] = Field(default={}, description="By dimension, in hundredths of a point.")
    scored_by: _Optional[ScoredBy] = None
    depth: _Hundredths = 0
    agreement_percent: _Optional[_Whole] = Field(
        default=None, description="How many of the judges' scores are within a point of their median."
    )
    identifiers: _List[ReferenceRow] = []
    identifiers_left_out: _LeftOut = 0
    proofs: _List[ProofRow] = []
    proofs_left_out: _LeftOut = 0
    code: _List[CodeRow] = []
    code_left_out: _LeftOut = 0
    results: _List[ResultRow] = []
    results_left_out: _LeftOut = 0
    numbers: _Optional[NumberCounts] = None
    runtime: _Optional[dict[str, str]] = Field(
        default=None, description="The versions with which this validator ran the paper's code."
    )
    judges: _List[JudgeRow] = []
    judges_left_out: _LeftOut = 0

    @property
    def leaves_references_unchecked(self) -> bool:
        """Whether the databases could not be asked about some reference. This is a rule of the fold."""
        if any(row.cause == "could_not_ask" for row in self.references):
            return True
        is_cut_short = "references_left_out" in {*self.model_fields_set, *self.unreadable}
        return is_cut_short and any(
            (one.rule, one.outcome) == ("fabricated-references", "unchecked") for one in self.findings
        )


class ChallengeEvidence(NoEvidence):
    # Each has a required field that those after it lack, so a client may take the first that fits.
    test: _Optional[CodeRow | ResultRow | ReferenceRow | ProofRow] = Field(
        default=None, description="The result for the challenged reference, code block or number."
    )
    overlap_percent: _Optional[_Whole] = Field(default=None, description="With the stated original.")


class GateEvidence(NoEvidence):
    """A run of the gate that ends early has only the parts that it reached."""

    seed: _Optional[str] = None
    sandbox: _Optional[str] = None
    replay: _Optional[ReplayErrors] = None
    tasks: _List[TaskRow] = []
    mean_gain: _Optional[str] = None
    groups: _List[GroupRow] = []
    shapes: _Optional[_Whole] = Field(
        default=None, description="How many unusual shapes of data it withstood."
    )
    near_miss: _Optional[bool] = Field(
        default=None,
        description="Whether the rejection is within the noise, so that another seed may accept.",
    )


class ReviewEvidence(GateEvidence, ChallengeEvidence, PaperEvidence):
    """The evidence in a review. It has the parts for a paper, a challenge or an update, or none at all."""


def read_evidence(signed: dict[str, Any]) -> ReviewEvidence:
    """Reads any map that a review can hold, in time proportional to its size. It never raises."""
    return _read(ReviewEvidence, signed)


def measurement(text: str | None) -> float | None:
    """The number in a measurement's text, or None if it holds no finite one."""
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if math.isfinite(number) else None


P = TypeVar("P", bound=_Part)


def _read(model: type[P], signed: dict[str, Any]) -> P:
    # Only this reader says what is unreadable, so a signed field of that name is itself a fault.
    faults: dict[str, set[int | str]] = {UNREADABLE: set()} if UNREADABLE in signed else {}
    try:
        part = model.model_validate(signed)
        if not faults:
            return part
    except ValidationError as error:
        for fault in error.errors(include_url=False, include_context=False, include_input=False):
            faults.setdefault(str(fault["loc"][0]), set()).update(fault["loc"][1:2])

    kept = {name: value for name, value in signed.items() if name not in faults}
    unreadable: dict[str, Any] = {}
    for name, faulty_keys in faults.items():
        field = model.model_fields[name]
        if name in signed:
            good, bad = _split(field.annotation, signed[name], faulty_keys)
            kept |= {} if good is None else {name: good}
            unreadable |= {name: bad} if good is None or bad else {}
        if field.is_required():
            kept[name] = UNREADABLE
    return model.model_validate(kept | {UNREADABLE: unreadable})


def _split(annotation: Any, value: Any, faulty_keys: set[int | str]) -> tuple[Any, Any]:
    """Divides a faulty field's value into what can be kept, or None, and what cannot."""
    models = _models_in(annotation)
    if not faulty_keys:
        return None, value
    if isinstance(value, dict) and models:
        return _read(max(models, key=lambda model: len(model.model_fields.keys() & value)), value), None
    if isinstance(value, list) and get_origin(annotation) is list and models:
        rows, others, known = [], [], models[0].model_fields.keys()
        for row in value:
            if isinstance(row, dict) and not known.isdisjoint(row):
                rows.append(_read(models[0], row))
            else:
                others.append(row)
        return rows, others
    if isinstance(value, dict) and _is_map(annotation):
        good = {key: item for key, item in value.items() if key not in faulty_keys}
        return good, {key: item for key, item in value.items() if key in faulty_keys}
    return None, value


def _is_map(annotation: Any) -> bool:
    return get_origin(annotation) is dict or any(map(_is_map, get_args(annotation)))


def _models_in(annotation: Any) -> list[type[_Part]]:
    if isinstance(annotation, type) and issubclass(annotation, _Part):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
