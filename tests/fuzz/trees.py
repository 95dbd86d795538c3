"""Mutates one place in a CBOR value. Mutated as bytes, nearly every input would stop at the decoder."""

from protocol.encoding import decode, encode
from protocol.errors import Invalid

_EDGES = [
    None,
    True,
    False,
    "",
    b"",
    [],
    {},
    -1,
    0,
    1,
    2,
    3,
    256,
    1000,
    2**31,
    2**53 - 1,
    2**63 - 1,
    "0",
    "-0.5",
]


def tree_of(data):
    """None unless it is a list or a map."""
    try:
        tree = decode(data)
    except Invalid:
        return None
    return tree if isinstance(tree, list | dict) else None


def places(tree):
    """Each container with each of its keys."""
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], list | dict):
            yield from places(tree[key])


def mutated(data, rng, mutate_bytes, donors):
    """`donors` are places in other trees, whose values have the right form: ids, keys, whole parts."""
    tree = tree_of(data)
    if not tree or rng.random() < 0.05:
        return mutate_bytes(data)
    holder, key = rng.choice(list(places(tree)))
    value, dice = holder[key], rng.random()
    if dice < 0.07:
        del holder[key]
    elif dice < 0.15:
        holder[key] = rng.choice(_EDGES)
    elif dice < 0.25:
        donor, its_key = rng.choice(donors)
        if isinstance(holder, list):
            holder.insert(key, value)
        elif isinstance(its_key, str):
            holder[its_key] = donor[its_key]
    elif isinstance(value, str) and dice > 0.5:
        holder[key] = mutate_bytes(value.encode()).decode(errors="ignore")
    elif isinstance(value, bytes):
        holder[key] = mutate_bytes(value)
    elif type(value) is int:
        holder[key] = rng.choice([value + 1, value - 1, value * 2, rng.randrange(32), rng.choice(_EDGES)])
    else:
        named = [donor[one] for donor, one in donors if one == key] if dice < 0.45 else []
        alike = named or [donor[one] for donor, one in donors if _form(donor[one]) == _form(value)]
        holder[key] = rng.choice(alike or _EDGES)
    return encode(tree)


def _form(value):
    return value[:4] if isinstance(value, str) else type(value)


def pumped(data, rng, size, pump_bytes):
    """Grows one string, list or map to about `size` bytes."""
    if not (tree := tree_of(data)):
        return pump_bytes(data, rng, size)
    holder, key = rng.choice(list(places(tree)))
    value = holder[key] if rng.random() < 0.8 else rng.choice(_EDGES)
    if isinstance(value, str | bytes) and value and rng.random() < 0.8:
        grown = pump_bytes(value if isinstance(value, bytes) else value.encode(), rng, size)
        holder[key] = grown if isinstance(value, bytes) else grown.decode(errors="ignore")
    elif isinstance(holder, list):
        holder[key:key] = [value] * (size // len(encode(value)))
    else:
        holder.update({f"{key}{number}": value for number in range(size // (len(encode([key, value])) + 5))})
    return encode(tree)
