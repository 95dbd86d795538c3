"""A review: what one validator found when it checked one subject."""

from typing import Annotated, Any, Literal

from pydantic import Field

from protocol.fields import FIRST_FAULT, Body, Id, Name, Value
from protocol.limits import MAX_REASON_CHARS

Verdict = Literal["accept", "reject", "abstain"]

# The `about` of a review that looked a sealed paper's references up again. It counts towards no status.
REFERENCES = "references"


class Basis(Value):
    """What a subject was judged against. Only reviews on one basis are counted together."""

    charter: Id
    # For an update: its family, and the updates so far promoted in it, in order.
    family: Name | None = None
    updates: Annotated[list[Id], FIRST_FAULT] = []


class Judgement(Value):
    """The part of a review that the checks produce."""

    verdict: Verdict
    # The version of the checks, such as "gate/1".
    rules: Annotated[str, Field(max_length=64)]
    reasons: Annotated[list[Annotated[str, Field(max_length=MAX_REASON_CHARS)]], Field(max_length=64)]
    # A paper's score, in hundredths of a point out of ten.
    score: Annotated[int, Field(ge=0, le=1000)] | None = None
    evidence: dict[str, Any] = {}


class Review(Judgement, Body):
    kind = "review"

    subject: Id
    # The subject's kind, so that the ledger can be checked from reviews alone.
    about: Name
    basis: Basis

    @property
    def leaves_references_unchecked(self) -> bool:
        """Whether its evidence says that the databases could not be asked about some reference."""
        if any(row.get("cause") == "could_not_ask" for row in self._rows("references")):
            return True
        # The rows of a long list are not all there.
        return "references_left_out" in self.evidence and any(
            (row.get("rule"), row.get("outcome")) == ("fabricated-references", "unchecked")
            for row in self._rows("findings")
        )

    def _rows(self, part: str) -> list[dict[str, Any]]:
        rows = self.evidence.get(part)
        return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
