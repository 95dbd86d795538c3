"""The one task that Dask runs. It hands a job to a process, so a worker needs no plug-in and no option.

The gate computes outside the sandbox too. In Dask's own process it would hold up the worker's heartbeat and
its other threads, could not be ended, and could not give way to a trusted host's work.
"""

import contextlib
import json
import pickle
import select
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable

from distributed import get_worker, secede

_IDLE_S = 300
_LOOK_S = 1

_lock = threading.Lock()
# By their niceness.
_idle: defaultdict[int, list["_JobProcess"]] = defaultdict(list)


class _JobProcess:
    def __init__(self, niceness: int) -> None:
        self._niceness = niceness
        self._retiring: threading.Timer | None = None
        # Not multiprocessing, which may start no child in a worker that Dask's nanny started.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "node.cluster.job_process", str(niceness)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    @classmethod
    def take(cls, niceness: int) -> "_JobProcess":
        with _lock:
            process = _idle[niceness].pop() if _idle[niceness] else cls(niceness)
        if process._retiring:
            process._retiring.cancel()
        return process

    def keep(self) -> None:
        """The next job need not wait for its imports and its self-test."""
        self._retiring = threading.Timer(_IDLE_S, self._retire)
        self._retiring.daemon = True
        self._retiring.start()
        with _lock:
            _idle[self._niceness].append(self)

    def _retire(self) -> None:
        with _lock, contextlib.suppress(ValueError):
            _idle[self._niceness].remove(self)
            self.end()

    def end(self) -> None:
        self._process.kill()
        self._process.communicate()

    def ask(self, request: bytes, is_wanted: Callable[[], bool]) -> tuple[str, str]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            pickle.dump(request, requests)
            requests.flush()
            while not select.select([answers], [], [], _LOOK_S)[0]:
                if not is_wanted():
                    return "lost", "the run was called off"
            outcome, text = json.loads(answers.readline())
        except (OSError, ValueError):
            return "lost", "the process that ran the job died. That machine may be short of memory"
        return outcome, text


def run(niceness: int, request: bytes) -> tuple[str, str]:
    """Returns the outcome and the text of an Answer."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    # The validator counts the threads itself. Were Dask to, a stranger's long run would hold up all others.
    secede()  # type: ignore[no-untyped-call]

    def is_wanted() -> bool:
        return bool(task.state != "cancelled" and worker.status.name not in ("closing", "closed"))

    process = _JobProcess.take(niceness)
    outcome, text = process.ask(request, is_wanted)
    if outcome == "done":
        process.keep()
    else:
        process.end()
    return outcome, text
