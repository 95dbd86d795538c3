"""Runs the checks that need more than a paper's text: look-ups, Lean, Python and the judges."""

from collections.abc import Mapping
from dataclasses import replace

from node.base.home import Home, write_file
from node.base.settings import Settings
from node.base.workers import Worker
from node.cluster import jobs
from node.cluster.cluster import Lane
from node.reviews.examiners import OnProgress
from protocol.api.checks import CodeResult, ProofResult, ReferenceResult
from protocol.charter import Policy
from verify.clients.models.budget import DailyBudget
from verify.clients.sources.sources import Sources
from verify.judges.briefing import Code, briefing_of, code_of
from verify.judges.panel import Panel
from verify.lean.checker import check_proof
from verify.paper import verdicts
from verify.paper.check_results import CheckResults, LookupResults
from verify.paper.execution import run_blocks
from verify.paper.manuscript import Manuscript
from verify.paper.numbers.observing import observe
from verify.paper.numbers.paper_run import Observe, PaperRun
from verify.paper.text_analysis import TextAnalysis
from verify.references import checker
from verify.references.citation import Citation
from verify.references.mentions import Mention
from verify.sandbox.analysis_session import MAX_SLOWDOWN

MAX_LEAN_BLOCKS = 8
# No paper takes more, each within its own limit. A worker that needs longer than that is lost.
_MAX_RUNS = 20


async def look_up_references(
    sources: Sources | None, analysis: TextAnalysis, on_progress: OnProgress
) -> LookupResults:
    """Looks up a paper's references and identifiers. With no sources, each is reported as unchecked."""
    items: list[Citation | Mention] = [*(cited for _, cited in analysis.citations), *analysis.mentions]
    if sources:
        results = await checker.check(
            sources, items, lambda done, total: on_progress(f"looking up its references: {done} of {total}")
        )
    else:
        reason = "it was not looked up, because the check is offline"
        results = [
            ReferenceResult(text=one.text, verdict="unchecked", cause="could_not_ask", reason=reason)
            for one in items
        ]
    lines = [*(line for line, _ in analysis.citations), *(mention.line for mention in analysis.mentions)]
    for result, line in zip(results, lines, strict=True):
        result.line = line
    return LookupResults(results[: len(analysis.citations)], results[len(analysis.citations) :])


class CheckRunner:
    """Callers bring the worker that runs code, so that an unknown host's code holds up no trusted one's."""

    def __init__(
        self, home: Home, settings: Settings, sources: Sources, lanes: Mapping[Worker, Lane]
    ) -> None:
        """A worker that has a lane of a cluster leaves papers' code to it. Those of dry runs have none."""
        self._settings = settings
        self._lanes = lanes
        self.sources = sources
        saved = home.spending.read_text(encoding="utf-8", errors="replace") if home.spending.exists() else ""
        self.panel = Panel(settings.judges, DailyBudget(saved, lambda text: write_file(home.spending, text)))

    async def run_all(
        self, manuscript: Manuscript, policy: Policy, worker: Worker, on_progress: OnProgress
    ) -> CheckResults:
        checked = await self.run_without_judges(manuscript, policy, worker, on_progress)
        # Judges cost money, so they are not asked about a paper that has failed or will get an abstention.
        failed = verdicts.assess(manuscript.analysis, checked, policy).failed
        must_abstain = any(verdicts.unmet_requirements(checked, policy.model_copy(update={"min_judges": 0})))
        if must_abstain or any(one.rule != "score" for one in failed):
            return checked
        return await self.ask_judges(manuscript, checked, worker, on_progress)

    async def run_without_judges(
        self,
        manuscript: Manuscript,
        policy: Policy,
        worker: Worker,
        on_progress: OnProgress,
        *,
        offline: bool = False,
    ) -> CheckResults:
        lookups = await look_up_references(
            None if offline else self.sources, manuscript.analysis, on_progress
        )
        proofs = await self._check_proofs(manuscript.analysis, worker, on_progress)
        ran = await self.run_paper(manuscript, policy, worker, on_progress)
        return replace(ran, lookups=lookups, proofs=proofs)

    async def _check_proofs(
        self, analysis: TextAnalysis, worker: Worker, on_progress: OnProgress
    ) -> dict[int, ProofResult]:
        proofs = {}
        for number, code_block in enumerate(analysis.lean[:MAX_LEAN_BLOCKS], 1):
            on_progress(f"compiling its Lean: block {number} of {len(analysis.lean)}")
            proofs[code_block.line] = await self.check_proof(code_block.text, worker)
        over_limit = ProofResult(
            verdict="unchecked", reason=f"only a paper's first {MAX_LEAN_BLOCKS} Lean blocks are compiled"
        )
        return proofs | {code_block.line: over_limit for code_block in analysis.lean[MAX_LEAN_BLOCKS:]}

    async def check_proof(self, code: str, worker: Worker) -> ProofResult:
        return await worker.call(check_proof, code, self._settings.lean, self._settings.sandbox.backend)

    async def run_paper(
        self, manuscript: Manuscript, policy: Policy, worker: Worker, on_progress: OnProgress
    ) -> CheckResults:
        """Each run is a call of its own, so that papers take turns in the worker."""
        paper_run = PaperRun(manuscript, policy.run_cpu_s)
        if (lane := self._lanes.get(worker)) and paper_run.has_code:
            timeout_s = _MAX_RUNS * (MAX_SLOWDOWN * policy.run_cpu_s + 60)
            runs, reproduction = await lane.call(
                jobs.run_paper, manuscript, policy.run_cpu_s, timeout_s=timeout_s, on_progress=on_progress
            )
        else:
            runs, reproduction = await paper_run.run(self.observer_in(worker), on_progress)
        return CheckResults(runs=runs, reproduction=reproduction)

    def observer_in(self, worker: Worker) -> Observe:
        return lambda *arguments: worker.call(observe, *arguments, self._settings.sandbox.backend)

    async def run_code(self, codes: list[str], worker: Worker) -> list[CodeResult]:
        return await worker.call(run_blocks, codes, self._settings.sandbox.backend)

    async def ask_judges(
        self, manuscript: Manuscript, checked: CheckResults, worker: Worker, on_progress: OnProgress
    ) -> CheckResults:
        if not self.panel.judges:
            return checked
        on_progress("asking its judges")
        ran = checked.reproduction
        code = await worker.call(code_of, manuscript, ran.opened) if checked.runs else Code()
        judged = await self.panel.ask_judges(
            manuscript.paper.content,
            briefing_of(ran.results, checked.runs.values(), code),
            lambda done, total: on_progress(f"asking its judges: {done} of {total}"),
        )
        return replace(checked, judged=judged)
