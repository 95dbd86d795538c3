"""Builds a paper's evidence. Every node stores every review, so each part of it has a size limit."""

import json
from typing import TypeVar

from protocol.api.checks import ReferenceResult
from protocol.api.sources import SourceEntry
from protocol.evidence import (
    CodeRow,
    Finding,
    JudgeRow,
    MatchedEntry,
    PaperEvidence,
    ProofRow,
    ReferenceEvidence,
    ReferenceRow,
    ResultRow,
    TheoremRow,
)
from verify.paper.check_results import CheckResults
from verify.paper.scores import Scores
from verify.paper.text_analysis import TextAnalysis

Row = TypeVar("Row", ReferenceRow, ProofRow, CodeRow, ResultRow, JudgeRow)

# With the findings, these keep a review small enough that nodes take it free of any allowance.
_MAX_REFERENCES_BYTES = 20_000
_MAX_IDENTIFIERS_BYTES = 4000
_MAX_PROOFS_BYTES = 10_000
_MAX_CODE_BYTES = 4000
_MAX_RESULTS_BYTES = 64_000
_MAX_JUDGES_BYTES = 8000
_MAX_TEXT_CHARS = 300
_MAX_REASON_CHARS = 600
_MAX_LISTED = 10
# The results whose rows are kept first.
_PRIORITY = """
    fabricated failed contradicted miscited proved incomplete reproduced verified
    unstable asserted ran unchecked
""".split()


def paper_evidence(
    analysis: TextAnalysis, checked: CheckResults, findings: list[Finding], scores: Scores | None
) -> PaperEvidence:
    lookups, judged = checked.lookups, checked.judged
    references, references_left_out = _within(reference_rows(lookups.references), _MAX_REFERENCES_BYTES)
    identifiers, identifiers_left_out = _within(reference_rows(lookups.identifiers), _MAX_IDENTIFIERS_BYTES)
    proofs, proofs_left_out = _within(proof_rows(checked), _MAX_PROOFS_BYTES)
    code, code_left_out = _within(code_rows(checked), _MAX_CODE_BYTES)
    results, results_left_out = _within(result_rows(checked), _MAX_RESULTS_BYTES)
    reproduction = checked.reproduction
    judges, judges_left_out = _within(judge_rows(checked), _MAX_JUDGES_BYTES)
    return PaperEvidence(
        findings=findings,
        sections=analysis.sections,
        scores=_hundredths(scores or {}),
        scored_by="judges" if judged.scores else "form",
        depth=round(100 * analysis.depth),
        agreement_percent=judged.agreement_percent,
        references=references,
        references_left_out=references_left_out,
        identifiers=identifiers,
        identifiers_left_out=identifiers_left_out,
        proofs=proofs,
        proofs_left_out=proofs_left_out,
        code=code,
        code_left_out=code_left_out,
        results=results,
        results_left_out=results_left_out,
        numbers=reproduction.counts,
        runtime=reproduction.runtime or None,
        judges=judges,
        judges_left_out=judges_left_out,
    )


def reference_evidence(results: list[ReferenceResult]) -> ReferenceEvidence:
    rows, left_out = _within(reference_rows(results), _MAX_REFERENCES_BYTES)
    return ReferenceEvidence(references=rows, references_left_out=left_out)


def reference_rows(results: list[ReferenceResult]) -> list[ReferenceRow]:
    return [
        ReferenceRow(
            text=result.text[:_MAX_TEXT_CHARS],
            line=result.line,
            verdict=result.verdict,
            cause=result.cause,
            reason=result.reason[:_MAX_REASON_CHARS],
            match=_matched(result.match) if result.match else None,
            retracted=result.retracted,
        )
        for result in results
    ]


def proof_rows(checked: CheckResults) -> list[ProofRow]:
    return [
        ProofRow(
            verdict=proof.verdict,
            reason=proof.reason,
            line=line,
            fault_line=proof.line and line + proof.line,
            theorems=[TheoremRow(**dict(theorem)) for theorem in proof.theorems],
            lean_version=proof.lean_version,
            is_passing_trouble=proof.is_passing_trouble,
        )
        for line, proof in checked.proofs.items()
    ]


def code_rows(checked: CheckResults) -> list[CodeRow]:
    return [
        CodeRow(
            outcome=run.outcome,
            reason=run.reason,
            line=line,
            fault_line=run.line and line + run.line,
            output=run.output,
            is_substantial=run.is_substantial,
        )
        for line, run in checked.runs.items()
    ]


def result_rows(checked: CheckResults) -> list[ResultRow]:
    return [
        ResultRow(
            text=result.text,
            target=result.target,
            line=result.line,
            verdict=result.verdict,
            got=None
            if result.got is None
            else f"{result.got:.{12 if isinstance(result.got, float) else 17}g}",
            reason=result.reason[:_MAX_REASON_CHARS] or None,
        )
        for result in checked.reproduction.results
    ]


def judge_rows(checked: CheckResults) -> list[JudgeRow]:
    return [
        JudgeRow(
            judge=one.judge,
            scores=_hundredths(one.scores),
            parts=one.parts,
            code_matches_text=one.code_matches,
        )
        if one.scores
        else JudgeRow(judge=one.judge, trouble=one.error)
        for one in checked.judged.answers
    ]


def result_of(row: ReferenceRow | ProofRow | CodeRow | ResultRow) -> str:
    return row.outcome if isinstance(row, CodeRow) else row.verdict


def _within(rows: list[Row], max_bytes: int) -> tuple[list[Row], int]:
    """The most important rows that fit, in their order, and how many are left out."""
    # One such row is always kept, as it is what marks the paper's references as unchecked.
    unasked = next(
        (row for row in rows if isinstance(row, ReferenceRow) and row.cause == "could_not_ask"), None
    )

    def rank(place: int) -> tuple[bool, bool, int]:
        row = rows[place]
        if isinstance(row, JudgeRow):
            return True, True, 0
        is_retracted = isinstance(row, ReferenceRow) and row.retracted
        return row is not unasked, not is_retracted, _PRIORITY.index(result_of(row))

    kept, size = [], 0
    for place in sorted(range(len(rows)), key=rank):
        if size + (more := len(json.dumps(rows[place].model_dump()))) <= max_bytes:
            kept.append(place)
            size += more
    return [rows[place] for place in sorted(kept)], len(rows) - len(kept)


def _matched(entry: SourceEntry) -> MatchedEntry:
    return MatchedEntry.model_validate(
        {name: _signable(value) for name, value in entry if name != "abstract" and value is not None}
    )


def _signable(value: object) -> object:
    """Cuts a list short, and makes text of a float or a huge integer, which a record cannot hold."""
    if isinstance(value, list):
        return value[:_MAX_LISTED]
    return (
        str(value) if isinstance(value, float) or (isinstance(value, int) and abs(value) > 2**53) else value
    )


def _hundredths(scores: Scores) -> dict[str, int]:
    return {name: round(100 * score) for name, score in scores.items()}
