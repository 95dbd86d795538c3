"""Decides what a paper's code is, has it run, and gives the results for its code and its numbers."""

import hashlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from protocol.api.checks import CodeResult, NumberResult
from protocol.files import resolved
from protocol.limits import MAX_BOUND_NUMBERS
from protocol.markdown.bound_numbers import Target, read_target
from verify.paper.manuscript import Manuscript
from verify.paper.numbers.observing import Observation, Trial
from verify.paper.numbers.outcome import Reproduction
from verify.paper.numbers.printed import Number, read_printed
from verify.paper.numbers.reproducing import Claim, Reproducer, Ruling
from verify.paper.numbers.stated import BoundNumber
from verify.paper.numbers.summary import summarised
from verify.sandbox.analysis import Analysis
from verify.sandbox.session import NoSandbox, SandboxError

logger = logging.getLogger(__name__)

# `observing.observe`, in some worker and sandbox.
Observe = Callable[[Analysis, Sequence[Target], Trial], Awaitable[Observation | None]]

_ONLY_PYTHON = "validators run only Python"


class PaperRun:
    def __init__(self, manuscript: Manuscript, cpu_s: int) -> None:
        paper, files, text = manuscript.paper, manuscript.files, manuscript.analysis
        self._paper, self._text, stated = paper, text, text.numbers
        self._script = resolved(paper.folder, stated.script) if stated.script else None
        # Beside a script, the code blocks are listings.
        self._lines = [stated.script_line] if stated.script else [block.line for block in text.python]
        self._claims = [
            self._claim_of(one)
            if place < MAX_BOUND_NUMBERS
            else f"only the first {MAX_BOUND_NUMBERS} are checked"
            for place, one in enumerate(stated.bound)
        ]
        self._testable = list(dict.fromkeys(one for one in self._claims if isinstance(one, Claim)))
        outputs = sorted({claim.target.file for claim in self._testable})
        self._analysis = Analysis(
            cpu_s=cpu_s,
            files={path: content for path, content in files.items() if path not in outputs},
            folder=paper.folder,
            script=self._script,
            blocks=[] if stated.script else [block.text for block in text.python],
            outputs=outputs,
        )

    def _claim_of(self, number: BoundNumber) -> Claim | str:
        """Returns why the number cannot be checked, if it cannot."""
        target, printed = read_target(number.target), read_printed(number.text)
        if not (target and (file := resolved(self._paper.folder, target.file))):
            return "its file is outside the paper's root"
        if not printed:
            return "its text is not one number. Make a link of each number, and of nothing else"
        return Claim(printed, replace(target, file=file))

    async def run(
        self, observe: Observe, on_progress: Callable[[str], None]
    ) -> tuple[dict[int, CodeResult], Reproduction]:
        """Also returns how each piece of code ran, by the line on which the paper has it."""
        targets = list(dict.fromkeys(claim.target for claim in self._testable))
        text_id = hashlib.sha256(self._paper.content.encode(errors="replace")).hexdigest()

        async def run(trial: Trial, purpose: str) -> Observation | None:
            on_progress(f"running its code: {purpose}")
            trial = replace(trial, text_id=text_id)
            try:
                return await observe(self._analysis, targets, trial)
            except SandboxError as error:
                if error.is_lasting:
                    raise
                # One passing fault of this machine should not waste the runs that were made.
                return await observe(self._analysis, targets, trial)

        first, rulings, false = Observation([]), dict[Claim, Ruling](), list[int]()
        machine_fault = None
        if not (obstacle := self._obstacle()):
            try:
                first = await run(Trial(unbound=self._text.numbers.unbound), "run 1") or first
                reproducer = Reproducer(run, first, self._paper.runtime or {}, is_script=bool(self._script))
                false = await reproducer.false_assertions()
                rulings = await reproducer.rule_on(self._testable)
            except SandboxError as error:
                logger.warning("a paper's code could not be run: %s", error)
                obstacle = error.cause
                machine_fault = None if isinstance(error, NoSandbox) else error.cause
        results = [
            self._result(number, rulings.get(claim, obstacle or "") if isinstance(claim, Claim) else claim)
            for number, claim in zip(self._text.numbers.bound, self._claims, strict=True)
        ]
        steps = first.steps or [CodeResult(outcome="unchecked", reason=obstacle or "")] * len(self._lines)
        runs = dict(zip(self._lines, steps, strict=True))
        if not self._script:
            runs |= {
                one.line: CodeResult(outcome="unchecked", reason=_ONLY_PYTHON)
                for one in self._text.other_code
            }
        values = [claim.target if isinstance(claim, Claim) else None for claim in self._claims]
        return dict(sorted(runs.items())), replace(
            summarised(self._text.numbers, results, values),
            suggestions=first.suggestions,
            runtime=first.runtime,
            false_assertions=[self._lines[place] for place in false],
            opened=first.read if first.steps else None,
            machine_fault=machine_fault,
        )

    @property
    def has_code(self) -> bool:
        """Whether `run` needs a sandbox."""
        return self._obstacle() is None

    def _obstacle(self) -> str | None:
        if not (script := self._text.numbers.script):
            if self._lines:
                return None
            return _ONLY_PYTHON if self._text.other_code else "the paper has no `run` and no Python block"
        if not script.lower().endswith((".py", ".ipynb")):
            return f"{_ONLY_PYTHON}, so `run` must name a .py or an .ipynb file"
        return None if self._script in self._analysis.files else "the script that `run` names was not sent"

    def _result(self, number: BoundNumber, ruling: Ruling | str) -> NumberResult:
        if isinstance(ruling, str):
            ruling = Ruling("unchecked", ruling)
        elif ruling.verdict == "contradicted" and self._text.other_code and not self._script:
            reason = f"{ruling.reason}, but the paper has other code too, and {_ONLY_PYTHON}"
            ruling = replace(ruling, verdict="unchecked", reason=reason) if ruling.got is None else ruling
        return NumberResult(
            text=number.text,
            target=number.target,
            line=number.line,
            verdict=ruling.verdict,
            got=None if ruling.got is None else _plain(ruling.got),
            reason=ruling.reason,
        )


def _plain(number: Number) -> int | float:
    return int(number) if number.denominator == 1 and abs(number) < 2**53 else float(number)
