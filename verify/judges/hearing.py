"""What the judges said of one paper, each and together."""

import statistics
from dataclasses import dataclass

from verify.paper.scores import DIMENSIONS, Scores, overall


@dataclass(frozen=True)
class Opinion:
    # As a review calls it: its place among the node's judges, from 1.
    judge: str
    # One or the other. A judge that failed has no scores at all, and none is made up for it.
    scores: Scores | None = None
    trouble: str | None = None
    parts: int = 1
    # As the operator calls it. It is never signed.
    name: str = ""


@dataclass(frozen=True)
class Hearing:
    opinions: tuple[Opinion, ...] = ()

    @property
    def answers(self) -> list[Scores]:
        return [one.scores for one in self.opinions if one.scores]

    @property
    def median(self) -> Scores | None:
        if not (answers := self.answers):
            return None
        return {name: statistics.median(one[name] for one in answers) for name in DIMENSIONS}

    @property
    def agreement_percent(self) -> int | None:
        """Of all the marks, how many are within a point of their dimension's median."""
        answers, median = self.answers, self.median
        if median is None or len(answers) < 2:
            return None
        close = sum(abs(one[name] - median[name]) <= 1 for one in answers for name in DIMENSIONS)
        return round(100 * close / (len(answers) * len(DIMENSIONS)))

    @property
    def summary(self) -> str:
        said, marks = (
            f"{len(self.answers)} of {len(self.opinions)} judges answered",
            sorted(map(overall, self.answers)),
        )
        if marks[1:]:
            said += f", from {marks[0]:.1f} to {marks[-1]:.1f}; {self.agreement_percent}% of the marks agree"
        if failed := next((one for one in self.opinions if one.trouble), None):
            said += f"; the others are left out (judge {failed.judge}: {failed.trouble})"
        return said
