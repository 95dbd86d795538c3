"""Shuts the client in before it reads its first pickle, and tests that this worked.

It can then read Python's libraries and use the descriptors that the daemon gave it, and nothing else. It can
make no socket, so it cannot call the node's own HTTP address, which trusts the node's system user.
"""

import contextlib
import os
import resource
import site
import socket
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from node.base.home import Home
from verify.sandbox import landlock, runtime, seccomp
from verify.sandbox.confinement import Confinement

MAX_MEMORY_MB = 8192
_MAX_DESCRIPTORS = 1024


class NotConfined(Exception):
    pass


def confine(home: Home) -> None:
    if sys.platform != "linux":
        raise NotConfined("it is confined with Landlock, which only Linux has")
    # Landlock and seccomp bind only the thread that asks, and those that it starts.
    if len(os.listdir("/proc/self/task")) > 1:
        raise NotConfined("it had a second thread before it was confined")
    limits = {resource.RLIMIT_AS: MAX_MEMORY_MB * 2**20, resource.RLIMIT_NOFILE: _MAX_DESCRIPTORS}
    for kind, wanted in (limits | {resource.RLIMIT_CORE: 0}).items():
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard),) * 2)
    confinement = Confinement()
    confinement.drop_privileges()
    confinement.die_with_parent()
    try:
        readable = [(str(path), landlock.READ | landlock.LIST) for path in _libraries(home.path.resolve())]
        landlock.enforce(landlock.make_ruleset(readable))
    except OSError as error:
        raise NotConfined(f"it is confined with Landlock, which cannot be used here: {error}") from None
    confinement.install_filter(seccomp.cluster_client_filter())
    self_test(home)


def _libraries(home: Path) -> Iterator[Path]:
    """Dask imports some modules late. Those of clawnode are loaded, so no checkout need be readable."""

    def around(path: Path) -> Iterator[Path]:
        if path in home.parents:
            yield from (one for part in path.iterdir() if not part.is_symlink() for one in around(part))
        elif path != home:
            yield path

    for folder in (str(runtime.standard_library()), *site.getsitepackages(), site.getusersitepackages()):
        yield from around(Path(folder).resolve())


def self_test(home: Home) -> None:
    daemon = os.getppid()
    attempts: dict[str, Callable[[], object]] = {
        "list the home": lambda: os.listdir(home.path),
        "read the node's key": lambda: home.key.open().close(),
        "write in the home": lambda: os.close(os.open(home.key, os.O_WRONLY)),
        "read the daemon's environment": lambda: open(f"/proc/{daemon}/environ").close(),
        "read the daemon's memory": lambda: open(f"/proc/{daemon}/mem").close(),
        "list the daemon's descriptors": lambda: os.listdir(f"/proc/{daemon}/fd"),
        "send a signal": lambda: os.kill(daemon, 0),
        "make a socket": lambda: socket.socket().close(),
        "start a process": lambda: os.fork() or os._exit(0),
    }
    escapes = []
    for name, attempt in attempts.items():
        with contextlib.suppress(OSError):
            attempt()
            escapes.append(name)
    if escapes:
        raise NotConfined(f"it failed its self-test, as it could {', '.join(escapes)}")
