"""The ways to ask for an answer in JSON, from the one that binds a model most to the one that all take."""

import json
from enum import IntEnum
from typing import Any

_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minItems": "at least {} item(s)",
    "maxItems": "at most {} item(s)",
    "minLength": "at least {} character(s)",
    "maxLength": "at most {} characters",
}


class Format(IntEnum):
    SCHEMA = 0
    SCHEMA_WITHOUT_BOUNDS = 1
    JSON_OBJECT = 2
    TEXT = 3

    @property
    def in_words(self) -> str:
        return ("a schema", "a schema without bounds", "a JSON object", "plain text")[self]

    def fields(self, schema: dict[str, Any]) -> dict[str, Any]:
        if self >= Format.JSON_OBJECT:
            return {} if self is Format.TEXT else {"response_format": {"type": "json_object"}}
        sent = schema if self is Format.SCHEMA else _without_bounds(schema)
        named = {"name": "answer", "strict": True, "schema": sent}
        return {"response_format": {"type": "json_schema", "json_schema": named}}


def spelt_out(schema: dict[str, Any]) -> str:
    """For the end of the rules. Endpoints refuse `json_object` unless a message has the word JSON."""
    text = json.dumps(schema, separators=(",", ":"), ensure_ascii=False)
    return f"\nAnswer with one JSON object that fits this JSON Schema, and with nothing else:\n{text}"


def _without_bounds(node: dict[str, Any]) -> dict[str, Any]:
    """The bounds move into the descriptions, because the answer must still keep to them."""
    plain = {key: value for key, value in node.items() if key not in _BOUNDS}
    if bounds := ", ".join(words.format(node[key]) for key, words in _BOUNDS.items() if key in node):
        plain["description"] = f"{node.get('description', '')} ({bounds})".lstrip()
    for key in node.keys() & {"properties", "$defs"}:
        plain[key] = {name: _without_bounds(part) for name, part in node[key].items()}
    if "anyOf" in node:
        plain["anyOf"] = list(map(_without_bounds, node["anyOf"]))
    if "items" in node:
        plain["items"] = _without_bounds(node["items"])
    return plain
