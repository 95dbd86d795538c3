"""The back end that needs no daemon: Landlock and seccomp, through sandlock."""

import contextlib
import os
import select
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from verify.sandbox import runtime
from verify.sandbox.session import ANSWER_TIMEOUT_S, Backend, Channel, Room, SandboxTrouble

_SYSTEM_LIBRARIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"]
# Landlock does not cover a file's metadata. The runner denies these to its children as well.
_METADATA_CALLS = [
    "fchmod", "fchmodat", "fchown", "fchownat", "utimensat", "setxattr", "lsetxattr", "fsetxattr",
    "removexattr", "lremovexattr", "fremovexattr",
]  # fmt: skip
_OLD_METADATA_CALLS = ["chmod", "chown", "lchown", "utime", "utimes", "futimesat"]


class _Pipes:
    def __init__(self, process: Any) -> None:
        self._to, self._from = process.stdin.fileno(), process.stdout.fileno()
        os.set_blocking(self._to, False)

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            if not select.select([], [self._to], [], ANSWER_TIMEOUT_S)[1]:
                raise TimeoutError("timed out")
            view = view[os.write(self._to, view) :]

    def receive(self) -> bytes:
        if not select.select([self._from], [], [], ANSWER_TIMEOUT_S)[0]:
            raise TimeoutError("timed out")
        return os.read(self._from, 65536)


def _readable() -> list[str]:
    paths = [runtime.interpreter(), runtime.standard_library(), *runtime.numpy_folders()]
    paths += [*Path(sys.base_prefix, "lib").glob("*.so*"), *map(Path, _SYSTEM_LIBRARIES)]
    return [str(path) for path in paths if path.exists()]


@contextlib.contextmanager
def _confined(command: list[str], readable: list[str], writable: list[str]) -> Iterator[Channel]:
    try:
        import sandlock
    except (ImportError, OSError):
        raise SandboxTrouble("it needs Linux 6.12 or later, on x86-64 or AArch64") from None
    if sandlock.landlock_abi_version() < sandlock.min_landlock_abi():
        raise SandboxTrouble("it needs Linux 6.12 or later, with Landlock enabled")
    sandbox = sandlock.Sandbox(
        fs_readable=readable,
        fs_writable=writable,
        extra_deny_syscalls=_METADATA_CALLS + (_OLD_METADATA_CALLS if os.uname().machine == "x86_64" else []),
        clean_env=True,
        env=runtime.ENVIRONMENT | {"HOME": "/", "USER": "nobody", "PATH": ""},
        cwd="/",
    )
    piped = sandlock.StdioMode.PIPED
    try:
        process = sandbox.popen(command, stdin=piped, stdout=piped, stderr=sandlock.StdioMode.NULL)
    except RuntimeError as error:
        raise SandboxTrouble(f"it did not start: {error}") from None
    with process:
        yield _Pipes(process)


def _start() -> contextlib.AbstractContextManager[Channel]:
    command = runtime.command(str(runtime.interpreter()), str(runtime.numpy_folders()[0]))
    return _confined(command, _readable(), [])


@contextlib.contextmanager
def start_warden(room: Room) -> Iterator[Channel]:
    with tempfile.TemporaryDirectory(prefix="clawnode-") as folder:
        readable = [*_readable(), *room.readable, "/dev/urandom"]
        with _confined(runtime.warden_command(folder), readable, [folder]) as channel:
            yield channel


EMBEDDED = Backend("embedded", _start)
