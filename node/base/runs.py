"""Which runs there are and how each stands. A run is alive for as long as its lock is held.

A run that the daemon is to carry out stays in the queue until it has ended, so it goes on after a restart.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import shlex
import sqlite3
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from node.base.clock import now_ms
from node.base.errors import Conflict, NotFound, TooMany
from node.base.home import Home
from protocol.api.research import ReportFormat, ResearchRun, RunPhase, RunState, RunStatus

MAX_QUEUED = 20
INTERRUPTED = "it was interrupted"
STOPPED = "the operator stopped it"

_SHOWN_DONE = 10
# Listing the runs holds each one's lock for an instant.
_LOCK_TRIES = 10
_LOCK_PAUSE_S = 0.05
_STOP_WAIT_S = 5


@dataclass(frozen=True)
class Job:
    """What decides a report. The same job again takes up its unfinished run."""

    command: str
    subject: str
    options: list[str]

    @property
    def key(self) -> str:
        described = json.dumps([self.command, self.subject.casefold(), self.options])
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    def words(self, *more_options: str) -> list[str]:
        """The command's arguments."""
        if self.subject.startswith("-"):
            return [self.command, *self.options, *more_options, "--", self.subject]
        return [self.command, self.subject, *self.options, *more_options]


@dataclass(frozen=True)
class QueuedRun:
    id: int
    job: Job
    tokens_left: int
    is_running: bool


class Runs:
    def __init__(self, home: Home, database: sqlite3.Connection) -> None:
        self._home = home
        self._database = database

    @contextlib.contextmanager
    def locked(self, key: str) -> Iterator[None]:
        for _ in range(_LOCK_TRIES):
            with self._lock(key, fcntl.LOCK_EX) as is_held:
                if is_held:
                    yield
                    return
            time.sleep(_LOCK_PAUSE_S)
        row = self._unfinished(key)
        holder = f", as run {row['id']} in process {row['pid']}" if row else ""
        raise Conflict(f"the same command is already running{holder}. `clawnode runs` shows how far it is")

    def start_or_resume(self, job: Job, deadline_s: float, *, is_fresh: bool) -> RunStatus:
        """The caller must hold the job's lock."""
        with self._database as database:
            if is_fresh:
                self._drop(job)
            self._add(job)
            database.execute(
                "UPDATE runs SET state = 'running', cause = NULL, pid = ?, starts = starts + 1, "
                "deadline_ms = ? WHERE key = ? AND state != 'done'",
                [os.getpid(), now_ms() + round(deadline_s * 1000), job.key],
            )
        return self._status(self._unfinished(job.key))

    def advance(self, run: int, phase: str, progress: str) -> None:
        with self._database as database:
            database.execute("UPDATE runs SET phase = ? WHERE id = ?", [phase, run])
            database.execute(
                "INSERT INTO phases VALUES (?, ?, ?) ON CONFLICT (run, name) DO UPDATE SET progress = ?",
                [run, phase, progress, progress],
            )

    def note(self, run: int, tokens: int, cause: str | None = None) -> None:
        """What it has spent in all, and what holds it up."""
        with self._database as database:
            database.execute("UPDATE runs SET tokens = ? WHERE id = ?", [tokens, run])
            database.execute("UPDATE runs SET cause = ? WHERE id = ? AND state = 'running'", [cause, run])

    def keep_report(self, run: int, summary: str, files: Mapping[ReportFormat, str]) -> None:
        with self._database as database:
            row = [run, summary, files["md"], files["html"], files["json"]]
            database.execute("INSERT OR REPLACE INTO reports VALUES (?, ?, ?, ?, ?)", row)

    def end(self, run: int, state: RunState, cause: str | None = None) -> None:
        with self._database as database:
            database.execute("UPDATE runs SET state = ?, cause = ? WHERE id = ?", [state, cause, run])
            if state == "done":
                database.execute("DELETE FROM steps WHERE run = ?", [run])
                self._dequeue(run)

    def forget(self, run: int) -> None:
        with self.locked(self._row(run)["key"]), self._database as database:
            database.execute("DELETE FROM runs WHERE id = ?", [run])

    def submit(self, job: Job, max_tokens: int) -> tuple[int, bool]:
        """Queues the job's unfinished run, or a new one. Also says whether it is new."""
        with self._exclusively():
            is_new = self._add(job)
            self._enqueue(run := self._unfinished(job.key)["id"], max_tokens)
        return run, is_new

    def enqueue(self, run: int, max_tokens: int) -> None:
        with self._exclusively():
            self._enqueue(run, max_tokens)

    def queue(self) -> list[QueuedRun]:
        rows = self._database.execute("SELECT * FROM queue JOIN runs ON id = run ORDER BY place").fetchall()
        return [
            QueuedRun(
                row["id"], _job_of(row), max(1, row["token_limit"] - row["tokens"]), self._is_alive(row)
            )
            for row in rows
        ]

    def clear_failure(self, run: int) -> None:
        """Before the daemon starts a process, so that `settle` does not take an earlier failure for its."""
        with self._database as database:
            query = "UPDATE runs SET state = 'queued' WHERE id = ? AND state IN ('failed', 'overdue')"
            database.execute(query, [run])

    def settle(self, run: int) -> bool:
        """After the daemon's process has ended. Says False if it was cut short, and the run stays queued."""
        with self._exclusively():
            if not self._is_queued(run) or self._is_alive(row := self._row(run)):
                return True
            if has_ended := row["state"] not in ("queued", "running") and row["cause"] != INTERRUPTED:
                self._dequeue(run)
            return has_ended

    def give_up(self, run: int, cause: str) -> None:
        with self._database:
            self._dequeue(run)
            self.end(run, "failed", cause)

    def stop(self, run: int) -> None:
        """A process that has the run sees this and ends, which is awaited for a few seconds."""
        with self._exclusively():
            status = self._status(row := self._row(run))
            if status.state not in ("queued", "stopped") and not self._is_alive(row):
                raise Conflict(f"run {run} has ended already. Its state is {status.state}")
            self._dequeue(run)
            query = "UPDATE runs SET state = 'stopped', cause = ? WHERE id = ? AND state != 'done'"
            self._database.execute(query, [STOPPED, run])
        deadline = time.monotonic() + _STOP_WAIT_S
        while self._is_alive(row) and time.monotonic() < deadline:
            time.sleep(_LOCK_PAUSE_S)

    def is_stopped(self, run: int) -> bool:
        return bool(self._row(run)["state"] == "stopped")

    def described(self, run: int) -> ResearchRun | None:
        row = self._database.execute("SELECT * FROM runs WHERE id = ?", [run]).fetchone()
        return self._described(row) if row else None

    def matching(self, command: str, words: str, newest: int | None) -> Iterator[ResearchRun]:
        """Those with every word in their subject or report, the newest first."""
        wanted = words.casefold().split()
        rows = self._database.execute(
            "SELECT * FROM runs WHERE command = ? AND id <= coalesce(?, id) ORDER BY id DESC",
            [command, newest],
        )
        for row in rows.fetchall():
            report = self.report(row["id"], "md") if wanted else None
            text = f"{_job_of(row).subject} {report or ''}".casefold()
            if all(word in text for word in wanted):
                yield self._described(row)

    def report(self, run: int, format: ReportFormat) -> str | None:
        row = self._database.execute("SELECT * FROM reports WHERE run = ?", [run]).fetchone()
        return str(row[format]) if row else None

    def latest(self, command: str | None) -> list[RunStatus]:
        """Every unfinished run and the last finished ones, the newest first."""
        rows = self._database.execute(
            "WITH own AS (SELECT * FROM runs WHERE command = coalesce(?, command)) SELECT * FROM own "
            "WHERE state != 'done' "
            "OR id IN (SELECT id FROM own WHERE state = 'done' ORDER BY id DESC LIMIT ?) ORDER BY id DESC",
            [command, _SHOWN_DONE],
        )
        return [self._status(row) for row in rows.fetchall()]

    def _unfinished(self, key: str) -> sqlite3.Row:
        query = "SELECT * FROM runs WHERE key = ? AND state != 'done'"
        row: sqlite3.Row = self._database.execute(query, [key]).fetchone()
        return row

    def _row(self, run: int) -> sqlite3.Row:
        row: sqlite3.Row | None = self._database.execute("SELECT * FROM runs WHERE id = ?", [run]).fetchone()
        if row is None:
            raise NotFound(f"there is no run {run}. `clawnode runs` lists them")
        return row

    def _add(self, job: Job) -> bool:
        if self._unfinished(job.key):
            return False
        self._database.execute(
            "INSERT INTO runs (key, command, arguments, state, began_ms) VALUES (?, ?, ?, 'queued', ?)",
            [job.key, job.command, json.dumps([job.subject, *job.options]), now_ms()],
        )
        return True

    def _drop(self, job: Job) -> None:
        """A queued run loses only its work, and keeps its number and its place."""
        if not (row := self._unfinished(job.key)):
            return
        if not self._is_queued(row["id"]):
            self._database.execute("DELETE FROM runs WHERE id = ?", [row["id"]])
        for table in ("steps", "phases", "reports"):
            self._database.execute(f"DELETE FROM {table} WHERE run = ?", [row["id"]])

    def _enqueue(self, run: int, max_tokens: int) -> None:
        """One that is queued or running already stays as it is."""
        if (row := self._row(run))["state"] == "done":
            raise Conflict(f"run {run} is done. Start a new one with its goal")
        if self._is_queued(run) or (row["state"] == "running" and self._is_alive(row)):
            return
        if self._database.execute("SELECT count(*) FROM queue").fetchone()[0] >= MAX_QUEUED:
            raise TooMany(f"{MAX_QUEUED} runs are queued. Stop one, or try again when one is done", 60)
        self._database.execute("INSERT INTO queue VALUES (NULL, ?, ?)", [run, row["tokens"] + max_tokens])
        self._database.execute("UPDATE runs SET state = 'queued', cause = NULL WHERE id = ?", [run])

    def _dequeue(self, run: int) -> None:
        self._database.execute("DELETE FROM queue WHERE run = ?", [run])

    def _is_queued(self, run: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM queue WHERE run = ?", [run]).fetchone())

    def _is_alive(self, row: sqlite3.Row) -> bool:
        with self._lock(row["key"], fcntl.LOCK_SH) as is_dead:
            return row["state"] != "done" and not is_dead

    def _status(self, row: sqlite3.Row) -> RunStatus:
        if is_dead := row["state"] == "running" and not self._is_alive(row):
            # It may have ended in good order since the row was read.
            row = self._database.execute("SELECT * FROM runs WHERE id = ?", [row["id"]]).fetchone() or row
        state, cause, job = row["state"], row["cause"], _job_of(row)
        if state == "running" and not is_dead:
            if now_ms() > row["deadline_ms"]:
                state, cause = "overdue", f"process {row['pid']} is still running past its deadline"
        elif self._is_queued(row["id"]):
            state, cause = "queued", "it waits for the node to take it up"
        elif state == "running":
            state, cause = "failed", "its process was killed, or the machine stopped"
        again = shlex.join(["clawnode", "--home", str(self._home.path), *job.words()])
        return RunStatus(
            **{name: row[name] for name in ("id", "command", "phase", "starts", "tokens")},
            subject=job.subject,
            state=state,
            cause=cause,
            began=row["began_ms"],
            again=None if state == "done" else again,
        )

    def _described(self, row: sqlite3.Row) -> ResearchRun:
        # The status comes first, so that a run which is done is never shown without its report.
        status, run = self._status(row), [row["id"]]
        phases = self._database.execute("SELECT name, progress FROM phases WHERE run = ? ORDER BY rowid", run)
        report = self._database.execute("SELECT summary FROM reports WHERE run = ?", run).fetchone()
        return ResearchRun(
            **dict(status),
            options=_job_of(row).options,
            phases=[RunPhase(**one) for one in phases],
            summary=report and report["summary"],
        )

    @contextlib.contextmanager
    def _exclusively(self) -> Iterator[None]:
        """A transaction in which what is read stays true."""
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield

    @contextlib.contextmanager
    def _lock(self, key: str, kind: int) -> Iterator[bool]:
        (folder := self._home.locks).mkdir(mode=0o700, exist_ok=True)
        with (folder / key).open("a") as file:
            is_held = False
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, kind | fcntl.LOCK_NB)
                is_held = True
            yield is_held


def _job_of(row: sqlite3.Row) -> Job:
    subject, *options = json.loads(row["arguments"])
    return Job(row["command"], subject, options)


def research_options(max_papers: int, full_text: bool, since: date | None) -> list[str]:
    """The command and the form share these, so that either takes up the other's run."""
    options = ["--max-papers", str(max_papers), *["--no-full-text"] * (not full_text)]
    return options + (["--since", since.isoformat()] if since else [])
