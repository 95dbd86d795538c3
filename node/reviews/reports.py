"""Reports on a paper, an update or a challenge: its status, its reviews, and who is awaited and why."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Literal

from consensus.lifecycle import SubjectStatus, reference_checks, status_of
from consensus.view import Ledger, ReviewSummary, SubjectState, required, voters
from node.reviews.holders import Holders
from node.reviews.reviewer import Reviewer
from node.reviews.subjects import NotIndexed, Subjects
from node.store import own_allowance
from node.store.indexes.views import Summary, Views
from node.store.ingest import Ingest
from protocol.api.papers import ListedFile, PaperReport, WithdrawalReport
from protocol.api.subjects import Awaited, ChallengeReport, ReviewReport, SubjectReport, UpdateReport
from protocol.bounds import format_bounds
from protocol.challenge import Challenge
from protocol.evidence import read_evidence
from protocol.identity import peer_id
from protocol.paper import Paper
from protocol.record import Record
from protocol.review import REFERENCES, Review
from protocol.status import UNDECIDED, Status
from protocol.text import counted
from protocol.update import Update
from protocol.withdrawal import Withdrawal
from storage import schema
from storage.inputs import Inputs
from storage.table import RememberedRows
from storage.tiered_reader import TieredReader

_UNKNOWN_HOST = (
    "; the host is unknown, so this may be past a shared allowance. A validator's vouch would help"
)
_DAMAGED_REVIEW = "this node's copy of the review is damaged"
_OUTCOMES: dict[Status, Literal["upheld", "dismissed"]] = {"promoted": "upheld", "rejected": "dismissed"}


class Reports:
    def __init__(
        self,
        ingest: Ingest,
        tiered_reader: TieredReader,
        subjects: Subjects,
        reviewers: Mapping[str, Reviewer],
        why_not_voting: Callable[[], str | None],
        is_connected: Callable[[str], bool],
        holders: Holders,
    ) -> None:
        """`reviewers` are by the kind of subject, and `is_connected` takes a peer id."""
        self._ingest = ingest
        self._local = ingest.writer.local
        self._tiered_reader = tiered_reader
        self._subjects = subjects
        self._reviewers = reviewers
        self._why_not_voting = why_not_voting
        self._is_connected = is_connected
        self.holders = holders

    async def paper(self, record: Record, inputs: Inputs | None = None) -> PaperReport:
        """`inputs` gets all that could make the report untrue later. Records never change."""
        paper, inputs = record.body_as(Paper), inputs or Inputs(self._local)
        with self._local.read() as txn:
            views = _PaperViews(inputs.noting(txn), self._ingest.network, RememberedRows)
            summary, state = _summary_of(views, record), views.subject_state(record.id)
            current = status_of(views, state)
            awaited = self._awaited(views, record, current, inputs)
            counted_reviews, versions = _in_order(views, current), views.versions(summary)
            withdrawal_id = views.withdrawal_of(record.id) if state.withdrawn else None
            checks = reference_checks(views, state, current.basis)
            warnings = self._warnings(views, record, current.status, inputs)
        # A record may have to come from a tier or a peer, so none is read in the transaction.
        rechecks = {one.validator: one for one in checks if one.about == REFERENCES}.values()
        reviews = [await self.review(one, inputs) for one in counted_reviews]
        return PaperReport.model_validate(
            vars(paper)
            | _subject_fields(record, state, current, reviews, awaited)
            | {
                "files": [ListedFile(**vars(one)) for one in paper.files or []],
                "reproduced": current.reproduced,
                "warnings": warnings,
                "word_count": paper.word_count,
                "host": record.host,
                "score": current.score,
                "versions": [vars(one) for one in versions],
                "withdrawal": await self._withdrawal(withdrawal_id, inputs) if withdrawal_id else None,
                "refuted_by": state.refuted_by,
                "references_unchecked": current.references_unchecked,
                "reference_reviews": [await self.review(one, inputs) for one in rechecks],
            }
        )

    def warnings(self, record: Record, status: Status) -> list[str]:
        """What is amiss with a paper's files here, and what might keep them from the validators."""
        with self._ingest.views() as views:
            return self._warnings(views, record, status, Inputs(self._local))

    async def update(self, record: Record) -> UpdateReport:
        skill = record.body_as(Update).skill
        return UpdateReport(
            **dict(await self.subject(record)),
            name=skill.name,
            family=skill.match.family,
            needs=skill.match.needs,
            when=format_bounds(skill.match.traits),
            unverified={"description": skill.description, "prose": skill.prose},
            operators={operator.name: operator.code for operator in skill.edit.operators.values()},
        )

    async def challenge(self, challenge_id: str) -> ChallengeReport:
        record = await self._subjects.record(challenge_id)
        report = await self.subject(record)
        outcome = _OUTCOMES.get(report.status, "open")
        return ChallengeReport(**dict(report), **dict(record.body_as(Challenge)), outcome=outcome)

    async def subject(self, record: Record) -> SubjectReport:
        """The part of a report that every kind of subject has."""
        with self._ingest.views() as views:
            _summary_of(views, record)
            current = status_of(views, state := views.subject_state(record.id))
            awaited = self._awaited(views, record, current, Inputs(self._local))
            summaries = _in_order(views, current)
        reviews = [await self.review(one) for one in summaries]
        return SubjectReport(**_subject_fields(record, state, current, reviews, awaited))

    async def review(self, summary: ReviewSummary, inputs: Inputs | None = None) -> ReviewReport:
        record = await self._record(summary.review, inputs)
        review = record.body_as(Review) if record else None
        return ReviewReport(
            id=summary.review,
            validator=summary.validator,
            verdict=summary.verdict,
            reasons=review.reasons if review else [_DAMAGED_REVIEW],
            score=None if summary.score is None else summary.score / 100,
            rules=review.rules if review else None,
            evidence=read_evidence(review.evidence if review else {}),
        )

    def awaited_by_ledger(self, views: Views) -> list[Awaited]:
        """The validators that have not precommitted in the latest round of the open height."""
        ledger = views.ledger
        rounds = views.height(ledger.height + 1).rounds
        precommitted = voters(rounds[-1].precommits) if rounds else set()
        validators = views.validator_set(ledger.charter).validators

        def reason(did: str) -> str:
            if ledger.halted:
                return f"the ledger has stopped: {ledger.halted}"
            state = (did == self._ingest.key.did and self._why_not_voting()) or self.connection_to(did)
            return f"height {ledger.height + 1} of the ledger awaits its ballot; {state}"

        silent = [did for did in validators if did not in precommitted] or validators
        return [Awaited(validator=did, reason=reason(did)) for did in silent]

    def connection_to(self, did: str) -> str:
        """Says in words whether this node is connected to a validator."""
        if did == self._ingest.key.did:
            return "it is this node"
        return "it is connected" if self._is_connected(peer_id(did)) else "it is not connected to this node"

    def _warnings(self, views: Views, record: Record, status: Status, inputs: Inputs) -> list[str]:
        if not (paper := record.body_as(Paper)).files:
            return []
        if views.lacks_chunks_of(record.id) and (
            absent := [one.path for one in paper.files if not all(map(views.record_with_chunk, one.chunks))]
        ):
            return [f"this node still lacks {counted(len(absent), 'file')} of it, beginning with {absent[0]}"]
        if record.host != self._ingest.key.did or status not in UNDECIDED:
            return []
        # An allowance refills with time.
        inputs.is_complete = False
        return own_allowance.warnings_for(self._ingest, paper)

    def _awaited(
        self, views: Views, subject: Record, current: SubjectStatus, inputs: Inputs
    ) -> list[Awaited]:
        if current.status not in UNDECIDED:
            return []
        if subject.kind == Update.kind and required(views.pending_updates, subject.id).certificate:
            return self.awaited_by_ledger(views)
        hint = _UNKNOWN_HOST if views.host_trust(subject.host) == "unknown" else ""
        validators = views.validator_set(current.basis.charter).validators
        silent = [did for did in validators if not current.has_verdict_of(did)]
        delays = inputs.ask(self._delays, silent, subject.kind, subject.id, hint)
        return [Awaited(validator=did, reason=reason, passed_over=passed) for did, reason, passed in delays]

    def _delays(
        self, validators: list[str], kind: str, subject: str, hint: str
    ) -> list[tuple[str, str, bool]]:
        """Each validator, why its review is not here, and whether that is for passing the subject over."""
        delays = []
        for did in validators:
            if did == self._ingest.key.did:
                delays.append((did, self._reviewers[kind].progress_on(subject), False))
            elif reason := self.holders.why_passed_over(peer_id(did), subject):
                delays.append((did, reason, True))
            else:
                delays.append((did, f"its review has not arrived; {self.connection_to(did)}{hint}", False))
        return delays

    async def _withdrawal(self, record_id: str, inputs: Inputs) -> WithdrawalReport:
        if record := await self._record(record_id, inputs):
            return WithdrawalReport(id=record_id, time=record.time, reason=record.body_as(Withdrawal).reason)
        return WithdrawalReport(
            id=record_id, time=None, reason="this node's copy of the withdrawal is damaged"
        )

    async def _record(self, record_id: str, inputs: Inputs | None) -> Record | None:
        if (record := await self._tiered_reader.get(record_id, keep=False)) is None and inputs:
            # A tier or a peer may give it the next time.
            inputs.is_complete = False
        return record


class _PaperViews(Views):
    """The views, with no more of the ledger than bears on a paper: which charter is in force.

    The ledger's own row changes with every seal, and would outdate the kept reply of every paper.
    """

    founded = True

    @cached_property
    def ledger(self) -> Ledger:
        return _bare_ledger(schema.INDEXED_CHARTER.get(self._reader) or self.network)


@lru_cache(maxsize=1)
def _bare_ledger(charter: str) -> Ledger:
    return Ledger(charter=charter)


def _summary_of(views: Views, record: Record) -> Summary:
    if (summary := views.summaries.get(record.id)) is None:
        raise NotIndexed(record.id)
    return summary


def _in_order(views: Views, current: SubjectStatus) -> list[ReviewSummary]:
    """The reviews that count, in the order of the validators."""
    validators = views.validator_set(current.basis.charter).validators
    return [current.reviews[did] for did in validators if did in current.reviews]


def _subject_fields(
    record: Record,
    state: SubjectState,
    current: SubjectStatus,
    reviews: list[ReviewReport],
    awaited: list[Awaited],
) -> dict[str, Any]:
    """Those of `SubjectReport`."""
    abstained = {one.validator: one.reasons for one in reviews if one.verdict == "abstain"}
    for one in awaited:
        if one.validator in abstained and not one.passed_over:
            one.reason = f"it abstained: {'; '.join(abstained[one.validator])}"
    return {
        "id": record.id,
        "author": record.signer,
        "time": record.time,
        "status": current.status,
        "height": state.height,
        "basis": current.basis,
        "reviews": reviews,
        "waiting_for": awaited,
    }
