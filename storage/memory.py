"""The memory tier: the records used last, up to a number of bytes."""

from collections import OrderedDict

from protocol.record import Record

# Parsed, a record also holds its text as a string of up to two bytes a character, and that string's UTF-8.
_PARSED_FACTOR = 4
_OVERHEAD_BYTES = {bytes: 256, Record: 2048}


def _weight(held: Record | bytes) -> int:
    size = len(held) if isinstance(held, bytes) else _PARSED_FACTOR * len(held.raw)
    return size + _OVERHEAD_BYTES[type(held)]


class Memory:
    """A write leaves a record's bytes here. The first read replaces them with the parsed record."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self._held: OrderedDict[str, Record | bytes] = OrderedDict()

    def get(self, record_id: str) -> Record | bytes | None:
        held = self._held.get(record_id)
        if held is not None:
            self._held.move_to_end(record_id)
        return held

    def put(self, record_id: str, held: Record | bytes) -> None:
        if (old := self._held.pop(record_id, None)) is not None:
            self.used_bytes -= _weight(old)
        self._held[record_id] = held
        self.used_bytes += _weight(held)
        while self.used_bytes > self.max_bytes:
            self.used_bytes -= _weight(self._held.popitem(last=False)[1])
