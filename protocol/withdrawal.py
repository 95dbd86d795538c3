"""An author's withdrawal of a paper."""

from typing import Annotated

from pydantic import Field

from protocol.fields import Body, Id
from protocol.limits import MAX_REASON_CHARS


class Withdrawal(Body):
    """It counts only if the paper's signer signed it, and cannot be undone."""

    kind = "withdrawal"

    paper: Id
    reason: Annotated[str, Field(max_length=MAX_REASON_CHARS)] = ""
