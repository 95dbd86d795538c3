"""The Scout names a topic's gaps, and a Researcher answers each one without seeing the others."""

from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field, create_model

from cli.agents.investigate import tools
from cli.agents.investigate.analyses import AnyTest, kinds_in
from cli.agents.investigate.personas import Personas
from cli.agents.investigate.scope import ProbeScope
from cli.agents.investigate.tools import ReadFile, SearchPapers, ShowLog, ToolCall, ToolResult
from cli.agents.runs.quoting import Quotable
from cli.agents.runs.runner import RunContext
from cli.agents.schemas import AnswerModel, text_up_to

MAX_ROUNDS = 4
MAX_LOOKS = 3
MAX_CLAIMS = 8

_SURVEYING = """\
Survey a topic. Give an `overview` of what is known, and its `gaps`: the different questions that matter \
most, and that an analysis of the data, or a look at the repositories, the addresses or the literature, \
could answer."""
_FINDINGS = """\
Each of your `findings` has a `claim`, which is one exact sentence; `evidence`, which is copied word for \
word from what you have seen, or null; and a `test`, or null if none can decide it."""
_DIGGING = f"""\
Answer one question. Ask for up to {MAX_LOOKS} `looks`, and you will be shown them. Once you have seen \
enough, ask for none, and give your `findings`.
{tools.KINDS}
{_FINDINGS}"""
_CONCLUDING = f"Answer one question from what you have seen.\n{_FINDINGS}"


class TopicSurvey(AnswerModel):
    overview: Annotated[str, text_up_to(1000)]
    gaps: list[str]


class Claim(AnswerModel):
    claim: Annotated[str, text_up_to(600)]
    evidence: Annotated[str, text_up_to(400)] | None = None
    test: AnyTest | None = None


Claims = Annotated[list[Claim], Field(max_length=MAX_CLAIMS)]


class _Conclusion(AnswerModel):
    findings: Claims


class _Turn(AnswerModel):
    looks: Annotated[list[ToolCall], Field(max_length=MAX_LOOKS)]
    findings: Claims


class ClaimEvidence(BaseModel):
    quotation: str
    source: str


class GapClaims(BaseModel):
    # A claim has evidence only if that was in something that its author was shown.
    claims: list[tuple[Claim, ClaimEvidence | None]]
    refused: list[ToolResult]


class _ToolResults(BaseModel):
    seen: list[ToolResult]


async def initial_results(ctx: RunContext, scope: ProbeScope, topic: str) -> list[ToolResult]:
    wanted: list[ToolCall] = [SearchPapers(source="node", words=topic[:300])]
    for name in scope.repositories:
        wanted += [
            ReadFile(repository=name, path="."),
            ShowLog(repository=name),
            ReadFile(repository=name, path="README.md"),
        ]
    return await _call_tools(ctx, scope, "sights", wanted)


async def survey(
    personas: Personas, scope: ProbeScope, topic: str, initial: list[ToolResult], max_gaps: int
) -> TopicSurvey:
    gaps = Annotated[list[Annotated[str, text_up_to(300)]], Field(min_length=1, max_length=max_gaps)]
    form = create_model("Survey", __base__=TopicSurvey, gaps=(gaps, ...))
    material = [scope.described, *(one.section for one in initial)]
    return await personas.ask("scout", form, _SURVEYING, f"Topic: {topic}", material)


async def answer_gap(
    ctx: RunContext, personas: Personas, scope: ProbeScope, topic: str, gap: str, initial: list[ToolResult]
) -> GapClaims:
    seen, kinds = list(initial), f"\n{kinds_in(scope)}"

    async def take_turn(is_last: bool) -> _Turn:
        subject = f"Question: {gap}"
        material = [f"Topic: {topic}", scope.described, *(one.section for one in seen)]
        if is_last:
            found = await personas.ask(
                "researcher", _Conclusion, _CONCLUDING + kinds, subject, material, scope.known
            )
            return _Turn(looks=[], findings=found.findings)
        return await personas.ask("researcher", _Turn, _DIGGING + kinds, subject, material, scope.known)

    for number in range(1, MAX_ROUNDS + 1):
        turn = await ctx.journal.step(f"turn {number}/{gap}", _Turn, partial(take_turn, number == MAX_ROUNDS))
        if not turn.looks:
            break
        taken = await _call_tools(ctx, scope, f"looks {number}/{gap}", turn.looks)
        ctx.tell(f"digging: {'; '.join(one.label for one in taken)}")
        seen += [one for one in taken if one not in seen]
    sources = [(one.label, Quotable(one.text)) for one in seen]
    sources.append(("the profile of the data", Quotable(scope.data.described)))

    def evidence_of(claim: Claim) -> ClaimEvidence | None:
        found = ((label, source.find(claim.evidence or "")) for label, source in sources)
        return next((ClaimEvidence(quotation=words, source=label) for label, words in found if words), None)

    return GapClaims(
        claims=[(one, evidence_of(one)) for one in turn.findings],
        refused=[one for one in seen if one.is_refused],
    )


async def _call_tools(
    ctx: RunContext, scope: ProbeScope, step: str, wanted: list[ToolCall]
) -> list[ToolResult]:
    async def take() -> _ToolResults:
        return _ToolResults(seen=[await tools.call_tool(one, scope, ctx.node) for one in wanted])

    return (await ctx.journal.step(step, _ToolResults, take)).seen
