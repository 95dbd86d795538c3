"""The one list of what a node keeps for itself. A test fails if a path or a table is in neither half."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from node.base.home import Home
from node.updates.tasks.files import TaskFiles
from protocol.task import Task
from storage import schema
from storage.local import Reader

# The parts that a merge only ever adds to.
TOKENS, BLOCKS = ADDITIVE_PARTS = "tokens", "blocks"
SETTINGS = "settings"

# A part's rows, by their whole keys.
Rows = dict[str, bytes]


def _files_in(path: Path) -> list[Path]:
    """A name that begins with a dot is a file that is still being written."""
    if not path.is_dir():
        return [path]
    return [file for file in path.rglob("[!.]*") if file.suffix != ".lock" and not file.is_dir()]


class _OfTask(BaseModel):
    task: Task


def _canvas_files(home: Home) -> Iterable[Path]:
    """A canvas holds a sample of its task's data, so it is withheld with the task."""
    tasks, folders = TaskFiles(home), list(home.canvases.glob("*/"))
    if not tasks.withholds_any():
        return [file for folder in folders for file in _files_in(folder)]
    files = []
    for folder in folders:
        with contextlib.suppress(FileNotFoundError, ValueError):
            if not tasks.is_withheld(_OfTask.model_validate_json((folder / "canvas.json").read_bytes()).task):
                files += _files_in(folder)
    return files


class Part(NamedTuple):
    # The attributes of `Home` that hold it. A change must show in the time of one of those paths.
    paths: tuple[str, ...]
    # Lists its files, if not all that are there belong in the backup.
    select: Callable[[Home], Iterable[Path]] | None = None

    def files(self, home: Home) -> Iterable[Path]:
        if self.select:
            return self.select(home)
        return [file for name in self.paths for file in _files_in(getattr(home, name))]


FILE_PARTS = {
    TOKENS: Part(("agents",)),
    SETTINGS: Part(("config", "operator_token")),
    "peers": Part(("network",)),
    "tasks": Part(("tasks",), lambda home: TaskFiles(home).to_back_up()),
    "imported Skills": Part(("skills",)),
    "canvases and candidates": Part(("canvases",), _canvas_files),
    "the activation": Part(("activation",)),
    "the agents' runs and memory": Part(("laboratory", "personas", "mcp")),
    "the judges' spending": Part(("spending",)),
}
ROW_PARTS = schema.private_tables()

PATHS_LEFT_OUT = {
    "the key backup has it": ("key",),
    "it holds records, which the tiers have": ("store", "archive"),
    "it is a cache": ("search", "lookups"),
    "an older copy would make a used ticket work again": ("founding", "ticket"),
    "an older copy would sign a browser in again": ("sessions",),
    "it is about this folder or a process": (
        *("path", "daemon", "locks", "key_backup_mark", "lineage", "key_restored", "replaced"),
    ),
}
# By their names in `storage.schema`.
STATE_LEFT_OUT = {
    "it is about this one store": (
        *("FORMAT", "VIEWS_VERSION", "OWNER", "REBUILDING", "TIER_PROGRESS", "SCRUBS", "PEER_CURSORS"),
        *("PRIVATE_PROGRESS", "PRIVATE_LINEAGE", "RESTORED_TOKENS", "DOUBLE_SIGN_GUARD", "NEEDS_COMPACTION"),
        *(
            "BLOCK_LIST_VERSION",
            "BLOCK_LIST_COUNTS",
            "BLOCK_LIST_UNAPPLIED",
            "CHUNKS_TO_REMOVE",
            "KEY_IN_USE",
        ),
    ),
    "the records or the peers give it again": (
        *("ADDRESSES", "MISSING_SUBJECTS", "MISSING_SUBJECT_COUNTS", "CONFLICTS", "SIGNERS", "CONFIRMATIONS"),
        *("COPY_INDEX_VERSION", "COPY_INDEX_POSITION", "COPY_INDEX_DEFERRED", "COPY_INDEX_PAPERS"),
        *("COPY_INDEX_PHRASES", "COPY_AUDIT_HEIGHT"),
    ),
    "it changes with each request, and matters only briefly": (
        *("ALLOWANCES", "SITTINGS", "RATE_LIMITS", "IDEMPOTENT_REPLIES", "IDEMPOTENT_REPLIES_BY_AGENT"),
    ),
}


def rows_in(reader: Reader) -> dict[str, Rows]:
    state = schema.whole_space("state")
    return {
        part: {
            key: state.get(reader, key) or b""
            for one in tables
            for key in state.keys(reader, starting_with=one.prefix)
        }
        for part, tables in ROW_PARTS.items()
    }


class ChangeMark:
    """Tells in a few system calls whether a private file has changed: a rename moves its folder's time."""

    def __init__(self, home: Home) -> None:
        self._personas = home.personas
        self._paths = [getattr(home, name) for part in FILE_PARTS.values() for name in part.paths]
        # The last is replaced when the archive is.
        self._paths += [Path(f"{home.laboratory}-wal"), home.archive / "HEAD"]

    def read(self) -> str:
        marks = []
        # Editors change a persona in place.
        for path in (*self._paths, *sorted(self._personas.glob("*"))):
            with contextlib.suppress(OSError):
                # A reader of SQLite makes an empty log.
                if (found := path.stat()).st_size or path.is_dir():
                    marks.append(f"{found.st_mtime_ns:x}")
        return " ".join(marks)
