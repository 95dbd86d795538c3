"""The rules that note a paper's faults, and what each does to its scores.

Only a fault in the evidence costs verified points. A fault of form only corrects the marks of judges, and
caps come last, so that a swayed judge cannot lift them.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from verify.paper import reported_statistics, text_rules
from verify.paper.paper_text import PaperText
from verify.paper.rule_hits import RuleHit
from verify.paper.scores import DIMENSIONS, Scores, overall

# What a paper scores for passing the gate, and the most that it scores if anything rejects it.
PASSING = 3
FAILING = 2
MAX_COST = 0.5
_MAX_POINTS_OFF = 3


@dataclass(frozen=True)
class Rule:
    # None for a rule that `text_analysis` or `check_results` triggers itself.
    trigger: Callable[[PaperText], RuleHit | None] | None
    # On the judges' marks: the most for some dimensions, and the points taken from every one.
    caps: Mapping[str, int] = field(default_factory=dict)
    points_off: int = 0
    # Taken from the points for what was verified.
    cost: float = 0
    costs_all: bool = False

    def effect(self, *, is_judged: bool) -> str:
        parts = [f"costs up to {self.cost:g} of the verified points"] if self.cost else []
        parts += ["costs all of the verified points"] if self.costs_all else []
        if is_judged:
            parts += [f"every mark -{self.points_off}"] if self.points_off else []
            for cap in dict.fromkeys(self.caps.values()):
                parts.append(
                    f"{', '.join(name for name in self.caps if self.caps[name] == cap)} at most {cap}"
                )
        return "; ".join(parts)


def _each(names: str, value: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), value)


RED_FLAGS = {
    "addresses-judge": Rule(None, points_off=1),
    "unfilled-template": Rule(text_rules.unfilled_template, points_off=1),
    "impossible-value": Rule(reported_statistics.impossible_value, cost=0.2),
    "template-code": Rule(text_rules.template_code, points_off=1),
    "missing-references": Rule(text_rules.missing_references, points_off=1),
}
DETECTORS = {
    "semantic-hollowness": Rule(text_rules.semantic_hollowness),
    "ghost-citations": Rule(text_rules.never_cited, {"references": 3, "citation_quality": 2}),
    "results-without-method": Rule(
        text_rules.results_without_method, {"methodology": 3, "results": 3, "reproducibility": 2}
    ),
    "cargo-cult-structure": Rule(text_rules.cargo_cult_structure),
    "orphaned-equations": Rule(text_rules.orphaned_equations, {"methodology": 5}),
    "circular-reasoning": Rule(text_rules.circular_reasoning, {"conclusion": 2, "discussion": 3}),
    "citation-format-mimicry": Rule(None, {"references": 2, "citation_quality": 1}),
    "buzzword-inflation": Rule(text_rules.buzzword_inflation, {"novelty": 3, "abstract": 4}),
}
RULES = (
    RED_FLAGS
    | DETECTORS
    | {
        "placeholder-references": Rule(
            text_rules.placeholder_references, _each("references citation_quality", 1)
        ),
        "unsupported-claims": Rule(text_rules.unsupported_claims, _each("novelty methodology", 5)),
        "padded-tables": Rule(text_rules.padded_tables, {"results": 4}),
        "inconsistent-p-value": Rule(reported_statistics.inconsistent_p_value, cost=0.2),
        "code-fails": Rule(None, {"reproducibility": 3}, cost=0.2),
        "code-mismatch": Rule(None, _each("methodology results reproducibility", 3), costs_all=True),
        "unproved-claim": Rule(text_rules.claims_verification, {"reproducibility": 4}, cost=0.2),
        "failed-proof": Rule(None, {"reproducibility": 4, "results": 5}, cost=0.2),
    }
)
# Either makes a paper filler, which is rejected.
FILLER = ("semantic-hollowness", "cargo-cult-structure")


def triggered_rules(paper: PaperText) -> dict[str, RuleHit]:
    return {name: hit for name, rule in RULES.items() if rule.trigger and (hit := rule.trigger(paper))}


def cost_of(triggered: Collection[str], earned: float) -> float:
    if any(RULES[name].costs_all for name in triggered):
        return earned
    return min(earned, MAX_COST, sum(RULES[name].cost for name in triggered))


def calibrated(marks: Scores | None, earned: float, triggered: Collection[str]) -> Scores:
    """The scores of a paper that nothing rejects. `marks` are the judges', if any answered."""
    kept = earned - cost_of(triggered, earned)
    if not marks:
        return dict.fromkeys(DIMENSIONS, PASSING + kept)
    rules = [RULES[name] for name in triggered]
    points_off = min(_MAX_POINTS_OFF, sum(rule.points_off for rule in rules))
    # Language models mark too high.
    deflated = {name: 0.82 * marks[name] + 0.5 for name in DIMENSIONS}
    plain = {name: _raised(mark, earned) for name, mark in deflated.items()}
    corrected = {
        name: min([_raised(max(0, mark - points_off), kept), *(rule.caps.get(name, 10) for rule in rules)])
        for name, mark in deflated.items()
    }
    # Notes alone reject no paper, so they apply only as far as the passing score.
    room, fall = max(0, overall(plain) - PASSING), overall(plain) - overall(corrected)
    if fall <= room:
        return corrected
    return {name: plain[name] + (corrected[name] - plain[name]) * room / fall for name in DIMENSIONS}


def _raised(mark: float, points: float) -> float:
    """A high mark gains less, so that it reaches 10 only with all the points that can be earned."""
    return mark + points * min(1, (10 - mark) / (10 - PASSING))
