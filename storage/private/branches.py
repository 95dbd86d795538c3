"""Snapshots in a git repository: each is a branch of one commit, so no history keeps what was deleted.

Their objects are loose files, beside the records' packs, so that each can be deleted by itself.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from storage.git import repository as git
from storage.git.libgit2 import pygit2
from storage.private.snapshot import MAGIC

PREFIX = "clawnode-private-"
# A snapshot that needs several pushes gathers under this name, so that a run's branch is always whole.
INCOMING = "incoming"
_FILE = "private-"
_HEAD = "head"
_MESSAGE = "Encrypted backup\n"
_STAMP = "clawnode <clawnode@localhost> 0 +0000"

# An object's name -> the id of its blob.
Index = dict[str, str]


def branch_of(owner: str, run: str) -> str:
    return f"refs/heads/{PREFIX}{owner}-{run}"


def run_of(reference: str, owner: str) -> str:
    """Empty if it is not that owner's. A clone has the branches under `refs/remotes`."""
    return reference.partition(f"/{PREFIX}{owner}-")[2]


def tips(repository: pygit2.Repository, owner: str) -> dict[str, str]:
    """Each run's commit."""
    return {
        run: str(repository.references[name].target)
        for name in sorted(repository.references, reverse=True)
        if (run := run_of(name, owner))
    }


def index_of(repository: pygit2.Repository, commit: str) -> Index:
    """Leaves out what a damaged tree lists."""
    index = Index()
    with contextlib.suppress(*git.errors()):
        for folder in repository[commit].peel(pygit2.Tree):
            with contextlib.suppress(*git.errors()):
                files = folder if isinstance(folder, pygit2.Tree) else ()
                index |= {str(file.name).removeprefix(_FILE): str(file.id) for file in files}
    return index


def head_in(repository: pygit2.Repository, commit: str) -> bytes:
    with contextlib.suppress(*git.errors()):
        return repository[commit].peel(pygit2.Tree)[_FILE + _HEAD].read_raw()
    return b""


def write_commit(repository: pygit2.Repository, index: Index, head: bytes | None) -> str:
    """The same snapshot always gives the same commit. One with no head is a part of a large push."""

    def tree(entries: Mapping[str, tuple[bytes, str]]) -> str:
        lines = (
            b"%s %s\0%s" % (mode, f"{_FILE}{name}".encode(), bytes.fromhex(oid))
            for name, (mode, oid) in sorted(entries.items())
        )
        return str(repository.odb.write(pygit2.enums.ObjectType.TREE, b"".join(lines)))

    folders: dict[str, dict[str, tuple[bytes, str]]] = {}
    for name, oid in index.items():
        folders.setdefault(name[0], {})[name] = b"100644", oid
    root = {name: (b"40000", tree(files)) for name, files in folders.items()}
    if head is not None:
        root[_HEAD] = b"100644", str(repository.create_blob(head))
    text = f"tree {tree(root)}\nauthor {_STAMP}\ncommitter {_STAMP}\n\n{_MESSAGE}"
    return str(repository.odb.write(pygit2.enums.ObjectType.COMMIT, text.encode()))


def set_branch(repository: pygit2.Repository, branch: str, commit: str) -> None:
    # A home has one daemon, so a lock here was left by one that was killed.
    Path(repository.path, f"{branch}.lock").unlink(missing_ok=True)
    repository.references.create(branch, commit, force=True)


class Branches:
    """The snapshots in these commits, by their runs, as a copy to read."""

    def __init__(self, repository: pygit2.Repository, commits: Mapping[str, str]) -> None:
        self._repository = repository
        self.commits = commits

    @functools.cached_property
    def index(self) -> Index:
        indexes = (index_of(self._repository, commit) for commit in self.commits.values())
        return {name: oid for index in indexes for name, oid in index.items()}

    def heads(self) -> dict[str, bytes]:
        return {run: head_in(self._repository, commit) for run, commit in self.commits.items()}

    def get(self, name: str) -> bytes | None:
        with contextlib.suppress(*git.errors()):
            return self._repository.odb.read(self.index[name])[1]
        return None


@contextlib.contextmanager
def opened(path: Path, owner: str) -> Iterator[Branches]:
    with contextlib.ExitStack() as stack:
        with git.as_tier_error(path):
            repository = stack.enter_context(git.opened(path))
            found = Branches(repository, tips(repository, owner))
        yield found


def carry_over(old: Path, new: Path) -> None:
    """Copies every owner's snapshots, as far as they can be read, when an archive is written anew."""
    with contextlib.suppress(*git.errors()), git.opened(old) as source, git.opened(new) as target:
        for branch, commit in _every_tip(source).items():
            for oid in _reachable(source, commit):
                with contextlib.suppress(*git.errors()):
                    target.odb.write(*source.odb.read(oid))
            with contextlib.suppress(*git.errors()):
                set_branch(target, branch, commit)


def put_in_folder(source: pygit2.Repository, folder: Path, changes: Mapping[str, str | None]) -> None:
    """Sets or deletes branches of a remote that is a folder. A push's pack would stay there for good."""
    with git.as_tier_error(folder), git.opened(folder) as target:
        for branch, commit in changes.items():
            if commit is None:
                target.references.delete(branch)
                continue
            for oid in _reachable(source, commit):
                if oid not in target:
                    target.odb.write(*source.odb.read(oid))
            set_branch(target, branch, commit)
        path = Path(target.path)
    prune(path, [])


def prune(path: Path, in_use: Collection[str]) -> None:
    """Deletes the snapshots' objects that neither a branch nor one of those commits has."""
    with git.as_tier_error(path), git.opened(path) as repository:
        commits = {*_every_tip(repository).values(), *in_use}
        kept = {oid for commit in commits for oid in _reachable(repository, commit)}
        for oid, file in _loose(path):
            with contextlib.suppress(*git.errors()):
                if oid not in kept and _is_of_a_snapshot(repository[oid]):
                    file.unlink()


def drop_unreadable(path: Path) -> None:
    """git does not write an object again while a file has its name."""
    with git.as_tier_error(path), git.opened(path) as repository:
        for oid, file in _loose(path):
            try:
                repository.odb.read(oid)
            except git.errors():
                file.unlink()


def _every_tip(repository: pygit2.Repository) -> dict[str, str]:
    names = (name for name in repository.references if f"/{PREFIX}" in name)
    return {name: str(repository.references[name].target) for name in names}


def _loose(path: Path) -> list[tuple[str, Path]]:
    return [(file.parent.name + file.name, file) for file in path.glob(f"objects/??/{'?' * 38}")]


def _reachable(repository: pygit2.Repository, commit: str) -> set[str]:
    found = {commit, *index_of(repository, commit).values()}
    with contextlib.suppress(*git.errors()):
        root = repository[commit].peel(pygit2.Tree)
        found |= {str(one.id) for one in (root, *root)}
    return found


def _is_of_a_snapshot(found: pygit2.Object) -> bool:
    """git's own tools may have left records loose too."""
    if isinstance(found, pygit2.Commit):
        return found.message == _MESSAGE
    if isinstance(found, pygit2.Tree):
        return len(found) > 0 and all(str(one.name).startswith(_FILE) for one in found)
    return found.read_raw().startswith(MAGIC)
