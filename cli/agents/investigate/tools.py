"""The tools that a researcher can call, which its prompt names looks. They have the same scope as a test."""

import asyncio
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cli.agents.investigate.claim_tests import Address, RepositoryName, Short
from cli.agents.investigate.scope import ProbeScope
from cli.agents.probes.observation import NotAllowed, ProbeFailed
from cli.agents.runs.node import NodeCaller, promoted_papers, works_in
from cli.agents.schemas import AnswerModel
from cli.client import Refused
from cli.output import encodable

MAX_SEEN_CHARS = 8000
_PAPERS = 5

KINDS = """\
A look has a `kind`:
- read: a file of `repository` from the line `from_line`, or the names in a folder ("." is the top).
- log: the last commits, or those that change `path`.
- search: the lines of its files that have `words`.
- get: the page at `url`.
- papers: a search for `words` in `source`, where "node" is this network's promoted papers."""


class ToolResult(BaseModel):
    label: str
    text: str
    is_refused: bool = False

    @property
    def section(self) -> str:
        return f"=== {self.label} ===\n{self.text}"


class ReadFile(AnswerModel):
    kind: Literal["read"] = "read"
    repository: RepositoryName
    path: Short
    revision: Short | None = None
    from_line: Annotated[int, Field(ge=1, le=10**7)] = 1


class ShowLog(AnswerModel):
    kind: Literal["log"] = "log"
    repository: RepositoryName
    path: Short | None = None


class SearchFiles(AnswerModel):
    kind: Literal["search"] = "search"
    repository: RepositoryName
    words: Short


class GetPage(AnswerModel):
    kind: Literal["get"] = "get"
    url: Address


class SearchPapers(AnswerModel):
    kind: Literal["papers"] = "papers"
    source: Literal["node", "arxiv", "biorxiv", "pubmed"]
    words: Short


ToolCall = Annotated[ReadFile | ShowLog | SearchFiles | GetPage | SearchPapers, Field(discriminator="kind")]


async def call_tool(call: ToolCall, scope: ProbeScope, node: NodeCaller) -> ToolResult:
    given = call.model_dump(exclude_defaults=True, exclude={"kind"})
    label = " ".join([call.kind, *map(str, given.values())])
    try:
        text = await _text(call, scope, node)
    except (ProbeFailed, Refused) as cause:
        return ToolResult(
            label=label, text=f"could not look: {cause}", is_refused=isinstance(cause, NotAllowed)
        )
    rest = f"\n[{len(text) - MAX_SEEN_CHARS:,} more characters]" if len(text) > MAX_SEEN_CHARS else ""
    return ToolResult(label=label, text=encodable(text[:MAX_SEEN_CHARS]) + rest)


async def _text(call: ToolCall, scope: ProbeScope, node: NodeCaller) -> str:
    match call:
        case ReadFile():
            return await asyncio.to_thread(
                scope.repository(call.repository).read, call.path, call.revision, call.from_line
            )
        case ShowLog():
            return await asyncio.to_thread(scope.repository(call.repository).log, call.path)
        case SearchFiles():
            return await asyncio.to_thread(scope.repository(call.repository).search, call.words)
        case GetPage():
            return await scope.web.page(call.url)
        case SearchPapers():
            found = await _papers(call, scope, node)
            return "\n\n".join(found) or "No paper has those words."


async def _papers(call: SearchPapers, scope: ProbeScope, node: NodeCaller) -> list[str]:
    if call.source == "node":
        hits = await promoted_papers(node, call.words, _PAPERS)
        return [f"{one.id}: {one.title}\n{one.snippet}" for one in hits]
    if not scope.may_search_sources:
        raise NotAllowed(
            f"a search could send words from a repository, a host or the data to {call.source}. "
            "--search-sources allows that"
        )
    works = await works_in(node, call.source, call.words, _PAPERS)
    return [f"{one.id}: {one.title}\n{one.abstract or ''}" for one in works]
