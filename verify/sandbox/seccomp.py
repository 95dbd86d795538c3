"""Assembles the seccomp filters. This runs on the node, and only the bytes go into a sandbox.

Each filter is made for both architectures, because a container's need not be this machine's. For the same
reason the constants are Linux's, written out, and not this machine's.
"""

import struct
from collections.abc import Sequence

# Classic BPF: the operation, how many instructions to skip if true and if false, and a constant.
_Instruction = tuple[int, int, int, int]
# A system call's name, and the instructions that decide on it.
_Rule = tuple[str, Sequence[_Instruction]]

# Each with the number by which the kernel names it to a filter.
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# The number of each system call on those two, in that order. None where it does not exist.
_NUMBERS = {
    "access": (21, None), "arch_prctl": (158, None), "brk": (12, 214), "clock_getres": (229, 114),
    "clock_gettime": (228, 113), "clock_nanosleep": (230, 115), "clone": (56, 220), "clone3": (435, 435),
    "close": (3, 57), "epoll_create1": (291, 20), "epoll_ctl": (233, 21), "epoll_pwait": (281, 22),
    "epoll_wait": (232, None), "eventfd2": (290, 19), "execve": (59, 221), "exit": (60, 93),
    "exit_group": (231, 94), "faccessat": (269, 48), "fcntl": (72, 25), "fork": (57, None), "fstat": (5, 80),
    "futex": (202, 98), "getcwd": (79, 17), "getdents64": (217, 61), "getpid": (39, 172),
    "getppid": (110, 173), "getrandom": (318, 278), "getrlimit": (97, 163), "getrusage": (98, 165),
    "gettid": (186, 178), "gettimeofday": (96, 169), "lseek": (8, 62), "lstat": (6, None),
    "madvise": (28, 233), "mmap": (9, 222), "mprotect": (10, 226), "mremap": (25, 216), "munmap": (11, 215),
    "nanosleep": (35, 101), "newfstatat": (262, 79), "openat": (257, 56), "pipe2": (293, 59),
    "pread64": (17, 67), "prlimit64": (302, 261), "read": (0, 63), "readlink": (89, None),
    "readlinkat": (267, 78), "readv": (19, 65), "rename": (82, None), "renameat": (264, 38),
    "renameat2": (316, 276), "restart_syscall": (219, 128), "rseq": (334, 293), "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139), "sched_getaffinity": (204, 123),
    "sched_yield": (24, 124), "set_robust_list": (273, 99), "set_tid_address": (218, 96),
    "sigaltstack": (131, 132), "stat": (4, None), "statx": (332, 291), "vfork": (58, None), "write": (1, 64),
    "writev": (20, 66), "alarm": (37, None), "chdir": (80, 49), "chmod": (90, None), "dup": (32, 23),
    "dup2": (33, None), "dup3": (292, 24), "fchdir": (81, 50), "fchmod": (91, 52), "fchmodat": (268, 53),
    "fdatasync": (75, 83), "flock": (73, 32), "fsync": (74, 82), "ftruncate": (77, 46), "getegid": (108, 177),
    "geteuid": (107, 175), "getgid": (104, 176), "getitimer": (36, 102), "getsockname": (51, 204),
    "getuid": (102, 174), "ioctl": (16, 29), "listxattr": (194, 11), "mkdir": (83, None),
    "mkdirat": (258, 34), "msync": (26, 227), "poll": (7, None), "ppoll": (271, 73), "pselect6": (270, 72),
    "pwrite64": (18, 68), "recvfrom": (45, 207), "rmdir": (84, None), "select": (23, None),
    "sendto": (44, 206), "setitimer": (38, 103), "socketpair": (53, 199), "times": (100, 153),
    "umask": (95, 166), "unlink": (87, None), "unlinkat": (263, 35), "utimensat": (280, 88),
    "close_range": (436, 436), "kill": (62, 129), "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446), "prctl": (157, 167), "wait4": (61, 260), "waitid": (247, 95),
    "getpeername": (52, 205), "getsockopt": (55, 209), "recvmsg": (47, 212), "setsockopt": (54, 208),
    "shutdown": (48, 210), "uname": (63, 160),
}  # fmt: skip

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x45, 0x06
_ALLOW = (_RETURN, 0, 0, 0x7FFF0000)
_KILL = (_RETURN, 0, 0, 0x80000000)
# These skip the call, and set errno to 0, EPERM and ENOSYS.
_IGNORE, _DENY, _NOT_IMPLEMENTED = ((_RETURN, 0, 0, 0x50000 | errno) for errno in (0, 1, 38))
# ENOTTY and EOPNOTSUPP, which libraries take as an answer and not as an error.
_NO_TERMINAL, _NOT_SUPPORTED = ((_RETURN, 0, 0, 0x50000 | errno) for errno in (25, 95))
_LOAD_NUMBER, _LOAD_ARCHITECTURE = (_LOAD, 0, 0, 0), (_LOAD, 0, 0, 4)

_O_WRONLY, _O_RDWR, _O_CREAT, _O_TRUNC, _O_TMPFILE = 0x1, 0x2, 0x40, 0x200, 0x400000
_WRITING = _O_WRONLY | _O_RDWR | _O_CREAT | _O_TRUNC
_FUTEX_WAKE, _FUTEX_WAKE_PRIVATE = 1, 129
_CLONE_THREAD, _MAP_SHARED, _MAP_ANONYMOUS, _F_SETFL = 0x10000, 0x1, 0x20, 4
_O_PATH, _F_GETLK, _F_SETLK, _F_SETLKW, _F_DUPFD_CLOEXEC = 0x200000, 5, 6, 7, 1030
_FIONBIO, _FIONCLEX, _FIOCLEX = 0x5421, 0x5450, 0x5451
_AF_UNIX, _SOCK_STREAM_CLOEXEC = 1, 0x80001

# Not sched_getaffinity: a library that counted many processors would start threads.
_ALLOWED_IN_PYTHON = """
    read write writev pread64 lseek stat lstat fstat newfstatat statx getdents64 getcwd mmap mprotect munmap
    mremap brk rt_sigaction rt_sigprocmask rt_sigreturn getpid gettid getrandom exit exit_group
""".split()
# Not uname, which would tell the machine's name.
_ALLOWED_IN_PROGRAMS = """
    read write readv writev pread64 lseek close stat lstat fstat newfstatat statx access faccessat readlink
    readlinkat getdents64 getcwd mprotect munmap mremap madvise brk rt_sigaction rt_sigprocmask rt_sigreturn
    sigaltstack clock_gettime clock_getres gettimeofday nanosleep clock_nanosleep futex sched_yield
    sched_getaffinity getpid gettid getrandom getrusage getrlimit arch_prctl set_tid_address set_robust_list
    rseq epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 pipe2 restart_syscall execve exit exit_group
    getppid
""".split()
# Neither uname nor readlink, which would tell of the machine.
_ALLOWED_IN_ANALYSES = """
    read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 ftruncate stat lstat fstat newfstatat
    statx access faccessat getdents64 getcwd chdir fchdir mprotect munmap mremap madvise brk rt_sigaction
    rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer getitimer clock_gettime clock_getres gettimeofday
    times nanosleep clock_nanosleep futex sched_yield sched_getaffinity getpid getppid gettid getuid geteuid
    getgid getegid getrandom getrusage getrlimit set_robust_list rseq poll ppoll select pselect6 epoll_create1
    epoll_ctl epoll_wait epoll_pwait pipe2 getsockname recvfrom restart_syscall exit exit_group
""".split()
# Besides those, with which every package can be imported.
_ALLOWED_IN_PYTHON_RUNNER = """
    clone clone3 wait4 waitid kill socketpair mmap fcntl close_range prctl prlimit64 landlock_create_ruleset
    landlock_restrict_self
""".split()
# These report success and do nothing. The runner does what the first line's would, when it is asked to.
_IGNORED_IN_ANALYSES = """
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    chmod fchmod fchmodat utimensat umask flock fsync fdatasync msync
""".split()


def python_runner_filter() -> dict[str, str]:
    """For the runner of Operators. It runs none of their code, but imports the modules that they name."""
    rules: list[_Rule] = [
        *((name, [_ALLOW]) for name in (*_ALLOWED_IN_ANALYSES, *_ALLOWED_IN_PYTHON_RUNNER)),
        ("openat", _opening(_WRITING, _DENY)),
        ("ioctl", _descriptor_flags_only()),
    ]
    return _assemble(rules, on_other_architecture=_DENY)


def python_filter() -> dict[str, str]:
    """For Operators, which may only read files, can ask for no time, and are killed if they fork."""
    is_waking = [(_IF_EQUAL, 2, 0, _FUTEX_WAKE), (_IF_EQUAL, 1, 0, _FUTEX_WAKE_PRIVATE)]
    rules: list[_Rule] = [
        *((name, [_ALLOW]) for name in _ALLOWED_IN_PYTHON),
        *((name, [_KILL]) for name in ("clone", "clone3", "fork", "vfork")),
        # Standard output stays open, so the end of the output is the end of the child.
        ("close", [_argument(0), (_IF_EQUAL, 1, 0, 1), _ALLOW, _DENY]),
        # The C library wakes waiters even where there are none. With one thread, waiting is only sleeping.
        ("futex", [_argument(1), *is_waking, _KILL, _ALLOW]),
        ("openat", _opening(_WRITING, _DENY)),
    ]
    return _assemble(rules, on_other_architecture=_KILL)


def program_filter(*, may_write: bool) -> dict[str, str]:
    """For a program such as Lean: it may start threads, but can start no process and remove no file."""
    denied_flags = _O_TMPFILE | (0 if may_write else _WRITING)
    rules: list[_Rule] = [
        *((name, [_ALLOW]) for name in _ALLOWED_IN_PROGRAMS),
        # A rename could replace a file that stays mapped and unseen. It reports success, and does nothing.
        *((name, [_IGNORE]) for name in ("rename", "renameat", "renameat2")),
        ("openat", _opening(denied_flags, _DENY)),
        # The later commands take locks and leases, and send signals.
        ("fcntl", [_argument(1), (_IF_ABOVE, 0, 1, _F_SETFL), _DENY, _ALLOW]),
        *_one_process(),
    ]
    return _assemble(rules, on_other_architecture=_DENY)


def analysis_filter() -> dict[str, str]:
    """For a paper's code: it may start threads and write files, but no file of its can lose its name."""
    control = [_argument(1), *_if_among((_F_GETLK, _F_SETLK, _F_SETLKW), _IGNORE)]
    control += [*_if_among((*range(_F_SETFL + 1), _F_DUPFD_CLOEXEC), _ALLOW), _DENY]
    rules: list[_Rule] = [
        *((name, [_ALLOW]) for name in _ALLOWED_IN_ANALYSES),
        *((name, [_IGNORE]) for name in _IGNORED_IN_ANALYSES),
        ("openat", _opening(_O_TMPFILE | _O_PATH, _NOT_SUPPORTED)),
        ("fcntl", control),
        ("ioctl", _descriptor_flags_only()),
        ("listxattr", [_NOT_SUPPORTED]),
        *_no_new_address(),
        *_one_process(),
    ]
    return _assemble(rules, on_other_architecture=_DENY)


def cluster_client_filter() -> dict[str, str]:
    """For Dask's client: it may start threads, read files and use the connections that it is handed."""
    on_sockets = ("getpeername", "getsockopt", "setsockopt", "recvmsg", "shutdown")
    rules: list[_Rule] = [
        *((name, [_ALLOW]) for name in (*_ALLOWED_IN_ANALYSES, *on_sockets, "uname")),
        ("openat", _opening(_WRITING | _O_PATH, _DENY)),
        ("fcntl", [_argument(1), *_if_among((*range(_F_SETFL + 1), _F_DUPFD_CLOEXEC), _ALLOW), _DENY]),
        ("ioctl", _descriptor_flags_only()),
        *_no_new_address(),
        *_one_process(),
    ]
    return _assemble(rules, on_other_architecture=_DENY)


def _no_new_address() -> list[_Rule]:
    """asyncio wakes itself through a pair of sockets. Such a pair can reach no other address."""
    is_stream = [_argument(0), (_IF_EQUAL, 0, 3, _AF_UNIX), _argument(1)]
    return [
        ("socketpair", [*is_stream, (_IF_EQUAL, 0, 1, _SOCK_STREAM_CLOEXEC), _ALLOW, _DENY]),
        ("sendto", _allow_if_null(4)),
    ]


def _opening(denied_flags: int, refusal: _Instruction) -> list[_Instruction]:
    """Before Linux 6.2, Landlock keeps a file from being emptied only if it is opened for writing.

    With both bits of the mode set, a file opens for neither reading nor writing, and Landlock checks nothing.
    """
    return [
        _argument(2),
        (_IF_ANY_BIT, 0, 1, denied_flags),
        refusal,
        (_AND, 0, 0, _O_WRONLY | _O_RDWR | _O_TRUNC),
        *_if_among((0, _O_WRONLY, _O_RDWR, _O_WRONLY | _O_TRUNC, _O_RDWR | _O_TRUNC), _ALLOW),
        _DENY,
    ]


def _descriptor_flags_only() -> list[_Instruction]:
    """No other ioctl passes, so none reaches a device."""
    return [_argument(1), *_if_among((_FIONBIO, _FIONCLEX, _FIOCLEX), _ALLOW), _NO_TERMINAL]


def _one_process() -> list[_Rule]:
    """Threads may start, and the limits of their process bound them all."""
    is_shared_memory = [_argument(3), (_IF_ANY_BIT, 0, 2, _MAP_SHARED), (_IF_ANY_BIT, 0, 1, _MAP_ANONYMOUS)]
    return [
        # The C library then falls back on clone, whose flags a filter can read.
        ("clone3", [_NOT_IMPLEMENTED]),
        ("clone", [_argument(0), (_IF_ANY_BIT, 0, 1, _CLONE_THREAD), _ALLOW, _DENY]),
        # Limits may be read, and not set: that would reach other processes of the same user.
        ("prlimit64", _allow_if_null(2)),
        # Shared memory stays in use when most of it is unmapped, where the limit would not count it.
        ("mmap", [*is_shared_memory, _DENY, _ALLOW]),
    ]


def _allow_if_null(index: int) -> list[_Instruction]:
    low, high = _argument(index), _argument(index, is_high=True)
    return [low, (_IF_EQUAL, 0, 3, 0), high, (_IF_EQUAL, 0, 1, 0), _ALLOW, _DENY]


def _if_among(values: Sequence[int], decision: _Instruction) -> list[_Instruction]:
    return [one for value in values for one in ((_IF_EQUAL, 0, 1, value), decision)]


def _argument(index: int, *, is_high: bool = False) -> _Instruction:
    """Loads the low or the high 32 bits of one of the call's arguments."""
    return (_LOAD, 0, 0, 16 + 8 * index + 4 * is_high)


def _assemble(rules: Sequence[_Rule], on_other_architecture: _Instruction) -> dict[str, str]:
    """Returns the filter in hexadecimal, by architecture. It denies every call that no rule names."""
    filters = {}
    for column, (machine, architecture) in enumerate(ARCHITECTURES.items()):
        program = [_LOAD_ARCHITECTURE, (_IF_EQUAL, 1, 0, architecture), on_other_architecture, _LOAD_NUMBER]
        for name, body in rules:
            if (number := _NUMBERS[name][column]) is not None:
                program += [(_IF_EQUAL, 0, len(body), number), *body]
        filters[machine] = b"".join(struct.pack("<HBBI", *one) for one in [*program, _DENY]).hex()
    return filters
