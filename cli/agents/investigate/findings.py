"""A finding, the rule that gives its verdict, and what each persona learns from it."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from cli.agents.investigate.analyses import AnalysisTest, AnyTest
from cli.agents.investigate.claim_tests import ClaimTestResult
from cli.agents.investigate.gaps import ClaimEvidence
from cli.agents.investigate.identifiers import not_touched_by
from cli.agents.investigate.memory import BY_A_TEST, MemoryEntry
from cli.agents.investigate.personas import VOTERS
from cli.agents.investigate.voting import CONFIRMING, PersonaVote, consensus_of

ClaimVerdict = Literal["confirmed", "refuted", "untested"]
_VERDICTS: dict[str, ClaimVerdict] = {"holds": "confirmed", "fails": "refuted", "could_not_test": "untested"}


class ClaimFinding(BaseModel):
    id: str
    claim: str
    gap: str = ""
    evidence: ClaimEvidence | None = None
    votes: dict[str, PersonaVote] = {}
    test: AnyTest | None = None
    tested: ClaimTestResult | None = None
    # The voters have not seen the data.
    needs_test: bool = Field(False, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def consensus(self) -> float:
        return consensus_of(list(self.votes.values()), len(VOTERS))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> ClaimVerdict:
        """The test outranks the vote, even one that could not be run."""
        if self.tested:
            return _VERDICTS[self.tested.outcome]
        return (
            "confirmed" if self.consensus >= CONFIRMING and not (self.test or self.needs_test) else "untested"
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def decided_by(self) -> Literal["test", "vote"] | None:
        return None if self.verdict == "untested" else "test" if self.tested else "vote"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def not_covered(self) -> list[str]:
        """A model chose the test, and may have chosen one that is about something else."""
        if not (self.test and self.tested and self.decided_by) or isinstance(self.test, AnalysisTest):
            return []
        return not_touched_by(f"{self.test.model_dump_json()} {self.tested.observed}", self.claim)

    @property
    def grounds(self) -> str:
        """A model is shown these, so they have nothing that an analysis computed."""
        if not self.tested:
            return (
                "by vote alone, and not tested"
                if self.decided_by
                else "not confirmed by vote, and not tested"
            )
        seen = self.tested.observed
        if isinstance(self.test, AnalysisTest):
            seen = f"it asked whether {self.tested.question}"
        return f"{BY_A_TEST if self.decided_by else 'its test could not be run'}: {seen}"

    def lessons(self, author: str) -> Iterator[MemoryEntry]:
        """Its author believed it. Only a test can show a mistake."""
        stances = {author: "confirm"} | {name: one.vote for name, one in self.votes.items()}
        for name, stance in stances.items():
            if (stance, self.verdict) == ("confirm", "confirmed"):
                yield MemoryEntry(
                    persona=name, kind="confirmed", subject=self.claim, detail=f"confirmed {self.grounds}"
                )
            elif (stance, self.verdict, self.decided_by) in (
                ("confirm", "refuted", "test"),
                ("challenge", "confirmed", "test"),
            ):
                taken = "true" if stance == "confirm" else "false"
                detail = f"you took it for {taken}, and it was {self.verdict} {self.grounds}"
                yield MemoryEntry(persona=name, kind="mistake", subject=self.claim, detail=detail)
