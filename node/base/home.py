"""A node's folder. It imports little, so that a command that only talks to the daemon starts quickly."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from storage.disk import replacing

DAMAGED_STORE = "store.damaged-"


class HomeError(Exception):
    """The node cannot do this with its home as it is. The message says what to do."""


class InUse(HomeError):
    """Another process has the home's lock."""


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.config = self.path / "config.toml"
        self.key = self.path / "node.key"
        # It holds the did of the key of which a backup is known to exist.
        self.key_backup_mark = self.path / "key.backed-up"
        self.network = self.path / "network.json"
        # The first founder's tickets and who has used each, and another founder's own ticket.
        self.founding = self.path / "founding.json"
        self.ticket = self.path / "ticket.json"
        self.operator_token = self.path / "operator.token"
        self.agents = self.path / "agents"
        # The hashes of the tokens of the operator's browsers.
        self.sessions = self.path / "sessions.json"
        self.daemon = self.path / "daemon.json"
        self.store = self.path / "store"
        self.archive = self.path / "archive.git"
        self.activation = self.path / "activation.json"
        self.tasks = self.path / "tasks"
        self.skills = self.path / "skills"
        self.canvases = self.path / "canvases"
        self.spending = self.path / "spending.json"
        self.laboratory = self.path / "laboratory.sqlite"
        self.personas = self.path / "personas"
        self.locks = self.path / "locks"
        self.mcp = self.path / "mcp"
        # Which snapshots of the private state these files account for.
        self.lineage = self.path / "lineage.json"
        # What a restored key backup knew, which a later recovery needs.
        self.key_restored = self.path / "key-restored.json"
        # The older of two versions of a file, which a recovery keeps.
        self.replaced = self.path / "replaced"
        self.search = self.path / "cache" / "search"
        self.lookups = self.path / "cache" / "lookups.sqlite"

    def damaged_stores(self) -> list[Path]:
        return sorted(self.path.glob(f"{DAMAGED_STORE}*"))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out of the store. The kernel lets go if this one dies."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InUse(
                    f"a node is already running in {self.path}. Stop it first, or choose another --home"
                ) from None
            yield


def write_file(path: Path, text: str | bytes) -> None:
    """Leaves the whole text on the disk or none of it, readable by its owner alone."""
    with replacing(path, 0o600) as file:
        file.write(text.encode() if isinstance(text, str) else text)
