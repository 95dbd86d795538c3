"""What one rule found in a paper."""

from dataclasses import dataclass
from typing import Literal

# Only "fail" rejects. "unchecked" is for a check that could not run, and costs nothing.
Outcome = Literal["pass", "note", "fail", "unchecked"]


@dataclass(frozen=True)
class Finding:
    rule: str
    outcome: Outcome
    detail: str
    # Where in the paper, from 1. None is the paper as a whole.
    line: int | None = None


@dataclass(frozen=True)
class Sign:
    """What sets a rule off, and where."""

    detail: str
    line: int | None = None
