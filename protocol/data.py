"""A task's data, which travels in chunks that are named by their hashes."""

import hashlib
import math
import struct
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from protocol.errors import Invalid
from protocol.fields import Body
from protocol.limits import MAX_CHUNK_BYTES


class Data(Body):
    kind = "data"

    chunk: Annotated[bytes, Field(min_length=1, max_length=MAX_CHUNK_BYTES)]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.chunk).hexdigest()


def in_chunks(content: bytes) -> list[Data]:
    return [Data(chunk=content[at : at + MAX_CHUNK_BYTES]) for at in range(0, len(content), MAX_CHUNK_BYTES)]


def pack(values: Sequence[float | None]) -> bytes:
    """Little-endian doubles, with NaN where a value is missing."""
    return struct.pack(f"<{len(values)}d", *(math.nan if value is None else value for value in values))


def unpack(packed: bytes) -> list[float | None]:
    if len(packed) % 8:
        raise Invalid("packed values are not a whole number of doubles")
    return [value if math.isfinite(value) else None for (value,) in struct.iter_unpack("<d", packed)]
