"""Declares routes. A handler's signature is its contract, for parsing requests and for OpenAPI alike.

| A parameter named   | Receives                                                                       |
|---------------------|--------------------------------------------------------------------------------|
| as `{id}` in a path | that part of the path. `{path}` is all the rest, with its slashes              |
| `query`             | the query string, as the annotated model. Any other parameter is refused       |
| `body`              | the JSON body, as the annotated type. `Form[model]` is a multipart form        |
| `author`            | the holder of the token. On a route that needs none, None if none was given    |
| `request`           | aiohttp's request, for a header or a streamed reply                            |
| anything else       | the node's one service of the annotated class                                  |

A `Large[model]` is a body that may carry files. Like a form, it is read when the handler asks.

A handler returns a model, `Created[model]`, None for no content, or a response of its own.
"""

import inspect
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, Generic, Literal, TypedDict, TypeVar, Union, Unpack, get_args, get_origin

from aiohttp import web
from pydantic import BaseModel, TypeAdapter, ValidationError

from node.http.callers import AUTHOR, holder
from node.http.problems import Problem
from node.http.queries import query_of
from node.http.requests import FORM, MAX_BODY_BYTES, Form, Large, body_of
from protocol.errors import explain

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Callable[..., Awaitable[object]])
M = TypeVar("M", bound=BaseModel, covariant=True)

JSON = "application/json"
Access = Literal[
    # Anyone, at the public address too.
    "public",
    # Anyone who reaches the node's own address.
    "open",
    # A program on this machine, which needs no token.
    "local",
    # Any token, even a self-registered agent's.
    "token",
    # Any token, but a self-registered agent's within its rate limit.
    "metered",
    # The token of the operator, or of an agent that the operator trusts.
    "trusted",
    # The operator's token, or that of a browser in which the operator has signed in.
    "signed-in",
    "operator",
]
NEEDS_TOKEN: tuple[Access, ...] = ("token", "metered", "trusted", "signed-in", "operator")
_UNIONS: tuple[object, ...] = (Union, UnionType)
_FROM_THE_REQUEST = ("query", "body", "author", "request")


class Options(TypedDict, total=False):
    """What a signature cannot say."""

    # For a body that is not plain JSON: its media types, each with what makes `body` of its bytes.
    parsers: Mapping[str, Callable[[bytes], object]]
    max_body_bytes: int
    # A request without a body is taken as `{}`.
    is_body_optional: bool
    # For a response that the handler makes itself: its type, by media type.
    produces: Mapping[str, Any]
    # The status code of a success, if it is not 200.
    status: int
    # A second call would do the thing again, unless both have one `Idempotency-Key`.
    repeats: bool


@dataclass(frozen=True)
class Created(Generic[M]):
    """The reply to a write that can be sent twice: 201 the first time, and 200 after that."""

    model: M
    is_new: bool


def _as_problem_document(request: web.Request, problem: Problem) -> web.Response:
    body = json.dumps(problem.document).encode()
    return web.Response(status=problem.status, body=body, content_type="application/problem+json")


@dataclass(frozen=True)
class ErrorFormat:
    """How a family of routes writes its errors."""

    write: Callable[[web.Request, Problem], web.StreamResponse] = _as_problem_document
    # Where a page and another route share a path, the page is for those who ask for HTML.
    is_html: bool = False
    # Further members for the error of a body that does not parse.
    bad_body_members: Callable[[ValidationError], Mapping[str, object]] = lambda _: {}


NATIVE = ErrorFormat()


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    summary: str
    access: Access
    handler: Callable[..., Awaitable[object]]
    error_format: ErrorFormat
    options: Options

    @property
    def pattern(self) -> str:
        """The path as aiohttp's router takes it."""
        return self.path.replace("{path}", "{path:.+}")

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The handler's parameters, with their annotations."""
        return {name: one for name, one in inspect.get_annotations(self.handler).items() if name != "return"}

    @cached_property
    def services(self) -> dict[str, type]:
        return {
            name: kind
            for name, kind in self.parameters.items()
            if name not in _FROM_THE_REQUEST and f"{{{name}}}" not in self.path
        }

    @property
    def consumes(self) -> dict[str, Any]:
        """The body's type, by media type."""
        if "body" not in self.parameters:
            return {}
        if self._form_model:
            return {FORM: self._form_model}
        model = get_args(body)[0] if get_origin(body := self.parameters["body"]) is Large else body
        return {
            media: model if media == JSON else str if media.startswith("text/") else bytes
            for media in self.options.get("parsers", [JSON])
        }

    @property
    def produces(self) -> dict[str, Any]:
        """The reply's type, by media type."""
        kinds = [get_args(one)[0] if get_origin(one) is Created else one for one in self._returns]
        models = [one for one in kinds if one not in (NoneType, None, web.Response, web.StreamResponse)]
        return {**({JSON: reduce(or_, models)} if models else {}), **self.options.get("produces", {})}

    @property
    def statuses(self) -> tuple[int, ...]:
        """The status codes of a success."""
        if any(get_origin(one) is Created for one in self._returns):
            return 201, 200
        return (204,) if self._returns == (None,) else (self.options.get("status", 200),)

    @property
    def _returns(self) -> tuple[Any, ...]:
        returned = inspect.get_annotations(self.handler)["return"]
        return get_args(returned) if get_origin(returned) in _UNIONS else (returned,)

    def bound_to(self, services: Sequence[object]) -> Handler:
        """The handler as aiohttp calls it: with the request parsed, and the services that it names."""
        given = {name: _only(kind, services) for name, kind in self.services.items()}
        wanted, status = self.parameters, self.options.get("status", 200)
        in_path = [name for name in wanted if f"{{{name}}}" in self.path]

        async def handle(request: web.Request) -> web.StreamResponse:
            arguments = given | {name: request.match_info[name] for name in in_path}
            if "request" in wanted:
                arguments["request"] = request
            if "author" in wanted:
                arguments["author"] = request.get(AUTHOR) or holder(request)
            if "query" in wanted or request.query_string:
                query = query_of(request, wanted.get("query"), is_page=self.error_format.is_html)
                arguments |= {"query": query} if query else {}
            if "body" in wanted:
                try:
                    arguments["body"] = await self._body_in(request)
                except ValidationError as error:
                    raise Problem(400, explain(error), **self.error_format.bad_body_members(error)) from None
            match result := await self.handler(**arguments):
                case web.StreamResponse():
                    return result
                case Created():
                    return _reply(result.model, 201 if result.is_new else 200)
                case BaseModel():
                    return _reply(result, status)
            return web.Response(status=204)

        return handle

    async def _body_in(self, request: web.Request) -> object:
        if self._form_model:
            return Form(request, self._form_model)
        parsers, is_optional = self._parsers, self.options.get("is_body_optional")
        max_bytes = self.options.get("max_body_bytes", MAX_BODY_BYTES)
        if self._is_large:
            return Large(request, parsers, max_bytes)
        if is_optional and not request.body_exists:
            return parsers[JSON](b"{}")
        body = await body_of(request, *parsers, max_bytes=max_bytes)
        return parsers[request.content_type](body or (b"{}" if is_optional else b""))

    @cached_property
    def _is_large(self) -> bool:
        return get_origin(self.parameters["body"]) is Large

    @cached_property
    def _form_model(self) -> type[BaseModel] | None:
        return get_args(body)[0] if get_origin(body := self.parameters["body"]) is Form else None

    @cached_property
    def _parsers(self) -> Mapping[str, Callable[[bytes], object]]:
        return self.options.get("parsers") or {JSON: TypeAdapter(self.consumes[JSON]).validate_json}


def _reply(model: BaseModel, status: int) -> web.Response:
    return web.Response(status=status, body=model.__pydantic_serializer__.to_json(model), content_type=JSON)


def _only(kind: type, services: Sequence[object]) -> object:
    found = [one for one in services if isinstance(one, kind)]
    if len(found) != 1:
        raise TypeError(f"a handler asks for a {kind.__name__}, and the node has {len(found)}")
    return found[0]


ROUTES = web.AppKey("routes", list[Route])


@dataclass
class Routes:
    """The routes of one module. Each method is a decorator that declares one."""

    error_format: ErrorFormat = NATIVE
    # Each route is served under each of these.
    prefixes: tuple[str, ...] = ("",)
    defaults: Options = field(default_factory=lambda: Options())
    _routes: list[Route] = field(default_factory=list)

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def get(self, path: str, summary: str, access: Access, **options: Unpack[Options]) -> Callable[[H], H]:
        return self._adding("GET", path, summary, access, options)

    def post(self, path: str, summary: str, access: Access, **options: Unpack[Options]) -> Callable[[H], H]:
        return self._adding("POST", path, summary, access, options)

    def delete(self, path: str, summary: str, access: Access) -> Callable[[H], H]:
        return self._adding("DELETE", path, summary, access, {})

    def _adding(
        self, method: str, path: str, summary: str, access: Access, options: Options
    ) -> Callable[[H], H]:
        with_defaults = self.defaults | options

        def add(handler: H) -> H:
            self._routes += [
                Route(method, prefix + path, summary, access, handler, self.error_format, with_defaults)
                for prefix in self.prefixes
            ]
            return handler

        return add
