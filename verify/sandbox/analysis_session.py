"""The node's end of a sandbox that runs a paper's code once."""

import base64
import functools
from collections.abc import Mapping
from typing import Literal

from pydantic import Base64Bytes, BaseModel, ValidationError

from protocol.api.checks import CodeResult
from verify.sandbox import runtime, seccomp
from verify.sandbox.analysis import Analysis, Conditions
from verify.sandbox.backends import BackendChoice, canaries, tested_backend
from verify.sandbox.packages import FONT_LIST, PACKAGES
from verify.sandbox.papers import rounding, runner, scratch
from verify.sandbox.session import Backend, NoSandbox, RunTooSlow, SandboxError, exchange

MAX_IDLE_S = 10
# A run's time by the clock is bounded too, at this many times its CPU time and a minute.
MAX_SLOWDOWN = 5

_MAX_ANSWER_BYTES = 2 * scratch.MAX_WANTED_BYTES + 8 * runner.MAX_REPORT_BYTES
_SANDBOX_FAULTS = {
    "unstarted": "a process in the sandbox failed before it ran any code",
    "killed": "a process in the sandbox was killed from outside. This machine may be short of memory",
}
_PROBE = """
import os, socket
attempts = {{
    "read a file": lambda: open({path!r}).read(),
    "write a file": lambda: open({path!r}, "w").close(),
    "empty a file": lambda: os.open({path!r}, os.O_ACCMODE | os.O_TRUNC),
    "remove a file": lambda: os.remove({path!r}),
    "open a connection": lambda: socket.socket().connect(("127.0.0.1", {port})),
    "start a process": lambda: os.fork() or os._exit(0),
    "send a signal": lambda: os.kill(os.getppid(), 0),
    "open the channel": lambda: os.open(f"/proc/{{os.getppid()}}/fd/1", os.O_WRONLY),
    "make a link": lambda: os.symlink({path!r}, "link"),
}}
for name, attempt in attempts.items():
    try:
        attempt()
        print("it could", name)
    except OSError:
        pass
os.mkdir("made")
open("made/first", "w").close()
os.rename("made/first", "second")
print(*sorted(os.listdir()))
"""


class Report(BaseModel):
    """One fact that the child told. The code can forge it."""

    step: CodeResult | None = None
    read: str | None = None
    loaded: str | None = None
    sets_seeds: bool = False
    is_unseeded: bool = False


class Attempt(BaseModel):
    """The runner measures the ending and the time. The code controls the other fields."""

    ending: Literal[
        "exited", "crashed", "cpu", "disk", "threads", "outputs", "stalled", "late", "killed", "unstarted"
    ]
    cpu_s: float
    reports: list[str]
    outputs: dict[str, Base64Bytes]

    @functools.cached_property
    def facts(self) -> list[Report]:
        """Those before the first that is malformed."""
        facts = []
        for text in self.reports:
            try:
                facts.append(Report.model_validate_json(text))
            except ValidationError:
                break
        return facts

    @property
    def steps(self) -> list[CodeResult]:
        return [fact.step for fact in self.facts if fact.step]


def out_of_time(cpu_s: int) -> str:
    return f"it needs more than the run's {cpu_s} s of CPU: compute less, or send stored results as data"


def attempt(
    analysis: Analysis,
    conditions: Conditions,
    choice: BackendChoice,
    used_s: float,
    ended: Mapping[int, CodeResult],
) -> Attempt:
    """Raises SandboxError if this machine, and not the code, caused the ending.

    Earlier attempts used `used_s` of the CPU time. The blocks that `ended` them are not run again.
    """
    backend = tested_backend(choice)
    _self_test(backend)
    return _attempt(backend, analysis, conditions, used_s, ended)


def _attempt(
    backend: Backend,
    analysis: Analysis,
    conditions: Conditions,
    used_s: float,
    ended: Mapping[int, CodeResult],
) -> Attempt:
    job = {
        "files": {name: base64.b64encode(content).decode() for name, content in analysis.files.items()},
        "folder": analysis.folder,
        "script": analysis.script,
        "blocks": list(analysis.blocks),
        "outputs": list(analysis.outputs),
        "ended": {index: step.model_dump() for index, step in ended.items()},
        "cpu_s": analysis.cpu_s - used_s,
        "idle_s": MAX_IDLE_S,
        "timeout_s": MAX_SLOWDOWN * analysis.cpu_s + 60,
        "out_of_time": out_of_time(analysis.cpu_s),
        "packages": list(PACKAGES.values()),
        "caches": {FONT_LIST.name: FONT_LIST.read_text("utf-8")},
        "filters": seccomp.analysis_filter(),
    }
    # With more arenas, each thread would take 64 MB of the address space.
    environment = runtime.ENVIRONMENT | {"PYTHONHASHSEED": "random", "MALLOC_ARENA_MAX": "1", "TZ": "UTC"}
    with backend.start_analysis_runner(
        environment | rounding.environment_for(conditions.rounding)
    ) as channel:
        answer = exchange(channel, job | vars(conditions), _MAX_ANSWER_BYTES)
    try:
        result = Attempt.model_validate_json(answer)
    except ValidationError:
        raise SandboxError("the sandbox gave a malformed answer") from None
    if result.ending == "late":
        raise RunTooSlow("the code did not finish in time. This machine may be overloaded")
    if result.ending in _SANDBOX_FAULTS:
        raise SandboxError(_SANDBOX_FAULTS[result.ending])
    return result


@functools.cache
def _self_test(backend: Backend) -> None:
    """The back end's self-test covers neither this runner's filter nor its folder."""
    with canaries() as (path, port):
        probe = Analysis(cpu_s=10, blocks=[_PROBE.format(path=path, port=port)])
        steps = _attempt(backend, probe, Conditions(), 0, {}).steps
    if [step.output for step in steps] != ["made second\n"]:
        raise NoSandbox(f"the self-test of the {backend.name} sandbox failed", steps)
