"""The memory tier: the records used last, up to a number of bytes."""

from collections import OrderedDict

from protocol.record import Record

# A parsed record holds its text twice, and a small one is mostly Python's own objects.
_OVERHEAD_BYTES = 2048


def _weight(record: Record) -> int:
    return 2 * len(record.raw) + _OVERHEAD_BYTES


class Memory:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.used_bytes = 0
        self._records: OrderedDict[str, Record] = OrderedDict()

    def get(self, record_id: str) -> Record | None:
        record = self._records.get(record_id)
        if record is not None:
            self._records.move_to_end(record_id)
        return record

    def put(self, record: Record) -> None:
        if self.get(record.id) is not None:
            return
        self._records[record.id] = record
        self.used_bytes += _weight(record)
        while self.used_bytes > self.max_bytes:
            self.used_bytes -= _weight(self._records.popitem(last=False)[1])
