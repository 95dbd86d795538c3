"""What checking one Lean block found."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from protocol.text import visible

Verdict = Literal["proved", "failed", "incomplete", "unchecked"]

MAX_REASON_BYTES = 400
MAX_NAME_BYTES = 100
MAX_STATEMENT_BYTES = 600
MAX_AXIOMS = 6
MAX_THEOREMS = 20
# For all the theorems of one proof, as JSON.
MAX_THEOREMS_BYTES = 3000


def clipped(text: str, max_bytes: int) -> str:
    """One printable line, which ends in an ellipsis if some of it is left out."""
    line = visible(" ".join(text.split())[: max_bytes + 1], "?")
    encoded = line.encode()
    return line if len(encoded) <= max_bytes else encoded[: max_bytes - 3].decode(errors="ignore") + "…"


class Theorem(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(max_length=MAX_NAME_BYTES)
    statement: str = Field(max_length=MAX_STATEMENT_BYTES)
    axioms: list[Annotated[str, Field(max_length=MAX_NAME_BYTES)]] = Field(max_length=MAX_AXIOMS)


class Proof(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    verdict: Verdict
    reason: str = Field(max_length=MAX_REASON_BYTES)
    # Counted from 1 within the block.
    line: int | None = None
    theorems: list[Theorem] = Field(default=[], max_length=MAX_THEOREMS)
    lean_version: str | None = Field(default=None, max_length=MAX_NAME_BYTES)
    # For `unchecked`: whether another try might give a verdict.
    is_passing_trouble: bool = False
