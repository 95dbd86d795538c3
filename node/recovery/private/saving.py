"""Writes a snapshot of a home into its archive. These calls block, so the archive's worker makes them."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from node.base.home import Home
from node.recovery.private.inventory import ADDITIVE_PARTS, FILE_PARTS, ROW_PARTS, Rows
from node.updates.tasks.files import TaskFiles
from storage.git import repository as git
from storage.git.archive import Archive
from storage.private import branches
from storage.private.branches import Branches, Index
from storage.private.copying import Snapshot
from storage.private.snapshot import (
    CHUNK_BYTES,
    Cipher,
    Entry,
    Head,
    Objects,
    Put,
    Seen,
    chunked,
    entry_of,
    write_pages,
)

# A file that changed this shortly before a snapshot may have changed again, and kept its time.
_CLOCK_TICK_MS = 2000
_BUSY_S = 5


class Prepared(NamedTuple):
    """A snapshot that lacks only its head."""

    parts: dict[str, list[str]]
    withheld: list[str]
    blobs: Index
    # The last head, if nothing has changed since.
    unchanged: Head | None
    # Why each file could not be read. The snapshot has its earlier version, if there was one.
    unread: dict[str, str]


def prepare(
    archive: Archive, home: Home, cipher: Cipher, seen: Seen, rows: Mapping[str, Rows] | None
) -> Prepared:
    """Writes the objects that are new. With no `rows`, those of the last snapshot stay."""
    if not (archive.path / "HEAD").exists():
        archive.put({})
    with git.as_tier_error(archive.path), git.opened(archive.path) as repository:
        copy = Branches(repository, branches.tips(repository, cipher.owner))
        heads = (cipher.decrypt_head(stored) for stored in copy.heads().values())
        last = max((one for one in heads if one and one.is_covered_by(seen)), key=_time_of, default=None)
        objects, index = Objects(cipher, [copy]), Index()

        def keep(name: str) -> bool:
            if name not in index and name in copy.index and copy.index[name] in repository:
                index[name] = copy.index[name]
            return name in index

        def put(content: bytes) -> str:
            if not keep(name := cipher.name_of(content)):
                index[name] = str(repository.create_blob(cipher.encrypt(content)))
            return name

        parts, unread = dict[str, list[str]](), dict[str, str]()
        for part in (*FILE_PARTS, *ROW_PARTS):
            earlier = objects.entries(last.parts.get(part, []))[0] if last else {}
            if part in FILE_PARTS:
                entries = file_entries(home, part, put, unread, Earlier(earlier, _time_of(last), keep))
            elif rows is None:
                entries = {key: one for key, one in earlier.items() if all(map(keep, one.chunks))}
            else:
                entries = row_entries(rows[part], put)
            parts[part] = write_pages(entries, put)
    withheld = withheld_tasks(home)
    is_same = last is not None and (last.parts, last.withheld, last.seen) == (parts, withheld, seen)
    return Prepared(parts, withheld, index, last if is_same else None, unread)


def commit(archive: Path, cipher: Cipher, head: Head, index: Index) -> Snapshot:
    """Makes it its run's branch, and deletes the branches that it covers."""
    with git.as_tier_error(archive), git.opened(archive) as repository:
        tips = branches.tips(repository, cipher.owner)
        oid = branches.write_commit(repository, index, cipher.encrypt_head(head))
        if tips.pop(head.run, None) != oid:
            branches.set_branch(repository, branches.branch_of(cipher.owner, head.run), oid)
        snapshot, others = Snapshot(archive, cipher, oid, head, ADDITIVE_PARTS), Branches(repository, tips)
        foreign = snapshot.foreign_in(others, others.heads())
        for name in list(repository.references):
            if branches.run_of(name, cipher.owner) in tips.keys() - foreign.keys():
                repository.references.delete(name)
    return replace(snapshot, foreign=foreign)


def _time_of(head: Head | None) -> int:
    return head.time if head else 0


class Earlier(NamedTuple):
    """A part as the last snapshot has it."""

    entries: Mapping[str, Entry] = {}
    time: int = 0
    # Takes an object into the new snapshot, if it is still there.
    keep: Callable[[str], bool] = lambda _: False


def file_entries(
    home: Home, part: str, put: Put, unread: dict[str, str], earlier: Earlier
) -> dict[str, Entry]:
    entries = {}
    for path in FILE_PARTS[part].files(home):
        name = str(path.relative_to(home.path))
        before = earlier.entries.get(name)
        try:
            # The file's name must fit in a page.
            name.encode()
            found = path.stat()
            if is_database := path == home.laboratory:
                entry = entry_of(chunked(image_of(path)), found.st_mtime_ns, put)
            elif (
                before
                and _is_unchanged(found, before, earlier.time)
                and all(map(earlier.keep, before.chunks))
            ):
                entry = before
            else:
                with path.open("rb") as file:
                    entry = entry_of(iter(partial(file.read, CHUNK_BYTES), b""), found.st_mtime_ns, put)
            # A new time alone is no change, but it saves reading a large file again.
            if before and before.content == entry.content and (is_database or entry.size <= CHUNK_BYTES):
                entry = before
            entries[name] = entry
        except (FileNotFoundError, UnicodeEncodeError):
            continue
        except (OSError, sqlite3.Error) as error:
            unread[name] = str(error)
            if before and all(map(earlier.keep, before.chunks)):
                entries[name] = before
    return entries


def row_entries(rows: Rows, put: Put) -> dict[str, Entry]:
    return {key: entry_of(chunked(value), 0, put) for key, value in rows.items()}


def withheld_tasks(home: Home) -> list[str]:
    return [one.task.name for one in TaskFiles(home).all() if not one.backup]


def _is_unchanged(found: os.stat_result, before: Entry, read_at: int) -> bool:
    is_settled = found.st_mtime_ns // 10**6 < read_at - _CLOCK_TICK_MS
    return is_settled and (found.st_mtime_ns, found.st_size) == (before.mtime_ns, before.size)


def image_of(path: Path) -> bytes:
    """A consistent image, with what is still in its log, though a command is writing to it."""
    if not path.stat().st_size:
        return b""
    with contextlib.ExitStack() as stack:
        # SQLite cannot read a log on a read-only mount.
        if not os.access(path.parent, os.W_OK):
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            for file in path.parent.glob(f"{path.name}*"):
                shutil.copyfile(file, Path(scratch, file.name))
            path = Path(scratch, path.name)
        database = sqlite3.connect(f"{path.as_uri()}?mode=rw", _BUSY_S, uri=True)
        stack.callback(database.close)
        database.execute("BEGIN")
        database.execute("SELECT count(*) FROM sqlite_master")
        return database.serialize()
