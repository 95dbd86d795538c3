"""Examines a paper: finds what it may copy, analyses its text in a worker, and runs the other checks."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping

from cachetools import LRUCache

from consensus.view import required
from node.base.workers import Worker
from node.papers.check_runner import CheckRunner
from node.papers.copy_finder import CopyFinder
from node.papers.paper_files import FalseFile, FileNotHeld, PaperFiles
from node.reviews.examiners import OnProgress, Postponed, Waiting, body_of
from node.store.indexes.views import Summary
from node.store.ingest import Ingest
from protocol.charter import Charter, Policy
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Basis, Judgement
from protocol.status import ONCE_PROMOTED, PROMOTED, UNDECIDED, HostTrust
from storage.tiered_reader import TieredReader
from verify.paper import verdicts
from verify.paper.check_results import CheckResults
from verify.paper.manuscript import Manuscript, analyse_paper
from verify.paper.text_analysis import Original, TextAnalysis

# How long a paper waits for the verdict on an earlier one that it may copy. Without a bound, validators
# that received the two in different orders would wait for each other.
_MAX_COPY_WAIT_S = 10.0
_QUIET_FILE_WAIT_S = 120.0
_MAX_AWAITED_PAPERS = 10_000
# A review mostly waits for the sources, and one long list of references must not hold up the rest.
_MAX_REVIEWS: Mapping[HostTrust, int] = {"trusted": 4, "proven": 2, "unknown": 1}
# Running a paper can take minutes, so as many papers with code are reviewed beside those, and so many more
# wait in line without holding up a paper that has none.
_MAX_IN_LINE = 32
# A text within both is read in a moment, which is not worth the start of another worker.
_MAX_SLIGHT_CHARS = 8 * 1024
_MAX_SLIGHT_LINES = 200


class PaperExaminer:
    kind = Paper.kind
    rules = verdicts.RULES_VERSION

    def __init__(
        self,
        ingest: Ingest,
        tiered_reader: TieredReader,
        paper_files: PaperFiles,
        check_runner: CheckRunner,
        text_workers: Mapping[HostTrust, Worker],
        code_workers: Mapping[HostTrust, Worker],
    ) -> None:
        """Each level of trust has its own workers, so that strangers' papers hold up no known host's."""
        self._paper_files = paper_files
        self._ingest = ingest
        self._tiered_reader = tiered_reader
        self._check_runner = check_runner
        self._text_workers = text_workers
        self._code_workers = code_workers
        self.copy_finder = CopyFinder(ingest.writer, tiered_reader, text_workers["trusted"], ingest.network)
        self._waiting_since: dict[str, float] = {}
        self._lacking_files_since = LRUCache[str, float](_MAX_AWAITED_PAPERS)
        self._turns = {trust: asyncio.Semaphore(most) for trust, most in _MAX_REVIEWS.items()}
        self._with_code = Counter[HostTrust]()
        self._added_turns = 0

    @property
    def max_concurrent(self) -> Mapping[HostTrust, int]:
        in_line = _MAX_IN_LINE + self._added_turns
        return {trust: most + min(self._with_code[trust], in_line) for trust, most in _MAX_REVIEWS.items()}

    def make_room(self, threads: int) -> None:
        """Lets as many papers' code run at once as a cluster has threads. It never takes room away."""
        while self._added_turns < threads - 1:
            self._added_turns += 1
            for turns in self._turns.values():
                turns.release()

    async def warm_up(self) -> None:
        """Starts the text worker and loads its parsers, so that the first review need not."""
        content = "## References\n\nCole, A. (2019). A title."
        await self.read(Paper(title="A title", content=content), Policy())

    async def examine(self, subject: Record, basis: Basis, on_progress: OnProgress) -> Judgement:
        policy, paper = await self.policy_of(basis.charter), subject.body_as(Paper)
        self._await_files(subject.id, paper)
        try:
            # A paper that states its runtime has code. One that does not may have some all the same.
            if not paper.runtime:
                manuscript = await self._read_subject(subject, paper, policy)
                if not _has_code_to_run(manuscript.analysis):
                    return await self._judge(subject, manuscript, policy, on_progress)
                # Those that wait in line hold no files in memory.
                del manuscript
            async with self._turn(subject.id, on_progress):
                manuscript = await self._read_subject(subject, paper, policy)
                return await self._judge(subject, manuscript, policy, on_progress)
        except FalseFile as error:
            return Judgement(verdict="reject", rules=self.rules, reasons=[f"files: {error}"])

    @contextlib.asynccontextmanager
    async def _turn(self, subject: str, on_progress: OnProgress) -> AsyncIterator[None]:
        with self._ingest.views() as views:
            trust = required(views.summaries, subject).host_trust
        self._with_code[trust] += 1
        try:
            on_progress("running other papers' code first")
            async with self._turns[trust]:
                with self._ingest.views() as views:
                    # It may have been blocked or withdrawn while it waited.
                    if not views.is_review_due(subject):
                        raise Postponed("it no longer needs this node's review")
                on_progress("checking it now")
                yield
        finally:
            self._with_code[trust] -= 1

    async def _read_subject(self, subject: Record, paper: Paper, policy: Policy) -> Manuscript:
        worker = self._text_workers["trusted"] if _is_slight(paper) else self.text_worker_for(subject)
        original = await self._original_of(subject.id, policy, worker)
        files = await self._paper_files.read_all(paper.files or [])
        return await read_manuscript(worker, paper, files, policy, original)

    async def _judge(
        self, subject: Record, manuscript: Manuscript, policy: Policy, on_progress: OnProgress
    ) -> Judgement:
        checked = CheckResults()
        if not manuscript.analysis.is_rejected:
            checked = await self._check_runner.run_all(
                manuscript, policy, self.code_worker_for(subject), on_progress
            )
        elif _is_copy_with_numbers(manuscript.analysis):
            checked = await self._check_runner.run_paper(
                manuscript, policy, self.code_worker_for(subject), on_progress
            )
        return verdicts.judge_paper(manuscript.analysis, checked, policy)

    async def read(self, paper: Paper, policy: Policy, worker: Worker | None = None) -> Manuscript:
        """Raises FileNotHeld or FalseFile if it cannot have the paper's files."""
        files = await self._paper_files.read_all(paper.files or [])
        return await read_manuscript(worker or self._text_workers["trusted"], paper, files, policy, None)

    def _await_files(self, subject: str, paper: Paper) -> None:
        """A long wait goes on as an abstention, so that other nodes can name its cause too."""
        for file in paper.files or []:
            if not self._paper_files.has_arrived(file):
                cause = f"the paper's file {file.path} has not arrived"
                since = self._lacking_files_since.setdefault(subject, time.monotonic())
                raise Waiting(cause) if time.monotonic() - since < _QUIET_FILE_WAIT_S else FileNotHeld(cause)

    async def policy_of(self, charter: str) -> Policy:
        return (await body_of(self._tiered_reader, charter, Charter)).policy

    def text_worker_for(self, subject: Record) -> Worker:
        with self._ingest.views() as views:
            return self._text_workers[views.host_trust(subject.host)]

    def code_worker_for(self, subject: Record) -> Worker:
        with self._ingest.views() as views:
            return self._code_workers[views.host_trust(subject.host)]

    async def _original_of(self, paper: str, policy: Policy, worker: Worker) -> Original | None:
        """Finds the promoted paper that this one copies. It postpones the review if that is undecided."""
        with self._ingest.views() as views:
            summary = required(views.summaries, paper)
        # While catching up, a validator may see a copy first. It must not then reject the original.
        was_promoted = summary.status in ONCE_PROMOTED
        others = (
            [] if was_promoted else await self.copy_finder.similar_to(summary, policy.copy_percent, worker)
        )
        original = closest_promoted(others, policy)
        undecided = [
            other.id
            for other, overlap in others
            if overlap >= policy.copy_percent
            and other.status in UNDECIDED
            and other.position < summary.position
        ]
        if undecided and not original:
            since = self._waiting_since.setdefault(paper, time.monotonic())
            if time.monotonic() - since < _MAX_COPY_WAIT_S:
                raise Postponed(f"it awaits the verdict on {undecided[0]}, which this paper may copy")
        self._waiting_since.pop(paper, None)
        return original


async def read_manuscript(
    text_worker: Worker, paper: Paper, files: Mapping[str, bytes], policy: Policy, original: Original | None
) -> Manuscript:
    return Manuscript(paper, files, await text_worker.call(analyse_paper, paper, files, policy, original))


def _is_slight(paper: Paper) -> bool:
    """Its files may be bibliographies, which are read with the text."""
    text = paper.content
    lines = text.count("\n") + text.count("\r")
    return len(text) <= _MAX_SLIGHT_CHARS and lines <= _MAX_SLIGHT_LINES and not paper.files


def _has_code_to_run(analysis: TextAnalysis) -> bool:
    has_code = bool(analysis.numbers.script or analysis.python or analysis.lean)
    return has_code and (not analysis.is_rejected or _is_copy_with_numbers(analysis))


def _is_copy_with_numbers(analysis: TextAnalysis) -> bool:
    """A copy may differ from its original in one number, and readers should learn which of them is right."""
    failed = [one.rule for one in analysis.findings if one.outcome == "fail"]
    return failed == ["copy"] and bool(analysis.numbers.bound)


def closest_promoted(others: list[tuple[Summary, int]], policy: Policy) -> Original | None:
    similar = [pair for pair in others if pair[1] >= policy.copy_percent and pair[0].status in PROMOTED]
    closest = min(similar, key=lambda pair: (-pair[1], pair[0].position), default=None)
    return Original(closest[0].id, closest[1]) if closest else None
