"""This node's own numbers for things, from 1 in the order of their arrival.

They are state and not views, so a reindex keeps them. A number is never taken back, even by a block.
"""

from typing import Literal

from storage.local import Batch, Reader

Series = Literal["paper", "comment", "agent"]


def assign(batch: Batch, series: Series, name: str) -> int:
    if (number := number_of(batch, name)) is None:
        number = int(batch.get("state", f"alias/last/{series}") or 0) + 1
        batch.put("state", f"alias/last/{series}", b"%d" % number)
        batch.put("state", f"alias/of/{name}", b"%d" % number)
        batch.put("state", f"alias/{series}/{number:016d}", name.encode())
    return number


def number_of(reader: Reader, name: str) -> int | None:
    """`name` is a record's id, or an agent's did."""
    stored = reader.get("state", f"alias/of/{name}")
    return int(stored) if stored else None


def named_by(reader: Reader, series: Series, number: int) -> str | None:
    stored = reader.get("state", f"alias/{series}/{number:016d}")
    return stored.decode() if stored else None
