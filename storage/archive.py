"""The git tier: a bare repository with every record, and each paper as Markdown.

network                       the network's id
records/<x>/<y>/<id>.cbor     x and y are the 9th and 10th characters of the id
papers/<x>/<y>/<id>.md
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from protocol.errors import Invalid
from protocol.fields import is_id
from protocol.paper import Paper
from protocol.record import parse
from storage.tier import TierError

_BRANCH = "refs/heads/main"
# What libgit2 raises for a missing or damaged object, or a failing disk.
_GIT_ERRORS = (pygit2.GitError, KeyError, OSError, ValueError)


def _path(folder: str, record_id: str, suffix: str) -> str:
    # The first eight characters hardly vary. Two levels keep the trees that a commit rewrites small.
    return f"{folder}/{record_id[8]}/{record_id[9]}/{record_id}{suffix}"


@contextlib.contextmanager
def _as_tier_error(path: object) -> Iterator[None]:
    try:
        yield
    except _GIT_ERRORS as error:
        raise TierError(f"git repository {path}: {error}") from None


def _open(path: Path) -> pygit2.Repository:
    return pygit2.Repository(path, RepositoryOpenFlag.NO_SEARCH)


@functools.lru_cache(maxsize=1)
def _opened(path: Path) -> pygit2.Repository:
    """For reading many records in a row: a repository caches its trees."""
    return _open(path)


def _root(repository: pygit2.Repository) -> pygit2.Tree | None:
    branch = repository.references.get(_BRANCH)
    return None if branch is None else branch.peel(pygit2.Tree)


def network_of(path: Path) -> str | None:
    """The network that an archive says it holds. None if it holds nothing yet."""
    with _as_tier_error(path):
        root = _root(_open(path))
        named = root["network"].read_raw().decode().strip() if root is not None else None
    if named is not None and not is_id(named):
        raise TierError(f"git repository {path}: its file 'network' does not hold an id")
    return named


def clone(url: str, path: Path) -> None:
    with _as_tier_error(url):
        pygit2.clone_repository(url, str(path), bare=True, checkout_branch=_BRANCH.rpartition("/")[2])


@dataclass(frozen=True)
class Archive:
    path: Path
    network: str
    name = "git"
    place = "archive"

    def put(self, records: Mapping[str, bytes]) -> None:
        files = {"network": f"{self.network}\n".encode()}
        for record_id, raw in records.items():
            files[_path("records", record_id, ".cbor")] = raw
            if isinstance(paper := parse(raw, checksummed=True).body, Paper):
                files[_path("papers", record_id, ".md")] = paper.content.encode()
        pygit2.settings.enable_fsync_gitdir(True)
        with _as_tier_error(self.path):
            self._commit(files, f"Add {len(records)} record(s)")

    def get(self, record_id: str) -> bytes | None:
        if not self.path.exists():
            return None
        with _as_tier_error(self.path):
            root = _root(_opened(self.path))
        path = _path("records", record_id, ".cbor")
        try:
            return root[path].read_raw() if root is not None and path in root else None
        except _GIT_ERRORS as error:
            raise Invalid(f"git cannot read it: {error}") from None

    def ids(self) -> Iterator[str]:
        with _as_tier_error(self.path):
            root = _root(_open(self.path))
            if root is not None:
                yield from filter(is_id, _names(root["records"].peel(pygit2.Tree)))

    def _commit(self, files: dict[str, bytes], message: str) -> None:
        if (self.path / "HEAD").exists():
            repository = _open(self.path)
        else:
            repository = pygit2.init_repository(self.path, bare=True, initial_head=_BRANCH)
        # A home has one daemon, so a lock here was left by one that was killed.
        (self.path / f"{_BRANCH}.lock").unlink(missing_ok=True)
        root = _root(repository)
        tree = _write_tree(repository, root, files)
        if root is None or tree != root.id:
            parents = [] if root is None else [repository.references[_BRANCH].target]
            author = pygit2.Signature("clawnode", "clawnode@localhost")
            repository.create_commit(_BRANCH, author, author, message, tree, parents)


def _names(tree: pygit2.Tree) -> Iterator[str]:
    for entry in tree:
        if isinstance(entry, pygit2.Tree):
            yield from _names(entry)
        else:
            yield str(entry.name).removesuffix(".cbor")


def _write_tree(
    repository: pygit2.Repository, base: pygit2.Tree | None, files: dict[str, bytes]
) -> pygit2.Oid:
    builder = repository.TreeBuilder() if base is None else repository.TreeBuilder(base)
    folders: dict[str, dict[str, bytes]] = {}
    for path, content in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name, {})[rest] = content
        else:
            builder.insert(name, repository.create_blob(content), FileMode.BLOB)
    for name, inside in folders.items():
        old = base[name].peel(pygit2.Tree) if base is not None and name in base else None
        builder.insert(name, _write_tree(repository, old, inside), FileMode.TREE)
    return builder.write()
