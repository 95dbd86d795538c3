"""What a research run gives."""

from pydantic import BaseModel

from cli.agents.lab.journal import Problem
from cli.agents.research.forms import Critique
from cli.agents.research.literature import Search
from cli.agents.research.reading import Basis


class Paper(BaseModel):
    id: str
    title: str
    authors: list[str]
    year: int | None
    venue: str | None
    doi: str | None
    basis: Basis
    characters_read: int
    is_whole: bool


class Finding(BaseModel):
    id: str
    paper: str
    kind: str
    # The model's words, and the paper's own.
    statement: str
    quotation: str


class Hypothesis(BaseModel):
    id: str
    statement: str
    rationale: str
    findings: list[str]
    papers: list[str]
    # None if it could not be critiqued.
    critique: Critique | None = None
    score: float | None = None


class Plan(BaseModel):
    hypothesis: str
    steps: list[str]
    materials: list[str]
    expected_outcomes: list[str]
    failure_modes: list[str]


class Report(BaseModel):
    goal: str
    date: str
    summary: str
    papers_reviewed: int
    top_hypotheses: list[Hypothesis]
    experiment_plans: list[Plan]
    other_hypotheses: list[Hypothesis]
    findings: list[Finding]
    papers: list[Paper]
    searches: list[Search]
    problems: list[Problem]
