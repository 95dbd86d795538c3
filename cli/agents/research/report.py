"""What a research run gives."""

from typing import Literal

from pydantic import BaseModel

from cli.agents.research.answers import Critique
from cli.agents.research.literature import OUTSIDE, LiteratureSearch
from cli.agents.research.reading import ReadingBasis
from cli.agents.runs.journal import StepProblem


class CitedPaper(BaseModel):
    id: str
    title: str
    authors: list[str]
    year: int | None
    venue: str | None
    doi: str | None
    basis: ReadingBasis
    characters_read: int
    is_whole: bool
    # The paper's own sentences on its methods and data.
    methods: list[str]
    # The name of the user's file, which is never published.
    file: str | None


class QuotedFinding(BaseModel):
    id: str
    paper: str
    kind: str
    # The model's words, and the paper's own.
    statement: str
    quotation: str


class PriorWork(BaseModel):
    id: str
    title: str
    year: int | None
    retracted: bool
    # What the critic was shown of it.
    excerpt: str


class Novelty(BaseModel):
    verdict: Literal["novel", "known", "partly_checked", "unchecked"] = "unchecked"
    # Why it could not be checked in full.
    cause: str | None = None
    searches: list[LiteratureSearch] = []
    prior_work: list[PriorWork] = []
    # The id of the one that the critic finds nearest.
    nearest: str | None = None

    @property
    def nearest_first(self) -> list[PriorWork]:
        return sorted(self.prior_work, key=lambda one: one.id != self.nearest)

    @property
    def has_public_hits(self) -> bool:
        return any(one.found for one in self.searches if one.source in OUTSIDE)

    @property
    def in_words(self) -> str:
        if self.verdict == "unchecked":
            return f"Its novelty could not be checked: {self.cause}."
        if self.verdict == "partly_checked":
            return (
                f"Its novelty could not be checked in full: {self.cause}. The model found it in none of the "
                "other sources' hits."
            )
        if self.verdict == "novel":
            return "It is novel as far as the search shows: the model found it in none of the hits."
        if self.nearest:
            return "It is already known: the model found it in prior work."
        return "The model takes it to be already known, but names no work that states it."


class Hypothesis(BaseModel):
    id: str
    statement: str
    rationale: str
    findings: list[str]
    papers: list[str]
    query: str
    novelty: Novelty = Novelty()
    # None if it could not be critiqued.
    critique: Critique | None = None
    score: float | None = None


class ExperimentPlan(BaseModel):
    hypothesis: str
    steps: list[str]
    materials: list[str]
    expected_outcomes: list[str]
    failure_modes: list[str]


class ResearchReport(BaseModel):
    goal: str
    date: str
    since: str | None
    summary: str
    papers_reviewed: int
    top_hypotheses: list[Hypothesis]
    experiment_plans: list[ExperimentPlan]
    other_hypotheses: list[Hypothesis]
    findings: list[QuotedFinding]
    papers: list[CitedPaper]
    searches: list[LiteratureSearch]
    problems: list[StepProblem]
