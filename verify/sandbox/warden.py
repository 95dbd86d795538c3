"""The program inside a sandbox that runs an outside program, such as Lean. It gets the standard library.

The program may start threads and, if the job says so, add files to one folder. It can start no process and
remove no file, so its own limits bound the sandbox and a listing of the folder shows all that it has written.

    node → warden    a line of JSON for each job
    warden → node    empty lines while the program runs, then a line of JSON
"""

import base64
import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import struct
import sys
import time
from typing import Any, NoReturn

MAX_OUTPUT_BYTES = 1024 * 1024
MAX_DISK_BYTES = 32 * 1024 * 1024
MAX_FILES = 16
MAX_THREADS = 64

_TICK_S = 0.01
# As in the runner, time is counted in the warden's own wakings, which a starved machine holds back too.
_MAX_IDLE_TICKS = 1000
_PROGRESS_S = 0.05
_OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)

# The numbers of system calls on x86-64 and on AArch64.
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
# Not uname, which would tell the machine's name.
_ALLOWED = {
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "lseek": (8, 62), "close": (3, 57), "stat": (4, None), "lstat": (6, None), "fstat": (5, 80),
    "newfstatat": (262, 79), "statx": (332, 291), "access": (21, None), "faccessat": (269, 48),
    "readlink": (89, None), "readlinkat": (267, 78), "getdents64": (217, 61), "getcwd": (79, 17),
    "mprotect": (10, 226), "munmap": (11, 215), "mremap": (25, 216), "madvise": (28, 233), "brk": (12, 214),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132), "clock_gettime": (228, 113), "clock_getres": (229, 114),
    "gettimeofday": (96, 169), "nanosleep": (35, 101), "clock_nanosleep": (230, 115), "futex": (202, 98),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123), "getpid": (39, 172), "gettid": (186, 178),
    "getrandom": (318, 278), "getrusage": (98, 165), "getrlimit": (97, 163),
    "arch_prctl": (158, None), "set_tid_address": (218, 96), "set_robust_list": (273, 99), "rseq": (334, 293),
    "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_wait": (232, None), "epoll_pwait": (281, 22),
    "eventfd2": (290, 19), "pipe2": (293, 59), "restart_syscall": (219, 128), "execve": (59, 221),
    "exit": (60, 93), "exit_group": (231, 94), "getppid": (110, 173),
}  # fmt: skip
# A rename could replace a file that stays mapped and unseen. It is told that it worked, and does nothing.
_IGNORED = {"rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276)}
_CLONE, _CLONE3, _OPENAT, _MMAP = (56, 220), (435, 435), (257, 56), (9, 222)
_PRLIMIT, _FCNTL = (302, 261), (72, 25)
_CLONE_THREAD, _O_TMPFILE, _MAP_SHARED, _ANONYMOUS = 0x10000, 0x400000, 1, 0x20
_F_SETFL = 4

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522


def _filter(may_write: bool) -> bytes:
    column, architecture = _ARCHITECTURES[os.uname().machine]
    load, if_equal, if_above, if_any_bit, end = 0x20, 0x15, 0x25, 0x45, 0x06
    allow, ignore, deny, unknown = ((end, 0, 0, k) for k in (0x7FFF0000, 0x50000, 0x50001, 0x50026))
    writing = _O_TMPFILE | (0 if may_write else os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)

    def argument(index: int, half: int = 0) -> tuple[int, int, int, int]:
        return (load, 0, 0, 16 + 8 * index + 4 * half)

    rules: list[tuple[tuple[int | None, int | None], list[tuple[int, int, int, int]]]] = [
        *((numbers, [allow]) for numbers in _ALLOWED.values()),
        *((numbers, [ignore]) for numbers in _IGNORED.values()),
        # The C library then falls back on clone, whose flags a filter can read.
        (_CLONE3, [unknown]),
        (_CLONE, [argument(0), (if_any_bit, 0, 1, _CLONE_THREAD), allow, deny]),
        (_OPENAT, [argument(2), (if_any_bit, 0, 1, writing), deny, allow]),
        # The later commands take locks and leases, and send signals.
        (_FCNTL, [argument(1), (if_above, 0, 1, _F_SETFL), deny, allow]),
        # Limits may be read, and not set: that would reach other processes of the same user.
        (_PRLIMIT, [argument(2), (if_equal, 0, 3, 0), argument(2, 1), (if_equal, 0, 1, 0), allow, deny]),
        # Shared memory stays in use when most of it is unmapped, where the limit would not count it.
        (_MMAP, [argument(3), (if_any_bit, 0, 2, _MAP_SHARED), (if_any_bit, 0, 1, _ANONYMOUS), deny, allow]),
    ]
    program = [(load, 0, 0, 4), (if_equal, 1, 0, architecture), deny, (load, 0, 0, 0)]
    for numbers, body in rules:
        if (number := numbers[column]) is not None:
            program += [(if_equal, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, deny])


# The runner has these two as well. Each is sent into its sandbox as text, and cannot import the other.
def _succeed(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _prctl(libc: ctypes.CDLL, option: int, first: int, second: object = None) -> None:
    _succeed(libc.prctl(option, ctypes.c_ulong(first), second, None, None))


def _child(libc: ctypes.CDLL, job: dict[str, Any], pipe: int, failure: int) -> NoReturn:
    try:
        os.dup2(os.pipe()[0], 0)
        os.dup2(pipe, 1)
        os.dup2(pipe, 2)
        _prctl(libc, _PR_SET_PDEATHSIG, signal.SIGKILL)
        program = _filter(job["may_write"])
        instructions = ctypes.create_string_buffer(program)
        limits = {
            resource.RLIMIT_CPU: job["cpu_s"] + 1,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_NOFILE: 64,
            resource.RLIMIT_FSIZE: MAX_DISK_BYTES + 1,
            resource.RLIMIT_AS: job["memory_mb"] * 2**20,
            resource.RLIMIT_STACK: 8 * 2**20,
        }
        for kind, limit in limits.items():
            resource.setrlimit(kind, (limit, limit))
        header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
        _prctl(libc, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header)
        os.execve(job["command"][0], job["command"], job["environment"])
    except BaseException as error:
        # Closed by a successful exec, so the program cannot claim that it never started.
        os.write(failure, repr(error).encode())
    finally:
        os._exit(1)


def _is_over_disk() -> bool:
    sizes = [entry.stat(follow_symlinks=False).st_size for entry in os.scandir()]
    return len(sizes) > MAX_FILES or sum(sizes) > MAX_DISK_BYTES


def _threads(pid: int) -> int:
    """By the folder's count of links, since the embedded back end lets nothing in /proc be opened."""
    return os.stat(f"/proc/{pid}/task").st_nlink - 2


def _watch(pid: int, pipe: int, job: dict[str, Any], output: bytearray) -> str | None:
    """Returns the reason to end the program, or None once it has ended."""
    deadline, sources = time.monotonic() + job["timeout_s"], [pipe]
    progress_s, idle_ticks, beat = 0.0, 0, time.monotonic()
    while len(output) <= MAX_OUTPUT_BYTES:
        if select.select(sources, [], [], _TICK_S)[0]:
            output += (more := os.read(pipe, 65536))
            sources = sources if more else []
        elif os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return None
        else:
            idle_ticks += 1
        if (cpu_s := time.clock_gettime(~pid << 3 | 2)) > progress_s + _PROGRESS_S:
            progress_s, idle_ticks = cpu_s, 0
        excesses = {
            "cpu": cpu_s > job["cpu_s"],
            "disk": _is_over_disk(),
            "threads": _threads(pid) > MAX_THREADS,
            "stalled": idle_ticks > _MAX_IDLE_TICKS,
            "late": time.monotonic() > deadline,
        }
        if ending := next((name for name, is_over in excesses.items() if is_over), None):
            return ending
        if time.monotonic() > beat + 1:
            beat = time.monotonic()
            print(flush=True)
    return "output"


def _serve(libc: ctypes.CDLL, job: dict[str, Any]) -> dict[str, Any]:
    for name, content in job["files"].items():
        with open(name, "xb") as given:
            given.write(base64.b64decode(content))
    before = set(os.listdir())
    (reading, writing), (failed, failing) = os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        _child(libc, job, writing, failing)
    os.close(writing)
    os.close(failing)
    output = bytearray(os.read(failed, 1000))
    ending = "unstarted" if output else _watch(pid, reading, job, output)
    os.kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    os.close(reading)
    os.close(failed)
    code = os.waitstatus_to_exitcode(status)
    if usage.ru_utime + usage.ru_stime > job["cpu_s"]:
        ending = "cpu"
    elif _is_over_disk():
        ending = "disk"
    ending = ending or ("killed" if -code in _OUTSIDE_SIGNALS else "exited")
    files = {}
    for name in set(os.listdir()) - before if (ending, code) == ("exited", 0) else ():
        # The program chooses a new file's mode, and may leave it unreadable.
        with contextlib.suppress(OSError), open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW), "rb") as made:
            files[ascii(name)[1:-1]] = base64.b64encode(made.read(MAX_DISK_BYTES)).decode()
    return {"ending": ending, "status": code, "output": output.decode(errors="replace"), "files": files}


def main(folder: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    # Started by root, a sandbox keeps every capability. With no new privileges, an exec regains none.
    _succeed(libc.capset(struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24)))
    _prctl(libc, _PR_SET_NO_NEW_PRIVS, 1)
    # Keeps the program from this process's memory and channel, which /proc would offer.
    _prctl(libc, _PR_SET_DUMPABLE, 0)
    os.chdir(folder)
    for line in sys.stdin.buffer:
        print(json.dumps(_serve(libc, json.loads(line))), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
