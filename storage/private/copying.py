"""Copies a snapshot from the archive to a bucket or a remote. These calls block, so a worker makes them.

A snapshot there is deleted only if ours covers it. Any other is *foreign*: it holds state that this home has
never had, as when the home started empty or from an old copy, and it stays until `recover` has merged it.
"""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from storage.bucket import Bucket, BucketSnapshots
from storage.errors import TierError
from storage.git import repository as git
from storage.git.libgit2 import pygit2
from storage.git.remote import CLONE_PREFIX, Remote
from storage.private import branches
from storage.private.branches import Branches
from storage.private.snapshot import Cipher, Head, Objects, PrivateCopy

_BATCH_OBJECTS = 32
_DAMAGED = "its private backup is damaged or missing"


class Foreign(NamedTuple):
    time: int
    names: set[str]
    # The entries of the parts that only ever add up, by part.
    additive: dict[str, dict[str, bytes]]


class Copied(NamedTuple):
    # The commit that the tier now has: the snapshot's, or a part of it.
    commit: str
    foreign: dict[str, Foreign]
    is_done: bool = True
    was_sent: bool = False


@dataclass(frozen=True)
class Snapshot:
    """One that the archive holds."""

    archive: Path
    cipher: Cipher
    commit: str
    head: Head
    additive_parts: Collection[str]
    # The other snapshots in the archive that it does not cover, by their runs.
    foreign: dict[str, Foreign] = field(default_factory=dict)

    def copy_in(self, repository: pygit2.Repository) -> Branches:
        return Branches(repository, {self.head.run: self.commit})

    def foreign_in(self, copy: PrivateCopy, heads: Mapping[str, bytes]) -> dict[str, Foreign]:
        objects, found = Objects(self.cipher, [copy]), {}
        for run, stored in heads.items():
            # A damaged head says nothing, and only its name tells whether it was this home's.
            if (head := self.cipher.decrypt_head(stored)) is None:
                if run not in self.head.seen:
                    found[run] = Foreign(0, set(), {})
            elif not head.is_covered_by(self.head.seen):
                additive = {part: objects.intact(head.parts.get(part, [])) for part in self.additive_parts}
                found[run] = Foreign(head.time, objects.names_in(head), additive)
        return found


def _stored(ours: Branches, name: str) -> bytes:
    if (stored := ours.get(name)) is None:
        raise TierError("the archive's copy is damaged. Run `clawnode scrub --repair`")
    return stored


def to_bucket(bucket: Bucket, snapshot: Snapshot, known: Mapping[str, Foreign]) -> Copied:
    """The objects go first and the head last, so that the bucket always has a whole snapshot."""
    theirs, run = BucketSnapshots(bucket, snapshot.cipher.owner), snapshot.head.run
    runs, held = theirs.listing()
    heads = {one: theirs.head(one) for one in runs - known.keys()}
    foreign = {one: known[one] for one in runs & known.keys()} | snapshot.foreign_in(theirs, heads)
    if run in foreign:
        return Copied(snapshot.commit, foreign)
    with git.as_tier_error(snapshot.archive), git.opened(snapshot.archive) as repository:
        ours = snapshot.copy_in(repository)
        wanted = Objects(snapshot.cipher, [ours]).names_in(snapshot.head)
        lacking = iter(wanted - held)
        while some := list(itertools.islice(lacking, _BATCH_OBJECTS)):
            theirs.put({name: _stored(ours, name) for name in some})
        # Without a page, its chunks would seem unused.
        for page in itertools.chain(*snapshot.head.parts.values()):
            _stored(ours, page)
    if heads.get(run) != (head := snapshot.cipher.encrypt_head(snapshot.head)):
        theirs.put_head(run, head)
    theirs.delete(
        runs - foreign.keys() - {run}, held.difference(wanted, *(one.names for one in foreign.values()))
    )
    return Copied(snapshot.commit, foreign)


def to_remote(remote: Remote, snapshot: Snapshot, known: Mapping[str, Foreign]) -> Copied:
    """Makes one push at most. The caller repeats it until it is done."""
    owner, run = snapshot.cipher.owner, snapshot.head.run
    with (
        git.as_tier_error(snapshot.archive),
        git.opened(snapshot.archive) as repository,
        tempfile.TemporaryDirectory(dir=snapshot.archive.parent, prefix=CLONE_PREFIX) as scratch,
    ):
        tips = _tips_of(remote, repository, owner)
        unread = {one: commit for one, commit in tips.items() if one not in known}
        # Fetched beside the archive, whose own packs could never give them up again.
        if lacking := [one for one, commit in unread.items() if commit not in repository]:
            remote.fetch(Path(scratch), [branches.branch_of(owner, one) for one in lacking])
            repository.odb.add_disk_alternate(f"{scratch}/objects")
        theirs = Branches(repository, unread)
        heads = {one: head for one, head in theirs.heads().items() if one != branches.INCOMING}
        foreign = {one: known[one] for one in tips.keys() & known.keys()} | snapshot.foreign_in(theirs, heads)
        if run in foreign:
            return Copied(snapshot.commit, foreign)
        if first := _first_part(repository, snapshot, theirs, remote.max_push_bytes):
            _send(remote, repository, owner, {branches.INCOMING: first})
            return Copied(first, foreign, is_done=False, was_sent=True)
        covered = dict.fromkeys(tips.keys() - foreign.keys() - {run})
        if tips.get(run) != snapshot.commit:
            # The others go in a push of their own, as a host may take a deletion and refuse the rest.
            _send(remote, repository, owner, {run: snapshot.commit})
            return Copied(snapshot.commit, foreign, is_done=not covered, was_sent=True)
        if covered:
            _send(remote, repository, owner, covered)
        return Copied(snapshot.commit, foreign, was_sent=bool(covered))


def _send(
    remote: Remote, repository: pygit2.Repository, owner: str, commits: Mapping[str, str | None]
) -> None:
    """Gives each run's branch a commit, or with None deletes it."""
    changes = {branches.branch_of(owner, run): commit for run, commit in commits.items()}
    if remote.is_folder:
        branches.put_in_folder(repository, remote.folder, changes)
    else:
        remote.send(
            repository, [f"+{one}:{branch}" if one else f":{branch}" for branch, one in changes.items()]
        )


def _tips_of(remote: Remote, repository: pygit2.Repository, owner: str) -> dict[str, str]:
    listed = remote.branches(repository).items()
    return {run: str(commit) for name, commit in listed if (run := branches.run_of(name or "", owner))}


def _first_part(repository: pygit2.Repository, snapshot: Snapshot, theirs: Branches, max_bytes: int) -> str:
    """A commit that adds as much as one push may carry. It is empty if the whole snapshot fits."""
    ours, size = snapshot.copy_in(repository).index, 0
    part = {name: oid for name, oid in ours.items() if theirs.index.get(name) == oid}
    for name in ours.keys() - part.keys():
        added = repository.odb.read_header(ours[name])[1]
        if size and size + added > max_bytes:
            return branches.write_commit(repository, part, None)
        part[name], size = ours[name], size + added
    return ""


def names_in(snapshot: Snapshot) -> list[str]:
    with git.as_tier_error(snapshot.archive), git.opened(snapshot.archive) as repository:
        return list(snapshot.copy_in(repository).index)


def read(snapshot: Snapshot, names: list[str]) -> dict[str, bytes]:
    """Leaves out those that are damaged."""
    with git.as_tier_error(snapshot.archive), git.opened(snapshot.archive) as repository:
        ours = snapshot.copy_in(repository)
        return {name: stored for name in names if (stored := ours.get(name))}


def audit(
    tier: Bucket | Remote | None, archive: Path, cipher: Cipher, commit: str, repair: bool
) -> str | None:
    """Checks that a tier, or the archive, has that commit's snapshot.

    A repair deletes what is damaged, and the next copy writes it again.
    """
    with git.as_tier_error(archive), git.opened(archive) as repository:
        if isinstance(tier, Remote):
            # Equal ids suffice: a server checks what it stores.
            return None if commit in _tips_of(tier, repository, cipher.owner).values() else _DAMAGED
        head = cipher.decrypt_head(branches.head_in(repository, commit))
        if tier is None:
            ours = Branches(repository, branches.tips(repository, cipher.owner))
            if head and commit in ours.commits.values() and not Objects(cipher, [ours]).damaged_in(head):
                return None
            if repair:
                branches.drop_unreadable(archive)
            return _DAMAGED
    theirs = BucketSnapshots(tier, cipher.owner)
    # If the archive has lost that commit, the bucket's own heads say what it should hold.
    heads = [head] if head else list(filter(None, map(cipher.decrypt_head, theirs.heads().values())))
    damaged = [name for one in heads for name in Objects(cipher, [theirs]).damaged_in(one)]
    if repair and damaged:
        # A damaged page hides its chunks, which may be damaged too.
        theirs.delete([], Objects(cipher, [theirs]).damaged_among(theirs.listing()[1]))
    has_heads = heads and all(cipher.decrypt_head(theirs.head(one.run)) == one for one in heads)
    return None if has_heads and not damaged else _DAMAGED
