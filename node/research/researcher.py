"""Takes the operator's goals, and works through the queue of runs. The queue outlasts the daemon."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import TypeVar

from node.base.errors import BadInput, CannotServe, NotFound
from node.base.home import Home, HomeError
from node.base.laboratory import opened
from node.base.runs import Job, QueuedRun, Runs, research_options
from node.base.settings import load_settings
from node.research.child import run_command
from protocol.api.common import Page
from protocol.api.research import ReportFormat, ResearchQuery, ResearchRequest, ResearchRun
from protocol.text import defused
from verify.clients.sources.sources import Sources

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Each run asks the model several questions at once. Runs from the command line are not counted.
MAX_RUNNING = 1
# How often in a row a run's process may die before the run counts as failed.
MAX_DEATHS = 3
# While the queue waits for what gives no signal: a change of config.toml, or another process.
_POLL_S = 2
_COMMAND = "research"
_SEARCHED = {"arxiv": "arXiv", "biorxiv": "bioRxiv", "pubmed": "PubMed"}


class Researcher:
    def __init__(self, home: Home, sources: Sources) -> None:
        self._home = home
        self._sources = sources
        self._children: dict[int, asyncio.Task[None]] = {}
        self._deaths = Counter[int]()
        self._changed = asyncio.Event()
        # No run is started while one is being stopped.
        self._turn = asyncio.Lock()

    async def start(self, request: ResearchRequest) -> tuple[ResearchRun, bool]:
        """As with the command, the same goal and options take up their unfinished run."""
        job = _job_of(request)
        run, is_new = await self._with_runs(lambda runs: runs.submit(job, request.max_tokens))
        self._changed.set()
        return await self.show(str(run)), is_new

    async def resume(self, id: str, max_tokens: int) -> ResearchRun:
        run = (await self.show(id)).id
        await self._with_runs(lambda runs: runs.enqueue(run, max_tokens))
        self._changed.set()
        return await self.show(id)

    async def stop(self, id: str) -> ResearchRun:
        run = (await self.show(id)).id
        async with self._turn:
            if child := self._children.get(run):
                child.cancel()
                await asyncio.wait([child])
            await self._with_runs(lambda runs: runs.stop(run))
        self._deaths.pop(run, None)
        return await self.show(id)

    async def forget(self, id: str) -> None:
        if (run := await self.show(id)).state == "queued":
            await self.stop(id)
        await self._with_runs(lambda runs: runs.forget(run.id))

    async def show(self, id: str) -> ResearchRun:
        if id.isascii() and id.isdigit() and len(id) <= 18 and self._home.laboratory.exists():
            run = await self._with_runs(lambda runs: runs.described(int(id)))
            if run and run.command == _COMMAND:
                return (await self._explained([run]))[0]
        raise NotFound("this node has no research run of that number")

    async def page(self, query: ResearchQuery) -> Page[ResearchRun]:
        def find(runs: Runs) -> tuple[list[ResearchRun], str | None]:
            found = runs.matching(_COMMAND, query.q, int(query.cursor) if query.cursor else None)
            return query.cut((str(one.id), one) for one in found)

        found, following = await self._with_runs(find) if self._home.laboratory.exists() else ([], None)
        return Page[ResearchRun](items=await self._explained(found), next=following)

    async def report(self, id: str, format: ReportFormat) -> str:
        run = await self.show(id)
        if (report := await self._with_runs(lambda runs: runs.report(run.id, format))) is None:
            cause = "release 0.1.0 kept none" if run.state == "done" else f"its state is {run.state}"
            raise NotFound(f"run {run.id} has no report: {cause}")
        return report

    async def model_fault(self) -> str | None:
        """The settings are read anew, as the run's own process will read them."""
        try:
            if (await asyncio.to_thread(load_settings, self._home)).model:
                return None
        except (HomeError, OSError) as fault:
            return str(fault)
        return (
            f"no model is set. Fill in [model] in {self._home.config}, and a queued run starts by itself. "
            "Or start the node with CLAWNODE_MODEL__BASE_URL and CLAWNODE_MODEL__NAME set"
        )

    def notices(self) -> list[str]:
        if not (off := [title for name, title in _SEARCHED.items() if not self._sources.is_on(name)]):
            return []
        alone = ", so only this network's promoted papers are searched" * (len(off) == len(_SEARCHED))
        return [
            f"these sources are off{alone}: {', '.join(off)}. "
            f"Turn them on under [sources] in {self._home.config}, and restart the node"
        ]

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            while True:
                self._changed.clear()
                async with self._turn:
                    is_held_up = await self._start_next(group)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _POLL_S if is_held_up else None)

    async def _start_next(self, group: asyncio.TaskGroup) -> bool:
        """Says whether a run is left that could have had a process."""
        try:
            queue = await self._with_runs(Runs.queue) if self._home.laboratory.exists() else []
        except CannotServe:
            # The page shows why. The rest of the node does not need this database.
            return True
        for one in queue:
            is_free = not one.is_running and one.id not in self._children
            if is_free and len(self._children) < MAX_RUNNING and not await self.model_fault():
                self._children[one.id] = child = group.create_task(self._carry_out(one))
                child.add_done_callback(partial(self._ended, one.id))
        return len(self._children) < MAX_RUNNING and any(one.id not in self._children for one in queue)

    def _ended(self, run: int, _: object) -> None:
        del self._children[run]
        self._changed.set()

    async def _carry_out(self, run: QueuedRun) -> None:
        logger.info("research run %d starts", run.id)
        await self._with_runs(lambda runs: runs.clear_failure(run.id))
        try:
            words = run.job.words("--quiet", "--max-tokens", str(run.tokens_left))
            ending = await run_command(self._home, words)
        except OSError as error:
            ending = f"it could not be started: {error}"
        deaths = self._deaths.pop(run.id, 0) + 1
        if not await self._with_runs(lambda runs: runs.settle(run.id)):
            if deaths < MAX_DEATHS:
                self._deaths[run.id] = deaths
            else:
                cause = f"its process ended early {deaths} times. The last time, {ending}"
                await self._with_runs(lambda runs: runs.give_up(run.id, cause))
        logger.info("the process of research run %d has ended", run.id)

    async def _explained(self, found: list[ResearchRun]) -> list[ResearchRun]:
        """Adds what only the daemon knows."""
        queue, fault = list[int](), None
        if any(one.state == "queued" for one in found):
            queue, fault = [one.id for one in await self._with_runs(Runs.queue)], await self.model_fault()
        for run in found:
            if run.state != "done":
                run.notices = self.notices()
            if run.state != "queued":
                continue
            ahead = queue[: queue.index(run.id)] if run.id in queue else []
            behind = f"it is queued behind run {', '.join(map(str, ahead))}"
            if run.id in self._children or not (fault or ahead):
                run.cause = "its process is starting"
            else:
                run.cause = fault or f"{behind}, as the node runs {MAX_RUNNING} at a time"
        return found

    async def _with_runs(self, work: Callable[[Runs], T]) -> T:
        def call() -> T:
            with opened(self._home) as database:
                return work(Runs(self._home, database))

        try:
            return await asyncio.to_thread(call)
        except (HomeError, OSError) as error:
            raise CannotServe(str(error)) from None


def _job_of(request: ResearchRequest) -> Job:
    """The very job that the command makes of these options."""
    goal = defused(" ".join(request.goal.split()))
    # The command takes those two as questions about itself.
    if not any(map(str.isalnum, goal)) or goal.lower() in ("stats", "status"):
        raise BadInput("goal: say in a few words what to find out")
    since = None
    if request.since:
        try:
            since = date.fromisoformat(request.since)
        except ValueError:
            raise BadInput("since: give a day, such as 2023-05-17") from None
        if since > date.today():
            raise BadInput("since: that day is in the future")
    return Job(_COMMAND, goal, research_options(request.max_papers, request.full_text, since))
