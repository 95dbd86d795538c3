"""What running a paper showed about its numbers."""

from dataclasses import dataclass, field

from protocol.api.checks import NumberResult, SuggestedBinding
from protocol.evidence import Finding, NumberCounts


@dataclass(frozen=True)
class Reproduction:
    results: list[NumberResult] = field(default_factory=list)
    counts: NumberCounts = field(default_factory=NumberCounts)
    # `contradicted` fails here. The others say what was reproduced, what is not bound, and what is missing.
    findings: list[Finding] = field(default_factory=list)
    suggestions: list[SuggestedBinding] = field(default_factory=list)
    runtime: dict[str, str] = field(default_factory=dict)
    # The lines of the code whose own assertion is false in every run, under its author's versions.
    false_assertions: list[int] = field(default_factory=list)
    # The paper's files that its code opened. None if it was not run.
    opened: frozenset[str] | None = None
    # What went wrong with this machine's sandbox, if it has one and that failed. A later try may succeed.
    machine_fault: str | None = None
