"""Writes what was looked up so that it fits in a signed review."""

import json
from typing import Any

from verify.references.result import Result

_MAX_TEXT_CHARS = 300
_MAX_REASON_CHARS = 600
_MAX_LISTED = 10
_GRAVITY = ["fabricated", "miscited", "verified", "unchecked"]


def as_evidence(results: list[Result], max_bytes: int) -> tuple[list[dict[str, Any]], int]:
    """In the paper's order, and how many were left out. The faults are the last to go."""
    kept, size = {}, 0
    for place, result in sorted(
        enumerate(results), key=lambda pair: (not pair[1].retracted, _GRAVITY.index(pair[1].verdict))
    ):
        entry = result.model_dump(exclude_defaults=True, exclude={"match"})
        entry |= {"text": result.text[:_MAX_TEXT_CHARS], "reason": result.reason[:_MAX_REASON_CHARS]}
        if result.match:
            record = result.match.model_dump(exclude_none=True, exclude={"abstract"})
            entry["match"] = {name: _small(value) for name, value in record.items()}
        if (size := size + len(json.dumps(entry))) > max_bytes:
            break
        kept[place] = entry
    return [kept[place] for place in sorted(kept)], len(results) - len(kept)


def _small(value: object) -> object:
    """A payload has no floats, and no integer beyond 64 bits."""
    if isinstance(value, list):
        return value[:_MAX_LISTED]
    return (
        str(value) if isinstance(value, float) or (isinstance(value, int) and abs(value) > 2**53) else value
    )
