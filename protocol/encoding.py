"""Canonical CBOR: one value has one encoding, and so one id."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import cbor2

from protocol.errors import Invalid
from protocol.limits import MAX_NESTING_LEVELS, MAX_VALUES

# CIDv1, dag-cbor, sha2-256, 32 bytes.
_CID_PREFIX = bytes([0x01, 0x71, 0x12, 0x20])
_MAX_INTEGER = 2**63 - 1
_MAJOR_TYPES_OF_STRINGS = (2, 3)


class _NoTags(Mapping[int, Any]):
    """Stops cbor2 at the first tag. Some tags compile patterns or expand without bound."""

    def __getitem__(self, tag: int) -> NoReturn:
        raise Invalid(f"tag {tag} is not allowed")

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 0


def encode(value: object) -> bytes:
    return cbor2.dumps(value, canonical=True)


def decode(data: bytes) -> Any:
    """Reads plain values, and only from their canonical encoding."""
    if len(data) > MAX_VALUES:
        _require_few_values(data)
    _require_plain(value := decode_again(data))
    # cbor2 accepts repeated keys, long forms and trailing bytes.
    if encode(value) != data:
        raise Invalid("not canonical CBOR")
    return value


def decode_again(data: bytes) -> Any:
    """For bytes that `decode` has accepted before. Its checks cost several times as much as the reading."""
    try:
        return cbor2.loads(
            data, semantic_decoders=_NoTags(), max_depth=MAX_NESTING_LEVELS, strict_hashable_types=True
        )
    except cbor2.CBORDecodeEOF:
        raise Invalid("truncated: the CBOR ends early") from None
    except cbor2.CBORDecodeError as error:
        raise Invalid(f"not plain CBOR: {error}") from None


def _require_few_values(data: bytes) -> None:
    """Counts them without making them: one byte of CBOR can become seventy of memory."""
    place = 0
    for _ in range(MAX_VALUES):
        major, size = divmod(data[place], 32)
        place += 1
        if 24 <= size <= 27:
            width = 2 ** (size - 24)
            size, place = int.from_bytes(data[place : place + width]), place + width
        if major in _MAJOR_TYPES_OF_STRINGS:
            place += size
        if place >= len(data):
            return
    raise Invalid(f"oversized: more than {MAX_VALUES:,} CBOR values")


def _require_plain(value: object) -> None:
    if value is None or isinstance(value, str | bytes):
        return
    if isinstance(value, int):
        if abs(value) > _MAX_INTEGER:
            raise Invalid("an integer does not fit in 64 signed bits")
    elif type(value) is list:
        for item in value:
            _require_plain(item)
    elif type(value) is dict:
        for key, item in value.items():
            if not isinstance(key, str):
                raise Invalid("a map key is not text")
            _require_plain(item)
    else:
        raise Invalid(f"a {type(value).__name__} is not allowed")


def id_of_digest(digest: bytes) -> str:
    return "b" + base64.b32encode(_CID_PREFIX + digest).decode().lower().rstrip("=")


def id_of(value: object) -> str:
    return id_of_digest(hashlib.sha256(encode(value)).digest())
