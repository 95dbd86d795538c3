"""What a failing disk does to stored bytes."""


def flipped(raw, at=-1):
    damaged = bytearray(raw)
    damaged[at] ^= 1
    return bytes(damaged)


def tamper(local, space, key, change):
    """Changes a row behind the store's back. If the change gives None, the row is deleted."""
    with local._env.begin(local._spaces[space], write=True) as txn:
        changed = change(txn.get(key.encode()))
        txn.delete(key.encode()) if changed is None else txn.put(key.encode(), changed)


# What each does to a record's bytes. None is a deletion.
DAMAGES = {
    "a bit of the payload": lambda raw: flipped(raw, raw.index(b"# Paper") + 3),
    "a bit of a signature": flipped,
    "a truncation": lambda raw: raw[: len(raw) // 2],
    "a deletion": lambda raw: None,
}


def rewrite(path, change):
    changed = change(path.read_bytes())
    path.unlink() if changed is None else path.write_bytes(changed)
