"""What each peer has spent of bytes, messages and CPU time, and how long it must now wait."""

import math
import time
from contextvars import ContextVar
from weakref import WeakValueDictionary

import trio
from cachetools import LRUCache

from node.base.limits import PeerLimits
from protocol.rates import TokenBucket

# After a quiet spell, this many seconds' worth of a rate may be spent at once.
_BURST_S = 2.0
_RECENT_S = 2.0
# Waking costs CPU time too. What accrues meanwhile is not lost.
_MIN_WAIT_S = 0.05
# Budgets outlive connections, so that reconnecting does not clear a debt.
_MAX_REMEMBERED_PEERS = 1024
# A limit counts as what slows a peer for this long after a wait.
_SLOWED_S = 1.0


def _bucket(rate: float) -> TokenBucket:
    return TokenBucket(rate, rate * _BURST_S)


class PeerRate:
    """One peer's rate, within a total that it shares with the others.

    The more of the total a peer has had lately, the more it must leave in it. So when the total runs short
    the peer that has had least goes first, and a flood delays only the one who sends it.
    """

    def __init__(self, rate: float, total: TokenBucket | None = None) -> None:
        self._own = _bucket(rate)
        self._total = total
        # In seconds' worth of the total. Not zero, or a fresh key would go before every known peer.
        self._recent = 1.0
        self._charged = trio.current_time()
        self._granted = 0.0
        # By `time.monotonic`, so that any thread can read it.
        self._slowed_until = -math.inf

    @property
    def room(self) -> float:
        """How much can be spent now without debt."""
        return min(one.level(trio.current_time()) for one in (self._own, self._total) if one)

    @property
    def is_slowing(self) -> bool:
        return time.monotonic() < self._slowed_until

    def grant(self, amount: float, most: float) -> None:
        """Lets this much more be spent outside the limit, with no waiting. Grants add up to `most`."""
        self._granted = min(self._granted + amount, most)

    def charge(self, amount: float) -> None:
        if amount < self._granted:
            self._granted -= amount
            return
        now, amount, self._granted = trio.current_time(), amount - self._granted, 0
        self._own.charge(amount, now)
        if self._total is not None:
            self._total.charge(amount, now)
            self._recent = self._recent_at(now) + amount / self._total.rate
            self._charged = now

    async def wait(self) -> None:
        while (wait_s := self._wait_s(trio.current_time())) > 0:
            self._slowed_until = time.monotonic() + wait_s + _SLOWED_S
            await trio.sleep(max(wait_s, _MIN_WAIT_S))

    async def spend(self, amount: float) -> None:
        await self.wait()
        self.charge(amount)

    def _wait_s(self, now: float) -> float:
        if self._granted:
            return 0
        own_s = self._own.wait(now)
        if self._total is None:
            return own_s
        recent = self._recent_at(now)
        return max(own_s, self._total.wait(now, recent / (recent + 1) * self._total.capacity / 2))

    def _recent_at(self, now: float) -> float:
        return self._recent * math.exp((self._charged - now) / _RECENT_S)


class PeerBudget:
    def __init__(
        self, limits: PeerLimits, download: TokenBucket, upload: TokenBucket, cpu: TokenBucket
    ) -> None:
        self.bytes_in = PeerRate(limits.peer_bytes_per_s, download)
        self.bytes_out = PeerRate(limits.peer_bytes_per_s, upload)
        self.cpu_s = PeerRate(limits.peer_cpu_percent / 100, cpu)
        self.messages = PeerRate(limits.peer_messages_per_s)
        self.requests = PeerRate(limits.peer_requests_per_s)

    @property
    def slowing_limit(self) -> str | None:
        """The limit that has just made this node wait before it read more from the peer."""
        if self.cpu_s.is_slowing:
            return "CPU time (p2p.limits.peer_cpu_percent and cpu_percent)"
        if self.bytes_in.is_slowing:
            return "downloads (p2p.limits.peer_bytes_per_s and download_bytes_per_s)"
        return None


# Who pays for the CPU time of a task, and of those that it starts.
payer: ContextVar[PeerBudget | None] = ContextVar("payer", default=None)


class PeerBudgets(trio.abc.Instrument):
    def __init__(self, limits: PeerLimits) -> None:
        self._limits = limits
        self._totals = (
            _bucket(limits.download_bytes_per_s),
            _bucket(limits.upload_bytes_per_s),
            _bucket(limits.cpu_percent / 100),
        )
        # A connection keeps its own budget alive, however many other peers come and go.
        self._by_peer: WeakValueDictionary[str, PeerBudget] = WeakValueDictionary()
        self._latest = LRUCache[str, PeerBudget](_MAX_REMEMBERED_PEERS)
        self._cpu_s = time.thread_time()
        # All inbound connections that have not finished their handshake count as one peer.
        self.unauthenticated = self._fresh()

    def of(self, peer: str) -> PeerBudget:
        budget = self._by_peer[peer] = self._by_peer.get(peer) or self._fresh()
        self._latest[peer] = budget
        return budget

    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        """Charges a task's step to its peer, with the scheduler's work since the step before."""
        before, self._cpu_s = self._cpu_s, time.thread_time()
        if budget := task.context.get(payer):
            budget.cpu_s.charge(self._cpu_s - before)

    def _fresh(self) -> PeerBudget:
        return PeerBudget(self._limits, *self._totals)
