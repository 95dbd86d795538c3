"""Runs a review's checks for an agent that asks. Nothing is signed or published."""

import asyncio
from urllib.parse import unquote

from node.access.tokens import Author
from node.base.errors import BadInput, MissingRecord
from node.base.workers import ConcurrencyLimit, Worker
from node.papers.check_runner import CheckRunner
from node.papers.drafts import Draft, decoded_files
from node.papers.paper_examiner import PaperExaminer, closest_promoted, read_manuscript
from node.papers.paper_files import PaperFiles
from node.reviews.examiners import OnProgress
from node.store.indexes.views import text_key
from node.store.ingest import Ingest
from node.store.own_allowance import warnings_for
from protocol.api.checks import (
    CheckReport,
    CodeResult,
    Measurement,
    MeasureRequest,
    ProofResult,
    ReferenceResult,
    ReproductionReport,
)
from protocol.files import checked_path
from protocol.markdown.bound_numbers import Target, read_target
from protocol.paper import Paper
from protocol.review import PaperJudgement
from verify.paper import verdicts
from verify.paper.check_results import CheckResults
from verify.paper.evidence import code_rows, judge_rows, proof_rows
from verify.paper.numbers.measuring import measure
from verify.references import checker
from verify.references.citation import parse_all
from verify.sandbox.analysis import Analysis

MAX_DRY_RUNS = 128
_SCRIPT = "measured.py"


class DryRuns:
    def __init__(
        self,
        ingest: Ingest,
        examiner: PaperExaminer,
        check_runner: CheckRunner,
        paper_files: PaperFiles,
        workers: tuple[Worker, Worker, Worker],
    ) -> None:
        """Its own workers, for text, for code and for strangers' papers, keep it from holding up a review."""
        self._paper_files = paper_files
        self._ingest = ingest
        self._examiner = examiner
        self._check_runner = check_runner
        self._text_worker, self._code_worker, self._strangers_worker = workers
        self._limit = ConcurrencyLimit(MAX_DRY_RUNS, "checks")
        # By whether the caller is trusted.
        self._reproducing = {True: asyncio.Lock(), False: asyncio.Lock()}

    async def paper(
        self, author: Author, draft: Draft, on_progress: OnProgress = lambda _: None, *, offline: bool = False
    ) -> CheckReport:
        """Reviews the paper as if this author published it now, and this node were a validator.

        `offline` asks no database and no judge, so nothing of the paper leaves this machine.
        """
        paper = draft.paper
        with self._limit.slot():
            with self._ingest.views() as views:
                if not views.founded:
                    raise MissingRecord("the charter has not arrived, so there is no policy to check it by")
                charter = views.ledger.charter
                own = views.paper_with(text_key(author.key.did, paper)) or paper.revises
                version = views.summaries.get(own) if own else None
            policy = await self._examiner.policy_of(charter)
            on_progress("reading it")
            others = await self._examiner.copy_finder.similar_to_draft(
                paper.content, version, policy.copy_percent, self._text_worker
            )
            manuscript = await read_manuscript(
                self._text_worker, paper, draft.files, policy, closest_promoted(others, policy)
            )
            given = manuscript, policy, self._worker_for(author), on_progress
            if offline:
                checked = await self._check_runner.run_without_judges(*given, offline=True)
            else:
                checked = await self._check_runner.run_all(*given)
            report = _report_of(verdicts.judge_paper(manuscript.analysis, checked, policy), checked)
            report.warnings = warnings_for(self._ingest, paper)
            if author.trusted:
                _add_what_judges_said(report, checked)
            if draft.lack:
                report.warnings.append(f"it cannot be published: {draft.lack}")
            return report

    async def reproduce(self, author: Author, paper: Paper, on_progress: OnProgress) -> ReproductionReport:
        """Runs a published paper here, as a validator would."""
        with self._limit.slot():
            with self._ingest.views() as views:
                charter = views.charter_in_force()
            policy = await self._examiner.policy_of(charter)
            # One at a time, as each holds a paper's files in memory.
            on_progress("waiting for another paper's run")
            async with self._reproducing[author.trusted]:
                on_progress("reading it")
                files = await self._paper_files.read_all(paper.files or [])
                manuscript = await read_manuscript(self._text_worker, paper, files, policy, None)
                checked = await self._check_runner.run_paper(
                    manuscript, policy, self._worker_for(author), on_progress
                )
            return _reproduction_of(checked)

    def _worker_for(self, author: Author) -> Worker:
        return self._code_worker if author.trusted else self._strangers_worker

    async def proof(self, code: str) -> ProofResult:
        with self._limit.slot():
            return await self._check_runner.check_proof(code.removeprefix("\ufeff"), self._code_worker)

    async def code(self, code: str) -> CodeResult:
        with self._limit.slot():
            return (await self._check_runner.run_code([code.removeprefix("\ufeff")], self._code_worker))[0]

    async def measure(self, sent: MeasureRequest) -> Measurement:
        """Runs a script among its files, as a paper's analysis is run."""
        targets = {written: _target(written) for written in sent.targets}
        outputs = sorted({one.file for one in targets.values()})
        with self._limit.slot():
            with self._ingest.views() as views:
                charter = views.charter_in_force()
            policy = await self._examiner.policy_of(charter)
            files = await asyncio.to_thread(decoded_files, sent.files, _SCRIPT)
            files = {path: one for path, one in files.items() if path not in outputs}
            files[_SCRIPT] = sent.code.encode(errors="replace")
            analysis = Analysis(policy.run_cpu_s, files, script=_SCRIPT, outputs=outputs)
            return await measure(self._check_runner.observer_in(self._code_worker), analysis, targets)

    async def references(self, texts: list[str]) -> list[ReferenceResult]:
        with self._limit.slot():
            return await checker.check(
                self._check_runner.sources, await self._text_worker.call(parse_all, texts)
            )


def _target(written: str) -> Target:
    if not (target := read_target(unquote(written))):
        raise BadInput("a target names a value in a file that the code writes, as `out.json#/mean` does")
    try:
        checked_path(target.file)
    except ValueError as error:
        raise BadInput(f"a target's file: {error}") from None
    return target


def _add_what_judges_said(report: CheckReport, checked: CheckResults) -> None:
    """An endpoint's own words may name the operator's account, so no review or stranger gets them."""
    for row, one in zip(report.judges, checked.judged.answers, strict=True):
        row.trouble = one.private_error
        if one.code_matches != "yes" and one.code_reason:
            report.warnings.append(f"judge {one.name}, on whether its code fits its text: {one.code_reason}")


def _reproduction_of(checked: CheckResults) -> ReproductionReport:
    reproduction = checked.reproduction
    return ReproductionReport(
        results=reproduction.results,
        numbers=reproduction.counts,
        suggestions=reproduction.suggestions,
        code=code_rows(checked),
        runtime=reproduction.runtime,
    )


def _report_of(judgement: PaperJudgement, checked: CheckResults) -> CheckReport:
    evidence = judgement.evidence
    findings = evidence.findings
    return CheckReport(
        **dict(_reproduction_of(checked)),
        verdict=judgement.verdict,
        reasons=judgement.reasons,
        rules=judgement.rules,
        score=None if judgement.score is None else judgement.score / 100,
        scores={name: score / 100 for name, score in evidence.scores.items()},
        scored_by=evidence.scored_by or "form",
        depth=evidence.depth / 100,
        sections=list(evidence.sections),
        findings=findings,
        flags=[one.rule for one in findings if one.outcome in ("note", "fail")],
        references=checked.lookups.references,
        identifiers=checked.lookups.identifiers,
        proofs=proof_rows(checked),
        judges=[
            row.model_copy(update={"judge": one.name})
            for row, one in zip(judge_rows(checked), checked.judged.answers, strict=True)
        ],
    )
