"""The program inside the sandbox. It gets only the standard library and numpy.

The parent forks one child for each instance. It never reads an instance, and a child cannot see the buffer
through which results pass, so no child inherits anything of another. Before a child runs any Operator it
gives up the channel to the node and every system call that could leave a trace.

    node → parent    cpu_ms, memory_mb, size (three 32-bit integers)
    node → child     size bytes of JSON: {steps, outputs, inputs}
    parent → node    ending, size, and that many bytes: the last line that the child wrote
"""

import collections  # noqa: F401  (loaded once here, so that no instance pays for it)
import ctypes
import gc
import importlib.util
import json
import math
import mmap
import os
import resource
import select
import signal
import statistics  # noqa: F401
import struct
import sys
import time
from typing import Any, NoReturn

REQUEST = struct.Struct("<III")
REPLY = struct.Struct("<II")
RETURNED, OVER_CPU, OVER_MEMORY, FLOODED, FORKED, STALLED, CRASHED = range(7)
MAX_OUTPUT_BYTES = 1024 * 1024

# A child may take this many times its CPU budget. The wait is counted a tick at a time, so
# a machine that was suspended or starved does not hold that against the Operator.
STALL_FACTOR = 10
_GRACE_MS = 1000
_TICK_MS = 50
_OUT_OF_MEMORY_STATUS = 77

# The numbers of system calls on x86-64 and on AArch64.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_ALLOWED = {
    "read": (0, 63), "write": (1, 64), "writev": (20, 66), "pread64": (17, 67), "close": (3, 57),
    "lseek": (8, 62), "stat": (4, None), "lstat": (6, None), "fstat": (5, 80), "newfstatat": (262, 79),
    "statx": (332, 291), "getdents64": (217, 61), "getcwd": (79, 17), "mmap": (9, 222),
    "mprotect": (10, 226), "munmap": (11, 215), "mremap": (25, 216), "brk": (12, 214), "futex": (202, 98),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169),
    "clock_nanosleep": (230, 115), "sched_yield": (24, 124), "sched_getaffinity": (204, 123),
    "getpid": (39, 172), "gettid": (186, 178), "getrandom": (318, 278), "exit": (60, 93),
    "exit_group": (231, 94),
}  # fmt: skip
_FATAL = {"clone": (56, 220), "clone3": (435, 435), "fork": (57, None), "vfork": (58, None)}
_OPENAT = (257, 56)

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522


def _filter() -> bytes:
    """A seccomp program: listed calls pass, files open for reading only, forking kills, the rest fail."""
    column, architecture = _ARCHITECTURES[os.uname().machine]
    load, if_equal, if_any_bit, end = 0x20, 0x15, 0x45, 0x06
    allow, deny, kill = 0x7FFF0000, 0x00050001, 0x80000000
    number_at, architecture_at, third_argument_at = 0, 4, 32
    program = [(load, 0, 0, architecture_at), (if_equal, 1, 0, architecture), (end, 0, 0, kill)]
    program.append((load, 0, 0, number_at))
    for calls, action in ((_ALLOWED, allow), (_FATAL, kill)):
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                program += [(if_equal, 0, 1, number), (end, 0, 0, action)]
    program += [
        (if_equal, 0, 3, _OPENAT[column]),
        (load, 0, 0, third_argument_at),
        (if_any_bit, 1, 0, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC),
        (end, 0, 0, allow),
        (end, 0, 0, deny),
    ]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _succeed(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _prctl(libc: ctypes.CDLL, option: int, first: int, second: object = None) -> None:
    _succeed(libc.prctl(option, ctypes.c_ulong(first), second, None, None))


def _read(size: int) -> bytes:
    parts = []
    while size > 0 and (part := os.read(0, size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _write(descriptor: int, data: bytes | memoryview) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def _execute(job: dict[str, Any]) -> dict[str, Any]:
    values = {f"task.{port}": value for port, value in job["inputs"].items()}
    name = "the workflow"
    try:
        for step in job["steps"]:
            name = step["operator"]
            module = sys.modules["clawnode_operator"] = type(sys)("clawnode_operator")
            exec(compile(step["code"], f"<{name}>", "exec"), vars(module))
            arguments = {port: values[source] for port, source in step["inputs"].items()}
            # A step that changes a list in place must not change it for the next.
            outputs = module.run(**{p: v.copy() if isinstance(v, list) else v for p, v in arguments.items()})
            if not isinstance(outputs, dict) or not all(port in outputs for port in step["outputs"]):
                raise TypeError(f"run() must return a dict with the keys {step['outputs']}")
            for port in step["outputs"]:
                plain = json.dumps(outputs[port], default=_from_numpy)
                values[f"{step['name']}.{port}"] = json.loads(plain)
        return {"outputs": {port: values[source] for port, source in job["outputs"].items()}}
    except MemoryError:
        os._exit(_OUT_OF_MEMORY_STATUS)
    except BaseException as error:
        return {"error": f"{name} raised {type(error).__name__}: {str(error)[:300]}"}


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"an output holds a {type(value).__name__}, which is not a number or a list")
    return value.tolist()


def _child(libc: ctypes.CDLL, program: bytes, request: tuple[int, ...], pipe: int) -> NoReturn:
    cpu_ms, memory_mb, size = request
    job = json.loads(_read(size))
    os.close(0)
    os.dup2(pipe, 1)
    os.dup2(pipe, 2)
    os.closerange(3, pipe + 1)
    _prctl(libc, _PR_SET_PDEATHSIG, signal.SIGKILL)
    # The timer is exact but can be ignored. The limit is in whole seconds and cannot.
    signal.setitimer(signal.ITIMER_PROF, cpu_ms / 1000)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(cpu_ms / 1000) + 1,) * 2)
    resource.setrlimit(resource.RLIMIT_AS, (memory_mb * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    _prctl(libc, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header)
    _write(1, b"\n" + json.dumps(_execute(job)).encode())
    os._exit(0)


def _watch(pid: int, pipe: int, buffer: memoryview, cpu_ms: int) -> tuple[int, int]:
    """Collects a child's output. Returns how it ended, and how much it wrote."""
    size, waited_ms, ending = 0, 0.0, None
    while ending is None:
        began = time.monotonic()
        if select.select([pipe], [], [], _TICK_MS / 1000)[0]:
            if not (count := os.readv(pipe, [buffer[size:]])):
                break
            size += count
        waited_ms += min(_TICK_MS, (time.monotonic() - began) * 1000)
        if size > MAX_OUTPUT_BYTES:
            ending = FLOODED
        elif waited_ms > cpu_ms * STALL_FACTOR + _GRACE_MS:
            ending = STALLED
    os.kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    code = os.waitstatus_to_exitcode(status)
    if code == -signal.SIGPROF or (usage.ru_utime + usage.ru_stime) * 1000 > cpu_ms:
        return OVER_CPU, size
    endings = {0: RETURNED, -signal.SIGSYS: FORKED, _OUT_OF_MEMORY_STATUS: OVER_MEMORY}
    return (endings.get(code, CRASHED) if ending is None else ending), size


def _load_numpy(folder: str) -> None:
    """By its path: the folder of packages around it cannot be read."""
    spec = importlib.util.spec_from_file_location("numpy", os.path.join(folder, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules["numpy"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["numpy"])


def _can_read(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def main(numpy_folder: str | None) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    # Started by root, a sandbox keeps every capability.
    _succeed(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24)))
    _prctl(libc, _PR_SET_NO_NEW_PRIVS, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if numpy_folder:
        _load_numpy(numpy_folder)
    else:
        importlib.import_module("numpy")
    # Keeps children from opening this process's memory and channel through /proc. The embedded back end
    # refuses the call, and hides /proc instead.
    if _can_read("/proc/self/maps"):
        _prctl(libc, _PR_SET_DUMPABLE, 0)
    program = _filter()
    pages = mmap.mmap(-1, MAX_OUTPUT_BYTES + 1, flags=mmap.MAP_PRIVATE)
    pages.madvise(mmap.MADV_DONTFORK)
    buffer = memoryview(pages)
    gc.freeze()
    while len(header := _read(REQUEST.size)) == REQUEST.size:
        request = REQUEST.unpack(header)
        reading, writing = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                _child(libc, program, request, writing)
            finally:
                os._exit(1)
        os.close(writing)
        ending, size = _watch(pid, reading, buffer, request[0])
        os.close(reading)
        line = buffer[pages.rfind(b"\n", 0, size) + 1 : size] if ending == RETURNED else buffer[:0]
        _write(1, REPLY.pack(ending, len(line)))
        _write(1, line)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
