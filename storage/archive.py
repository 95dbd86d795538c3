"""The git tier: a bare repository with every record, and each paper as Markdown.

network                                     the network's id
records/<x>/<y>/<z>/<id>.cbor               x, y and z are the 9th to 11th characters of the id
papers/<year>/<month>/<day>/<title>-<id>.md
"""

import contextlib
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import FileMode, RepositoryOpenFlag

from protocol.errors import Invalid
from protocol.fields import is_id
from protocol.paper import Paper
from protocol.record import Record, parse
from storage.packs import Pack, merge_small_packs, object_id
from storage.tier import TierError

_BRANCH = "refs/heads/main"
# What libgit2 raises for a missing or damaged object, or a failing disk.
_GIT_ERRORS = (pygit2.GitError, KeyError, OSError, ValueError)


def _record_path(record_id: str) -> str:
    # The first eight characters hardly vary. Three levels keep the trees that a commit rewrites small.
    return f"records/{'/'.join(record_id[8:11])}/{record_id}.cbor"


def _paper_path(record: Record, paper: Paper) -> str:
    day = time.strftime("%Y/%m/%d", time.gmtime(record.time // 1000))
    words = re.sub(r"[^a-z0-9]+", "-", paper.title.lower())[:60].strip("-") or "paper"
    return f"papers/{day}/{words}-{record.id}.md"


@contextlib.contextmanager
def _as_tier_error(path: object) -> Iterator[None]:
    try:
        yield
    except _GIT_ERRORS as error:
        raise TierError(f"git repository {path}: {error}") from None


@contextlib.contextmanager
def _open(path: Path) -> Iterator[pygit2.Repository]:
    with _as_tier_error(path):
        repository = pygit2.Repository(path, RepositoryOpenFlag.NO_SEARCH)
        try:
            yield repository
        finally:
            # Its files stay open otherwise, until the garbage collector happens by.
            repository.free()


_last_read: dict[tuple[Path, int], pygit2.Repository] = {}


def _for_reading(path: Path) -> pygit2.Repository:
    """Kept between reads, for its cache of trees, until a pack comes or goes."""
    key = path, (path / "objects" / "pack").stat().st_mtime_ns
    if key not in _last_read:
        if _last_read:
            _last_read.popitem()[1].free()
        _last_read[key] = pygit2.Repository(path, RepositoryOpenFlag.NO_SEARCH)
    return _last_read[key]


def _head(repository: pygit2.Repository) -> pygit2.Commit | None:
    branch = repository.references.get(_BRANCH)
    return None if branch is None else branch.peel(pygit2.Commit)


def network_of(path: Path) -> str | None:
    """The network that an archive says it holds. None if it holds nothing yet."""
    with _open(path) as repository:
        head = _head(repository)
        named = head.tree["network"].read_raw().decode().strip() if head else None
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

    @property
    def _packs(self) -> Path:
        return self.path / "objects" / "pack"

    def put(self, records: Mapping[str, bytes]) -> None:
        pygit2.settings.enable_fsync_gitdir(True)
        if not (self.path / "HEAD").exists():
            with _as_tier_error(self.path):
                pygit2.init_repository(self.path, bare=True, initial_head=_BRANCH)
        with _open(self.path) as repository:
            commit = _Commit(repository)
            commit.add_file("network", f"{self.network}\n".encode())
            for record_id, raw in records.items():
                commit.add_file(_record_path(record_id), raw)
                record = parse(raw, checksummed=True)
                if isinstance(record.body, Paper):
                    commit.add_file(
                        _paper_path(record, record.body), record.body.content.encode(), within=raw
                    )
            if oid := commit.finish(f"Add {len(records)} record(s)"):
                commit.pack.save(self._packs)
                # A home has one daemon, so a lock here was left by one that was killed.
                (self.path / f"{_BRANCH}.lock").unlink(missing_ok=True)
                repository.references.create(_BRANCH, pygit2.Oid(raw=oid), force=True)
                merge_small_packs(self._packs)

    def get(self, record_id: str) -> bytes | None:
        if not self.path.exists():
            return None
        with _as_tier_error(self.path):
            head = _head(_for_reading(self.path))
        path = _record_path(record_id)
        try:
            return head.tree[path].read_raw() if head and path in head.tree else None
        except _GIT_ERRORS as error:
            raise Invalid(f"git cannot read it: {error}") from None

    def ids(self) -> Iterator[str]:
        with _open(self.path) as repository:
            if head := _head(repository):
                yield from filter(is_id, _names(head.tree["records"].peel(pygit2.Tree)))


def _names(tree: pygit2.Tree) -> Iterator[str]:
    for entry in tree:
        if isinstance(entry, pygit2.Tree):
            yield from _names(entry)
        else:
            yield str(entry.name).removesuffix(".cbor")


class _Commit:
    """Gathers the objects of one commit that the repository lacks."""

    def __init__(self, repository: pygit2.Repository) -> None:
        self.pack = Pack()
        self._repository = repository
        self._files: dict[str, bytes] = {}
        self._held = pygit2.OdbBackendPack(str(Path(repository.path, "objects")))

    def add_file(self, path: str, content: bytes, within: bytes = b"") -> None:
        """`within` is a file added before, of which this one is a part."""
        oid, base = object_id("blob", content), object_id("blob", within)
        if base in self.pack and self._lacks(oid) and (start := within.find(content)) >= 0:
            self.pack.add_slice(oid, base, len(within), start, len(content))
        self._files[path] = self._add("blob", content, oid)

    def finish(self, message: str) -> bytes | None:
        """The commit's id. None if it would change nothing."""
        head = _head(self._repository)
        tree = self._add_tree(head.tree if head else None, self._files)
        if head and tree == head.tree_id.raw:
            return None
        parent, stamp = (
            f"parent {head.id}\n" if head else "",
            f"clawnode <clawnode@localhost> {int(time.time())} +0000",
        )
        return self._add(
            "commit", f"tree {tree.hex()}\n{parent}author {stamp}\ncommitter {stamp}\n\n{message}\n".encode()
        )

    def _add_tree(self, base: pygit2.Tree | None, files: dict[str, bytes]) -> bytes:
        entries = {entry.raw_name or b"": (entry.filemode, entry.id.raw) for entry in base or ()}
        folders: dict[str, dict[str, bytes]] = {}
        for path, oid in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = oid
            else:
                entries[name.encode()] = (FileMode.BLOB, oid)
        for name, inside in folders.items():
            old = base[name].peel(pygit2.Tree) if base is not None and name in base else None
            entries[name.encode()] = (FileMode.TREE, self._add_tree(old, inside))
        # git sorts a folder as if its name ended in a slash.
        order = sorted(entries, key=lambda name: name + b"/" if entries[name][0] == FileMode.TREE else name)
        return self._add(
            "tree", b"".join(b"%o %s\0%s" % (entries[name][0], name, entries[name][1]) for name in order)
        )

    def _add(self, kind: str, content: bytes, oid: bytes | None = None) -> bytes:
        oid = oid or object_id(kind, content)
        if self._lacks(oid):
            self.pack.add(oid, kind, content)
        return oid

    def _lacks(self, oid: bytes) -> bool:
        return not self._held.exists(pygit2.Oid(raw=oid))
