"""Keeps the archive's packs few, and small.

Each commit writes anew every folder that it adds to, and those trees would outweigh the records. A delta's
base must be in its own pack, so a folder's earlier trees become deltas of the later ones only in a merge.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from storage.git import packs
from storage.git.commit import TREE_ENTRY
from storage.git.layout import REVIEW_START, reviewed_in
from storage.git.packs import ID_BYTES, MAX_ALIKE_BYTES, Pack, Packed

# Packs are merged when this many are of one order of size, so a byte is copied only a few times.
_MERGE_COUNT = 8
# Larger ones are left alone, so that a merge fits in memory and does not hold up the next commit.
_MAX_MERGED_BYTES = 8 * 1024 * 1024


def merge_small_packs(folder: Path) -> None:
    # Left by a writer that was killed.
    with packs.locked(folder):
        for stray in folder.glob(".*.unfinished"):
            stray.unlink()
    by_order: dict[int, list[Path]] = {}
    for index, pack in sorted(_packs_in(folder), key=lambda one: one[1].st_mtime_ns, reverse=True):
        if pack.st_size < _MAX_MERGED_BYTES:
            by_order.setdefault(pack.st_size.bit_length() // 3, []).append(index)
    for newest_first in by_order.values():
        if len(newest_first) >= _MERGE_COUNT:
            merged = Pack()
            absorbed = [index for index in newest_first[: 2 * _MERGE_COUNT] if _absorb(merged, index)]
            saved = merged.save(folder)
            for index in absorbed:
                if index != saved:
                    # The index first: without it git does not look for the rest.
                    index.unlink()
                    for file in folder.glob(f"{index.stem}.*"):
                        file.unlink()


def _packs_in(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for pack in folder.glob("pack-*.pack"):
        if (index := pack.with_suffix(".idx")).exists():
            yield index, pack.stat()


def _absorb(merged: Pack, index: Path) -> bool:
    """Copies a pack, unless it is damaged or overlaps. Says whether all its objects are now there."""
    objects = packs.read_pack(index)
    if not objects or any(oid in merged for oid in objects):
        return bool(objects) and all(oid in merged for oid in objects)
    paths = _paths_of_trees(objects)
    for oid, one in objects.items():
        merged.add_packed(oid, one, paths.get(oid) or _subject_of(one))
    return True


def _paths_of_trees(objects: dict[bytes, Packed]) -> dict[bytes, bytes]:
    """The folder of each tree that is no delta yet, by its id."""
    commits = (zlib.decompress(one.deflated) for one in objects.values() if one.kind == "commit")
    # A commit begins with the word "tree" and that tree's id.
    found = [(bytes.fromhex(commit.split()[1].decode()), b"/") for commit in commits]
    paths: dict[bytes, bytes] = {}
    while found:
        oid, path = found.pop()
        if oid not in paths and (tree := objects.get(oid)) and tree.kind == "tree":
            paths[oid] = path
            entries = TREE_ENTRY.findall(zlib.decompress(tree.deflated))
            found += [(entry[-ID_BYTES:], b"%s%s/" % (path, name)) for entry, _, name in entries]
    return paths


def _subject_of(one: Packed) -> bytes | None:
    if one.kind != "blob" or one.size > MAX_ALIKE_BYTES:
        return None
    # Its start tells, which spares inflating every paper.
    is_review = REVIEW_START.match(zlib.decompressobj().decompress(one.deflated, 32))
    return reviewed_in(zlib.decompress(one.deflated)) if is_review else None
