"""Examines a challenge: runs the test that it names. The challenger's own words do not count."""

from collections.abc import Mapping

from node.base.errors import MissingRecord
from node.base.workers import Worker
from node.papers.check_runner import CheckRunner, look_up_references
from node.papers.paper_examiner import PaperExaminer
from node.papers.paper_files import FalseFile
from node.reviews.examiners import OnProgress, body_of
from node.store.indexes.views import Summary
from node.store.ingest import Ingest
from protocol.challenge import Challenge
from protocol.charter import Policy
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Basis, Judgement
from protocol.status import ONCE_PROMOTED, HostTrust
from storage.tiered_reader import TieredReader
from verify.paper import challenges
from verify.paper.challenges import conclude
from verify.paper.check_results import CheckResults


class ChallengeExaminer:
    kind = Challenge.kind
    rules = challenges.RULES_VERSION
    max_concurrent: Mapping[HostTrust, int] = {"trusted": 1, "proven": 1, "unknown": 1}

    def __init__(
        self, ingest: Ingest, tiered_reader: TieredReader, papers: PaperExaminer, check_runner: CheckRunner
    ) -> None:
        self._ingest = ingest
        self._tiered_reader = tiered_reader
        self._papers = papers
        self._check_runner = check_runner

    async def examine(self, subject: Record, basis: Basis, on_progress: OnProgress) -> Judgement:
        challenge, policy = subject.body_as(Challenge), await self._papers.policy_of(basis.charter)
        paper = self._summary(challenge.paper)
        if paper.kind != Paper.kind or paper.status in ("rejected", "withdrawn"):
            return conclude("reject", "only a promoted paper can be challenged")
        if paper.status not in ONCE_PROMOTED:
            return conclude("abstain", "the paper is not promoted, as far as this validator knows")
        worker = self._papers.text_worker_for(subject)
        if challenge.original:
            return await self._examine_copy(paper, self._summary(challenge.original), policy, worker)

        try:
            manuscript = await self._papers.read(
                await body_of(self._tiered_reader, paper.id, Paper), policy, worker
            )
        except FalseFile as error:
            # Validators of a release that knew no files may have promoted it.
            return conclude("accept", f"files: {error}")
        analysis, check_runner = manuscript.analysis, self._check_runner
        if (line := challenges.challenged_line(challenge, analysis)) is None:
            return conclude("reject", f"the paper has no {challenge.ground} at line {challenge.line}")
        if challenge.ground == "reference":
            checked = CheckResults(await look_up_references(check_runner.sources, analysis, on_progress))
        else:
            # Proofs and code bear on the score, so the whole review is needed.
            checked = await check_runner.run_without_judges(
                manuscript, policy, self._papers.code_worker_for(subject), on_progress
            )
        if judgement := challenges.judge_test(challenge, line, checked):
            return judgement
        if challenge.ground != "reference":
            checked = await check_runner.ask_judges(
                manuscript, checked, self._papers.code_worker_for(subject), on_progress
            )
        return challenges.judge_effect(challenge, line, analysis, checked, policy)

    async def _examine_copy(
        self, paper: Summary, original: Summary, policy: Policy, worker: Worker
    ) -> Judgement:
        """A record's time is its author's claim, so only the ledger can say which was first."""
        if paper.height is None or original.status in ("mempool", "verified", "promoted"):
            return conclude("abstain", "the two papers are not both in the ledger yet")
        with self._ingest.views() as views:
            is_earlier = original.status == "canonical" and views.is_sealed_before(original.id, paper.id)
        if not is_earlier:
            return conclude(
                "reject", f"{original.id} is no promoted paper that the ledger sealed before this one"
            )
        overlap = await self._papers.copy_finder.overlap(paper, original, worker)
        finding = f"it and {original.id} overlap by about {overlap}%"
        if overlap is None:
            return conclude("reject", "the two are one author's versions of one paper")
        if overlap < policy.copy_percent:
            return conclude(
                "reject", f"{finding}, and a copy overlaps by {policy.copy_percent}%", overlap_percent=overlap
            )
        return conclude("accept", f"copy: {finding}", overlap_percent=overlap)

    def _summary(self, subject: str) -> Summary:
        with self._ingest.views() as views:
            if summary := views.summaries.get(subject):
                return summary
        raise MissingRecord(f"the paper {subject} is not held")
