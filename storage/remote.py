"""A git remote: cloning an archive from it, and pushing one to it."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pygit2
from pygit2.enums import CredentialType

from protocol.errors import Invalid
from storage import repository as git
from storage.archive import Archive, network_of
from storage.errors import TierError

_CONNECT_TIMEOUT_MS = 10_000
_SILENCE_TIMEOUT_MS = 60_000


class _Callbacks(pygit2.RemoteCallbacks):
    def __init__(self, remote: "Remote") -> None:
        super().__init__()
        self._remote = remote
        self._asked = False

    def credentials(
        self, url: str, username_from_url: str | None, allowed_types: CredentialType
    ) -> pygit2.Username | pygit2.UserPass | pygit2.Keypair:
        username = username_from_url or self._remote.username
        if allowed_types & CredentialType.USERNAME:
            return pygit2.Username(username)
        # libgit2 asks again after a refusal, for ever.
        asked, self._asked = self._asked, True
        if not asked and allowed_types & CredentialType.SSH_KEY:
            return pygit2.KeypairFromAgent(username)
        if not asked and self._remote.token:
            return pygit2.UserPass(username, self._remote.token)
        raise pygit2.GitError("it refused the credentials. Set storage.git.token, or add a key to ssh-agent")

    def push_update_reference(self, refname: str, message: str | None) -> None:
        if message:
            raise pygit2.GitError(f"it refused the push: {message}")


@dataclass(frozen=True)
class Remote:
    url: str = field(repr=False)
    username: str = "git"
    token: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        """Without any password in the URL: this goes into logs, and into a status that anyone may read."""
        return re.sub(r"(?<=://)[^/]*@", "", self.url)

    def clone(self, path: Path) -> None:
        """Fetches the archive's branch, whichever the remote calls its default."""
        with git.as_tier_error(self):
            repository = pygit2.init_repository(path, bare=True, initial_head=git.BRANCH)
            self._at(repository).fetch([f"+{git.BRANCH}:{git.BRANCH}"], callbacks=_Callbacks(self))
            repository.free()

    def is_level_with(self, archive: Archive) -> bool:
        """A commit's id covers all that is in it, and a server checks what it stores against those ids."""
        with git.as_tier_error(self), git.opened(archive.path) as repository:
            ours, theirs = self._heads(repository)
            return ours == theirs

    def push(self, archive: Archive) -> None:
        with git.as_tier_error(self), git.opened(archive.path) as repository:
            ours, theirs = self._heads(repository)
            if theirs == ours:
                return
            follows = theirs is None or (theirs in repository and repository.descendant_of(ours, theirs))
            if not follows:
                self._require_nothing_lost(archive)
            self._at(repository).push([("" if follows else "+") + git.BRANCH], callbacks=_Callbacks(self))

    def _require_nothing_lost(self, archive: Archive) -> None:
        """A block, a repair or a recovery starts a new history, which must have all that the old has."""
        with tempfile.TemporaryDirectory(dir=archive.path.parent, prefix=".remote-") as folder:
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

    def _heads(self, repository: pygit2.Repository) -> tuple[pygit2.Oid, pygit2.Oid | None]:
        heads = self._at(repository).list_heads(callbacks=_Callbacks(self))
        theirs = next((head.oid for head in heads if head.name == git.BRANCH), None)
        return repository.references[git.BRANCH].peel(pygit2.Commit).id, theirs

    def _at(self, repository: pygit2.Repository) -> pygit2.Remote:
        # libgit2 would call this an unsupported protocol.
        if ":" not in self.url and not Path(self.url).is_dir():
            raise pygit2.GitError(
                "there is no such folder. Mount it, or make it with `git init --bare -b main`"
            )
        pygit2.settings.server_connect_timeout = _CONNECT_TIMEOUT_MS
        pygit2.settings.server_timeout = _SILENCE_TIMEOUT_MS
        return repository.remotes.create_anonymous(self.url)
