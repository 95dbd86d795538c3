"""The form of a model's answer, as a strict JSON Schema with its bounds."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    StringConstraints,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from protocol.fields import Name

_KEPT = ("type", "enum", "description", "minimum", "maximum", "minItems", "maxItems")
# llama-server's grammar has a rule for each character, so a longer bound is checked on the answer alone.
_MAX_STATED_CHARS = 1000
_AMONG = "x-among"

# The names that exist, by the kind of thing that they name.
Known = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Among:
    """Marks a text that must name one of the known things. The schema lists them, so none can be invented."""

    things: str

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return handler(schema) | {_AMONG: self.things}

    def _check(self, name: str, info: core_schema.ValidationInfo) -> str:
        if info.context is not None and name not in info.context[self.things]:
            raise ValueError(f"it is not one of the {self.things} that are given")
        return name


class AnswerModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


def text_up_to(max_chars: int) -> StringConstraints:
    return StringConstraints(strip_whitespace=True, min_length=1, max_length=max_chars)


def _as_name(text: object) -> object:
    return (
        "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:64].rstrip("-") if isinstance(text, str) else text
    )


# Models write names as Python does, and asking again for that would waste tokens.
LooseName = Annotated[Name, BeforeValidator(_as_name)]


def strict_schema(form: type[BaseModel], known: Known | None = None) -> dict[str, Any]:
    """As OpenAI's strict mode wants it: every property is required, and there is no other.

    A choice that must name a thing of which none is known is left out.
    """
    schema, known = form.model_json_schema(), known or {}
    impossible = [
        name
        for name, part in schema.get("$defs", {}).items()
        if any(_AMONG in field and not known[field[_AMONG]] for field in part.get("properties", {}).values())
    ]
    for name in impossible:
        del schema["$defs"][name]
    return _strict(schema, known, {f"#/$defs/{name}" for name in impossible})


def _strict(node: dict[str, Any], known: Known, gone: set[str]) -> dict[str, Any]:
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    strict = {key: node[key] for key in _KEPT if key in node}
    if 0 < node.get("maxLength", 0) <= _MAX_STATED_CHARS:
        strict |= {key: node[key] for key in ("minLength", "maxLength") if key in node}
    if "const" in node:
        strict["enum"] = [node["const"]]
    if _AMONG in node:
        strict["enum"] = list(known[node[_AMONG]])
    if choices := node.get("anyOf") or node.get("oneOf"):
        strict["anyOf"] = [_strict(one, known, gone) for one in choices if one.get("$ref") not in gone]
    if "items" in node:
        strict["items"] = _strict(node["items"], known, gone)
    for key in ("properties", "$defs"):
        if key in node:
            strict[key] = {name: _strict(part, known, gone) for name, part in node[key].items()}
    if node.get("type") == "object":
        if "properties" not in node:
            raise TypeError("a form cannot hold a dict. Use a list of pairs")
        strict |= {"required": list(node["properties"]), "additionalProperties": False}
    return strict
