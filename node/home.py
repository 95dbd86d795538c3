"""A node's folder. It imports little, so that a command that only talks to the daemon starts quickly."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


class HomeError(Exception):
    """The node cannot do this with its home as it is. The message says what to do."""


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.config = self.path / "config.toml"
        self.key = self.path / "node.key"
        self.network = self.path / "network.json"
        self.operator_token = self.path / "operator.token"
        self.agents = self.path / "agents"
        self.daemon = self.path / "daemon.json"
        self.store = self.path / "store"
        self.archive = self.path / "archive.git"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out of the store. The kernel lets go if this one dies."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise HomeError(
                    f"a node is already running in {self.path}. Stop it first, or choose another --home"
                ) from None
            yield


def write_file(path: Path, text: str) -> None:
    """Leaves the whole text on the disk or none of it, readable by its owner alone."""
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", dir=path.parent, prefix=".", delete=False
    ) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
