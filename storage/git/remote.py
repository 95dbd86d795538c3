"""A git remote: cloning an archive from it, and pushing one to it."""

from __future__ import annotations

import contextlib
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from protocol.errors import Invalid
from storage.errors import TierError
from storage.git import push_plan, ssh
from storage.git import repository as git
from storage.git.archive import Archive, network_of
from storage.git.libgit2 import pygit2

if TYPE_CHECKING:
    # It loads libgit2.
    from storage.git.connection import GitConnection

# GitHub takes 2 GB in a push, and advises 6 pushes a minute.
USUAL_PUSH_MB = 256
USUAL_PUSHES_PER_MINUTE = 6

# A new history that needs several pushes gathers here, so that main is whole at every moment.
_INCOMING = "refs/heads/clawnode-incoming"
CLONE_PREFIX = ".remote-"
# Up to the last @, as a password may have any character. A query may be a token too.
_SECRETS = re.compile(r"(?<!file://)(?<=://).*@|^(?!\w[\w+]*://)[^/]*:.*@|(?<=[^?])\?.*=.*", re.DOTALL)
_MIN_SECRET_CHARS = 5
_MAX_NAMED_RECORDS = 5


class Pushed(NamedTuple):
    # Whether anything was sent.
    was_sent: bool
    # Whether main now has all that the archive had, but for `left_out`.
    is_done: bool
    left_out: Collection[str] = ()
    # The records for which the host refused this push, and its words.
    refused: Collection[str] = ()
    reason: str = ""


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    username: str = "git"
    token: str | None = field(default=None, repr=False)
    ssh_key: str | None = None
    known_hosts: str = ssh.USUAL_KNOWN_HOSTS
    max_push_bytes: int = USUAL_PUSH_MB * 2**20
    pushes_per_minute: float = USUAL_PUSHES_PER_MINUTE

    def __str__(self) -> str:
        """Without any credentials in the URL: this goes into logs and statuses."""
        return _SECRETS.sub("", self.url)

    @property
    def is_folder(self) -> bool:
        return ":" not in self.url or self.url.startswith(("/", "file://"))

    @property
    def folder(self) -> Path:
        return Path(unquote(urlsplit(self.url).path) if self.url.startswith("file://") else self.url)

    @property
    def gap_s(self) -> float:
        """The least time between pushes. A folder needs none."""
        return 0 if self.is_folder else 60 / self.pushes_per_minute

    def shares_disk_with(self, archive: Archive) -> bool:
        """Whether it is a folder on the archive's own file system."""
        if not self.is_folder:
            return False
        with self._as_tier_error():
            return self.folder.stat().st_dev == archive.path.stat().st_dev

    def clone(self, path: Path) -> None:
        """Fetches the archive's branch, whichever the remote calls its default."""
        self.fetch(path, [git.BRANCH])

    def fetch(self, path: Path, branches: Sequence[str]) -> None:
        """Into a bare repository, which it makes if there is none. A branch's name may end in `*`."""
        with self._as_tier_error():
            repository = pygit2.init_repository(path, bare=True, initial_head=git.BRANCH)
            with (connection := self._connection()).to(self.url, repository) as remote:
                remote.fetch([f"+{one}:{one}" for one in branches], callbacks=connection)
            repository.free()

    def branches(self, repository: pygit2.Repository) -> dict[str | None, pygit2.Oid]:
        with self._as_tier_error():
            return self._heads(repository)

    def send(self, repository: pygit2.Repository, refspecs: list[str]) -> None:
        """Pushes branches other than the archive's."""
        with self._as_tier_error(), (connection := self._connection()).to(self.url, repository) as remote:
            remote.push(refspecs, callbacks=connection)

    def is_in_sync_with(self, archive: Archive) -> bool:
        """Whether the remote has the archive's files. Equal ids suffice: a server checks what it stores."""
        with self._as_tier_error(), git.opened(archive.path) as repository:
            tip = push_plan.tip_to_build_on(repository, self._heads(repository).get(git.BRANCH))
            ours = git.head(repository)
            return tip is not None and ours is not None and tip.tree_id == ours.tree_id

    def push(self, archive: Archive, withheld: Collection[str] = ()) -> Pushed:
        """Makes one push at most. The caller repeats it until it is done."""
        from storage.git.connection import PushRefused

        with self._as_tier_error(), git.opened(archive.path) as repository:
            # Left by a process that was killed. It may hold what has been blocked since.
            for stray in archive.path.parent.glob(f"{CLONE_PREFIX}*"):
                shutil.rmtree(stray)
            heads = self._heads(repository)
            tip = push_plan.tip_to_build_on(repository, theirs := heads.get(git.BRANCH))
            if is_replacing := theirs is not None and tip is None:
                tip = push_plan.tip_to_build_on(repository, heads.get(_INCOMING))
            plan = push_plan.plan_push(repository, tip, withheld, self.max_push_bytes)
            refspecs = [f":{_INCOMING}"] if _INCOMING in heads and not is_replacing else []
            if plan.commit != theirs:
                branch = _INCOMING if is_replacing and not plan.is_last else git.BRANCH
                refspecs.append(f"{'+' * is_replacing}{plan.commit}:{branch}")
            if is_replacing and (tip is None or plan.is_last):
                self._require_nothing_lost(archive)
            connection = self._connection()
            try:
                if refspecs:
                    with connection.to(self.url, repository) as remote:
                        remote.push(refspecs, callbacks=connection)
            except PushRefused as refusal:
                if named := _records_named(f"{refusal} {connection.host_output}", plan):
                    return Pushed(True, False, refused=named, reason=self._redacted(str(refusal)))
                raise pygit2.GitError(f"{refusal}{_papers_in(plan)}") from None
            # The other branch goes only once main has its commits.
            is_done = plan.is_last and not (is_replacing and _INCOMING in heads)
            return Pushed(bool(refspecs), is_done, plan.left_out)

    def _require_nothing_lost(self, archive: Archive) -> None:
        """Raises TierError unless the archive has all that the remote has.

        A block, a repair or a recovery starts a new history, which would overwrite the remote's.
        """
        with tempfile.TemporaryDirectory(dir=archive.path.parent, prefix=CLONE_PREFIX) as folder:
            self.clone(path := Path(folder))
            if network_of(path) != archive.network:
                raise TierError(
                    f"git repository {self}: its branch main holds something else. Name an empty one"
                )
            theirs = Archive(path, archive.network)
            try:
                their_blocks, our_blocks = theirs.blocked(), archive.blocked()
            except Invalid as error:
                raise TierError(f"git repository {self}: {error}") from None
            lacking = set(theirs.ids()) - set(archive.ids()) - set(our_blocks.removed)
            lacking |= {*their_blocks.ids, *their_blocks.authors} - {*our_blocks.ids, *our_blocks.authors}
        if lacking:
            raise TierError(
                f"git repository {self}: it has {len(lacking)} records or blocks that this node lacks, "
                "so it is not overwritten. Stop the node, and run `clawnode recover --from` it"
            )

    def _heads(self, repository: pygit2.Repository) -> dict[str | None, pygit2.Oid]:
        with (connection := self._connection()).to(self.url, repository) as remote:
            return {head.name: head.oid for head in remote.list_heads(callbacks=connection)}

    def _connection(self) -> GitConnection:
        from storage.git.connection import GitConnection

        return GitConnection(self.username, self.token, self.ssh_key, self.known_hosts)

    @contextlib.contextmanager
    def _as_tier_error(self) -> Iterator[None]:
        try:
            yield
        except git.errors() as error:
            raise TierError(f"git repository {self}: {self._redacted(str(error))}") from None

    def _redacted(self, text: str) -> str:
        """Removes credentials from a message. libgit2 and a host may repeat the URL, or a part of it."""
        found = _SECRETS.findall(self.url)
        if self.url.startswith(("ssh", "git+ssh")):
            found = [one.partition(":")[2] for one in found]
        parts = {
            part for one in found for form in (one, unquote(one)) for part in re.split(r"[:/@?#=&]", form)
        }
        text = text.replace(self.url, str(self))
        for secret in sorted(parts | {self.token or ""}, key=len, reverse=True):
            if len(secret) >= _MIN_SECRET_CHARS:
                text = text.replace(secret, "***")
        return text


def _records_named(words: str, plan: push_plan.PushPlan) -> list[str]:
    """The records that a host's refusal names, by a path with the record's id or by a blob's id."""
    named = {*push_plan.RECORD_ID.findall(words), *re.findall(r"[0-9a-f]{40}", words)}
    return sorted(
        {one.record_id for one in plan.files if one.record_id and named & {one.record_id, str(one.oid)}}
    )


def _papers_in(plan: push_plan.PushPlan) -> str:
    papers = list(dict.fromkeys(one.record_id or "" for one in plan.files if one.path.startswith("papers/")))
    if not papers:
        return ""
    more = f" and {len(papers) - _MAX_NAMED_RECORDS:,} more" if len(papers) > _MAX_NAMED_RECORDS else ""
    return (
        f". It named no record. If it objects to a paper's text, allow that at the host or run "
        f"`clawnode block ID`. The push had the papers {', '.join(papers[:_MAX_NAMED_RECORDS])}{more}"
    )
