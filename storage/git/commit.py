"""Builds one commit of the archive, as a pack of the objects that the repository lacks."""

from __future__ import annotations

import re
import time
from pathlib import Path

from storage.git.layout import reviewed_in
from storage.git.libgit2 import pygit2
from storage.git.packs import ID_BYTES, Pack, object_id

_AUTHOR = "clawnode <clawnode@localhost>"
_FOLDER = b"40000"
_EMPTY_TREE = object_id("tree", b"")
TREE_ENTRY = re.compile(rb"(([0-7]+) ([^\0]+)\0.{20})", re.DOTALL)


class CommitBuilder:
    def __init__(self, repository: pygit2.Repository, parent: pygit2.Commit | None) -> None:
        self.pack = Pack()
        self._repository = repository
        self._parent = parent
        # None removes a file.
        self._files: dict[str, bytes | None] = {}
        # By folder: the parent's files, and whether each changed one is now there.
        self._names: dict[str, set[str]] = {}
        self._changes: dict[str, dict[str, bool]] = {}
        self._kept: dict[str, bytes] = {}
        # Unlike the repository's own look-up, this does not list the packs again at every miss.
        self._packed = pygit2.OdbBackendPack(str(Path(repository.path, "objects")))

    def add_file(self, path: str, content: bytes, within: bytes = b"", *, keep: bool = False) -> None:
        """`within` is a file added before, of which this one is a part."""
        oid, base = object_id("blob", content), object_id("blob", within)
        if within and base in self.pack and self._lacks(oid) and (start := within.find(content)) >= 0:
            self.pack.add_slice(oid, base, len(within), start, len(content))
        self._set(path, self._add("blob", content, oid))
        if keep:
            self._kept[path] = content

    def remove_file(self, path: str) -> None:
        self._set(path, None)

    def names_in(self, folder: str) -> set[str]:
        """The names of the files in a folder, with the changes so far."""
        if folder not in self._names:
            entries = self._entries_of(folder)
            self._names[folder] = {one.decode(errors="replace") for one in entries if not one.endswith(b"/")}
        changes = self._changes.get(folder, {})
        return {name for name in (*self._names[folder], *changes) if changes.get(name, True)}

    def read(self, path: str) -> bytes | None:
        """A file of the parent commit, or one that was added with `keep`."""
        if path in self._kept:
            return self._kept[path]
        folder, _, name = path.rpartition("/")
        entry = self._entries_of(folder).get(name.encode())
        return entry and self._repository.read(pygit2.Oid(raw=entry[-ID_BYTES:]))[1]

    def has_blob(self, content: bytes) -> bool:
        return (oid := object_id("blob", content)) in self.pack or not self._lacks(oid)

    def finish(self, message: str) -> pygit2.Oid | None:
        """The commit's id. None if it would change nothing."""
        parent, tree = self._parent, self.tree()
        if parent and tree == parent.tree_id.raw:
            return None
        return self.add_commit(tree, parent, message, int(time.time()))

    def tree(self) -> bytes:
        """The id of the parent's tree with the changes made."""
        return self._add_tree(self._parent.tree_id.raw if self._parent else None, self._files)

    def add_commit(self, tree: bytes, parent: pygit2.Commit | None, message: str, time_s: int) -> pygit2.Oid:
        stamp = f"{_AUTHOR} {time_s} +0000"
        lines = [f"tree {tree.hex()}", *([f"parent {parent.id}"] if parent else [])]
        lines += [f"author {stamp}", f"committer {stamp}", "", message, ""]
        return pygit2.Oid(raw=self._add("commit", "\n".join(lines).encode()))

    def _set(self, path: str, oid: bytes | None) -> None:
        self._files[path] = oid
        folder, _, name = path.rpartition("/")
        self._changes.setdefault(folder, {})[name] = oid is not None

    def _entries_of(self, folder: str) -> dict[bytes, bytes]:
        tree = self._parent.tree_id.raw if self._parent else None
        for name in folder.split("/"):
            tree = _folder(self._entries(tree), name)
        return self._entries(tree)

    def _add_tree(self, base: bytes | None, files: dict[str, bytes | None]) -> bytes:
        entries = self._entries(base)
        folders: dict[str, dict[str, bytes | None]] = {}
        for path, oid in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = oid
            elif oid is None:
                entries.pop(name.encode(), None)
            else:
                entries.pop(f"{name}/".encode(), None)
                entries[name.encode()] = b"100644 %s\0%s" % (name.encode(), oid)
        for name, inside in folders.items():
            oid = self._add_tree(_folder(entries, name), inside)
            entries[f"{name}/".encode()] = b"%s %s\0%s" % (_FOLDER, name.encode(), oid)
            if oid == _EMPTY_TREE:
                del entries[f"{name}/".encode()]
        return self._add("tree", b"".join(map(entries.__getitem__, sorted(entries))))

    def _entries(self, tree: bytes | None) -> dict[bytes, bytes]:
        """A tree's raw entries, by name. A folder's name ends in a slash, which is how git sorts it."""
        kind, content = (
            self._repository.read(pygit2.Oid(raw=tree)) if tree else (pygit2.enums.ObjectType.TREE, b"")
        )
        if kind != pygit2.enums.ObjectType.TREE:
            raise ValueError("a folder is not a tree")
        return {
            name + b"/" if mode == _FOLDER else name: entry
            for entry, mode, name in TREE_ENTRY.findall(content)
        }

    def _add(self, kind: str, content: bytes, oid: bytes | None = None) -> bytes:
        oid = oid or object_id(kind, content)
        if self._lacks(oid):
            self.pack.add(oid, kind, content, reviewed_in(content) if kind == "blob" else None)
        return oid

    def _lacks(self, oid: bytes) -> bool:
        """Whether an object is missing. One that exists is read, so that no commit builds on damage."""
        if held := self._packed.exists(pygit2.Oid(raw=oid)):
            self._repository.read(pygit2.Oid(raw=oid))
        return not held


def _folder(entries: dict[bytes, bytes], name: str) -> bytes | None:
    if name.encode() in entries:
        raise ValueError(f"{name} is not a folder")
    entry = entries.get(f"{name}/".encode())
    return entry and entry[-ID_BYTES:]
