"""What the judges said of one paper, each and together."""

import statistics
from collections import Counter
from dataclasses import dataclass

from protocol.evidence import CodeMatch
from verify.paper.scores import DIMENSIONS, Scores, overall


@dataclass(frozen=True)
class JudgeAnswer:
    # What a review calls the judge: its number among the node's judges, from 1.
    judge: str
    # One or the other. A judge that failed has no scores at all, and none is made up for it.
    scores: Scores | None = None
    error: str | None = None
    parts: int = 1
    # Whether the paper's code does what its text says. None if it has no code.
    code_matches: CodeMatch | None = None
    # Why its "yes" could not count, in the validator's own words.
    code_gap: str = ""
    # The rest is never signed: the judge's name in the operator's settings, and what its endpoint said.
    name: str = ""
    code_reason: str = ""
    detail: str = ""
    remedy: str = ""

    @property
    def private_error(self) -> str | None:
        return ". ".join(filter(None, (self.detail, self.remedy))) or self.error


@dataclass(frozen=True)
class PanelResult:
    answers: tuple[JudgeAnswer, ...] = ()
    code_addresses_judge: bool = False

    @property
    def scores(self) -> list[Scores]:
        """The scores of each judge that gave any."""
        return [one.scores for one in self.answers if one.scores]

    @property
    def median(self) -> Scores | None:
        if not (scores := self.scores):
            return None
        return {name: statistics.median(one[name] for one in scores) for name in DIMENSIONS}

    @property
    def agreement_percent(self) -> int | None:
        """The share of all scores that are within a point of their dimension's median."""
        scores, median = self.scores, self.median
        if median is None or len(scores) < 2:
            return None
        close = sum(abs(one[name] - median[name]) <= 1 for one in scores for name in DIMENSIONS)
        return round(100 * close / (len(scores) * len(DIMENSIONS)))

    @property
    def on_code(self) -> Counter[CodeMatch]:
        return Counter(one.code_matches for one in self.answers if one.code_matches)

    @property
    def finds_code_mismatch(self) -> bool:
        return self.on_code["no"] > self.on_code["yes"]

    @property
    def code_summary(self) -> str:
        said = self.on_code
        gap = next((f". {one.code_gap}" for one in self.answers if one.code_gap), "")
        return (
            f"asked whether its code does what its text says, {said['yes']} judge(s) said yes, {said['no']} "
            f"said no and {said['unclear']} could not tell{gap}"
        )

    @property
    def summary(self) -> str:
        text = f"{len(self.scores)} of {len(self.answers)} judges answered"
        means = sorted(map(overall, self.scores))
        if means[1:]:
            text += f", from {means[0]:.1f} to {means[-1]:.1f}; {self.agreement_percent}% of the marks agree"
        if failed := next((one for one in self.answers if one.error), None):
            text += f"; the others are left out (judge {failed.judge}: {failed.error})"
        return text
