"""Reviews a paper: finds what it may copy, reads it in a worker process, and looks up what it cites."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from consensus.view import required
from node.copies import Copies
from node.examiners import NotYet, Report, body_of
from node.ingest import Ingest
from node.views import Footing, Summary
from node.workers import Worker
from protocol.charter import Charter, Policy
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import Basis, Judgement
from storage.cascade import Cascade
from verify.paper import checks
from verify.paper.checks import Original, Survey
from verify.paper.citing import LookedUp
from verify.references import checker
from verify.sources.sources import Sources

# How long a paper waits for the verdict on an earlier one that it may copy. Without a bound, validators
# that received the two in different orders would wait for each other.
_MAX_COPY_WAIT_S = 10.0
_PROMOTED = ("promoted", "canonical")


@dataclass(frozen=True)
class Examination:
    judgement: Judgement
    surveyed: Survey
    # In full, where the judgement's evidence may be cut short.
    looked_up: LookedUp


class PaperExaminer:
    kind = Paper.kind
    rules = checks.RULES
    # A review mostly waits for the sources, and one long list of references must not hold up the rest.
    at_once: Mapping[Footing, int] = {"trusted": 4, "proven": 2, "unknown": 1}

    def __init__(self, ingest: Ingest, cascade: Cascade, worker: Worker, sources: Sources) -> None:
        self._ingest = ingest
        self._cascade = cascade
        self._worker = worker
        self._sources = sources
        self.copies = Copies(ingest.writer, cascade, worker, ingest.network)
        self._waiting_since: dict[str, float] = {}

    async def warm_up(self) -> None:
        await self._worker.call(checks.survey, "", Policy(), None)

    async def examine(self, subject: Record, basis: Basis, report: Report) -> Judgement:
        policy = await self.policy_of(basis.charter)
        original = await self._original_of(subject.id, policy)
        surveyed = await self._worker.call(checks.survey, subject.body_as(Paper).content, policy, original)
        if surveyed.has_failed:
            # Nothing could save it, so it costs the sources nothing.
            return checks.judge(surveyed, LookedUp(), policy)
        return (await self.conclude(surveyed, policy, report)).judgement

    async def policy_of(self, charter: str) -> Policy:
        return (await body_of(self._cascade, charter, Charter)).policy

    async def conclude(self, surveyed: Survey, policy: Policy, report: Report) -> Examination:
        results = await checker.check(
            self._sources,
            [*(cited for _, cited in surveyed.citations), *surveyed.mentions],
            lambda done, total: report(f"looking up its references: {done} of {total}"),
        )
        lines = [*(line for line, _ in surveyed.citations), *(mention.line for mention in surveyed.mentions)]
        for result, line in zip(results, lines, strict=True):
            result.line = line
        looked_up = LookedUp(results[: len(surveyed.citations)], results[len(surveyed.citations) :])
        return Examination(checks.judge(surveyed, looked_up, policy), surveyed, looked_up)

    async def _original_of(self, paper: str, policy: Policy) -> Original | None:
        with self._ingest.views() as views:
            summary = required(views.summaries, paper)
        # A validator that is catching up must not take a promoted paper for a copy of its own copy.
        others = [] if summary.status in _PROMOTED else await self.copies.resembling(summary)
        original = closest_promoted(others, policy)
        undecided = [
            other.id
            for other, overlap in others
            if overlap >= policy.copy_percent
            and other.status in ("mempool", "verified")
            and other.position < summary.position
        ]
        if undecided and not original:
            since = self._waiting_since.setdefault(paper, time.monotonic())
            if time.monotonic() - since < _MAX_COPY_WAIT_S:
                raise NotYet(f"it awaits the verdict on {undecided[0]}, which this paper may copy")
        self._waiting_since.pop(paper, None)
        return original


def closest_promoted(others: list[tuple[Summary, int]], policy: Policy) -> Original | None:
    alike = [pair for pair in others if pair[1] >= policy.copy_percent and pair[0].status in _PROMOTED]
    closest = min(alike, key=lambda pair: (-pair[1], pair[0].position), default=None)
    return Original(closest[0].id, closest[1]) if closest else None
