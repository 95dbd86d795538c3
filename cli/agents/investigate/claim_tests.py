"""The tests that a claim can have. Each puts one question to the world, and changes nothing."""

import asyncio
import re
from abc import abstractmethod
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cli.agents.investigate.scope import ProbeScope
from cli.agents.probes.observation import Observation, ProbeFailed, has_words
from cli.agents.runs.node import NodeCaller
from cli.agents.schemas import Among, AnswerModel, text_up_to
from cli.client import Refused
from cli.output import encodable
from protocol.api.checks import CodeRequest, CodeResult, MeasuredNumber, ReferenceResults, ReferencesRequest
from protocol.api.sources import LookupResult, Work

RepositoryName = Annotated[str, Among("repositories")]
Short = Annotated[str, text_up_to(300)]
Address = Annotated[str, text_up_to(2000)]
_Outcome = Literal["holds", "fails", "could_not_test"]

PROBES = """\
A test has a `kind`, and `expect`: true if the claim says that this is so, false if it says that it is not.
- commit: `revision` exists in `repository`; if given, its message has `message_has` and it changes the \
path `changes`.
- file: `path` exists at `revision` (null for the latest); if given, it has the exact text `contains`.
- status: a GET of `url` ends in the HTTP `status`.
- json: the JSON at `url` has the `field`, such as items[0].name; if given, it `equals` that JSON value.
- reference: the work that `reference` cites (authors, year, title) exists as cited.
- identifier: `id` exists in the database `source`; if given, its name or title has `name_has`."""
PACKAGES = "numpy, scipy, pandas, scikit-learn, statsmodels, sympy, networkx and z3"
DECISIVE = "A test must decide the whole claim: true if the test holds, and false if it does not."
KINDS = f"""\
{PROBES}
- code: the Python `code` prints just `prints`. It has {PACKAGES}, and no files, repository or network.
{DECISIVE}"""


class ClaimTestResult(BaseModel):
    outcome: _Outcome
    # Both in the program's words, and not a model's.
    question: str
    observed: str
    # For an analysis: those of its numbers that a validator can reproduce, and the tables that it read.
    numbers: list[MeasuredNumber] = []
    tables: list[str] = []


class _Test(AnswerModel):
    # It comes first in a schema, so that a model which writes in order chooses it first.
    kind: str
    expect: bool = Field(True, description="True if the claim says that this is so, false if that it is not.")

    @property
    @abstractmethod
    def statement(self) -> str: ...

    @abstractmethod
    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation: ...

    @property
    def question(self) -> str:
        return self.statement if self.expect else f"it is not so that {self.statement}"

    async def run(self, scope: ProbeScope, node: NodeCaller) -> ClaimTestResult:
        try:
            seen = await self.observe(scope, node)
        except (ProbeFailed, Refused) as cause:
            return ClaimTestResult(
                outcome="could_not_test", question=self.question, observed=encodable(str(cause))
            )
        outcome: _Outcome = "holds" if seen.is_true == self.expect else "fails"
        if seen.is_moot and outcome == "holds":
            outcome = "could_not_test"
        return ClaimTestResult(outcome=outcome, question=self.question, observed=encodable(seen.seen))


class CommitTest(_Test):
    kind: Literal["commit"]
    repository: RepositoryName
    revision: Short
    message_has: Short | None = None
    changes: Short | None = None

    @property
    def statement(self) -> str:
        message = f", with “{self.message_has}” in its message" if self.message_has else ""
        changes = f", which changes {self.changes}" if self.changes else ""
        return f"{self.repository} has the commit {self.revision}{message}{changes}"

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        look = scope.repository(self.repository).commit
        return await asyncio.to_thread(look, self.revision, self.message_has, self.changes)


class FileTest(_Test):
    kind: Literal["file"]
    repository: RepositoryName
    path: Short
    revision: Short | None = None
    contains: Short | None = None

    @property
    def statement(self) -> str:
        contains = f", with “{self.contains}” in it" if self.contains else ""
        return f"{self.repository} has {self.path} at {self.revision or 'HEAD'}{contains}"

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        return await asyncio.to_thread(
            scope.repository(self.repository).file, self.path, self.revision, self.contains
        )


class StatusTest(_Test):
    kind: Literal["status"]
    url: Address
    status: Annotated[int, Field(ge=200, le=599)]

    @property
    def statement(self) -> str:
        return f"{self.url} answers HTTP {self.status}"

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        return await scope.web.status(self.url, self.status)


class JsonTest(_Test):
    kind: Literal["json"]
    url: Address
    field: Short
    equals: Short | None = None

    @property
    def statement(self) -> str:
        return f"the JSON at {self.url} has {self.field}" + (
            f", equal to {self.equals}" if self.equals else ""
        )

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        return await scope.web.field(self.url, self.field, self.equals)


class ReferenceTest(_Test):
    kind: Literal["reference"]
    reference: Annotated[str, text_up_to(1000)]

    @property
    def statement(self) -> str:
        return f"this work exists as cited: {self.reference}"

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        scope.require_lookups()
        asked = ReferencesRequest(references=[self.reference])
        (result,) = (await node.post(ReferenceResults, "references", "check", body=asked)).results
        if (verdict := result.verdict) == "unchecked":
            raise ProbeFailed(result.reason)
        return Observation(
            verdict == "verified", f"{verdict}: {result.reason}", is_moot=verdict == "miscited"
        )


class IdentifierTest(_Test):
    kind: Literal["identifier"]
    # Each is the one authority for its ids. That CrossRef lacks a DOI, for instance, would show nothing.
    source: Literal["doi", "arxiv", "pubmed", "pubchem", "uniprot", "oeis", "materials_project"]
    id: Short
    name_has: Short | None = None

    @property
    def statement(self) -> str:
        return f"{self.source} has {self.id}" + (
            f", with “{self.name_has}” in its name" if self.name_has else ""
        )

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        scope.require_lookups()
        answer = await node.get_with_token(LookupResult, "sources", self.source, id=self.id)
        if not answer.items:
            seen = f"{self.source} has no {self.id}" + (f": {answer.note}" if answer.note else "")
            return Observation(False, seen, is_moot=bool(self.name_has or answer.note))
        entry = answer.items[0]
        name = (entry.title if isinstance(entry, Work) else getattr(entry, "name", None)) or ""
        if self.name_has and not name:
            raise ProbeFailed(f"{self.source} has {self.id}, and gives no name for it")
        is_true = has_words(name.casefold(), (self.name_has or "").casefold())
        return Observation(is_true, f"{self.source} has {self.id}" + (f": {name}" if name else ""))


class CodeTest(_Test):
    kind: Annotated[Literal["code"], Among("code tests")]
    code: Annotated[str, text_up_to(8000)]
    prints: Annotated[str, text_up_to(200)]

    @property
    def statement(self) -> str:
        return f"its code prints “{self.prints}”"

    async def observe(self, scope: ProbeScope, node: NodeCaller) -> Observation:
        run = await node.post(CodeResult, "code", "check", body=CodeRequest(code=self.code))
        if run.reason.startswith("AssertionError"):
            return Observation(False, f"it ends with {run.reason}", is_moot=True)
        if run.outcome != "ran":
            raise ProbeFailed(f"the code did not run to its end: {run.reason}")
        if not run.is_substantial and self.prints in self.code:
            raise ProbeFailed("the code only prints what it was expected to")
        if not (printed := run.output.strip()):
            raise ProbeFailed("the code prints nothing")
        return Observation(_words(printed) == _words(self.prints), f"it prints “{printed}”")


def _words(output: str) -> list[str]:
    """5050.0 is 5050, True is true, and [1, 2] is [1,2]."""
    words = re.findall(r"\w+(?:\.\w+)*|\S", output)
    return [
        one.lower() if one in ("True", "False") else re.sub(r"^([0-9]+)\.0+$", r"\1", one) for one in words
    ]


SimpleTest = CommitTest | FileTest | StatusTest | JsonTest | ReferenceTest | IdentifierTest | CodeTest
ClaimTest = Annotated[SimpleTest, Field(discriminator="kind")]
