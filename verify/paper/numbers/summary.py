"""Counts the verdicts on a paper's numbers, and words them as findings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from protocol.api.checks import NumberResult
from protocol.evidence import Finding, NumberCounts, Outcome, ResultVerdict
from protocol.markdown.bound_numbers import Target
from protocol.text import counted
from verify.paper.numbers.outcome import Reproduction
from verify.paper.numbers.stated import StatedNumbers

_BEST_FIRST: tuple[ResultVerdict, ...] = ("reproduced", "asserted", "unchecked", "unstable", "contradicted")
_MAX_NAMED = 5


def summarised(
    stated: StatedNumbers, results: list[NumberResult], targets: Sequence[Target | None]
) -> Reproduction:
    """`results` and `targets` have one item for each bound number."""
    # Linking to one value many times earns no more than linking to it once.
    by_value: dict[object, ResultVerdict] = {}
    figures: set[object] = set()
    abstract: dict[object, bool] = {}
    for number, result, target in zip(stated.bound, results, targets, strict=True):
        value = target or number.target
        by_value[value] = max(by_value.get(value, result.verdict), result.verdict, key=_BEST_FIRST.index)
        if number.is_figure:
            figures.add(value)
        if number.is_in_abstract:
            abstract[value] = abstract.get(value, True) and result.verdict == "reproduced"
    verdicts = Counter(by_value.values())
    counts = NumberCounts.model_validate(
        {verdict: verdicts[verdict] for verdict in get_args(ResultVerdict)}
        | {
            "figures": len(figures) + stated.unbound_count,
            "unbound": stated.unbound_count,
            "abstract_figures": len(abstract) + stated.unbound_in_abstract,
            "abstract_reproduced": sum(abstract.values()),
        }
    )
    return Reproduction(results, counts, [*_on_results(results, len(by_value)), *_on_unbound(stated, counts)])


def _on_results(results: list[NumberResult], values: int) -> Iterator[Finding]:
    if not results:
        return
    contradicted = [one for one in results if one.verdict == "contradicted"]
    for place, one in enumerate(contradicted[:_MAX_NAMED], 1):
        detail = f"it says {one.text} for {one.target}, and {one.reason}"
        if place == _MAX_NAMED < len(contradicted):
            detail += f". The run contradicts {len(contradicted) - place:,} more"
        yield Finding(rule="contradicted", outcome="fail", detail=detail, line=one.line)
    verdicts = Counter(one.verdict for one in results)
    detail = "bound numbers: " + ", ".join(f"{verdicts[one]} {one}" for one in _BEST_FIRST if verdicts[one])
    if values < len(results):
        detail += f". They link to {counted(values, 'value')}, and each value counts once"
    worst = max(results, key=lambda one: _BEST_FIRST.index(one.verdict))
    outcome: Outcome = (
        "pass" if worst.verdict == "reproduced" else "unchecked" if worst.verdict == "unchecked" else "note"
    )
    if worst.verdict not in ("reproduced", "contradicted"):
        detail += f"; {worst.text} is {worst.verdict}: {worst.reason}"
    yield Finding(
        rule="numbers", outcome=outcome, detail=detail, line=None if outcome == "pass" else worst.line
    )


def _on_unbound(stated: StatedNumbers, counts: NumberCounts) -> Iterator[Finding]:
    if counts.unbound:
        share = (
            min(99, round(100 * counts.unbound / counts.figures)) if counts.unbound < counts.figures else 100
        )
        detail = (
            f"{counts.unbound:,} of the {counts.figures:,} figures in its abstract, results and tables "
            f"({max(1, share)}%) are not bound to a run, so nobody has checked them: "
            + "; ".join(one.text for one in stated.unbound[:_MAX_NAMED])
            + (f" and {counts.unbound - _MAX_NAMED:,} more" if counts.unbound > _MAX_NAMED else "")
        )
        yield Finding(rule="unbound-figures", outcome="unchecked", detail=detail, line=stated.unbound[0].line)
