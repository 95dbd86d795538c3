"""The node's end of a running sandbox, whichever back end started it."""

import json
import marshal
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any, Protocol

from pydantic import Field

from protocol.task import Budget
from protocol.text import visible
from verify.redaction import redacted
from verify.sandbox import python_runner
from verify.sandbox.contracts import JsonObject

# A child cannot sleep, and each second of its CPU is reported, so a longer silence is this machine's fault.
ANSWER_TIMEOUT_S = 120
# For the sandbox as a whole. The runner holds each child to its task's budget.
MAX_SANDBOX_MEMORY_MB = 1536
MAX_SANDBOX_PROCESSES = 8 + python_runner.CHILDREN_PER_WATCHER
MAX_RESULT_BYTES = 8 * 1024 * 1024
MAX_LARGE_RESULT_BYTES = 128 * 1024 * 1024
MAX_LARGE_CPU_MS = 1_800_000
MAX_LARGE_MEMORY_MB = 8192
# The last version that keeps no references, so two rows never arrive as one list.
_MARSHAL_VERSION = 2

_SANDBOX_FAULTS = {
    python_runner.KILLED: "a process in the sandbox was killed from outside. "
    "This machine may be short of memory",
    python_runner.NOT_STARTED: "a process in the sandbox failed before it ran any Operator",
}


class LargeBudget(Budget):
    """For a run on the user's own data. No record can hold one, so no peer can ask for it."""

    cpu_ms: Annotated[int, Field(ge=1, le=MAX_LARGE_CPU_MS)]
    memory_mb: Annotated[int, Field(ge=16, le=MAX_LARGE_MEMORY_MB)]


class SandboxError(Exception):
    """The sandbox did not work. That is this node's fault, and says nothing about the code."""

    is_lasting = False

    def __init__(self, cause: str, detail: object = None) -> None:
        """`cause` is a fixed sentence, which may be published. `detail` is for the operator alone."""
        super().__init__(cause, None if detail is None else str(detail))
        self.cause = cause

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


class NoSandbox(SandboxError):
    """This machine has none that passes its self-test, and may never have."""


class RunTooSlow(SandboxError):
    """A run used all its time by the clock. Another try at once would cost as much, and end alike."""

    is_lasting = True


class CodeFailed(Exception):
    """The code is at fault: it raised an error, or broke a limit."""


class CodeRaised(CodeFailed):
    """The code reported an error. The code can choose the message, so it is untrusted text."""


class Channel(Protocol):
    """The runner's standard input and output. Both calls raise OSError, at the latest after a time-out."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Some bytes, or none once the runner has ended."""


class Sandbox(Protocol):
    """A Session, or a wrapper around one."""

    @property
    def cpu_s(self) -> float: ...

    def run(self, job: dict[str, Any], budget: Budget) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ProgramResources:
    """The paths that a program such as Lean may read, and the memory that it needs."""

    readable: tuple[str, ...]
    memory_mb: int


@dataclass(frozen=True)
class Backend:
    name: str
    # The runner of Operators. It is told whether they need the whole runtime, or only numpy, and
    # the megabytes of memory for the sandbox as a whole.
    start: Callable[[bool, int], AbstractContextManager[Channel]]
    start_program_runner: Callable[[ProgramResources], AbstractContextManager[Channel]]
    # It is given the runner's environment.
    start_analysis_runner: Callable[[Mapping[str, str]], AbstractContextManager[Channel]]


def exchange(channel: Channel, request: JsonObject, max_answer_bytes: int) -> bytearray:
    """Sends a line of JSON, and returns the line that answers it. Empty lines are signs of life."""
    answer = bytearray()
    try:
        channel.send(json.dumps(request).encode() + b"\n")
        while not answer.endswith(b"}\n"):
            if not (more := channel.receive()) or len(answer) > max_answer_bytes:
                raise OSError("it has ended")
            answer += more
    except OSError as error:
        raise SandboxError("the sandbox stopped answering", error) from None
    return answer


class Session:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._received = bytearray()
        self._loaded: set[str] = set()
        # What the children have used so far, those that failed included.
        self.cpu_s = 0.0
        self.printed = ""

    def load(self, modules: set[str]) -> None:
        """Imports modules of the runtime once, for every later instance and at no cost to its budget."""
        if not (missing := modules - self._loaded):
            return
        names = " ".join(sorted(missing)).encode()
        try:
            self._channel.send(python_runner.LOAD + python_runner.SIZE.pack(len(names)) + names)
            answer = self._receive(1)
        except OSError as error:
            raise SandboxError("the sandbox stopped answering", error) from None
        if answer != python_runner.LOADED:
            remedy = "it forbids executable memory. Take MemoryDenyWriteExecute out of the systemd unit"
            raise SandboxError("the sandbox cannot load its packages on this machine", remedy)
        self._loaded |= missing

    def run(self, job: dict[str, Any], budget: Budget) -> dict[str, Any]:
        """Runs a workflow on one instance, in a process of its own, and returns its outputs."""
        encoded = marshal.dumps(job, _MARSHAL_VERSION)
        most = _max_result_bytes(budget)
        self.printed = ""
        try:
            self._channel.send(
                python_runner.REQUEST.pack(budget.cpu_ms, budget.memory_mb, most, len(encoded))
            )
            self._channel.send(encoded)
            ending = python_runner.WORKING
            while ending == python_runner.WORKING:
                reply = self._receive(python_runner.REPLY.size)
                ending, cpu_us, size, printed_size = python_runner.REPLY.unpack(reply)
            if size > most or printed_size > python_runner.MAX_PRINTED_BYTES + 1:
                raise SandboxError("the sandbox gave a malformed answer")
            line = self._receive(size)
            self.printed = _shown(self._receive(printed_size))
        except OSError as error:
            raise SandboxError("the sandbox stopped answering", error) from None
        self.cpu_s += cpu_us / 1e6
        if ending in _SANDBOX_FAULTS:
            raise SandboxError(_SANDBOX_FAULTS[ending])
        if ending != python_runner.RETURNED:
            raise CodeFailed(_cause(ending, budget))
        try:
            result = json.loads(line)
        except (ValueError, RecursionError):
            result = None
        match result:
            case {"outputs": dict() as outputs}:
                return outputs
            case {"error": str() as message}:
                raise CodeRaised(visible(redacted(message[:400]), " "))
        raise CodeFailed("it ended without a result")

    def _receive(self, size: int) -> bytes:
        while len(self._received) < size:
            if not (more := self._channel.receive()):
                raise OSError("it has ended")
            self._received += more
        data = bytes(self._received[:size])
        del self._received[:size]
        return data


def one_step_job(
    name: str, code: str, inputs: dict[str, Any], outputs: Sequence[str], contract: JsonObject | None = None
) -> JsonObject:
    """The job that calls the function `run` in `code` once. Its errors begin with `name`."""
    edges = {port: f"task.{port}" for port in inputs}
    step = {"name": "only", "operator": name, "code": code, "inputs": edges, "outputs": outputs}
    return {
        "steps": [step | {"contract": contract}],
        "inputs": inputs,
        "outputs": {port: f"only.{port}" for port in outputs},
    }


def _max_result_bytes(budget: Budget) -> int:
    return MAX_LARGE_RESULT_BYTES if isinstance(budget, LargeBudget) else MAX_RESULT_BYTES


def _shown(printed: bytes) -> str:
    tail = printed[-python_runner.MAX_PRINTED_BYTES :]
    lines = redacted(tail.decode(errors="replace")).split("\n")
    return "…" * (len(tail) < len(printed)) + "\n".join(visible(line, " ") for line in lines)


def _cause(ending: int, budget: Budget) -> str:
    causes = {
        python_runner.OVER_CPU: f"it ran past its CPU budget of {budget.cpu_ms} ms",
        python_runner.OVER_MEMORY: f"it ran past its memory budget of {budget.memory_mb} MB",
        python_runner.FLOODED: f"it returned more than {_max_result_bytes(budget):,} bytes of output",
        python_runner.FORKED: "it tried to start a process or a thread, or to wait for one",
        python_runner.STALLED: "it stalled, waiting for input that cannot come",
    }
    return causes.get(ending, "it crashed")
