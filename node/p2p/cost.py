"""Measures the CPU time that one coroutine takes on an event loop that others share."""

import time
import types
from collections.abc import Awaitable, Callable, Generator
from contextvars import ContextVar
from typing import Any, TypeVar

A = TypeVar("A")
T = TypeVar("T")

# Each report crosses to another thread.
_MIN_REPORT_S = 0.002

_report: ContextVar[Callable[[float], None] | None] = ContextVar("report", default=None)


def billed(job: Callable[[A], T]) -> Callable[[A], T]:
    """Makes a job that another task will run count towards the work now being timed, if there is any."""
    if (report := _report.get()) is None:
        return job

    def run(argument: A) -> T:
        began = time.thread_time()
        try:
            return job(argument)
        finally:
            report(time.thread_time() - began)

    return run


@types.coroutine
def timed(work: Awaitable[T], report: Callable[[float], None]) -> Generator[Any, Any, T]:
    """Awaits `work`. What it hands to other tasks or threads is not counted, unless it is `billed`."""
    steps = work.__await__()
    error: BaseException | None = None
    spent_s = 0.0
    try:
        while True:
            began, outer = time.thread_time(), _report.set(report)
            try:
                awaited = steps.send(None) if error is None else steps.throw(error)
            except StopIteration as end:
                result: T = end.value
                return result
            finally:
                _report.reset(outer)
                spent_s += time.thread_time() - began
            if spent_s >= _MIN_REPORT_S:
                report(spent_s)
                spent_s = 0.0
            try:
                error = None
                yield awaited
            except BaseException as thrown:
                error = thrown
    finally:
        report(spent_s)
