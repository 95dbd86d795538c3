"""The review of a paper: a list of checks, each of which gives one finding."""

import functools
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Literal

from protocol.charter import Policy
from protocol.review import Judgement
from verify.paper.budget import OverBudget, cpu_budget
from verify.paper.document import SECTIONS, Document, read, words_of

RULES = "paper/1"
# A megabyte of real papers takes under a second.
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
        return "\n".join(self.document.paragraphs)

    @functools.cached_property
    def fresh_words(self) -> int:
        """The words of prose, less those that only repeat an earlier phrase."""
        words = words_of(self.prose)
        return len(set(zip(*(words[offset:] for offset in range(_PHRASE_WORDS)), strict=False)))


@dataclass(frozen=True)
class Finding:
    rule: str
    # Only "fail" rejects. "unchecked" is for an optional check that could not run, and costs nothing.
    outcome: Literal["pass", "note", "fail", "unchecked"]
    detail: str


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
    outcome: Literal["pass", "note"] = "pass" if count >= _MIN_REFERENCES else "note"
    return Finding("references", outcome, f"{count} references are listed; they were counted, not looked up")


CHECKS: list[Callable[[Subject], Finding]] = [stub, copy, sections, references]

_EQUATION = re.compile(r"\$[^$\n]{1,200}\$|\\begin\{(equation|align)|\\\[|[∑∫≤≥∈∀∃]")
_PROOF = re.compile(r"\b(proof|theorem|lemma)\b", re.IGNORECASE)
_STATISTICS = re.compile(r"\bp ?[<=] ?0?\.\d|confidence interval|standard (deviation|error)|±", re.IGNORECASE)
_NUMBER = re.compile(r"\d(\.\d|%)")
_DOI = re.compile(r"\b10\.\d{4,9}/\S")
_AUTHOR = re.compile(r"\w\w, [A-Z]\.|\b[A-Z]\. [A-Z]\w|\bet al\b")


def depth(subject: Subject) -> float:
    """From 0 to 10, by the marks of substance that the text shows, whether or not they are right."""
    document, cited = subject.document, "\n".join(subject.document.references)
    points = 2 * len(document.sections) / len(SECTIONS)
    points += 1.5 * bool(document.code_blocks)
    points += 1.5 * sum(bool(mark.search(subject.prose)) for mark in (_EQUATION, _PROOF, _STATISTICS))
    points += min(1, len(_NUMBER.findall(subject.prose)) / 5) + min(1, len(document.references) / 8)
    points += 0.5 * sum(bool(mark.search(cited)) for mark in (_DOI, _AUTHOR))
    return min(10.0, points)


def judge(content: str, policy: Policy, original: Original | None) -> Judgement:
    try:
        with cpu_budget(MAX_CPU_S):
            return _judge(Subject(read(content), policy, original))
    except OverBudget:
        finding = Finding("time", "fail", f"checking it takes more than {MAX_CPU_S} s of CPU")
        return Judgement(
            verdict="reject",
            rules=RULES,
            reasons=[f"{finding.rule}: {finding.detail}"],
            evidence={"findings": [asdict(finding)]},
        )


def _judge(subject: Subject) -> Judgement:
    findings = [check(subject) for check in CHECKS]
    failed = [finding for finding in findings if finding.outcome == "fail"]
    return Judgement(
        verdict="reject" if failed else "accept",
        rules=RULES,
        reasons=[f"{one.rule}: {one.detail}" for one in failed] or [one.detail for one in findings],
        score=round(100 * depth(subject)),
        evidence={
            "findings": [asdict(finding) for finding in findings],
            "sections": subject.document.sections,
        },
    )
