"""Chooses what one push carries: a bounded part of the archive's history, less the records that are withheld.

While nothing is withheld, the remote gets the archive's own commits. From then on it gets commits of its own,
each with the files of the archive's commit that its message names.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from protocol.fields import ID_PATTERN
from storage.git import packs
from storage.git import repository as git
from storage.git.commit import CommitBuilder
from storage.git.libgit2 import pygit2

RECORD_ID = re.compile(ID_PATTERN.strip("^$"))
_STANDS_FOR = "Archive-Commit: "


class Added(NamedTuple):
    """A file or a folder that one tree has and another lacks."""

    path: str
    oid: pygit2.Oid
    size: int
    record_id: str | None


class PushPlan(NamedTuple):
    commit: pygit2.Oid
    # Whether it has all that the archive has, but for `left_out`.
    is_last: bool
    # The withheld records that the archive has.
    left_out: set[str]
    # The files of records that it brings.
    files: list[Added]


def tip_to_build_on(repository: pygit2.Repository, theirs: pygit2.Oid | None) -> pygit2.Commit | None:
    """The remote's commit, if the archive's history has it or the commit that it stands for."""
    if theirs is None or theirs not in repository:
        return None
    tip, ours = repository[theirs].peel(pygit2.Commit), _head(repository).id
    original = _original_of(tip)
    is_ours = original == ours or (original in repository and repository.descendant_of(ours, original))
    return tip if is_ours else None


def plan_push(
    repository: pygit2.Repository, tip: pygit2.Commit | None, withheld: Collection[str], max_bytes: int
) -> PushPlan:
    """Plans the next push, which exceeds `max_bytes` by at most one record and one commit's folders."""
    target = _furthest(repository, tip and _original_of(tip), max_bytes)
    files = [one for one in _added(repository, tip and tip.tree, target.tree) if one.record_id]
    sizes, left_out, deferred, size = Counter[str](), set[str](), set[str](), 0
    for one in files:
        sizes[one.record_id or ""] += one.size
    # Records that were withheld before, or one large commit, may still be too much.
    for record_id, record_size in sizes.items():
        if record_id in withheld:
            left_out.add(record_id)
        elif size and size + record_size > max_bytes:
            deferred.add(record_id)
        else:
            size += record_size
    absent = left_out | deferred
    commit = target.id
    if absent or (tip and tip.id != _original_of(tip)):
        commit = _without(repository, target, [one.path for one in files if one.record_id in absent], tip)
    is_last = target.id == _head(repository).id and not deferred
    return PushPlan(commit, is_last, left_out, [one for one in files if one.record_id not in absent])


def _head(repository: pygit2.Repository) -> pygit2.Commit:
    return repository.references[git.BRANCH].peel(pygit2.Commit)


def _original_of(commit: pygit2.Commit) -> pygit2.Oid:
    """The archive's commit that this one stands for, which may be itself."""
    _, found, named = commit.message.partition(_STANDS_FOR)
    return pygit2.Oid(hex=named.strip()) if found else commit.id


def _furthest(repository: pygit2.Repository, base: pygit2.Oid | None, max_bytes: int) -> pygit2.Commit:
    """The last commit after `base` that fits in `max_bytes`, or the first if none does."""
    reached = commit = _head(repository)
    later = []
    while commit.id != base:
        later.append(commit.id)
        if not commit.parent_ids:
            break
        commit = commit.parents[0]
    size = 0
    for oid in reversed(later):
        commit = repository[oid].peel(pygit2.Commit)
        before = commit.parents[0].tree if commit.parent_ids else None
        size += sum(one.size for one in _added(repository, before, commit.tree))
        if size > max_bytes and oid != later[-1]:
            break
        reached = commit
    return reached


def _added(
    repository: pygit2.Repository, old: pygit2.Tree | None, new: pygit2.Tree, folder: str = ""
) -> Iterator[Added]:
    """What `new` has and `old` lacks. libgit2's diff would also walk the folders that are unchanged."""
    before = {entry.name: entry for entry in old or ()}
    for entry in new:
        if (was := before.get(entry.name)) is not None and was.id == entry.id:
            continue
        # The first id in the path, so that a paper's files go with the paper whatever their names.
        named = RECORD_ID.search(path := f"{folder}{entry.name}")
        yield Added(path, entry.id, repository.odb.read_header(entry.id)[1], named[0] if named else None)
        if isinstance(entry, pygit2.Tree):
            yield from _added(repository, was if isinstance(was, pygit2.Tree) else None, entry, f"{path}/")


def _without(
    repository: pygit2.Repository, original: pygit2.Commit, paths: list[str], tip: pygit2.Commit | None
) -> pygit2.Oid:
    """Makes a commit that lacks these paths. It is on no branch, so a rewrite of the archive drops it."""
    commit = CommitBuilder(repository, original)
    for path in paths:
        commit.remove_file(path)
    tree = commit.tree()
    if tip and _original_of(tip) == original.id and tip.tree_id.raw == tree:
        return tip.id
    message = f"Follow the archive\n\n{_STANDS_FOR}{original.id}"
    # With the original's time, a push that is tried again stores nothing more.
    oid = commit.add_commit(tree, tip, message, original.commit_time)
    with packs.locked(folder := git.pack_folder(Path(repository.path))):
        commit.pack.save(folder)
    return oid
