"""Opens an archive's repository, and reads it even when it is damaged."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from storage.errors import TierError
from storage.git import packs
from storage.git.libgit2 import pygit2

BRANCH = "refs/heads/main"

# libgit2 keeps up to 16 MB of deltas' bases for each pack, until the repository is closed.
_OBJECTS_PER_OPENING = 2048

_last_read: dict[tuple[Path, int], pygit2.Repository] = {}


def errors() -> tuple[type[Exception], ...]:
    """What libgit2 raises for a missing or damaged object, or a failing disk."""
    return pygit2.GitError, KeyError, OSError, ValueError


@contextlib.contextmanager
def as_tier_error(place: object) -> Iterator[None]:
    try:
        yield
    except errors() as error:
        raise TierError(f"git repository {place}: {error}") from None


@contextlib.contextmanager
def opened(path: Path) -> Iterator[pygit2.Repository]:
    """Opens a repository with nothing cached: libgit2 shares open packs within a process."""
    forget()
    repository = pygit2.Repository(path, pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
    try:
        yield repository
    finally:
        # Its files stay open otherwise, until the garbage collector happens by.
        repository.free()


def for_reading(path: Path) -> pygit2.Repository:
    """A repository that stays open between reads, for its cache of trees, until its packs change."""
    key = path, pack_folder(path).stat().st_mtime_ns
    if key not in _last_read:
        forget()
        _last_read[key] = pygit2.Repository(path, pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
    return _last_read[key]


def forget() -> None:
    if _last_read:
        _last_read.popitem()[1].free()


def pack_folder(path: Path) -> Path:
    return path / "objects" / "pack"


def head(repository: pygit2.Repository) -> pygit2.Commit | None:
    # A clone has no branch of its own if its remote calls another the default.
    branch = repository.references.get(BRANCH) or repository.references.get("refs/remotes/origin/main")
    return None if branch is None else branch.peel(pygit2.Commit)


def read_file(repository: pygit2.Repository, path: str) -> bytes | None:
    """Raises one of `errors` if the file, or the way to it, is damaged."""
    found: pygit2.Object | None = commit.tree if (commit := head(repository)) else None
    for name in path.split("/"):
        tree = None if found is None else found.peel(pygit2.Tree)
        found = tree[name] if tree is not None and name in tree else None
    return None if found is None else found.read_raw()


def files_under(path: Path, folder: str) -> Iterator[pygit2.Object]:
    """The files of one commit, the latest. Each can be read only until the next is taken."""
    with opened(path) as repository:
        folders = [commit.tree[folder].id] if (commit := head(repository)) and folder in commit.tree else []
    while folders:
        with opened(path) as repository:
            count = 0
            while folders and count < _OBJECTS_PER_OPENING:
                for entry in repository[folders.pop()].peel(pygit2.Tree):
                    count += 1
                    if isinstance(entry, pygit2.Tree):
                        folders.append(entry.id)
                    else:
                        yield entry


def every_blob(path: Path) -> Iterator[bytes]:
    """Whatever can still be read, with no help from commits or trees. Some may come twice."""
    for pack in sorted(pack_folder(path).glob("*.pack")):
        yield from packs.readable_blobs(pack)
    # git's own tools also store blobs loose, and as deltas.
    with contextlib.suppress(*errors()):
        with opened(path) as repository:
            ids = list(repository.odb)
        for start in range(0, len(ids), _OBJECTS_PER_OPENING):
            with opened(path) as repository:
                for oid in ids[start : start + _OBJECTS_PER_OPENING]:
                    with contextlib.suppress(*errors()):
                        if isinstance(found := repository[oid], pygit2.Blob):
                            yield found.data


def fault_in_history(path: Path) -> str | None:
    """Finds damage that would prevent a clone, even though every record is intact."""
    for file in sorted(pack_folder(path).glob("*.idx")):
        if not packs.is_intact(file):
            return f"{file.stem} does not match its checksum"
    try:
        with opened(path) as repository:
            commit = head(repository)
            while commit is not None:
                commit = commit.parents[0] if commit.parent_ids else None
    except errors() as error:
        return f"its history cannot be read: {error}"
    return None
