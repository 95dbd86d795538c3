"""What the model is asked for. The bounds keep a small model from running on until it is cut off."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from pydantic.json_schema import SkipJsonSchema

from cli.agents.schemas import Among, AnswerModel, text_up_to

HYPOTHESES = 6
EXPERIMENTS = 3
MAX_FINDINGS = 5
MAX_METHODS = 3
NO_WORK = "none"


def _has_words(query: str) -> str:
    if not any(map(str.isalnum, query)):
        raise ValueError("a query needs words")
    return query


OneLine = Annotated[str, text_up_to(300)]
Paragraph = Annotated[str, text_up_to(400)]
Mark = Annotated[int, Field(ge=1, le=10)]
Lines = Annotated[list[OneLine], Field(min_length=1, max_length=6)]


class Queries(AnswerModel):
    queries: Annotated[
        list[Annotated[str, text_up_to(100), AfterValidator(_has_words)]], Field(min_length=1, max_length=3)
    ]


class Extract(AnswerModel):
    quotation: Paragraph
    kind: Literal["result", "method", "limitation", "open_question"]
    statement: OneLine


class Extracts(AnswerModel):
    findings: Annotated[list[Extract], Field(max_length=MAX_FINDINGS)]
    methods: Annotated[list[Paragraph], Field(max_length=MAX_METHODS)] = []


class Idea(AnswerModel):
    findings: Annotated[list[Annotated[str, Among("findings")]], Field(min_length=1, max_length=6)]
    statement: OneLine
    rationale: Paragraph
    query: Annotated[str, text_up_to(100)] = ""


class Ideas(AnswerModel):
    hypotheses: Annotated[list[Idea], Field(min_length=HYPOTHESES, max_length=HYPOTHESES)]


class Critique(AnswerModel):
    remarks: Paragraph
    nearest: Annotated[str, Among("works")] = NO_WORK
    # None if the model did not say.
    is_known: bool | SkipJsonSchema[None] = None
    novelty: Mark
    testability: Mark
    feasibility: Mark
    risk: Mark


class Design(AnswerModel):
    steps: Annotated[list[OneLine], Field(min_length=1, max_length=10)]
    materials: Lines
    expected_outcomes: Lines
    failure_modes: Lines
