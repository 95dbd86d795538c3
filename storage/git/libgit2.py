"""pygit2, loaded when it is first used. It takes 11 MB, and the daemon leaves git to its workers."""

import functools
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["pygit2"]


@functools.cache
def _loaded() -> ModuleType:
    import pygit2

    # It would keep 256 MB of trees.
    pygit2.settings.cache_max_size(16 * 2**20)
    pygit2.settings.enable_fsync_gitdir(True)
    return pygit2


class _OnFirstUse:
    def __getattr__(self, name: str) -> object:
        return getattr(_loaded(), name)


if TYPE_CHECKING:
    import pygit2
else:
    pygit2 = _OnFirstUse()
