"""Runs Operators inside the sandbox.

The parent forks a watcher, which forks a few children, and each child runs one instance. The parent reads
only the names of modules to load, and a watcher forks all its children before it reads anything, so no child
inherits anything of another. Before a child runs any Operator it gives up the channel to the node, and every
system call that could leave a trace or pass time.

    node → watcher    cpu_ms, memory_mb, the most bytes of result, size (four 32-bit integers)
    node → child      size bytes from `marshal`: {steps, outputs, inputs}
    watcher → node    ending, microseconds of CPU, two sizes, the result, and the end of its printing

Until then the watcher sends the ending WORKING for each second of CPU that the child uses.

Or the node sends LOAD, a size and that many bytes of names, and the parent answers with one byte.
"""

import collections  # noqa: F401  (loaded once here, so that no instance pays for it)
import contextlib
import gc
import io
import json
import marshal
import math
import mmap
import os
import resource
import select
import signal
import socket
import statistics  # noqa: F401
import struct
import sys
import time
from dataclasses import dataclass, field
from typing import NoReturn

from verify.sandbox.clocks import Clocks
from verify.sandbox.confinement import OUTSIDE_SIGNALS, Confinement
from verify.sandbox.generators import Generators
from verify.sandbox.interpreter import execute
from verify.sandbox.landlock import LIST, READ, enforce, make_ruleset
from verify.sandbox.surroundings import preload, set_up, warm_up

REQUEST = struct.Struct("<IIII")
REPLY = struct.Struct("<IQII")
LOAD = bytes(REQUEST.size)
LOADED, NOT_LOADED = b"!", b"?"
SIZE = struct.Struct("<I")
RETURNED, OVER_CPU, OVER_MEMORY, FLOODED, FORKED, STALLED, CRASHED, KILLED, NOT_STARTED, WORKING = range(10)
MAX_PRINTED_BYTES = 4000
# A watcher costs nearly as much as a small instance, so this many share one.
CHILDREN_PER_WATCHER = 8

# A child has stalled if it does not run once while its watcher runs this often. The scheduler treats the
# two alike, so a machine that is starved or suspended holds back both.
_MAX_IDLE_TICKS = 500
_TICK_S = 0.01
_OUT_OF_MEMORY_STATUS = 77
# What a watcher tells its parent.
_GO_ON, _STOP, _LOAD_MODULES = range(3)
# A loaded module may have left a file open, whose position all instances would share.
_MAX_DESCRIPTORS = 256
_RESULT_DESCRIPTOR = 3
_PIPE_BYTES = 65536
# Their files tell the time.
_CHANGING_FOLDERS = ("proc", "sys", "dev")
# Taken before the clocks are fixed.
_true_clock_ns = time.clock_gettime_ns

# The memory that loaded modules take, which no instance pays for.
_loaded_bytes = 0


@dataclass
class _Setting:
    """What the parent prepares for every child."""

    confinement: Confinement
    filters: dict[str, str]
    clocks: Clocks
    generators: Generators
    # Landlock's, which keeps a child out of /proc.
    ruleset: int | None

    def restart(self) -> None:
        """Before each step, so that it gives the same alone as in a workflow."""
        self.clocks.restart()
        self.generators.restart()


@dataclass
class _Child:
    """A child that waits for its instance, and the watcher's ends of its pipes and its socket."""

    pid: int
    printed: int
    result: int
    starting: int


@dataclass
class _Output:
    result: bytearray = field(default_factory=bytearray)
    # One byte more than is shown, by which the node knows that it was cut.
    printed: bytes = b""


def _read(size: int) -> bytes:
    parts = []
    while size > 0 and (part := os.read(0, min(size, _PIPE_BYTES))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _write(descriptor: int, data: bytes | memoryview) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def _run_instance(setting: _Setting, printed: int, result: int, started: int) -> NoReturn:
    cpu_ms, memory_mb, _, size = REQUEST.unpack(os.read(started, REQUEST.size))
    gc.disable()
    job = marshal.loads(_read(size))
    gc.freeze()
    gc.enable()
    enforce(setting.ruleset)
    for descriptor, source in enumerate((started, printed, printed, result)):
        os.dup2(source, descriptor)
    os.closerange(_RESULT_DESCRIPTOR + 1, _MAX_DESCRIPTORS)
    # With no buffer, so that a crash loses nothing.
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.FileIO(1, "w", closefd=False), "utf-8", "replace", write_through=True
    )
    setting.confinement.show_to_parent()
    setting.confinement.die_with_parent()
    # The budget starts here, with the inputs decoded.
    free_us = _true_clock_ns(time.CLOCK_PROCESS_CPUTIME_ID) // 1000
    # The timer is exact but can be ignored. The limit is in whole seconds and cannot.
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(cpu_ms / 1000 + free_us / 1e6) + 1,) * 2)
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    signal.setitimer(signal.ITIMER_PROF, cpu_ms / 1000)
    try:
        resource.setrlimit(resource.RLIMIT_AS, (memory_mb * 2**20 + _loaded_bytes,) * 2)
        setting.confinement.install_filter(setting.filters)
        # Reports the start on a socket that is closed before any Operator runs, so none can undo it.
        os.write(0, SIZE.pack(free_us))
        os.close(0)
        del free_us
        _write(_RESULT_DESCRIPTOR, json.dumps(execute(job, setting.restart)).encode())
    except MemoryError:
        os._exit(_OUT_OF_MEMORY_STATUS)
    os._exit(0)


def _cpu_ns(pid: int) -> int:
    """Reads the clock that clock_getcpuclockid(3) would name."""
    return _true_clock_ns(~pid << 3 | 2)


def _is_starved(pid: int) -> bool:
    """Whether a child is known to be stopped, or to be waiting for a processor or a disk."""
    if os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT):
        return True
    try:
        with open(f"/proc/{pid}/stat", "rb") as stat:
            return stat.read().rpartition(b")")[2].split()[:1] != [b"S"]
    except OSError:
        return False


def _collect(child: _Child, max_result_bytes: int) -> tuple[_Output, int | None]:
    """A child's output, and the reason to end it if it has not ended."""
    output, pipes, used_ns, idle_ticks = _Output(), [child.printed, child.result], 0, 0
    while pipes:
        for pipe in (ready := select.select(pipes, [], [], _TICK_S)[0]):
            if not (more := os.read(pipe, _PIPE_BYTES)):
                pipes.remove(pipe)
            elif pipe == child.result:
                output.result += more
            else:
                output.printed = (output.printed + more)[-MAX_PRINTED_BYTES - 1 :]
        if len(output.result) > max_result_bytes:
            return output, FLOODED
        if (now_ns := _cpu_ns(child.pid)) // 10**9 > used_ns // 10**9:
            _write(1, REPLY.pack(WORKING, 0, 0, 0))
        if ready or now_ns > used_ns or _is_starved(child.pid):
            used_ns, idle_ticks = now_ns, 0
        elif (idle_ticks := idle_ticks + 1) > _MAX_IDLE_TICKS:
            return output, STALLED
    return output, None


def _ending_of(code: int, has_started: bool) -> int:
    if code == _OUT_OF_MEMORY_STATUS:
        return OVER_MEMORY
    if -code in OUTSIDE_SIGNALS:
        return KILLED
    if not has_started:
        return NOT_STARTED
    return {0: RETURNED, -signal.SIGSYS: FORKED}.get(code, CRASHED)


def _fork_child(setting: _Setting) -> _Child:
    (printed, printing), (result, returning) = os.pipe(), os.pipe()
    # Not a pipe, which a child could open again through /proc, and empty.
    starting, started = (end.detach() for end in socket.socketpair())
    if (pid := os.fork()) == 0:
        # So its wait ends if the watcher does.
        os.close(starting)
        _run_instance(setting, printing, returning, started)
    for descriptor in (printing, returning, started):
        os.close(descriptor)
    return _Child(pid, printed, result, starting)


def _watcher(setting: _Setting) -> int:
    """Serves an instance with each of its children. Returns what the parent is to do next."""
    setting.confinement.die_with_parent()
    waiting = [_fork_child(setting) for _ in range(CHILDREN_PER_WATCHER)]
    status = _GO_ON
    while waiting and status == _GO_ON:
        if len(header := _read(REQUEST.size)) < REQUEST.size:
            status = _STOP
        else:
            status = _LOAD_MODULES if header == LOAD else _serve(waiting.pop(0), header)
    for child in waiting:
        os.kill(child.pid, signal.SIGKILL)
        os.waitpid(child.pid, 0)
    return status


def _serve(child: _Child, header: bytes) -> int:
    cpu_ms, _, max_result_bytes, _ = REQUEST.unpack(header)
    os.write(child.starting, header)
    start = os.read(child.starting, SIZE.size)
    output, ending = _collect(child, max_result_bytes)
    if ending is not None:
        os.kill(child.pid, signal.SIGKILL)
    _, status, usage = os.wait4(child.pid, 0)
    code, cpu_us = os.waitstatus_to_exitcode(status), round((usage.ru_utime + usage.ru_stime) * 1e6)
    if start:
        cpu_us = max(0, cpu_us - SIZE.unpack(start)[0])
    # First, because the kernel enforces the CPU limit with SIGKILL.
    if code == -signal.SIGPROF or cpu_us > cpu_ms * 1000:
        ending = OVER_CPU
    elif ending is None:
        ending = _ending_of(code, bool(start))
    returned = output.result if ending == RETURNED else b""
    _write(1, REPLY.pack(ending, cpu_us, len(returned), len(output.printed)) + returned + output.printed)
    return _STOP if ending in (KILLED, NOT_STARTED) else _GO_ON


def _load() -> None:
    """Imports the modules that the node names. One that fails will fail again in the Operator."""
    global _loaded_bytes
    before = _address_space_bytes()
    names = _read(*SIZE.unpack(_read(SIZE.size))).decode().split()
    try:
        mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC).close()
    except OSError:
        # ctypes would keep its callbacks in shared memory, through which instances could reach each other.
        return _write(1, NOT_LOADED)
    channel = os.dup(1)
    # What a module prints must not reach the node.
    os.dup2(2, 1)
    for name in names:
        with contextlib.suppress(Exception, SystemExit):
            preload(name)
    with contextlib.suppress(Exception):
        warm_up()
    sys.stdout.flush()
    os.dup2(channel, 1)
    os.close(channel)
    gc.freeze()
    _loaded_bytes += _address_space_bytes() - before
    return _write(1, LOADED)


def _address_space_bytes() -> int:
    with open("/proc/self/statm", "rb") as sizes:
        return int(sizes.read().split()[0]) * mmap.PAGESIZE


def _container_ruleset() -> int | None:
    """None if the kernel has no Landlock."""
    try:
        tops = [top.path for top in os.scandir("/") if top.is_dir() and top.name not in _CHANGING_FOLDERS]
        return make_ruleset((path, LIST | READ) for path in tops)
    except OSError:
        return None


def _follow(watcher: int) -> bool:
    """Does as the watcher says when it ends. Returns whether to start another."""
    status = os.waitstatus_to_exitcode(os.waitpid(watcher, 0)[1])
    if status == _LOAD_MODULES:
        _load()
    return status in (_GO_ON, _LOAD_MODULES)


def main(filters: dict[str, dict[str, str]], rulesets: dict[str, int], entries: list[str]) -> None:
    """The runner has a filter and a ruleset, and the code has narrower ones."""
    confinement = Confinement()
    confinement.drop_privileges()
    confinement.hide_from_children()
    enforce(rulesets.get("runner"))
    ruleset = rulesets["code"] if rulesets else _container_ruleset()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    set_up(entries)
    confinement.install_filter(filters["runner"])
    clocks = Clocks()
    # numpy loads these on first use, which would be in every child.
    for name in ("random", "fft", "ma", "polynomial"):
        preload(f"numpy.{name}")
    setting = _Setting(confinement, filters["code"], clocks, Generators(), ruleset)
    # Python would turn it into an exception, which would pass for the Operator's.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    while True:
        if (pid := os.fork()) == 0:
            try:
                os._exit(_watcher(setting))
            finally:
                os._exit(_STOP)
        if not _follow(pid):
            # The node waits for this, and unloading the packages would take long.
            os._exit(0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3:])
