"""A call that outlasts --patience goes on in the background, where its ticket or the same call finds it."""

import asyncio
import hashlib
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from cli.mcp.call import Call
from cli.mcp.tool import Result, Tool
from cli.output import Failure

_MAX_JOBS = 64
_KEEP_S = 600
_PROGRESS_S = 1.0
_TICKET_CHARS = 16

# Is told how long a call has waited, and for what.
Report = Callable[[float, str], Awaitable[None]]


@dataclass
class _Job:
    tool: Tool
    call: Call
    task: asyncio.Task[Result]
    canvas: str
    asked: float = field(default_factory=time.monotonic)
    waiters: int = 0

    def may_be_on(self, canvas: str) -> bool:
        """An id may be shortened, or be `last`."""
        shorter, longer = sorted((self.canvas, canvas), key=len)
        return bool(shorter) and (longer.startswith(shorter) or "last" in (shorter, longer))


class Jobs:
    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._jobs: dict[str, _Job] = {}
        # The loop keeps only weak references to its tasks.
        self._running: set[asyncio.Task[Result]] = set()

    async def run(self, tool: Tool, call: Call, arguments: dict[str, Any], report: Report) -> Result:
        asked = json.dumps([tool.name, arguments], sort_keys=True, default=repr)
        ticket = hashlib.sha256(asked.encode()).hexdigest()[:_TICKET_CHARS]
        self._forget(lambda job: job.task.done() and time.monotonic() - job.asked > _KEEP_S)
        if ticket not in self._jobs:
            self._start(ticket, tool, call, arguments)
        return await self.keep_waiting(report, ticket)

    async def keep_waiting(
        self, report: Report, ticket: Annotated[str, Field(description="From a result with `still_running`.")]
    ) -> Result:
        """Goes on waiting for a call that answered `still_running`, and gives that call's result."""
        if (job := self._jobs.get(ticket)) is None:
            raise Failure("no call has that ticket now: its result was given or forgotten. Make it again")
        job.waiters += 1
        began = time.monotonic()
        try:
            while (left_s := began + self._patience_s - time.monotonic()) > 0:
                if (await asyncio.wait([job.task], timeout=min(left_s, _PROGRESS_S)))[0]:
                    self._forget(lambda one: one is job)
                    return job.task.result()
                await report(time.monotonic() - began, job.call.doing)
        except asyncio.CancelledError:
            # A write may be half done, so it is left to finish, and a retry gets its result.
            if job.tool.effect.is_read_only and job.waiters == 1:
                job.task.cancel()
                self._forget(lambda one: one is job)
            raise
        finally:
            job.waiters -= 1
            job.asked = time.monotonic()
        return {
            "still_running": job.call.doing,
            "ticket": ticket,
            "next": "No result yet. Call `keep_waiting` with this ticket. You need not send the rest again.",
        }

    def _start(self, ticket: str, tool: Tool, call: Call, arguments: dict[str, Any]) -> None:
        canvas = arguments.get("canvas") or ""
        if canvas and not tool.effect.is_read_only:
            # Else a replay after this edit could be given the verdict of one before it.
            self._forget(lambda job: job.may_be_on(canvas))
        if len(self._jobs) >= _MAX_JOBS:
            self._forget(lambda job: job.task.done())
        if len(self._running) >= _MAX_JOBS:
            raise Failure(f"{_MAX_JOBS} calls are under way. Wait for some of them")
        task = asyncio.create_task(tool.run(call, **arguments))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        self._jobs[ticket] = _Job(tool, call, task, canvas)

    def _forget(self, is_over: Callable[[_Job], bool]) -> None:
        self._jobs = {key: job for key, job in self._jobs.items() if not is_over(job)}
