"""git's deltas (gitformat-pack): an object as parts of another, and the bytes that the other lacks."""

# Bytes that are looked for in the base at a time. A shorter match would save less than it costs.
_PROBE_BYTES = 8
# How far from its expected place a match may lie. A stranger's file could make a wider search take seconds.
_REACH_BYTES = 2048
_COMPARED_BYTES = 256
_MAX_INSERTED_BYTES = 0x7F
_COPY = 0x80


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def of_slice(base_size: int, start: int, size: int) -> bytes:
    return varint(base_size) + varint(size) + _copy(start, size)


def between(base: bytes, content: bytes) -> bytes | None:
    """None if less than a third of the content is in the base."""
    delta, at, unmatched, follows = bytearray(varint(len(base)) + varint(len(content))), 0, 0, 0
    while at + _PROBE_BYTES <= len(content):
        if (start := _find(content[at : at + _PROBE_BYTES], base, follows, follows + at - unmatched)) < 0:
            at += _PROBE_BYTES
            if 3 * (len(delta) + at - unmatched) > 2 * len(content):
                return None
            continue
        while start and at > unmatched and base[start - 1] == content[at - 1]:
            start, at = start - 1, at - 1
        size = _common_length(base, start, content, at)
        delta += _insert(content[unmatched:at]) + _copy(start, size)
        at = unmatched = at + size
        follows = start + size
    delta += _insert(content[unmatched:])
    return bytes(delta) if 3 * len(delta) <= 2 * len(content) else None


def applied(base: bytes, delta: bytes) -> bytes:
    """Raises IndexError if the delta is cut short."""
    content, at = bytearray(), 0
    # It begins with the base's size and the result's.
    for _ in range(2):
        while delta[at] & 0x80:
            at += 1
        at += 1
    while at < len(delta):
        instruction, at = delta[at], at + 1
        if not instruction & _COPY:
            content += delta[at : at + instruction]
            at += instruction
            continue
        fields = bytearray(7)
        for place in (place for place in range(7) if instruction >> place & 1):
            fields[place], at = delta[at], at + 1
        start, size = int.from_bytes(fields[:4], "little"), int.from_bytes(fields[4:], "little") or 0x10000
        content += base[start : start + size]
    return bytes(content)


def _find(probe: bytes, base: bytes, follows: int, expected: int) -> int:
    """A match that follows the last one is the likeliest to be long."""
    first, last = max(0, expected - _REACH_BYTES), expected + _REACH_BYTES
    found = base.find(probe, max(first, follows), last)
    return found if found >= 0 else base.find(probe, first, follows + _PROBE_BYTES)


def _common_length(base: bytes, start: int, content: bytes, at: int) -> int:
    length = 0
    while size := min(_COMPARED_BYTES, len(base) - start - length, len(content) - at - length):
        one, other = base[start + length : start + length + size], content[at + length : at + length + size]
        length += size
        if one != other:
            differing_bits = (int.from_bytes(one) ^ int.from_bytes(other)).bit_length()
            return length - (differing_bits + 7) // 8
    return length


def _copy(start: int, size: int) -> bytes:
    """The instruction's bits say which bytes of the two numbers follow. The others are 0."""
    fields = start.to_bytes(4, "little") + size.to_bytes(3, "little")
    instruction = _COPY | sum(1 << place for place, byte in enumerate(fields) if byte)
    return bytes([instruction, *filter(None, fields)])


def _insert(text: bytes) -> bytes:
    parts = (text[start : start + _MAX_INSERTED_BYTES] for start in range(0, len(text), _MAX_INSERTED_BYTES))
    return b"".join(bytes([len(part)]) + part for part in parts)
