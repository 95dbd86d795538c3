"""Says how far this node is from holding what its peers hold, and logs that while it catches up."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from node.p2p.sync.log_sync import LogSync
from node.p2p.transport.log_rate_limit import LogRateLimit
from node.store.ingest import Ingest
from protocol.api.status import CatchingUp
from protocol.rates import Backoff

logger = logging.getLogger(__name__)
logger.addFilter(LogRateLimit())

_LINE_GAPS = Backoff(2, 30)
_LOOK_GAP_S = 0.25


class Backlog:
    def __init__(self, ingest: Ingest, sync: LogSync, known_peers: Callable[[], frozenset[str]]) -> None:
        """`known_peers` gives the validators and the given peers."""
        self._ingest = ingest
        self._sync = sync
        self._known_peers = known_peers

    def current(self) -> CatchingUp | None:
        """None unless a log that is longer than this node's has entries that it has never read."""
        answered = {peer: one for peer, one in self._sync.progress.items() if one.length is not None}
        # A stranger can claim a log of any length, so its word counts only while there is no other.
        peers = (answered.keys() & self._known_peers()) or answered.keys()
        held = self._ingest.writer.length
        ahead = {peer: length for peer in peers if (length := answered[peer].length or 0) > held}
        if not (unread := [peer for peer in ahead if answered[peer].has_new_entries]):
            return None
        peer = max(unread, key=lambda one: (not answered[one].is_giving_way, ahead[one]))
        return CatchingUp(peer=peer, held=held, total=ahead[peer], waiting_for=self._sync.cause_of_wait(peer))

    async def keep_logging(self) -> None:
        while True:
            await self._sync.has_backlog.wait()
            began, gap_s, last = time.monotonic(), 0.0, None
            while now := self.current():
                logger.info("catching up: %s", last := now.as_text())
                gap_s = _LINE_GAPS.after(gap_s)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(gap_s):
                        while self.current():
                            await asyncio.sleep(_LOOK_GAP_S)
            self._sync.has_backlog.clear()
            if last:
                self._log_end(time.monotonic() - began)

    def _log_end(self, took_s: float) -> None:
        held, progress = self._ingest.writer.length, self._sync.progress.values()
        holds = f"this node holds {held:,} records"
        left = [min(one.unstored_count, one.length - held) for one in progress if one.length is not None]
        if not left:
            logger.warning("catching up has stopped, as no peer is left to read from: %s", holds)
        elif max(left) > 0:
            cause = self._ingest.over_quota.last_reason or "they could not be fetched or stored"
            more = f"and will try again for {max(left):,} more"
            logger.info("read its peers' logs in %.0f s: %s, %s, as %s", took_s, holds, more, cause)
        else:
            logger.info("caught up in %.0f s: %s", took_s, holds)
