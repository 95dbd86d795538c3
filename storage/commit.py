"""Builds one commit of the archive, as a pack of the objects that the repository lacks."""

import time
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from storage.packs import Pack, object_id

_AUTHOR = "clawnode <clawnode@localhost>"


class Commit:
    def __init__(self, repository: pygit2.Repository, parent: pygit2.Commit | None) -> None:
        self.pack = Pack()
        self._repository = repository
        self._parent = parent
        self._files: dict[str, bytes] = {}
        # Unlike the repository's own look-up, this does not list the packs again at every miss.
        self._packed = pygit2.OdbBackendPack(str(Path(repository.path, "objects")))

    def add_file(self, path: str, content: bytes, within: bytes = b"") -> None:
        """`within` is a file added before, of which this one is a part."""
        oid, base = object_id("blob", content), object_id("blob", within)
        if base in self.pack and self._lacks(oid) and (start := within.find(content)) >= 0:
            self.pack.add_slice(oid, base, len(within), start, len(content))
        self._files[path] = self._add("blob", content, oid)

    def finish(self, message: str) -> pygit2.Oid | None:
        """The commit's id. None if it would change nothing."""
        parent = self._parent
        tree = self._add_tree(parent.tree if parent else None, self._files)
        if parent and tree == parent.tree_id.raw:
            return None
        stamp = f"{_AUTHOR} {int(time.time())} +0000"
        lines = [f"tree {tree.hex()}", *([f"parent {parent.id}"] if parent else [])]
        lines += [f"author {stamp}", f"committer {stamp}", "", message, ""]
        return pygit2.Oid(raw=self._add("commit", "\n".join(lines).encode()))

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
        """An object that is there is read back, so that a commit never builds on a damaged one."""
        if held := self._packed.exists(pygit2.Oid(raw=oid)):
            self._repository.read(pygit2.Oid(raw=oid))
        return not held
