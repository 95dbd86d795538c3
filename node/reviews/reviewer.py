"""Takes each subject that awaits this validator's review, has it examined, and signs the review."""

import asyncio
import logging
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import get_args

from consensus.view import required
from node.base.errors import MissingRecord
from node.base.workers import waited_for_workers_s
from node.reviews.examiners import Examiner, Postponed, Waiting
from node.reviews.redaction import public_cause, redact_review
from node.reviews.review_queue import ReviewQueue
from node.store.indexes.views import Views
from node.store.ingest import Ingest
from protocol.paper import Paper
from protocol.rates import Backoff
from protocol.record import Record, parse
from protocol.review import Basis, Judgement, Review
from protocol.status import HostTrust
from storage import schema
from storage.errors import StoreError
from storage.tiered_reader import TieredReader
from verify.sandbox.session import SandboxError

logger = logging.getLogger(__name__)

_POSTPONEMENT_S = 0.2
_WAIT = Backoff(0.25, 4)
_RETRY = Backoff(1, 600)
# Some subjects can never be tested, and each try runs their code. The pause grows to this many times the run.
MAX_PAUSE_TIMES = 2000
# An abstention is signed again when its reason changes. This caps how many are signed for a subject.
_MAX_ABSTENTIONS = 8


@dataclass(frozen=True)
class _Delay:
    cause: str
    length_s: float
    until: float


@dataclass
class _RunningReview:
    trust: HostTrust
    step: str = "checking it now"


def retries_after(work_s: float) -> Backoff:
    """The pauses after an abstention whose checks kept the workers busy for so long."""
    return Backoff(max(_RETRY.first_s, work_s), max(_RETRY.longest_s, MAX_PAUSE_TIMES * work_s))


class Reviewer:
    """There is one for each kind of subject, so that a long run of the gate holds up no paper."""

    def __init__(
        self, examiner: Examiner, ingest: Ingest, tiered_reader: TieredReader, gap_s: float = 0.0
    ) -> None:
        self.kind = examiner.kind
        self._examiner = examiner
        self._ingest = ingest
        self._tiered_reader = tiered_reader
        self._queue = ReviewQueue(
            ingest.network, self.kind, gap_s, ingest.shortlist if self.kind == Paper.kind else None
        )
        self._running: dict[str, _RunningReview] = {}
        self._delays: dict[str, _Delay] = {}
        self._chosen_at = 0.0
        self._look_again = asyncio.Event()

    def progress_on(self, subject: str) -> str:
        """Says why this validator's review is not there yet. Anyone may read the answer."""
        if running := self._running.get(subject):
            return f"this node is {running.step}"
        if subject in self._delays:
            return f"this node will try again: {self._delays[subject].cause}"
        return "it is in this node's queue"

    def retry_now(self, subject: str) -> None:
        """Ends the delay that follows an abstention, because its cause is known to have passed."""
        if self._delays.pop(subject, None):
            self._look_again.set()

    def retry_caused_by(self, causes: tuple[str, ...]) -> None:
        """Likewise for every subject whose delay has one of these causes. The examiner may have more room."""
        self._delays = {one: delay for one, delay in self._delays.items() if not delay.cause.endswith(causes)}
        self._look_again.set()

    async def run(self) -> None:
        reviews: dict[asyncio.Future[None], str] = {}
        try:
            while True:
                seen = self._ingest.writer.length
                while subject := self._choose():
                    reviews[asyncio.create_task(self._review(subject))] = subject
                for review in await self._until_something_changes(seen, set(reviews)):
                    del self._running[reviews.pop(review)]
                    review.result()
        finally:
            for review in reviews:
                review.cancel()
            await asyncio.gather(*reviews, return_exceptions=True)
            self._running.clear()

    async def _until_something_changes(
        self, seen: int, reviews: set[asyncio.Future[None]]
    ) -> set[asyncio.Future[None]]:
        """Waits until a review ends, another is due or a delay runs out. Returns those that ended."""
        now = time.monotonic()
        # A delay that had run out at the last choice only waits for a running review to end.
        wake_times = [
            one
            for one in (*self._queue.resume_times, *(one.until for one in self._delays.values()))
            if one > self._chosen_at
        ]
        new_work = asyncio.ensure_future(self._until_a_review_is_due(seen))
        retry = asyncio.ensure_future(self._until_asked_to_look_again())
        try:
            done, _ = await asyncio.wait(
                [*reviews, new_work, retry],
                timeout=min(wake_times) - now if wake_times else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            new_work.cancel()
            retry.cancel()
        return reviews & done

    async def _until_asked_to_look_again(self) -> None:
        await self._look_again.wait()
        self._look_again.clear()

    async def _until_a_review_is_due(self, seen: int) -> None:
        writer = self._ingest.writer
        while True:
            await writer.grown_past(seen)
            seen = writer.length
            with writer.local.read() as txn:
                if not schema.REVIEWS_DUE.under(self._examiner.kind).is_empty(txn):
                    return

    def _trust_levels_at_capacity(self) -> set[str]:
        counts = Counter(one.trust for one in self._running.values())
        if (max_concurrent := self._examiner.max_concurrent) is None:
            return set(get_args(HostTrust)) if counts else set()
        return {trust for trust, most in max_concurrent.items() if counts[trust] >= most}

    def _choose(self) -> str | None:
        """Picks the next subject and marks it as running. New subjects come before retries."""
        now = self._chosen_at = time.monotonic()
        busy = self._trust_levels_at_capacity()

        def is_new(subject: str) -> bool:
            delay = self._delays.get(subject)
            # A postponed subject keeps its place in the queue.
            is_due = delay is None or (delay.length_s == _POSTPONEMENT_S and delay.until <= now)
            return is_due and subject not in self._running

        with self._ingest.writer.local.read() as txn:
            views = Views(txn, self._ingest.network)
            if (chosen := self._queue.next(txn, is_new, busy)) is None:
                due = [
                    one
                    for one, delay in self._delays.items()
                    if delay.until <= now and one not in self._running
                ]
                for subject in due:
                    if not views.is_review_due(subject):
                        del self._delays[subject]
                    elif required(views.summaries, subject).host_trust not in busy:
                        chosen = subject
                        break
            if chosen:
                self._running[chosen] = _RunningReview(required(views.summaries, chosen).host_trust)
        return chosen

    async def _review(self, subject: str) -> None:
        record = await self._tiered_reader.get(subject)
        if record is None:
            return self._back_off(subject, "its stored copy is damaged, and no other can be found")
        with self._ingest.views() as views:
            basis = views.status_of(subject).basis
        try:
            judgement = await self._examiner.examine(record, basis, partial(self._note_step, subject))
            # Signed here, so that a judgement which no record can hold costs only its own subject a verdict.
            signed = self._sign(judgement, subject, basis)
        except Waiting as cause:
            return self._back_off(subject, str(cause), _WAIT)
        except Postponed as cause:
            return self._delay(subject, str(cause), _POSTPONEMENT_S)
        except StoreError:
            raise
        except Exception as error:
            logger.error(
                "the checks of %s %s could not be run: %s",
                *(self.kind, subject, error),
                exc_info=not isinstance(error, MissingRecord | SandboxError),
            )
            reason = f"the checks could not be run: {public_cause(error)}"
            judgement = Judgement(verdict="abstain", rules=self._examiner.rules, reasons=[reason])
            signed = self._sign(judgement, subject, basis)
        review = signed.body_as(Review)
        if review.verdict == "abstain":
            self._back_off(subject, review.reasons[0], retries_after(waited_for_workers_s()))
            if await self._has_abstained(subject, basis, review.reasons):
                return None
        else:
            self._delays.pop(subject, None)
        await self._ingest.originate(signed)
        # An acceptance lists every check, and ends with the score or the gain.
        reason = review.reasons[-1 if review.verdict == "accept" else 0]
        logger.info("reviewed %s %s: %s (%s)", self.kind, subject, review.verdict, reason)
        return None

    def _sign(self, judgement: Judgement, subject: str, basis: Basis) -> Record:
        review = judgement.as_review(subject, self.kind, basis)
        signed = self._ingest.sign(redact_review(review, home=self._ingest.writer.local.path.parent))
        # Evidence may be any map, and only reading a record holds it to all the limits.
        return parse(signed.raw)

    def _note_step(self, subject: str, step: str) -> None:
        if running := self._running.get(subject):
            running.step = step
        # With that step, the examiner may have room for another subject.
        self._look_again.set()

    def _back_off(self, subject: str, cause: str, backoff: Backoff = _RETRY) -> None:
        last = self._delays.get(subject)
        self._delay(subject, cause, backoff.after(last.length_s if last else 0))

    def _delay(self, subject: str, cause: str, length_s: float) -> None:
        self._delays[subject] = _Delay(cause, length_s, time.monotonic() + length_s)

    async def _has_abstained(self, subject: str, basis: Basis, reasons: list[str]) -> bool:
        """Whether this validator has signed the same abstention before, or too many of any kind."""
        with self._ingest.views() as views:
            reviews = views.subject_state(subject).reviews
        own = [one.review for one in reviews if one.validator == self._ingest.key.did and one.basis == basis]
        earlier = [await self._tiered_reader.get(review) for review in own]
        return len(own) >= _MAX_ABSTENTIONS or any(
            one and one.body_as(Review).reasons == reasons for one in earlier
        )
