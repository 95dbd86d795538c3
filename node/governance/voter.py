"""Drives the ledger's state machine: gives it the views and the clock, and commits its ballots."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from consensus.rounds import Action, Rounds, Timer
from node.base.clock import now_ms
from node.governance import double_sign_guard
from node.governance.catch_up import CatchUp
from node.governance.key_watch import KeyInUse, KeyWatch
from node.p2p.sync.log_sync import LogSync
from node.store.ingest import Ingest

logger = logging.getLogger(__name__)

_GUARD_POLL_S = 0.25


class Voter:
    def __init__(
        self,
        ingest: Ingest,
        sync: LogSync,
        awaits_peers: Callable[[], bool],
        expects_peer: Callable[[], bool],
    ) -> None:
        """A lone validator waits while `expects_peer` at any start, and while `awaits_peers` if rebuilt."""
        self._ingest = ingest
        self._sync = sync
        self._awaits_peers = awaits_peers
        started_ms = now_ms()
        self._catch_up = CatchUp(ingest, sync, expects_peer, started_ms)
        self._watch = KeyWatch(ingest, started_ms)
        self._skips_catch_up = False
        # Why this validator has yet to begin voting, or None.
        self._reason_to_wait: str | None = None

    @property
    def key_in_use(self) -> KeyInUse | None:
        """None again once the key is no longer a validator's."""
        if not self._watch.found:
            return None
        with self._ingest.views() as views:
            return self._watch.found if views.is_validator(self._ingest.key.did) else None

    @property
    def guard_reason(self) -> str | None:
        """Why this validator signs no ballot, or None."""
        found = self.key_in_use
        return f"{found.message}. {found.remedy}" if found else self._reason_to_wait

    async def vote_now(self) -> None:
        """The operator's override. After another copy has voted, this one still catches up with that."""
        if self._watch.found:
            await self._watch.clear()
        else:
            self._skips_catch_up = True
            await self._ingest.writer.write(double_sign_guard.lift)

    async def run(self) -> None:
        """If a commit fails, the daemon restarts this task. That ballot was never sent, so it is dropped."""
        await self._wait_until_allowed_to_vote()
        rounds: Rounds | None = None
        deadlines: dict[Timer, float] = {}
        while True:
            if await self._read_log():
                # It had forgotten a ballot of the open height, and takes its round and its lock from that.
                rounds = None
            if self._watch.found:
                return await self._watch.save()
            seen = self._ingest.writer.length
            with self._ingest.views() as views:
                if rounds is None or rounds.height <= views.ledger.height:
                    rounds, deadlines = Rounds(self._ingest.key.did, views), {}
                actions: list[Action] = rounds.advance(views)
                for timer in [timer for timer, deadline in deadlines.items() if deadline <= time.monotonic()]:
                    del deadlines[timer]
                    actions += rounds.expire(views, timer)
            deadlines |= {
                one: time.monotonic() + one.after_ms / 1000 for one in actions if isinstance(one, Timer)
            }
            if ballots := [self._ingest.sign(one) for one in actions if not isinstance(one, Timer)]:
                self._watch.note_signed(ballots)
                await self._ingest.originate(*ballots)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(deadlines.values()) - time.monotonic() if deadlines else None):
                    await self._ingest.writer.grown_past(seen)

    async def _read_log(self) -> bool:
        """Returns whether it met a ballot by this key for the open height, which this run did not sign."""
        heights = {one.height for one in self._watch.read_on()}
        while self._watch.is_behind:
            await asyncio.sleep(0)
            heights |= {one.height for one in self._watch.read_on()}
        if not heights:
            return False
        with self._ingest.views() as views:
            return views.ledger.height + 1 in heights

    async def _wait_until_allowed_to_vote(self) -> None:
        told = None
        while True:
            seen = self._ingest.writer.length
            with self._ingest.views() as views:
                is_validator = views.is_validator(self._ingest.key.did)
            if not is_validator:
                self._reason_to_wait = None
                self._watch.skip()
                await self._ingest.writer.grown_past(seen)
                continue
            rebuilt = await double_sign_guard.reason_not_to_vote(
                self._ingest, self._sync.has_synced_with, self._sync.pin.is_reached, self._awaits_peers()
            )
            await self._read_log()
            behind = self._reason_to_catch_up()
            self._reason_to_wait = reason = None if self._watch.found else rebuilt or behind
            if reason is None:
                break
            if reason != told and (rebuilt or self._catch_up.is_slow):
                logger.warning("%s", told := reason)
            await asyncio.sleep(_GUARD_POLL_S)
        if told and not self._watch.found:
            logger.info("this validator has caught up, and votes again")

    def _reason_to_catch_up(self) -> str | None:
        if self._watch.is_caught_up:
            return None
        with self._ingest.views() as views:
            validator_set, height = views.active_set, views.ledger.height
        reason = None if self._skips_catch_up else self._catch_up.reason_to_wait(validator_set, height)
        if reason is None:
            with self._ingest.views() as views:
                self._watch.note_caught_up(views, has_read_quorum=self._catch_up.has_read_quorum)
        return reason
