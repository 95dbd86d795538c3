"""Knows which of the cluster's workers are fit, gives each job to one, and to another if that is lost."""

import asyncio
import logging
import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError

from node.base.home import Home
from node.base.settings import SandboxSettings
from node.base.workers import counted_as_waiting
from node.cluster import jobs
from node.cluster.connection import Connection, connect
from node.cluster.messages import KEPT_LOSING, NO_WORKERS, RUN_FAILED, Answer, ClusterError, shown
from protocol.api.status import ClusterStatus
from protocol.rates import Backoff

logger = logging.getLogger(__name__)

T = TypeVar("T")
# A job, and its arguments.
_Call = tuple[Callable[..., Any], tuple[Any, ...]]

MAX_TRIES = 3
# How long jobs wait for a worker to come back, before they end as abstentions.
GRACE_S = 10
# Each review under way holds its paper's files or its tasks' data in the validator's memory.
MAX_THREADS = 64
_RECONNECT = Backoff(1, 8)
_TEST_S = 120
_RETEST_S = 20


@dataclass(frozen=True, eq=False)
class Lane:
    """A kind of work. Each thread of a worker takes one job of every lane, so no lane waits for another."""

    cluster: "Cluster"
    niceness: int

    async def call(
        self, job: Callable[..., T], *arguments: Any, timeout_s: float, on_progress: Callable[[str], None]
    ) -> T:
        """Calls `job(*arguments, sandbox)` on a worker. Raises ClusterError."""
        return _result(job, await self.cluster.answer_to(self, (job, arguments), timeout_s, on_progress))


@dataclass
class _Worker:
    connection: Connection
    address: str
    threads: int
    is_fit: bool = False
    # Why it failed its last test.
    fault: str | None = None
    running: Counter[Lane] = field(default_factory=Counter)
    is_doubted: asyncio.Event = field(default_factory=asyncio.Event)


class Cluster:
    def __init__(self, home: Home, settings: SandboxSettings) -> None:
        self._home, self._settings = home, settings
        # With "none" the validator runs nothing on its own machine, and its workers still must.
        self._sandbox = "auto" if settings.backend == "none" else settings.backend
        self._workers: dict[str, _Worker] = {}
        self._testers: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._grace: asyncio.TimerHandle | None = None
        self._is_past_grace = False
        # Of the workers that are fit.
        self.threads = 0
        # Why there are none. It is None too until the first attempt has ended.
        self.error: ClusterError | None = None
        # Is told the number of threads whenever that rises.
        self.on_growth: Callable[[int], None] = lambda _: None

    def status(self) -> ClusterStatus:
        workers = self._workers.values()
        return ClusterStatus(
            workers=sum(one.is_fit for one in workers),
            threads=self.threads,
            unfit=sum(bool(one.fault) for one in workers),
            trouble=str(self.error) if self.error else self._first_fault(),
        )

    async def until_known(self) -> None:
        """Until the workers that it found have been tested, or it has failed."""
        while not (self.threads or self.error) or self._is_testing():
            await self._changed.wait()

    async def run(self) -> None:
        await asyncio.to_thread(jobs.versions)
        pause_s = 0.0
        while True:
            try:
                async with connect(self._home, self._settings) as connection:
                    await connection.listen(partial(self._meet, connection))
            except ClusterError as error:
                pause_s = _RECONNECT.after(0 if self._workers else pause_s)
                self._forget(*self._workers)
                self._take_stock(error)
            finally:
                self._forget(*self._workers)
            await asyncio.sleep(pause_s)

    async def answer_to(
        self, lane: Lane, call: _Call, timeout_s: float, on_progress: Callable[[str], None]
    ) -> Answer:
        for _ in range(MAX_TRIES):
            on_progress("waiting for a worker of its cluster")
            worker = await self._free_worker(lane)
            worker.running[lane] += 1
            try:
                on_progress("running its code on its cluster")
                with counted_as_waiting():
                    answer = await self._ask(worker, call, lane.niceness, timeout_s)
                if answer.outcome != "lost":
                    return answer
                logger.warning(
                    "a run was lost on the worker %s: %s", shown(worker.address), shown(answer.text)
                )
                worker.is_fit = False
                worker.is_doubted.set()
            finally:
                worker.running[lane] -= 1
                # Otherwise it has gone, and that has been noted.
                if self._workers.get(worker.address) is worker:
                    self._take_stock()
        raise ClusterError(KEPT_LOSING, answer.text)

    async def _ask(self, worker: _Worker, call: _Call, niceness: int, timeout_s: float) -> Answer:
        request = pickle.dumps((jobs.versions(), self._sandbox, pickle.dumps(call)))
        return await worker.connection.ask(worker.address, niceness, request, timeout_s)

    async def _free_worker(self, lane: Lane) -> _Worker:
        while True:
            if free := [
                one for one in self._workers.values() if one.is_fit and one.running[lane] < one.threads
            ]:
                return min(free, key=lambda one: one.running.total() / one.threads)
            if self.error and self._is_past_grace and not self._is_testing():
                raise ClusterError(*self.error.args)
            await self._changed.wait()

    def _meet(self, connection: Connection, threads: dict[str, int]) -> None:
        self._forget(*self._workers.keys() - threads.keys())
        for address in threads.keys() - self._workers.keys():
            self._workers[address] = _Worker(connection, address, threads[address])
            self._testers[address] = asyncio.create_task(self._keep_testing(self._workers[address]))
        self._take_stock()

    def _forget(self, *addresses: str) -> None:
        for address in addresses:
            del self._workers[address]
            self._testers.pop(address).cancel()

    async def _keep_testing(self, worker: _Worker) -> None:
        """It is tested again when it has lost a job, and from time to time while it is unfit."""
        while True:
            answer = await self._ask(worker, (jobs.self_test, ()), 0, _TEST_S)
            worker.is_fit = answer.outcome == "done"
            worker.fault = None if worker.is_fit else shown(f"{worker.address}: {answer.text}")
            worker.is_doubted.clear()
            self._take_stock()
            await (worker.is_doubted.wait() if worker.is_fit else asyncio.sleep(_RETEST_S))

    def _is_testing(self) -> bool:
        return any(not (one.is_fit or one.fault) for one in self._workers.values())

    def _first_fault(self) -> str | None:
        return next((one.fault for one in self._workers.values() if one.fault), None)

    def _take_stock(self, error: ClusterError | None = None) -> None:
        """Follows every change. `error` is why the scheduler cannot be reached."""
        before = self.threads
        self.threads = min(MAX_THREADS, sum(one.threads for one in self._workers.values() if one.is_fit))
        if self.threads:
            if self._grace:
                self._grace.cancel()
            self.error, self._grace, self._is_past_grace = None, None, False
        elif not self._is_testing():
            self.error = error or ClusterError(NO_WORKERS, self._first_fault() or "none is connected")
            self._grace = self._grace or asyncio.get_running_loop().call_later(GRACE_S, self._end_grace)
        self._wake()
        if self.threads > before:
            self.on_growth(self.threads)

    def _end_grace(self) -> None:
        self._is_past_grace = True
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _result(job: Callable[..., T], answer: Answer) -> T:
    if answer.outcome == "failed":
        raise ClusterError(RUN_FAILED, answer.text)
    try:
        result: T = jobs.result_of(job).validate_json(answer.text)
    except ValidationError:
        raise ClusterError(RUN_FAILED, "its result is malformed") from None
    return result
