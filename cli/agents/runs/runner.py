"""Runs a job under its lock, within a deadline and a budget of tokens."""

import asyncio
import math
import signal
import sqlite3
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from cli.agents.model_client import ModelClient, OutOfTokens, model_settings
from cli.agents.options import tell
from cli.agents.runs.journal import Journal
from cli.agents.runs.node import NodeCaller
from cli.client import AsyncClient, Client
from cli.output import Failure
from node.base.home import Home, HomeError
from node.base.laboratory import opened
from node.base.runs import INTERRUPTED, STOPPED, Job, Runs
from protocol.api.common import Page
from protocol.api.research import ReportFormat, RunState, RunStatus

T = TypeVar("T")

# After this, the kernel ends a process that is stuck where the deadline cannot reach it.
_GRACE_S = 30
# How often a run looks whether the operator has stopped it. A pid would not do, in another container.
_WATCH_S = 0.5


@dataclass(frozen=True)
class RunOptions:
    """The options of one start of a run. They may differ at the next start."""

    max_tokens: int
    deadline_s: float
    parallel: int
    token: str | None
    is_fresh: bool
    is_quiet: bool


@dataclass(frozen=True)
class RunContext:
    home: Home
    database: sqlite3.Connection
    journal: Journal
    node: NodeCaller
    model_client: ModelClient
    tell: Callable[[str], None]
    # The day on which the run began.
    date: str
    # Stores the report's summary and files, for the node's page of runs.
    keep_report: Callable[[str, Mapping[ReportFormat, str]], None]


def run_job(home: Home, job: Job, options: RunOptions, work: Callable[[RunContext], Awaitable[T]]) -> T:
    if not home.path.is_dir():
        model_settings(home)
    with opened(home) as database, (runs := Runs(home, database)).locked(job.key):
        run = runs.start_or_resume(job, options.deadline_s, is_fresh=options.is_fresh)
        state: RunState = "failed"
        signal.alarm(math.ceil(options.deadline_s) + _GRACE_S)
        try:
            result = asyncio.run(_within_limits(home, database, run, options, work))
        except TimeoutError:
            state, failure = "overdue", f"its deadline of {options.deadline_s:g} s has passed"
        except (KeyboardInterrupt, asyncio.CancelledError):
            state, failure = ("stopped", STOPPED) if runs.is_stopped(run.id) else (state, INTERRUPTED)
        except OutOfTokens as cause:
            failure = f"{cause}. --max-tokens sets the budget of each start"
        except (Failure, HomeError, OSError) as cause:
            failure = str(cause)
        except sqlite3.Error:
            raise
        except Exception as fault:
            runs.end(run.id, state, f"it crashed with {type(fault).__name__}, which is a fault of clawnode's")
            raise
        else:
            runs.end(run.id, "done")
            return result
        finally:
            signal.alarm(0)
        runs.end(run.id, state, failure)
        raise Failure(f"run {run.id} stopped: {failure}\nThe same command goes on from there.")


async def _within_limits(
    home: Home,
    database: sqlite3.Connection,
    run: RunStatus,
    options: RunOptions,
    work: Callable[[RunContext], Awaitable[T]],
) -> T:
    say: Callable[[str], None] = (lambda _: None) if options.is_quiet else tell
    runs = Runs(home, database)

    def held_up(cause: str) -> None:
        runs.note(run.id, run.tokens + model_client.spent, cause)
        say(cause)

    def progress(phase: str, words: str) -> None:
        runs.note(run.id, run.tokens + model_client.spent)
        runs.advance(run.id, phase, words)
        say(f"{phase}: {words} [{model_client.spent:,} tokens]")

    model_client = ModelClient(model_settings(home), options.max_tokens, held_up, options.parallel)
    client = Client(home, token=options.token)
    # Before anything is paid for, this shows that the node runs and trusts the token.
    client.get_with_token(Page[object], "canvases", limit=1)

    say(f"run {run.id}" + (f" goes on from {run.phase}" if run.phase else ""))
    node, journal = AsyncClient(home, token=client.token), Journal(database, run.id, progress)
    date = time.strftime("%Y-%m-%d", time.gmtime(run.began // 1000))
    ctx = RunContext(
        home, database, journal, node, model_client, say, date, partial(runs.keep_report, run.id)
    )
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    watching = asyncio.create_task(_cancel_when_stopped(runs, run.id, task))
    try:
        async with asyncio.timeout(options.deadline_s):
            return await work(ctx)
    finally:
        watching.cancel()
        runs.note(run.id, run.tokens + model_client.spent)


async def _cancel_when_stopped(runs: Runs, run: int, task: asyncio.Task[object]) -> None:
    while not runs.is_stopped(run):
        await asyncio.sleep(_WATCH_S)
    task.cancel()
