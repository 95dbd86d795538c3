"""What a request must pass before its handler sees it: its Host and Origin, its rate, and its caller."""

import functools
import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from aiohttp import web
from cachetools import LRUCache

from node.access.clearances import Clearances
from node.access.sessions import Sessions
from node.access.tokens import Tokens
from node.base.addresses import address_group, parse_address
from node.base.settings import Http
from node.http.callers import (
    AUTHOR,
    holder,
    host_of,
    is_on_loopback,
    is_signed_in,
    is_trusted,
    token_of,
    user_of,
)
from node.http.idempotency import Retries
from node.http.problems import Problem, problem_for
from node.http.routes import NATIVE, NEEDS_TOKEN, ErrorFormat, Handler, Route
from node.http.socket_owner import CannotTell
from protocol.rates import TokenBucket

_BURST_S = 10
_MAX_REMEMBERED_CALLERS = 16_384
_OWN_USER_ONLY = "this route takes no token, and so serves only the system user who runs the node"
_OR_A_TOKEN = "Or use the routes in /skill.md, with a token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "clawnode"


@dataclass(frozen=True)
class Callers:
    """What is needed to identify a caller, and to limit its rate."""

    tokens: Tokens
    sessions: Sessions
    clearances: Clearances
    # The system users, besides the node's own, who may call the routes that take no token.
    guest_users: list[int] | Literal["all"]


class AuthMiddleware:
    """Guards one address at which the node answers. At the public one it only lets anyone read."""

    def __init__(
        self,
        handlers: Mapping[Route, Handler],
        callers: Callers,
        retries: Retries,
        settings: Http,
        pages: ErrorFormat,
        *,
        is_public: bool,
    ) -> None:
        self._callers = callers
        self._handlers = handlers
        self._pages = pages
        self._settings = settings
        self._is_public = is_public
        self._retries = retries
        self._buckets = LRUCache[str, TokenBucket](_MAX_REMEMBERED_CALLERS)
        self._is_own = functools.lru_cache(maxsize=64)(self._names_this_node)

    async def serve(self, routes: Sequence[Route], request: web.Request) -> web.StreamResponse:
        """`routes` are those of the request's method and path, and none if it fits no route."""
        route = self._chosen(routes, request) if len(routes) > 1 else next(iter(routes), None)
        try:
            self._check_host(request)
            self._check_rate(request)
            if route is None:
                raise request.match_info.http_exception or web.HTTPNotFound()
            if route.access != "public":
                await self._admit(route, request)
            handler = self._handlers[route]
            if route.options.get("repeats") and "Idempotency-Key" in request.headers:
                return await self._retries.once(request, handler)
            response = await handler(request)
        except Exception as error:
            problem = problem_for(request, error)
            error_format = route.error_format if route else self._pages if _wants_html(request) else NATIVE
            response = error_format.write(request, problem)
            response.headers.update(problem.headers)
        if len(routes) != 1 and not response.prepared:
            response.headers["Vary"] = "Accept"
        return response

    def _chosen(self, routes: Sequence[Route], request: web.Request) -> Route:
        page, other = sorted(routes, key=lambda route: not route.error_format.is_html)
        # A crawler or a link's preview need not ask for HTML.
        is_only_page = self._is_public and other.access != "public"
        return page if is_only_page or _wants_html(request) else other

    def _check_host(self, request: web.Request) -> None:
        """A page elsewhere can point a name of its own at this address, or send a request from its origin."""
        host, origin = request.headers.get("Host"), request.headers.get("Origin")
        if host is not None and not self._is_own(host):
            section = "public" if self._is_public else "http"
            raise Problem(
                403,
                f"this node does not answer to the name {host[:100]!r}. "
                f"Use its address, or have its operator add the name to {section}.names",
            )
        if origin is not None:
            authority = origin.lower().partition("://")[2]
            if authority != (host or "").lower() and host_of(authority) not in self._settings.names:
                raise Problem(403, "a page from another origin may not call this node")

    def _names_this_node(self, authority: str) -> bool:
        if (host := host_of(authority)) in ("localhost", *self._settings.names):
            return True
        # Behind NAT or in a container, a node cannot know which addresses lead to it.
        address = parse_address(host)
        return address is not None and (address.is_loopback or not self._settings.host.is_loopback)

    def _check_rate(self, request: web.Request) -> None:
        address = parse_address(request.remote or "")
        if address is not None and address.is_loopback:
            # A proxy on this machine adds its caller's address last.
            forwarded = ",".join(request.headers.getall("X-Forwarded-For", ()))
            if not (forwarded or self._is_public):
                return
            address = parse_address(forwarded.rpartition(",")[2].strip()) or address
        if is_trusted(request):
            return
        caller, now = address_group(address), time.monotonic()
        rate = self._settings.requests_per_s
        bucket = self._buckets.setdefault(caller, TokenBucket(rate, rate * _BURST_S))
        if wait_s := bucket.wait(now):
            detail = f"one address may make {rate:g} requests a second"
            raise Problem(429, detail).retry_in(math.ceil(wait_s))
        bucket.charge(1, now)

    async def _admit(self, route: Route, request: web.Request) -> None:
        if self._is_public:
            raise Problem(
                403, "this address is for reading only. To do more, run a node and join this network"
            )
        if route.access == "local":
            _admit_guest(request, self._callers.guest_users)
        if route.access not in NEEDS_TOKEN or (route.access == "signed-in" and is_signed_in(request)):
            return
        if (author := holder(request)) is None:
            if route.access == "signed-in":
                raise Problem(
                    401,
                    "this needs the header `Authorization: Bearer TOKEN` with the token in operator.token, "
                    "or a browser that has opened the link of `clawnode sign-in`",
                )
            if self._callers.tokens.is_waiting(token_of(request)):
                raise Problem(
                    401,
                    "this node was recovered without its latest list of revoked tokens, so this token waits "
                    "for its operator to run `clawnode agent confirm`",
                )
            raise Problem(
                401,
                "this needs the header `Authorization: Bearer TOKEN` with a token of this node's. "
                "`clawnode agent add NAME` makes one, and so does `POST /v1/agents` with {name}",
            )
        request[AUTHOR] = author
        if route.access == "metered":
            await self._callers.clearances.allow_check(author)
        elif route.access in ("signed-in", "operator") and author.name is not None:
            raise Problem(403, "only this node's operator may do this, with the token in operator.token")
        elif route.access == "trusted" and not author.trusted:
            raise Problem(
                403,
                "a self-registered agent may only publish papers, at `POST /v1/papers` with a clearance from "
                "`POST /v1/tribunal/present`. For this, ask the operator for `clawnode agent trust NAME`",
            )


def _wants_html(request: web.Request) -> bool:
    return "text/html" in request.headers.get("Accept", "")


def _admit_guest(request: web.Request, others: list[int] | Literal["all"]) -> None:
    """Guests have no token, so any caller that is allowed here can act as any guest."""
    if not is_on_loopback(request):
        raise Problem(
            403,
            "this route takes no token, and so serves only programs on the node's own machine, at a "
            "loopback address. From elsewhere, or from outside its container, use those in /skill.md",
        )
    if others == "all":
        return
    try:
        user = user_of(request)
    except CannotTell as cause:
        raise Problem(
            403,
            f"{_OWN_USER_ONLY}, and the node cannot tell who is calling ({cause}). If its operator trusts "
            f'every user of this machine, they can set `tribunal.guest_users = "all"`. {_OR_A_TOKEN}',
        ) from None
    if user != os.geteuid() and user not in others:
        raise Problem(
            403,
            f"{_OWN_USER_ONLY}. Run the agent as that user, or have the operator set "
            f"`tribunal.guest_users = [{user}]`, which lets your user act as any guest. {_OR_A_TOKEN}",
        )
