"""What a failing disk does to stored bytes, and what can be read from them."""

import contextlib
import re

from storage import log, pieces, schema
from storage.errors import Incomplete, StoreDamaged
from storage.local import CHECKSUM_BYTES, value_of
from storage.old_store import UnreadableStore
from storage.peek import peek

# LMDB's header of a row that lies within its page: the value's size, no flags, and the key's size.
_ROW = re.compile(rb"(?=(..)\0\0\0\0([^\0])\0[a-z])", re.DOTALL)
_ROW_HEADER_BYTES = 8


def flipped(raw, at=-1):
    damaged = bytearray(raw)
    damaged[at] ^= 1
    return bytes(damaged)


def tamper(local, space, key, change):
    """Changes a row behind the store's back. If the change gives None, the row is deleted."""
    with local._env.begin(local._spaces[space], write=True) as txn:
        changed = change(txn.get(key.encode()))
        txn.delete(key.encode()) if changed is None else txn.put(key.encode(), changed)


def first_key_of(reader, record_id):
    """The key of a record's one row, or of its first piece."""
    return (
        record_id
        if schema.RECORDS.has(reader, record_id)
        else pieces._key(log.position_of(reader, record_id), 0)
    )


def tamper_with_record(local, record_id, change):
    with local.read() as txn:
        try:
            key = first_key_of(txn, record_id)
        except StoreDamaged:
            key = record_id
    tamper(local, "records", key, change)


def flip_in_file(store, record_id, *, in_summary=False):
    """Flips a bit of a record, or of its summary, in the file of a stopped node's store."""
    with peek(store) as txn:
        key = schema.SUMMARIES.prefix + record_id if in_summary else first_key_of(txn, record_id)
        row = txn._txn.get(key.encode(), db=txn._spaces["views" if in_summary else "records"])
    rewrite(store / "data.mdb", lambda data: data.replace(row, flipped(row)))


def readable_in(store):
    """A store's file, and all that is compressed in it, also in rows that were deleted."""
    found = [content := (store / "data.mdb").read_bytes()]
    with contextlib.suppress(Incomplete):
        for _, raw in UnreadableStore(store / "data.mdb").scan():
            found.append(raw)
    for header in _ROW.finditer(content):
        start, size = header.start() + _ROW_HEADER_BYTES, int.from_bytes(header[1], "little")
        key, end = content[start : start + header[2][0]], start + header[2][0]
        # LMDB may pad a key to an even length.
        for at in {end, end + len(key) % 2} if size > CHECKSUM_BYTES else ():
            with contextlib.suppress(StoreDamaged):
                found.append(value_of("views", key, content[at : at + size]))
    return b"".join(found)


# What each does to a record's bytes. None is a deletion.
DAMAGES = {
    "a bit of the payload": lambda raw: flipped(raw, max(raw.find(b"# Paper") + 3, 2 * CHECKSUM_BYTES)),
    "a bit of a signature": flipped,
    "a truncation": lambda raw: raw[: len(raw) // 2],
    "a deletion": lambda raw: None,
}


def rewrite(path, change):
    changed = change(path.read_bytes())
    path.unlink() if changed is None else path.write_bytes(changed)
