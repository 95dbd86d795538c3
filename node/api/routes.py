"""A route with its contract: who may call it, what it takes and what it gives.

The door enforces `access`, and `/openapi.json` is made of the rest.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from aiohttp import web
from pydantic import BaseModel

from node.api.problems import Problem

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)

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
    # Any token, but a self-registered agent's within its hourly allowance.
    "metered",
    # The token of the operator, or of an agent that the operator trusts.
    "trusted",
    "operator",
]
NEEDS_TOKEN: tuple[Access, ...] = ("token", "metered", "trusted", "operator")


class Contract(TypedDict, total=False):
    query: type[BaseModel]
    # The type of a JSON body, or of each kind of body by its media type.
    body: Any
    is_body_optional: bool
    reply: Any
    statuses: tuple[int, ...]
    # A second call would do the thing again, unless both have one `Idempotency-Key`.
    repeats: bool


def as_problem_document(request: web.Request, problem: Problem) -> web.StreamResponse:
    return problem.response()


@dataclass(frozen=True)
class Dialect:
    """A family of routes that words its errors in one way."""

    error: Callable[[web.Request, Problem], web.StreamResponse] = as_problem_document
    # Where a page and another route share a path, the page is for those who ask for HTML.
    is_html: bool = False


NATIVE = Dialect()


@dataclass(frozen=True, eq=False)
class Route:
    method: str
    path: str
    summary: str
    access: Access
    handler: Handler
    dialect: Dialect
    contract: Contract


ROUTES = web.AppKey("routes", list[Route])


@dataclass
class Routes:
    dialect: Dialect = NATIVE
    # Each route is served under each of these.
    prefixes: tuple[str, ...] = ("",)
    _routes: list[Route] = field(default_factory=list)

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def get(self, path: str, summary: str, access: Access, **contract: Unpack[Contract]) -> Callable[[H], H]:
        return self._adding("GET", path, summary, access, contract)

    def post(self, path: str, summary: str, access: Access, **contract: Unpack[Contract]) -> Callable[[H], H]:
        return self._adding("POST", path, summary, access, contract)

    def delete(self, path: str, summary: str, access: Access) -> Callable[[H], H]:
        return self._adding("DELETE", path, summary, access, {"statuses": (204,)})

    def _adding(
        self, method: str, path: str, summary: str, access: Access, contract: Contract
    ) -> Callable[[H], H]:
        def add(handler: H) -> H:
            for prefix in self.prefixes:
                self._routes.append(
                    Route(method, prefix + path, summary, access, handler, self.dialect, contract)
                )
            return handler

        return add


def by_media_type(declared: Any) -> Mapping[str, Any]:
    return declared if isinstance(declared, dict) else {} if declared is None else {JSON: declared}
