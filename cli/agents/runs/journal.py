"""Keeps each step's result as it comes, so that a run which starts again repeats none of them."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from pydantic import BaseModel

from cli.agents.model_client import MalformedAnswer, Unanswered
from cli.client import Refused
from cli.output import Failure

M = TypeVar("M", bound=BaseModel)
Work = Callable[[], Awaitable[M]]

# As many downloads as a node takes at once.
_AT_ONCE = 8


class _FailedBefore(Failure):
    """An earlier start of the run recorded that this step failed."""


class StepProblem(BaseModel):
    phase: str
    item: str
    cause: str


class Journal:
    def __init__(self, database: sqlite3.Connection, run: int, progress: Callable[[str, str], None]) -> None:
        self._database = database
        self._run = run
        self._progress = progress
        self.problems: list[StepProblem] = []

    async def step(self, name: str, kind: type[M], work: Work[M]) -> M:
        query = "SELECT result, trouble FROM steps WHERE run = ? AND name = ?"
        if kept := self._database.execute(query, [self._run, name]).fetchone():
            if kept["result"] is None:
                raise _FailedBefore(kept["trouble"])
            return kind.model_validate_json(kept["result"])
        result = await work()
        self._keep(name, result.model_dump_json(), None)
        return result

    async def each(
        self, phase: str, kind: type[M], jobs: Mapping[str, Work[M]], *, is_required: bool = True
    ) -> dict[str, M]:
        """Does the jobs at once, and gives in their order the results of those that succeed.

        A failure becomes a problem, and is final once the phase is over, as later steps will build on what is
        left. If all of a required phase fails, the run stops instead, and its next start tries them again.
        """
        results, errors, slots = dict[str, M](), dict[str, str](), asyncio.Semaphore(_AT_ONCE)
        in_full = dict[str, str]()

        async def do(item: str) -> None:
            async with slots:
                try:
                    results[item] = await self.step(f"{phase}/{item}", kind, jobs[item])
                except (_FailedBefore, MalformedAnswer, Unanswered, Refused) as error:
                    errors[item] = str(error)
                    in_full[item] = error.for_operator if isinstance(error, Unanswered) else str(error)
            outcome = f": {errors[item]}" if item in errors else ""
            failed = f" ({len(errors)} failed)" if errors else ""
            self._progress(phase, f"{len(results) + len(errors)} of {len(jobs)}{failed}, {item}{outcome}")

        if jobs:
            self._progress(phase, f"{len(jobs)} to do")
        try:
            async with asyncio.TaskGroup() as group:
                for item in jobs:
                    group.create_task(do(item))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        if is_required and errors and not results:
            first = next(iter(jobs))
            raise Failure(f"{phase} failed{' for every item' * (len(jobs) > 1)}. {first}: {in_full[first]}")
        for item in filter(errors.__contains__, jobs):
            self._keep(f"{phase}/{item}", None, errors[item])
            self.note(phase, item, errors[item])
        return {item: results[item] for item in jobs if item in results}

    async def one(self, phase: str, item: str, kind: type[M], work: Work[M]) -> M:
        """A step without which the run cannot go on."""
        return (await self.each(phase, kind, {item: work}))[item]

    def note(self, phase: str, item: str, cause: str) -> None:
        if (problem := StepProblem(phase=phase, item=item, cause=cause)) not in self.problems:
            self.problems.append(problem)

    def _keep(self, name: str, result: str | None, error: str | None) -> None:
        with self._database as database:
            database.execute(
                "INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?)", [self._run, name, result, error]
            )
