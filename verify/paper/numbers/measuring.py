"""Runs a script whose numbers nobody has stated yet, and rules on them as if a paper had printed them."""

from collections.abc import Mapping
from dataclasses import replace

from protocol.api.checks import MeasuredNumber, Measurement
from protocol.markdown.bound_numbers import Target
from verify.paper.numbers.observing import Observation, Trial
from verify.paper.numbers.paper_run import Observe
from verify.paper.numbers.printed import Number, read_printed
from verify.paper.numbers.reproducing import Claim, Reproducer
from verify.sandbox.analysis import Analysis

_MAX_PLAIN = 10**15


async def measure(observe: Observe, analysis: Analysis, targets: Mapping[str, Target]) -> Measurement:
    """Raises SandboxError. `targets` go by how they were written."""

    async def run(trial: Trial, _: str = "") -> Observation | None:
        return await observe(analysis, list(targets.values()), trial)

    first = await run(Trial())
    assert first is not None
    data = analysis.files.keys() - {analysis.script}
    texts = {target: _as_text(value) for target, value in first.values.items() if not first.trouble}
    claims = {target: Claim(one, target) for target, text in texts.items() if (one := read_printed(text))}
    # A number that moves only with the seeds says nothing about the data.
    first = replace(first, sets_seeds=first.sets_seeds and not data)
    rulings = await Reproducer(run, first, first.runtime, is_script=True).rule_on(list(claims.values()))
    numbers = [
        MeasuredNumber(
            target=written,
            text=texts[target],
            value=float(first.values[target]),
            verdict=rulings[claims[target]].verdict,
            reason=rulings[claims[target]].reason,
        )
        for written, target in targets.items()
        if target in claims
    ]
    return Measurement(run=first.steps[0], read=sorted(first.read & data), numbers=numbers)


def _as_text(value: Number) -> str:
    """A count or a large number whole, and any other to four digits."""
    if (value.denominator == 1 or abs(value) >= 1000) and abs(value) < _MAX_PLAIN:
        return str(round(value))
    return f"{float(value):#.4g}".removesuffix(".")
