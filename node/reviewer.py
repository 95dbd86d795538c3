"""Works through the subjects on which this validator owes a verdict, and signs what it finds."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass

from node.examiners import Examiner, Lacking, NotYet
from node.ingest import Ingest
from node.turns import Turns
from node.views import Views
from protocol.limits import MAX_REASON_CHARS
from protocol.review import Basis, Judgement, Review
from storage.cascade import Cascade
from storage.errors import StoreError

logger = logging.getLogger(__name__)

_SOON_S = 0.2
_FIRST_RETRY_S = 1.0
_LAST_RETRY_S = 600.0
# A trouble whose wording keeps changing must not fill the network's disks.
_MAX_ABSTENTIONS = 8


@dataclass(frozen=True)
class _Delay:
    cause: str
    length_s: float
    until: float


class Reviewer:
    """One for each kind of subject, so that a long gate run holds up no paper."""

    def __init__(self, examiner: Examiner, ingest: Ingest, cascade: Cascade, gap_s: float = 0.0) -> None:
        self.kind = examiner.kind
        self._examiner = examiner
        self._ingest = ingest
        self._cascade = cascade
        self._turns = Turns(ingest.network, self.kind, gap_s)
        self._current: str | None = None
        self._delays: dict[str, _Delay] = {}

    def progress_on(self, subject: str) -> str:
        if subject == self._current:
            return "this node is checking it now"
        if subject in self._delays:
            return f"this node will try again: {self._delays[subject].cause}"
        return "it is in this node's queue"

    async def run(self) -> None:
        while True:
            seen = self._ingest.writer.length
            if self._choose() is not None:
                await self._review_current()
                # A review that is put off may never have given way to the rest of the node.
                await asyncio.sleep(0)
                continue
            wake = min([*self._turns.wakes, *(delay.until for delay in self._delays.values())], default=None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None if wake is None else wake - time.monotonic()):
                    await self._ingest.writer.grown_past(seen)

    def _choose(self) -> str | None:
        """New work comes first, and then whatever is due to be tried again."""
        now = time.monotonic()

        def is_new(subject: str) -> bool:
            delay = self._delays.get(subject)
            # One that only waited for another's verdict keeps its place.
            return delay is None or (delay.length_s == _SOON_S and delay.until <= now)

        with self._ingest.writer.local.snapshot() as snapshot:
            self._current = self._turns.next(snapshot, is_new)
            if self._current is None:
                views = Views(snapshot, self._ingest.network)
                self._delays = {one: delay for one, delay in self._delays.items() if views.is_owed(one)}
                self._current = next((one for one, delay in self._delays.items() if delay.until <= now), None)
        return self._current

    async def _review_current(self) -> None:
        subject = self._current
        assert subject is not None
        record = await self._cascade.get(subject)
        if record is None:
            return self._back_off(subject, "its stored copy is damaged, and no other can be found")
        with self._ingest.views() as views:
            basis = views.standing(subject).basis
        try:
            judgement = await self._examiner.examine(record, basis)
        except NotYet as cause:
            self._delays[subject] = _Delay(str(cause), _SOON_S, time.monotonic() + _SOON_S)
            return None
        except StoreError:
            raise
        except Exception as error:
            if not isinstance(error, Lacking):
                logger.exception("the checks of %s %s could not be run", self.kind, subject)
            reason = f"the checks could not be run: {error}"[:MAX_REASON_CHARS]
            judgement = Judgement(verdict="abstain", rules=self._examiner.rules, reasons=[reason])
        if judgement.verdict == "abstain":
            self._back_off(subject, judgement.reasons[0])
            if await self._has_abstained(subject, basis, judgement.reasons):
                return None
        else:
            self._delays.pop(subject, None)
        review = Review(subject=subject, about=self.kind, basis=basis, **dict(judgement))
        await self._ingest.originate(self._ingest.sign(review))
        logger.info("reviewed %s %s: %s (%s)", self.kind, subject, review.verdict, review.reasons[0])
        return None

    def _back_off(self, subject: str, cause: str) -> None:
        last = self._delays.get(subject)
        length_s = min(max(_FIRST_RETRY_S, 2 * last.length_s if last else 0), _LAST_RETRY_S)
        self._delays[subject] = _Delay(cause, length_s, time.monotonic() + length_s)

    async def _has_abstained(self, subject: str, basis: Basis, reasons: list[str]) -> bool:
        with self._ingest.views() as views:
            opinions = views.dossier(subject).opinions
        own = [one.review for one in opinions if one.validator == self._ingest.key.did and one.basis == basis]
        earlier = [await self._cascade.get(review) for review in own]
        return len(own) >= _MAX_ABSTENTIONS or any(
            one and one.body_as(Review).reasons == reasons for one in earlier
        )
