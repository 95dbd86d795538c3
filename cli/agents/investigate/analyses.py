"""A test that computes numbers from the data, and holds them to limits that were set beforehand.

The model gets back nothing that its code printed, computed or raised on the real data.
"""

import asyncio
import builtins
import math
import re
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import BaseModel, Field

from cli.agents.investigate import claim_tests
from cli.agents.investigate.claim_tests import ClaimTestResult, SimpleTest
from cli.agents.investigate.personas import Personas
from cli.agents.investigate.scope import ProbeScope
from cli.agents.model_client import MalformedAnswer, Unanswered
from cli.agents.runs.runner import RunContext
from cli.agents.schemas import Among, AnswerModel, text_up_to
from cli.client import Refused
from protocol.api.checks import CodeResult, MeasuredNumber, Measurement, MeasureRequest
from protocol.api.papers import SentFile

MAX_NUMBERS = 5
MAX_MENDS = 2

_KIND = f"""\
- analysis: the Python `code` computes up to {MAX_NUMBERS} `numbers`, and leaves them by name in a global \
dict `results`. Each has a `name`, a `meaning` in a few words, and the limits that the claim sets for it: it \
must be `above` one and `below` the other, or give null. At least one needs a limit, so compute the \
difference, ratio or p-value that decides the claim. It has no `expect`. The code has \
{claim_tests.PACKAGES}, the tables if there are any, and no repository or network. It must set every random \
seed. You will not be shown the values, so the claim may state only numbers that are limits or in the code.
Only an analysis can decide a claim about data, or go into a paper."""
_MENDING = f"An analysis could not decide its claim. Give the whole `mended` test.\n{_KIND}"
_SAVING = """
with open({output!r}, "w") as file:
    import json

    json.dump({{name: float(results[name]) for name in {names!r}}}, file)
"""
_NUMBER = re.compile(
    r"(?<![\w.])(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]*\.?[0-9]+)(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?"
)
# It names a method, and is no result.
_CONFIDENCE_LEVEL = re.compile(r"\b9[059] ?% (?:ci|confidence|credible|interval)", re.IGNORECASE)

_Limit = Annotated[float, Field(allow_inf_nan=False)] | None


class Quantity(AnswerModel):
    name: Annotated[str, text_up_to(40)]
    meaning: Annotated[str, text_up_to(200)]
    above: _Limit = None
    below: _Limit = None

    @property
    def limits(self) -> str:
        """Such as "above 0 and below 0.05", or nothing."""
        sides = (("above", self.above), ("below", self.below))
        return " and ".join(f"{side} {limit:.15g}" for side, limit in sides if limit is not None)

    def admits(self, value: float) -> bool:
        return (self.above is None or value > self.above) and (self.below is None or value < self.below)

    def target_in(self, finding: str) -> str:
        return f"{finding}.json#/{quote(self.name.replace('~', '~0').replace('/', '~1'), safe='')}"


class AnalysisTest(AnswerModel):
    kind: Annotated[Literal["analysis"], Among("analyses")]
    code: Annotated[str, text_up_to(8000)]
    numbers: Annotated[list[Quantity], Field(min_length=1, max_length=MAX_NUMBERS)]

    @property
    def question(self) -> str:
        limited = [f"{one.name} ({one.meaning}) is {one.limits}" for one in self.numbers if one.limits]
        return ", and ".join(limited) or "its code gives any numbers at all"

    def script_for(self, finding: str) -> str:
        """The same for the test and for the paper."""
        names = [one.name for one in self.numbers]
        return f"{self.code}\n{_SAVING.format(output=f'{finding}.json', names=names)}"


AnyTest = Annotated[SimpleTest | AnalysisTest, Field(discriminator="kind")]


def kinds_in(scope: ProbeScope) -> str:
    return (
        f"{claim_tests.PROBES}\n{_KIND}\n{claim_tests.DECISIVE}" if scope.has_analyses else claim_tests.KINDS
    )


def numbers_in(text: str) -> list[str]:
    return [one for one in _NUMBER.findall(_CONFIDENCE_LEVEL.sub("", text)) if one.count(".") < 2]


class Outcome(BaseModel):
    test: AnalysisTest
    tested: ClaimTestResult
    # What a model may be told, if other code could decide the claim.
    flaw: str = ""


class _Mended(AnswerModel):
    mended: AnalysisTest


class Analyst:
    def __init__(self, ctx: RunContext, personas: Personas, scope: ProbeScope) -> None:
        self._ctx, self._personas, self._scope = ctx, personas, scope
        # The node takes few large requests at once, and runs one script at a time.
        self._turn = asyncio.Lock()

    async def test(self, finding: str, claim: str, test: AnalysisTest) -> Outcome:
        """A test that has decided its claim is never mended, so the model cannot try until one holds."""
        step = self._ctx.journal.step
        outcome = await step(f"analysis 0/{finding}", Outcome, partial(self._run, finding, claim, test))
        for number in range(1, MAX_MENDS + 1):
            if not outcome.flaw:
                break
            self._ctx.tell(f"analysing: {finding} is being mended: {outcome.tested.observed}")
            try:
                test = (
                    await step(f"mend {number}/{finding}", _Mended, partial(self._mend, claim, outcome))
                ).mended
            except (MalformedAnswer, Unanswered):
                break
            outcome = await step(
                f"analysis {number}/{finding}", Outcome, partial(self._run, finding, claim, test)
            )
        return outcome

    async def _mend(self, claim: str, failed: Outcome) -> _Mended:
        material = [
            self._scope.described,
            f"The test: {failed.test.model_dump_json()}",
            f"Why: {failed.flaw}",
        ]
        return await self._personas.ask(
            "developer", _Mended, _MENDING, f"Claim: {claim}", material, self._scope.known
        )

    async def _run(self, finding: str, claim: str, test: AnalysisTest) -> Outcome:
        def undecided(cause: str, flaw: str | None = None) -> Outcome:
            tested = ClaimTestResult(outcome="could_not_test", question=test.question, observed=cause)
            return Outcome(test=test, tested=tested, flaw=cause if flaw is None else flaw)

        if not any(one.limits for one in test.numbers):
            return undecided("it sets no limit on any number, so it could not fail")
        tables = self._scope.data.tables
        try:
            seen = await self._measure(finding, test, {one.path: one.tidy.csv for one in tables})
            if seen.run.outcome != "ran":
                return undecided(_crash(seen.run), await self._showable_crash(finding, test, seen.run))
        except Refused as refusal:
            return undecided(f"the node could not run it: {refusal}", "")
        if tables and not seen.read:
            return undecided("its code never opens the data")
        by_target = {one.target: one for one in seen.numbers}
        measured = [(one, by_target.get(one.target_in(finding))) for one in test.numbers]
        for one, number in measured:
            if one.limits and (flaw := _flaw_in(number, has_data=bool(tables))):
                return undecided(f"{one.name} {flaw}")
        sound = [(one, number) for one, number in measured if number and number.verdict == "reproduced"]
        holds = all(one.admits(number.value) for one, number in sound)
        if holds and (stray := self._unsupported(claim, test, [number for _, number in sound])):
            return undecided(f"it neither uses nor gives {', '.join(stray)}, which the finding states")
        tested = ClaimTestResult(
            outcome="holds" if holds else "fails",
            question=test.question,
            observed=", ".join(f"{one.name} is {number.text}" for one, number in sound),
            numbers=[number for _, number in sound],
            tables=seen.read,
        )
        return Outcome(test=test, tested=tested)

    async def _measure(self, finding: str, test: AnalysisTest, tables: dict[str, str]) -> Measurement:
        asked = MeasureRequest(
            code=test.script_for(finding),
            files=[SentFile(path=path, text=text) for path, text in tables.items()],
            targets=[one.target_in(finding) for one in test.numbers],
        )
        async with self._turn:
            return await self._ctx.node.post(Measurement, "code", "measure", body=asked)

    async def _showable_crash(self, finding: str, test: AnalysisTest, real: CodeResult) -> str:
        """An error can quote any row, so its text comes from a run on rows that are made up."""
        if not (tables := self._scope.data.tables):
            return _crash(real)
        trial = (await self._measure(finding, test, {one.path: one.made_up for one in tables})).run
        if trial.outcome != "ran" and trial.line == real.line:
            return f"{_crash(trial)} (on made-up rows)"
        name = real.reason.partition(":")[0]
        kind = name if hasattr(builtins, name) else "an error, or at a limit of the sandbox"
        return f"{_stop(real)} with {kind}. Its text is withheld, as it may quote the data"

    def _unsupported(self, claim: str, test: AnalysisTest, measured: list[MeasuredNumber]) -> list[str]:
        """The numbers of the claim and of the meanings for which there is only the model's word."""
        counts = " ".join(one.size for one in self._scope.data.tables)
        used = numbers_in(
            " ".join([re.sub("#.*", "", test.code), counts, *(one.limits for one in test.numbers)])
        )
        exact = [float(one.replace(",", "")) for one in used]

        def is_supported(text: str) -> bool:
            stated = Decimal(text.replace(",", ""))
            slack = 0.5 * 10.0 ** int(stated.as_tuple().exponent)
            # A share may be stated as a percentage.
            return any(
                any(math.isclose(stated, one * scale) for one in exact)
                or any(abs(float(stated) - abs(one.value) * scale) <= slack for one in measured)
                for scale in (1, 100)
            )

        stated = numbers_in(" ".join([claim, *(one.meaning for one in test.numbers)]))
        return [one for one in dict.fromkeys(stated) if not is_supported(one)]


def _stop(run: CodeResult) -> str:
    return f"its code stopped at line {run.line}" if run.line else "its code stopped"


def _crash(run: CodeResult) -> str:
    return f"{_stop(run)}: {run.reason}"


def _flaw_in(number: MeasuredNumber | None, *, has_data: bool) -> str | None:
    """In fixed words, as the node's own reason may have the value."""
    if number is None:
        return "is not a finite number"
    if number.verdict == "asserted":
        cause = "the data is" if has_data else "the random seeds are"
        return f"stays the same when {cause} disturbed, so it may be a constant or a copy of one cell"
    return None if number.verdict == "reproduced" else "is not the same in every run. Set every random seed"
