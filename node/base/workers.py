"""Worker processes, for whatever would hold up the event loop, and a limit on the work under way."""

import asyncio
import contextlib
import logging.handlers
import multiprocessing
import multiprocessing.util
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from node.base import tuning
from node.base.errors import TooMany

T = TypeVar("T")

# multiprocessing starts a worker, and its resource tracker, as `python -c`, which imports from the working
# folder unless it has -P. It has no public way to add a flag. PYTHONSAFEPATH would not do: -E, which pipx's
# scripts have, turns it off, and a judge's command would inherit it.
_inherited_flags = multiprocessing.util._args_from_interpreter_flags  # type: ignore[attr-defined]
multiprocessing.util._args_from_interpreter_flags = lambda: [*_inherited_flags(), "-P"]  # type: ignore[attr-defined]

# In a worker: what the checks have logged since the last answer.
_logged = queue.SimpleQueue[logging.LogRecord]()
# In the daemon: how long the current asyncio task has waited for workers in all.
_waited_s = ContextVar("waited_s", default=0.0)


def waited_for_workers_s() -> float:
    return _waited_s.get()


@contextlib.contextmanager
def counted_as_waiting() -> Iterator[None]:
    began = time.monotonic()
    try:
        yield
    finally:
        _waited_s.set(_waited_s.get() + time.monotonic() - began)


class WorkerLost(OSError):
    """The process died under a call. The next call starts another."""


def _begin(niceness: int) -> None:
    os.nice(niceness)
    tuning.for_any_process()
    logging.getLogger("verify").addHandler(logging.handlers.QueueHandler(_logged))
    # Ctrl-C reaches the whole process group, and it is for the daemon to stop its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_the_daemon() -> None:
        if daemon := multiprocessing.parent_process():
            daemon.join()
            os._exit(1)

    threading.Thread(target=follow_the_daemon, daemon=True).start()


def _answer(function: Callable[..., T], *arguments: Any) -> tuple[T, list[logging.LogRecord]]:
    """A check's result names an error only by its kind. The whole cause goes along, for the daemon's log."""
    return function(*arguments), [_logged.get() for _ in range(_logged.qsize())]


class Worker:
    """One process, started on first use, that makes one call at a time and never outlives the daemon."""

    def __init__(self, name: str, niceness: int = 0, idle_s: float | None = None) -> None:
        """After `idle_s` without a call it ends, and gives its memory back."""
        self._name = name
        self._idle_s = idle_s
        # A call goes on after its caller has stopped waiting.
        self._unfinished: set[Future[Any]] = set()
        self._retiring: asyncio.TimerHandle | None = None
        self._niceness = niceness
        self._pool: ProcessPoolExecutor | None = None

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._pool is None:
            # Not forked: the daemon has threads, an open store and the node's key.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(1, context, initializer=_begin, initargs=(self._niceness,))
        pool = self._pool
        try:
            self._unfinished.add(future := pool.submit(_answer, function, *arguments))
            future.add_done_callback(self._unfinished.discard)
            with counted_as_waiting():
                result, records = await asyncio.wrap_future(future)
        except BrokenExecutor:
            if self._pool is pool:
                self.stop()
            raise WorkerLost(f"the {self._name} worker died. This machine may be short of memory") from None
        finally:
            self._retire_later()
        for record in records:
            logging.getLogger(record.name).log(record.levelno, "%s", record.getMessage())
        return result

    def _retire_later(self) -> None:
        if self._retiring:
            self._retiring.cancel()
        if self._idle_s is not None:
            self._retiring = asyncio.get_running_loop().call_later(self._idle_s, self._retire)

    def _retire(self) -> None:
        if self._unfinished:
            self._retire_later()
        else:
            self.stop()

    def stop(self) -> None:
        if self._pool is not None:
            pool, self._pool = self._pool, None
            # The executor has no public way to end a call in progress before Python 3.14.
            for process in list((pool._processes or {}).values()):
                with contextlib.suppress(ValueError):
                    process.kill()
            pool.shutdown(cancel_futures=True)


class ConcurrencyLimit:
    """Refuses a request while too many of its kind are under way. Nothing waits here."""

    def __init__(self, most: int, things: str) -> None:
        """`things` is a plural noun for the refusal's message."""
        self._most = most
        self._things = things
        self._under_way = 0

    @contextlib.contextmanager
    def slot(self) -> Iterator[None]:
        if self._under_way >= self._most:
            raise TooMany(f"{self._most} {self._things} are under way. Try again when some are done")
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1
