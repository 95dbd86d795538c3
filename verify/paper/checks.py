"""The review of a paper. `survey` reads the text alone; `judge` adds what was looked up, and decides."""

import functools
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from protocol.charter import Policy
from protocol.limits import MAX_REASON_CHARS
from protocol.review import Judgement, Verdict
from verify.paper import citing
from verify.paper.budget import OverBudget, cpu_budget
from verify.paper.citing import LookedUp
from verify.paper.document import Document, read, words_of
from verify.paper.evidence import as_evidence
from verify.paper.finding import Finding
from verify.paper.headings import SECTIONS
from verify.references.citation import MAX_REFERENCES, Citation, parse
from verify.references.mentions import MAX_MENTIONS, Mention, mentions_in

RULES = "paper/1"
# A megabyte of real papers takes about a second.
MAX_CPU_S = 20

_PHRASE_WORDS = 3
_MIN_REFERENCES = 3


@dataclass(frozen=True)
class Original:
    """The promoted paper that the subject resembles most."""

    id: str
    overlap_percent: int


@dataclass(frozen=True)
class Subject:
    document: Document
    policy: Policy
    original: Original | None

    @functools.cached_property
    def prose(self) -> str:
        return "\n".join(paragraph.text for paragraph in self.document.paragraphs)

    @functools.cached_property
    def fresh_words(self) -> int:
        """The words of prose, less those that only repeat an earlier phrase."""
        words = words_of(self.prose)
        return len(set(zip(*(words[offset:] for offset in range(_PHRASE_WORDS)), strict=False)))


@dataclass(frozen=True)
class Survey:
    findings: list[Finding]
    score: int | None = None
    sections: dict[str, int] = field(default_factory=dict)
    # What is to be looked up, each with its line.
    citations: list[tuple[int, Citation]] = field(default_factory=list)
    mentions: list[Mention] = field(default_factory=list)
    lean_lines: list[int] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        return any(finding.outcome == "fail" for finding in self.findings)


def stub(subject: Subject) -> Finding:
    words, needed = subject.fresh_words, subject.policy.min_words
    counted = f"{words:,} words of prose, not counting code, references and repetition"
    if words < needed:
        return Finding("stub", "fail", f"it has {counted}, and a paper needs {needed:,}")
    return Finding("stub", "pass", f"it has {counted}")


def copy(subject: Subject) -> Finding:
    original = subject.original
    if original is not None and original.overlap_percent >= subject.policy.copy_percent:
        shared = f"about {original.overlap_percent}% of its wording"
        return Finding("copy", "fail", f"it shares {shared} with the promoted paper {original.id}")
    return Finding("copy", "pass", "it is not a copy of a promoted paper")


def sections(subject: Subject) -> Finding:
    if missing := [name for name in SECTIONS if name not in subject.document.sections]:
        return Finding("sections", "note", f"no section was found for: {', '.join(missing)}")
    return Finding("sections", "pass", f"all {len(SECTIONS)} sections are present")


def references(subject: Subject) -> Finding:
    count = len(subject.document.references)
    if count > MAX_REFERENCES:
        line = subject.document.references[MAX_REFERENCES].line
        return Finding(
            "references", "note", f"of {count:,} references, the first {MAX_REFERENCES:,} are looked up", line
        )
    return Finding(
        "references", "pass" if count >= _MIN_REFERENCES else "note", f"{count} references are listed"
    )


CHECKS: list[Callable[[Subject], Finding]] = [stub, copy, sections, references]

_EQUATION = re.compile(r"\$[^$\n]{1,200}\$|\\begin\{(equation|align)|\\\[|[∑∫≤≥∈∀∃]")
_PROOF = re.compile(r"\b(proof|theorem|lemma)\b", re.IGNORECASE)
_STATISTICS = re.compile(r"\bp ?[<=] ?0?\.\d|confidence interval|standard (deviation|error)|±", re.IGNORECASE)
_NUMBER = re.compile(r"\d(\.\d|%)")
_DOI = re.compile(r"\b10\.\d{4,9}/\S")
_AUTHOR = re.compile(r"\w\w, [A-Z]\.|\b[A-Z]\. [A-Z]\w|\bet al\b")


def depth(subject: Subject) -> float:
    """From 0 to 10, by the marks of substance that the text shows, whether or not they are right."""
    document, cited = subject.document, "\n".join(one.text for one in subject.document.references)
    points = 2 * len(document.sections) / len(SECTIONS)
    points += 1.5 * bool(document.code_blocks)
    points += 1.5 * sum(bool(mark.search(subject.prose)) for mark in (_EQUATION, _PROOF, _STATISTICS))
    points += min(1, len(_NUMBER.findall(subject.prose)) / 5) + min(1, len(document.references) / 8)
    points += 0.5 * sum(bool(mark.search(cited)) for mark in (_DOI, _AUTHOR))
    return min(10.0, points)


def survey(content: str, policy: Policy, original: Original | None) -> Survey:
    try:
        with cpu_budget(MAX_CPU_S):
            return _survey(Subject(read(content), policy, original))
    except OverBudget:
        return Survey([Finding("time", "fail", f"checking it takes more than {MAX_CPU_S} s of CPU")])


def _survey(subject: Subject) -> Survey:
    document = subject.document
    texts = [(one.line, one.text) for one in document.paragraphs]
    texts += [(one.line, one.text) for one in document.references]
    return Survey(
        [check(subject) for check in CHECKS],
        round(100 * depth(subject)),
        document.sections,
        [(one.line, parse(one.text)) for one in document.references[:MAX_REFERENCES]],
        mentions_in(texts)[:MAX_MENTIONS],
        [code.line for code in document.code_blocks if code.language in ("lean", "lean4")],
    )


def judge(surveyed: Survey, looked_up: LookedUp, policy: Policy) -> Judgement:
    findings = [*surveyed.findings, *citing.findings(looked_up, policy)]
    verdict: Verdict = "accept"
    reasons = [one.detail for one in findings]
    if failed := [finding for finding in findings if finding.outcome == "fail"]:
        verdict, reasons = "reject", [f"{one.rule}: {one.detail}" for one in failed]
    elif policy.require_references and citing.count(looked_up.references).is_open(policy):
        # The same words each time, as an abstention is signed once for each reason.
        verdict, reasons = (
            "abstain",
            ["the charter requires the reference check, and too few references could be looked up"],
        )
    evidence: dict[str, Any] = {"findings": [asdict(one) for one in findings], "sections": surveyed.sections}
    for name, results in (("references", looked_up.references), ("identifiers", looked_up.identifiers)):
        evidence[name], left_out = as_evidence(results, 24 * 1024 if name == "references" else 6 * 1024)
        evidence |= {f"{name}_left_out": left_out} if left_out else {}
    return Judgement(
        verdict=verdict,
        rules=RULES,
        reasons=[reason[:MAX_REASON_CHARS] for reason in reasons],
        score=surveyed.score,
        evidence=evidence,
    )
