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
