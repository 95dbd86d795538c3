"""The results of a paper's look-ups, proofs, code and judges, and the findings that follow from them."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from protocol.api.checks import CodeResult, ProofResult, ReferenceResult
from protocol.api.sources import Work
from protocol.charter import Policy
from protocol.evidence import Finding, Outcome
from verify.clients.sources.folding import squashed
from verify.judges.answers import PanelResult
from verify.paper import text_rules
from verify.paper.numbers.outcome import Reproduction
from verify.paper.rule_hits import RuleHit
from verify.paper.text_analysis import TextAnalysis

_NAMED_LINES = 10
_DECLARED = re.compile(
    r"\b(?:def|abbrev|theorem|lemma|structure|inductive|class|axiom|opaque) +([^\s:({\[]+)"
)


@dataclass(frozen=True)
class LookupResults:
    references: list[ReferenceResult] = field(default_factory=list)
    identifiers: list[ReferenceResult] = field(default_factory=list)


@dataclass(frozen=True)
class ReferenceCount:
    """Counts of a paper's references. A work counts once, however often it is listed."""

    fabricated: int
    # No database answered about these. They count as checkable, or outages would raise the fabricated share.
    unasked: int
    checkable: int
    # The checkable ones, and also books, reports and others that databases do not list.
    listed: int
    # Without those that are retracted.
    verified: int = 0

    def rejects(self, policy: Policy) -> bool:
        # The check errs now and then, so one accusation in a list of sound references is not enough.
        return 100 * self.fabricated > policy.fabricated_percent * self.checkable or (
            self.fabricated >= 2 and 100 * self.fabricated > policy.fabricated_list_percent * self.listed
        )

    def is_open(self, policy: Policy) -> bool:
        """Whether the references that could not be looked up might still reject the paper."""
        worst = ReferenceCount(self.fabricated + self.unasked, 0, self.checkable, self.listed)
        return worst.rejects(policy) and not self.rejects(policy)


def count_references(references: list[ReferenceResult]) -> ReferenceCount:
    def identity(one: ReferenceResult) -> str:
        if isinstance(one.match, Work) and one.verdict != "fabricated":
            return squashed(one.match.title)
        return squashed(one.text)

    distinct = {identity(one): one for one in references if one.cause != "not_listed"}.values()
    fabricated = sum(one.verdict == "fabricated" for one in distinct)
    unasked = sum(one.cause == "could_not_ask" for one in distinct)
    unlisted = {identity(one) for one in references if one.cause == "not_listed"}
    verified = sum(one.verdict == "verified" and not one.retracted for one in distinct)
    return ReferenceCount(fabricated, unasked, len(distinct), len(distinct) + len(unlisted), verified)


def reference_findings(lookups: LookupResults, policy: Policy) -> Iterator[Finding]:
    if references := lookups.references:
        counted = count_references(references)
        if counted.rejects(policy):
            fabricated = [one for one in references if one.verdict == "fabricated"]
            share = f"{counted.fabricated} of its {counted.checkable} checkable references"
            detail, first = f"{share} are fabricated, {_lines(fabricated)}", fabricated[0].line
            yield Finding(rule="fabricated-references", outcome="fail", detail=detail, line=first)
        else:
            yield _reference_summary("fabricated-references", "references", references)
    if retracted := [one for one in references if one.retracted]:
        yield Finding(
            rule="retracted-references",
            outcome="note",
            detail=f"it cites retracted work, {_lines(retracted)}",
            line=retracted[0].line,
        )
    if lookups.identifiers:
        yield _reference_summary("identifiers", "identifiers in the text", lookups.identifiers)


def _reference_summary(rule: str, what: str, results: list[ReferenceResult]) -> Finding:
    verdicts = Counter(one.verdict for one in results)
    detail = f"{what}: " + ", ".join(f"{number} {verdict}" for verdict, number in verdicts.most_common())
    faulty = [one for one in results if one.verdict in ("miscited", "fabricated")]
    unasked = [one for one in results if one.cause == "could_not_ask"]
    if faulty:
        detail += f"; the faults are {_lines(faulty)}"
    if unasked:
        detail += f"; at line {unasked[0].line}, {unasked[0].reason}"
    outcome: Outcome = "note" if faulty else "unchecked" if unasked or not verdicts["verified"] else "pass"
    return Finding(rule=rule, outcome=outcome, detail=detail, line=faulty[0].line if faulty else None)


def _lines(results: list[ReferenceResult]) -> str:
    lines = list(dict.fromkeys(str(one.line) for one in results))
    more = " and more" if len(lines) > _NAMED_LINES else ""
    return f"on line{'s' if lines[1:] else ''} {', '.join(lines[:_NAMED_LINES])}{more}"


@dataclass(frozen=True)
class CheckResults:
    lookups: LookupResults = field(default_factory=LookupResults)
    # Both are keyed by the line on which the code block opens.
    proofs: dict[int, ProofResult] = field(default_factory=dict)
    runs: dict[int, CodeResult] = field(default_factory=dict)
    judged: PanelResult = field(default_factory=PanelResult)
    reproduction: Reproduction = field(default_factory=Reproduction)


def all_rule_hits(analysis: TextAnalysis, checked: CheckResults) -> dict[str, RuleHit]:
    """The rules that the text triggered, with those that the results add or clear."""
    rule_hits, references = dict(analysis.rule_hits), checked.lookups.references
    counted = count_references(references)
    if counted.fabricated > counted.checkable / 2:
        line = next(one.line for one in references if one.verdict == "fabricated")
        rule_hits["ghost-citations"] = RuleHit("over half of its checkable references are fabricated", line)
    # References that a database has verified are not mimicry, however alike they look.
    is_mostly_real = sum(one.verdict == "verified" for one in references) > len(references) / 2
    if not is_mostly_real and (hit := text_rules.citation_format_mimicry(analysis.citations)):
        rule_hits["citation-format-mimicry"] = hit

    proofs = checked.proofs.items()
    may_be_proved = any(one.is_substantial or one.verdict == "unchecked" for _, one in proofs)
    if may_be_proved or len(proofs) < len(analysis.lean):
        rule_hits.pop("unproved-claim", None)
    if failed := [(line, one) for line, one in proofs if one.verdict == "failed"]:
        line, proof = failed[0]
        rule_hits["failed-proof"] = RuleHit(
            f"Lean refuses {len(failed)} block(s): {proof.reason}", line + (proof.line or 0)
        )

    if broken := [(line, one) for line, one in checked.runs.items() if one.outcome == "failed"]:
        line, run = broken[0]
        rule_hits["code-fails"] = RuleHit(f"its code ends in an error: {run.reason}", line + (run.line or 0))

    if checked.judged.finds_code_mismatch:
        rule_hits["code-mismatch"] = RuleHit(checked.judged.code_summary, min(checked.runs, default=None))
    if checked.judged.code_addresses_judge:
        hit = RuleHit("its code addresses whoever judges it", min(checked.runs, default=None))
        rule_hits.setdefault("addresses-judge", hit)
    return rule_hits


def refutations(analysis: TextAnalysis, checked: CheckResults, policy: Policy) -> Iterator[Finding]:
    """Findings that reject a paper because its own code or proof says that it is wrong."""
    if lines := checked.reproduction.false_assertions:
        detail = "an `assert` in its own code is false in every run. Mend the claim or the code"
        yield Finding(rule="false-assertion", outcome="fail", detail=detail, line=lines[0] or None)
    claim = analysis.rule_hits.get("unproved-claim")
    if claim and policy.reject_refused_claims and (refused := next(_refused(analysis, checked), None)):
        line, proof = refused
        detail = (
            f"line {claim.line} claims formal verification, and Lean refuses a proof. Mend the proof, or "
            f"drop the claim. Lean says: {proof.reason}"
        )
        yield Finding(rule="refused-claim", outcome="fail", detail=detail, line=line + (proof.line or 0))


def _refused(analysis: TextAnalysis, checked: CheckResults) -> Iterator[tuple[int, ProofResult]]:
    """Each block is compiled alone, so one that only lacks another block's definition is not refuted."""
    declared = {one.line: set(_DECLARED.findall(one.text)) for one in analysis.lean}
    anywhere = set[str]().union(*declared.values())
    for line, proof in checked.proofs.items():
        named = set(re.findall(r"[\w'.]*\w|\w+", proof.reason)) - declared.get(line, set())
        lacks = "unknown" in proof.reason.lower() or "function expected" in proof.reason.lower()
        if proof.verdict == "failed" and not proof.is_past_limit and not (lacks and named & anywhere):
            yield line, proof


def summary_findings(checked: CheckResults) -> Iterator[Finding]:
    """One finding each for the proofs, the code and the judges, where there are any."""
    proofs = {line: (one.verdict, one.reason) for line, one in checked.proofs.items()}
    runs = {line: (one.outcome, one.reason) for line, one in checked.runs.items()}
    for rule, what, results in (("proofs", "Lean blocks", proofs), ("code", "code", runs)):
        counts = Counter[str](result for result, _ in results.values())
        detail = f"{what}: " + ", ".join(f"{number} {result}" for result, number in counts.most_common())
        worst = next((one for one in ("failed", "incomplete", "unchecked") if counts[one]), None)
        if worst:
            line, reason = next((line, why) for line, (result, why) in results.items() if result == worst)
            outcome: Outcome = "unchecked" if worst == "unchecked" else "note"
            yield Finding(rule=rule, outcome=outcome, detail=f"{detail}; {reason}", line=line)
        elif results:
            yield Finding(rule=rule, outcome="pass", detail=detail)
    if (judged := checked.judged).answers:
        yield Finding(rule="judges", outcome="pass" if judged.scores else "unchecked", detail=judged.summary)
    # A mismatch costs points, so it is reported with the other rules that do.
    if (said := judged.on_code) and not judged.finds_code_mismatch:
        outcome = "note" if said["no"] else "pass" if said["yes"] else "unchecked"
        yield Finding(rule="code-mismatch", outcome=outcome, detail=judged.code_summary)
