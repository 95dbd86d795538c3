"""The runs of the built-in agents, and how a browser signs in to see them."""

from typing import Annotated, Literal

from pydantic import Field

from protocol.api.common import ClosedMessage, Message, PageQuery

DEFAULT_TOKENS = 500_000
DEFAULT_PAPERS = 10
MAX_PAPERS = 100
MAX_SUBJECT_CHARS = 2000

RunState = Literal["queued", "running", "done", "failed", "overdue", "stopped"]
ReportFormat = Literal["md", "html", "json"]


class RunStatus(Message):
    id: int
    command: str
    subject: str
    state: RunState
    phase: str
    cause: str | None = Field(description="Why it waits, or why it ended without finishing.")
    starts: int
    tokens: int
    began: int
    again: str | None = Field(description="The command that takes it up.")


class RunPhase(Message):
    name: str
    progress: str


class ResearchRun(RunStatus):
    options: list[str] = Field(description="As the command takes them.")
    phases: list[RunPhase] = Field(description="Those that it has reached, in order.")
    summary: str | None = Field(description="Its report's summary. It is null if there is no report.")
    notices: list[str] = Field(default=[], description="What limits an unfinished run on this node.")


class RunBudget(ClosedMessage):
    max_tokens: Annotated[
        int, Field(ge=1, le=10**12, description="What it may spend from now, across restarts of the node.")
    ] = DEFAULT_TOKENS


class ResearchRequest(RunBudget):
    goal: Annotated[str, Field(min_length=1, max_length=MAX_SUBJECT_CHARS)]
    max_papers: Annotated[int, Field(ge=1, le=MAX_PAPERS)] = DEFAULT_PAPERS
    full_text: bool = Field(default=True, description="Fetch open full texts, or read only abstracts.")
    since: str | None = Field(default=None, description="Read only papers from this day on, as 2023-05-17.")


class ResearchQuery(PageQuery):
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,18}$")] = ""
    q: Annotated[str, Field(max_length=500, description="Words that the goal or the report must have.")] = ""


class ReportQuery(ClosedMessage):
    format: ReportFormat = "md"


class SignInCode(ClosedMessage):
    code: Annotated[str, Field(max_length=200)] = ""


class BrowserSession(Message):
    token: str
