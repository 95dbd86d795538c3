"""What the client may tell the daemon, each as a line of JSON, and how a cluster fails."""

from typing import Annotated, Literal

from pydantic import Field, RootModel

from protocol.api.common import ClosedMessage
from protocol.text import clipped, visible
from verify.sandbox.session import SandboxError

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_WORKERS = 256
_MAX_DETAIL_CHARS = 400

# These are signed in reviews, so they name no address.
NO_CLIENT = "this validator cannot start its cluster's client"
UNREACHABLE = "this validator cannot reach its cluster"
NO_WORKERS = "this validator's cluster has no worker that can run code"
KEPT_LOSING = "this validator's cluster lost each worker that it gave the run to"
RUN_FAILED = "a worker of this validator's cluster met an error of its own"
# The causes that have passed once a worker is ready.
OUTAGES = (NO_CLIENT, UNREACHABLE, NO_WORKERS)


class ClusterError(SandboxError):
    """The cluster gave no result, which says nothing about the code."""

    def __init__(self, cause: str, detail: object = None) -> None:
        super().__init__(cause, shown(str(detail)) if detail else None)


def shown(text: str) -> str:
    """Another machine's words, fit for a log or a terminal."""
    return visible(clipped(text, _MAX_DETAIL_CHARS), " ")


class Dial(ClosedMessage):
    """It needs one more connection to the scheduler, and cannot make one."""

    kind: Literal["dial"]


class Workers(ClosedMessage):
    """Those that are heard from now. It comes every few seconds, so it is also a sign of life."""

    kind: Literal["workers"]
    threads: Annotated[
        dict[Annotated[str, Field(max_length=300)], Annotated[int, Field(ge=1)]],
        Field(max_length=MAX_WORKERS),
    ]


class Answer(ClosedMessage):
    kind: Literal["answer"] = "answer"
    job: int
    # A job that `failed` would fail again. One that was `lost` may succeed on another worker.
    outcome: Literal["done", "failed", "lost"]
    # The result as JSON, or what went wrong.
    text: str


class Ending(ClosedMessage):
    kind: Literal["ending"]
    # Whether it got as far as calling the scheduler.
    had_started: bool
    text: str


class Message(RootModel[Annotated[Dial | Workers | Answer | Ending, Field(discriminator="kind")]]):
    pass
