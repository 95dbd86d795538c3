"""Follows the git tier to a remote."""

import asyncio
import contextlib

from storage.archive import Archive
from storage.follower import Call, Follower
from storage.remote import Remote
from storage.replicator import Replicator
from storage.writer import Writer

# Hosted remotes limit how often they are pushed to.
_MIN_GAP_S = 5.0


class Pusher(Follower):
    def __init__(self, remote: Remote, archive: Archive, git: Replicator, call: Call, writer: Writer) -> None:
        super().__init__("remote", str(remote), call, writer)
        self._remote = remote
        self._archive = archive
        self._git = git

    async def drain(self) -> None:
        # While the archive is being filled again it has less than the remote, and may not replace it.
        length = self._writer.length
        await self._git.until(lambda: self._git.has("", max(1, length)) and self._git.obeys_blocks())
        archived = self._git.progress
        await self._write(self._remote.push, self._archive)
        await self._advance(**archived.model_dump(exclude={"place"}))

    async def audit(self, repair: bool) -> str | None:
        """What is wrong with the remote, or was before the repair. Lag is no fault."""
        pushed = self.progress
        if not self._is_level() or await self.ask(self._remote.is_level_with, self._archive):
            return None
        if not self._is_level() or self.progress != pushed:
            return None
        if repair:
            await self.ask(self._remote.push, self._archive)
        return "its branch main is not the archive's"

    def _is_level(self) -> bool:
        return self.progress.model_dump(exclude={"place"}) == self._git.progress.model_dump(exclude={"place"})

    async def _await_work(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._wanted.wait(), _MIN_GAP_S)
        while self._is_level():
            await self._git.moved()
