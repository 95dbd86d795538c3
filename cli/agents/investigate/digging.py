"""The Scout names a topic's gaps, and a Researcher digs into each, knowing nothing of the others."""

from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field, create_model

from cli.agents.investigate import looks, testing
from cli.agents.investigate.looks import Log, Look, Papers, Read, Seen
from cli.agents.investigate.panel import Panel
from cli.agents.investigate.scope import Scope
from cli.agents.investigate.testing import Test
from cli.agents.lab.conduct import Lab
from cli.agents.lab.quoting import Quotable
from cli.agents.schemas import Form, words_of

MAX_ROUNDS = 4
MAX_LOOKS = 3
MAX_CLAIMS = 8

_SURVEYING = """\
Survey a topic. Give an `overview` of what is known, and its `gaps`: the different questions that matter \
most, and that a look at the repositories, the addresses or the literature could answer."""
_FINDINGS = f"""\
Each of your `findings` has a `claim`, which is one exact sentence; `evidence`, which is copied word for \
word from what you have seen, or null; and a `test`, or null if none can decide it.
{testing.KINDS}"""
_DIGGING = f"""\
Answer one question. Ask for up to {MAX_LOOKS} `looks`, and you will be shown them. Once you have seen \
enough, ask for none, and give your `findings`.
{looks.KINDS}
{_FINDINGS}"""
_CONCLUDING = f"Answer one question from what you have seen.\n{_FINDINGS}"


class Survey(Form):
    overview: Annotated[str, words_of(1000)]
    gaps: list[str]


class Claim(Form):
    claim: Annotated[str, words_of(600)]
    evidence: Annotated[str, words_of(400)] | None = None
    test: Test | None = None


Claims = Annotated[list[Claim], Field(max_length=MAX_CLAIMS)]


class _Conclusion(Form):
    findings: Claims


class _Turn(Form):
    looks: Annotated[list[Look], Field(max_length=MAX_LOOKS)]
    findings: Claims


class Evidence(BaseModel):
    quotation: str
    source: str


class Dug(BaseModel):
    # A claim has evidence only if that was in something that its author was shown.
    claims: list[tuple[Claim, Evidence | None]]
    refused: list[Seen]


class _Sights(BaseModel):
    seen: list[Seen]


async def first_sights(lab: Lab, scope: Scope, topic: str) -> list[Seen]:
    wanted: list[Look] = [Papers(source="node", words=topic[:300])]
    for name in scope.repositories:
        wanted += [
            Read(repository=name, path="."),
            Log(repository=name),
            Read(repository=name, path="README.md"),
        ]
    return await _taken(lab, scope, "sights", wanted)


async def survey(panel: Panel, scope: Scope, topic: str, sights: list[Seen], max_gaps: int) -> Survey:
    gaps = Annotated[list[Annotated[str, words_of(300)]], Field(min_length=1, max_length=max_gaps)]
    form = create_model("Survey", __base__=Survey, gaps=(gaps, ...))
    material = [scope.described, *(one.section for one in sights)]
    return await panel.ask("scout", form, _SURVEYING, f"Topic: {topic}", material)


async def dig(lab: Lab, panel: Panel, scope: Scope, topic: str, gap: str, sights: list[Seen]) -> Dug:
    seen = list(sights)

    async def take_turn(is_last: bool) -> _Turn:
        subject = f"Question: {gap}"
        material = [f"Topic: {topic}", scope.described, *(one.section for one in seen)]
        if is_last:
            found = await panel.ask("researcher", _Conclusion, _CONCLUDING, subject, material, scope.known)
            return _Turn(looks=[], findings=found.findings)
        return await panel.ask("researcher", _Turn, _DIGGING, subject, material, scope.known)

    for number in range(1, MAX_ROUNDS + 1):
        turn = await lab.journal.step(f"turn {number}/{gap}", _Turn, partial(take_turn, number == MAX_ROUNDS))
        if not turn.looks:
            break
        taken = await _taken(lab, scope, f"looks {number}/{gap}", turn.looks)
        lab.tell(f"digging: {'; '.join(one.label for one in taken)}")
        seen += [one for one in taken if one not in seen]
    sources = [(one.label, Quotable(one.text)) for one in seen]

    def evidence_of(claim: Claim) -> Evidence | None:
        found = ((label, source.find(claim.evidence or "")) for label, source in sources)
        return next((Evidence(quotation=words, source=label) for label, words in found if words), None)

    return Dug(
        claims=[(one, evidence_of(one)) for one in turn.findings],
        refused=[one for one in seen if one.is_refused],
    )


async def _taken(lab: Lab, scope: Scope, step: str, wanted: list[Look]) -> list[Seen]:
    async def take() -> _Sights:
        return _Sights(seen=[await looks.take(one, scope, lab.node) for one in wanted])

    return (await lab.journal.step(step, _Sights, take)).seen
