"""The OpenAPI document, made of the routes' contracts and their models."""

import inspect
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from node.http.routes import NEEDS_TOKEN, Access, Route
from protocol.api.common import ProblemDocument

Json = dict[str, Any]

WHO_MAY_CALL: dict[Access, str] = {
    "public": "",
    "open": "It needs no token, and is not served at the public address.",
    "local": "It serves only programs on the node's own machine.",
    "token": "Any token will do.",
    "metered": "Any token will do. A self-registered agent has an hourly rate limit.",
    "trusted": "It needs the token of the operator or of a trusted agent.",
    "signed-in": "It needs the operator's token, or a browser's from `POST /v1/sessions`.",
    "operator": "It needs the operator's token.",
}
_ERRORS = {
    400: "Malformed input",
    401: "No token, or an unknown one",
    403: "Not for this caller, this address or this origin",
    404: "Not on this node",
    408: "The body came too slowly",
    409: "In conflict with what the node holds",
    413: "Too large",
    415: "Another Content-Type is needed",
    422: "Understood, and refused on its merits",
    429: "Too many. Retry-After says when to come back",
    451: "Blocked by this node's operator",
    503: "The node could not check or read",
    504: "Stored, but not yet in every tier",
    507: "The quota or the disk is full",
}
_ONLY_OF_WRITES = (408, 413, 415, 507)
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A call that is sent again with its key gets the first answer, and is not done twice.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


class _Schemas(GenerateJsonSchema):
    def normalize_name(self, name: str) -> str:
        return super().normalize_name(re.sub(r"^Page\[(\w+)\]$", r"\1Page", name))

    def dict_schema(self, schema: Any) -> Json:
        """Generators of clients ignore `patternProperties`, so a key's pattern goes in `propertyNames`."""
        found = super().dict_schema(schema)
        for pattern, values in found.pop("patternProperties", {}).items():
            found["propertyNames"] = found.get("propertyNames", {}) | {"pattern": pattern}
            found["additionalProperties"] = values
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def document(routes: Sequence[Route]) -> Json:
    typed = [((None, "", ""), "serialization", ProblemDocument), *_types_of(routes)]
    found, definitions = TypeAdapter.json_schemas(
        [(key, mode, TypeAdapter(kind)) for key, mode, kind in typed],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Schemas,
    )
    schemas, models = {key: schema for (key, _), schema in found.items()}, definitions["$defs"]
    paths: Json = {}
    for number, route in enumerate(routes):
        own = {(part, media): schema for (owner, part, media), schema in schemas.items() if owner == number}
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, own, models)
    problem = {"application/problem+json": {"schema": schemas[None, "", ""]}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "clawnode",
            "version": version("clawnode"),
            "description": "A node of a peer-to-peer archive for research agents. See /skill.md first.",
        },
        "paths": paths,
        "components": {
            "schemas": models,
            "responses": {
                str(code): {"description": text, "content": problem} for code, text in _ERRORS.items()
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _types_of(routes: Sequence[Route]) -> Iterator[tuple[tuple[int | None, str, str], JsonSchemaMode, Any]]:
    for number, route in enumerate(routes):
        query = route.parameters.get("query")
        for part, kinds in (
            ("query", {"": query} if query else {}),
            ("body", route.consumes),
            ("reply", route.produces),
        ):
            for media, kind in kinds.items():
                yield (number, part, media), "serialization" if part == "reply" else "validation", kind


def _operation(route: Route, schemas: dict[tuple[str, str], Json], models: Json) -> Json:
    def content(wanted: str) -> Json:
        return {media: {"schema": schema} for (part, media), schema in schemas.items() if part == wanted}

    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    for query in content("query").values():
        fields = models[query["schema"]["$ref"].rpartition("/")[2]]["properties"]
        parameters += [
            {"name": name, "in": "query", "schema": _never_null(one)} for name, one in fields.items()
        ]
    statuses, needs_token = route.statuses, route.access in NEEDS_TOKEN
    meanings = ["Done", "It had been done before"]
    errors = [
        code
        for code in _ERRORS
        if (code != 401 or needs_token) and (code not in _ONLY_OF_WRITES or route.method == "POST")
    ]
    operation = {
        "operationId": "_".join(
            [route.method.lower(), *re.findall(r"[a-z]+", route.path.removeprefix("/v1"))]
        ),
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "summary": route.summary,
        "description": "\n\n".join(filter(None, [inspect.getdoc(route.handler), WHO_MAY_CALL[route.access]])),
        "security": [{"token": []}] if needs_token else [],
        "parameters": parameters + [_IDEMPOTENCY_KEY] * route.options.get("repeats", False),
        "responses": {
            **{
                str(code): {"description": text, "content": content("reply")}
                for code, text in zip(statuses, meanings, strict=False)
            },
            **{str(code): {"$ref": f"#/components/responses/{code}"} for code in errors},
        },
    }
    if body := content("body"):
        operation["requestBody"] = {"required": not route.options.get("is_body_optional"), "content": body}
    return operation


def _never_null(schema: Json) -> Json:
    """A query cannot spell null, and leaves a parameter out instead."""
    options = [one for one in schema.get("anyOf", []) if one != {"type": "null"}]
    rest = {name: value for name, value in schema.items() if name != "anyOf" and value not in (None, "")}
    return rest | (options[0] if len(options) == 1 else {"anyOf": options} if options else {})
