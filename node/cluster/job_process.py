"""The process in which a worker runs jobs, one after another. It reads pickles, and answers in JSON."""

import json
import logging
import os
import pickle
import queue
import sys
import threading
from typing import get_args

from node.base import tuning
from node.cluster import jobs
from node.cluster.messages import MAX_MESSAGE_BYTES
from verify.sandbox.backends import BackendChoice
from verify.sandbox.session import SandboxError

logger = logging.getLogger(__name__)

_OWN_BACKEND = "CLAWNODE_SANDBOX__BACKEND"


def _answer(request: bytes) -> tuple[str, str]:
    """A worker that is unfit loses the job, and another gets it."""
    # The job is unpickled only once it is known to come from the same code.
    theirs, sandbox, job = pickle.loads(request)
    ours = jobs.versions()
    if other := next((name for name in theirs | ours if theirs.get(name) != ours.get(name)), None):
        return "lost", f"it has {other} {ours.get(other)}, and the validator has {theirs.get(other)}"
    if (sandbox := os.environ.get(_OWN_BACKEND, sandbox).lower()) not in get_args(BackendChoice):
        return "lost", f"its {_OWN_BACKEND} is none of {', '.join(get_args(BackendChoice))}"
    try:
        jobs.self_test(sandbox)
    except SandboxError as error:
        return "lost", str(error)
    try:
        function, arguments = pickle.loads(job)
        result = jobs.result_of(function).dump_json(function(*arguments, sandbox)).decode()
    except Exception as error:
        logger.exception("a job failed")
        return "failed", repr(error)
    # The rest of the message needs some room too.
    if len(json.dumps(result)) > MAX_MESSAGE_BYTES - 1024:
        return "failed", "its result is too large"
    return "done", result


def _main(niceness: int) -> None:
    os.nice(niceness)
    tuning.for_any_process()
    answers, requests = os.fdopen(os.dup(1), "w"), queue.SimpleQueue[bytes]()
    os.dup2(2, 1)

    def follow_the_worker() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=follow_the_worker, daemon=True).start()
    while True:
        print(json.dumps(_answer(requests.get())), file=answers, flush=True)


if __name__ == "__main__":
    _main(int(sys.argv[1]))
