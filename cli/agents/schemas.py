"""The form of a model's answer, in the part of JSON Schema that every endpoint takes."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from protocol.fields import Name

# Bounds on a text are left out, and checked on the answer: llama-server's grammar has a rule per character.
_KEPT = ("type", "enum", "description", "minimum", "maximum", "minItems", "maxItems")


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


def _as_name(text: object) -> object:
    return (
        "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:64].rstrip("-") if isinstance(text, str) else text
    )


# Models write names as Python does, and asking again for that would waste tokens.
LooseName = Annotated[Name, BeforeValidator(_as_name)]


def strict_schema(form: type[BaseModel]) -> dict[str, Any]:
    """As OpenAI's strict mode wants it: every property is required, and there is no other."""
    return _strict(form.model_json_schema())


def _strict(node: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        return {"$ref": node["$ref"]}
    strict = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        strict["enum"] = [node["const"]]
    if choices := node.get("anyOf") or node.get("oneOf"):
        strict["anyOf"] = [_strict(choice) for choice in choices]
    if "items" in node:
        strict["items"] = _strict(node["items"])
    for key in ("properties", "$defs"):
        if key in node:
            strict[key] = {name: _strict(part) for name, part in node[key].items()}
    if node.get("type") == "object":
        if "properties" not in node:
            raise TypeError("a form cannot hold a dict. Use a list of pairs")
        strict |= {"required": list(node["properties"]), "additionalProperties": False}
    return strict
