"""The points that a paper earns by what was verified.

With nothing reproduced, a paper earns 1.5 at most. One whose abstract's figures are all reproduced earns more
than 3, and notes cost 0.5 at most, so it is a point ahead unless judges find its code false to its text.
"""

from dataclasses import dataclass, replace

from protocol.evidence import NumberCounts
from verify.paper.check_results import CheckResults, count_references

_PER_REFERENCE = 0.05
_REFERENCES = 0.5
_THEOREM = 0.8
_ASSERTED = 0.2
_ABSTRACT_SHARE = 3
_WHOLE_SHARE = 1.5
_PER_NUMBER = 0.05
_NUMBERS = 1
HOW_POINTS_ARE_EARNED = {
    "the abstract's figures are reproduced": f"{_ABSTRACT_SHARE} times the square of their share",
    "all of its figures are reproduced": f"{_WHOLE_SHARE} times their share",
    "each reproduced number": f"{_PER_NUMBER}, up to {_NUMBERS}",
    "figures are asserted": f"{_ASSERTED} times their share",
    "Lean proves a theorem that is not trivial": f"{_THEOREM}",
    "each reference that a database has, less each fabricated one": f"{_PER_REFERENCE}, up to {_REFERENCES}",
}


@dataclass(frozen=True)
class Verified:
    numbers: NumberCounts
    has_theorem: bool
    references: int

    @property
    def points(self) -> dict[str, float]:
        """By what they are for, in words that a finding can show."""
        numbers = self.numbers
        earned = {
            "reproduced numbers": _reproduced(numbers),
            "asserted numbers": _ASSERTED * _share(numbers.asserted, numbers),
            "a theorem that Lean proves": _THEOREM * self.has_theorem,
            "references that exist, whatever they say": min(_REFERENCES, _PER_REFERENCE * self.references),
        }
        return {what: round(points, 2) for what, points in earned.items() if round(points, 2) > 0}


def verified(checked: CheckResults) -> Verified:
    references = count_references(checked.lookups.references)
    return Verified(
        checked.reproduction.counts,
        any(one.verdict == "proved" and one.is_substantial for one in checked.proofs.values()),
        references.verified - references.fabricated,
    )


def at_best(checked: CheckResults) -> Verified:
    """What would be verified if all that could not be checked here had passed."""
    found = verified(checked)
    numbers = found.numbers
    hoped = {
        "reproduced": numbers.reproduced + numbers.unchecked,
        "unchecked": 0,
        "abstract_reproduced": numbers.abstract_figures if numbers.unchecked else numbers.abstract_reproduced,
    }
    return replace(
        found,
        numbers=numbers.model_copy(update=hoped),
        has_theorem=found.has_theorem or any(one.verdict == "unchecked" for one in checked.proofs.values()),
        references=found.references + count_references(checked.lookups.references).unasked,
    )


def _share(count: int, numbers: NumberCounts) -> float:
    bound = (
        numbers.reproduced + numbers.asserted + numbers.unstable + numbers.contradicted + numbers.unchecked
    )
    return count / max(1, bound + numbers.unbound)


def _reproduced(numbers: NumberCounts) -> float:
    whole = _share(numbers.reproduced, numbers)
    stated = numbers.abstract_figures
    abstract = min(1, numbers.abstract_reproduced / stated) if stated else whole
    # Squared, so that one easy figure among several earns little.
    return (
        _ABSTRACT_SHARE * abstract**2 + _WHOLE_SHARE * whole + min(_NUMBERS, _PER_NUMBER * numbers.reproduced)
    )
