"""Who sent a request: the holder of which token, and whether from the node's own machine."""

import contextlib
import os

from aiohttp import web
from yarl import URL

from node.access.sessions import Sessions
from node.access.tokens import Author, Tokens
from node.base.addresses import parse_address
from node.base.errors import Forbidden
from node.http import socket_owner
from node.http.socket_owner import CannotTell

TOKENS = web.AppKey("tokens", Tokens)
SESSIONS = web.AppKey("sessions", Sessions)
IS_PUBLIC = web.AppKey("is_public", bool)
# The holder of the token, on a route that needs one.
AUTHOR = web.RequestKey("author", Author)

_FORWARDING = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")


def token_of(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def holder(request: web.Request) -> Author | None:
    """At the public address no token counts."""
    return None if request.app[IS_PUBLIC] else request.app[TOKENS].holder_of(token_of(request))


def is_trusted(request: web.Request) -> bool:
    return bool((author := holder(request)) and author.trusted)


def is_operator(request: web.Request) -> bool:
    """Only a token shows that. A caller of the node's own system user may be a tunnel, or an agent."""
    return author.name is None if (author := holder(request)) else is_signed_in(request)


def is_signed_in(request: web.Request) -> bool:
    if not (token := token_of(request)) or request.app[IS_PUBLIC] or is_proxied(request):
        return False
    return request.app[SESSIONS].admits(token, known_user(request))


def is_proxied(request: web.Request) -> bool:
    return any(name in request.headers for name in _FORWARDING)


def refuse_proxied(request: web.Request) -> None:
    if is_proxied(request):
        raise Forbidden("research is not served through a proxy. Use the node's own address, or `ssh -L`")


def sees_details(request: web.Request) -> bool:
    """Whether the caller may read an error's own text, which can name a path, an address or a bucket.

    An untrusted token is not enough, as anyone may be able to register for one.
    """
    return is_local(request) or is_trusted(request) or is_signed_in(request)


def is_local(request: web.Request) -> bool:
    """Whether it came straight to the node's own address from a program of the user who runs the node."""
    return not request.app[IS_PUBLIC] and is_on_loopback(request) and known_user(request) == os.geteuid()


def known_user(request: web.Request) -> int | None:
    try:
        return user_of(request)
    except CannotTell:
        return None


def user_of(request: web.Request) -> int:
    if (transport := request.transport) is None or transport.is_closing():
        raise CannotTell("the connection has closed")
    far, near = (transport.get_extra_info(end)[:2] for end in ("peername", "sockname"))
    return socket_owner.user_at(far, near, transport.get_extra_info("socket").fileno())


def is_on_loopback(request: web.Request) -> bool:
    """Not through a proxy, and not a browser that a page elsewhere has sent here."""
    address = parse_address(request.remote or "")
    return (
        address is not None
        and address.is_loopback
        and not is_proxied(request)
        and request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        and _is_loopback_name(host_of(request.headers.get("Host", "localhost")))
    )


def _is_loopback_name(host: str) -> bool:
    return host == "localhost" or bool((address := parse_address(host)) and address.is_loopback)


def host_of(authority: str) -> str:
    with contextlib.suppress(ValueError):
        if not set(authority) & set("@/\\?#"):
            return (URL(f"http://{authority}").raw_host or "").removesuffix(".")
    return ""
