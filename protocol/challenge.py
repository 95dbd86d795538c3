"""A challenge to a promoted paper, on a ground that validators can test."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from protocol.fields import Body, Id
from protocol.limits import MAX_REASON_CHARS, MAX_RECORD_BYTES

Ground = Literal["reference", "proof", "code", "copy"]


class Challenge(Body):
    """Validators review it like any subject, and to accept it is to uphold it."""

    kind = "challenge"

    paper: Id
    ground: Ground
    # Of the reference or the block, from 1.
    line: Annotated[int, Field(ge=1, le=MAX_RECORD_BYTES)] | None = None
    # The earlier paper that it copies.
    original: Id | None = None
    # For readers. No validator heeds it.
    note: Annotated[str, Field(max_length=MAX_REASON_CHARS)] = ""

    @model_validator(mode="after")
    def _can_be_tested(self) -> Self:
        if (self.original is not None, self.line is None) != (self.ground == "copy",) * 2:
            raise ValueError("a copy is challenged with its original, and anything else with its line")
        return self
