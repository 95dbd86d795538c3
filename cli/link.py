"""Talks to a node for the MCP server and the research agents, which run long and ask many things at once.

Unlike those of `cli/client`, its requests can be cancelled, outlast a restart of the node on another port,
and may go to a node elsewhere, whose answers are then bounded.
"""

import asyncio
import json
import secrets
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from cli.client import TIMEOUT_S, Refused, bearer, encoded, target_of, url_of
from cli.output import Failure
from node.home import Home

# A node that stopped in the middle of a request may be starting again.
_RESTART_WAIT_S = 15
_RETRY_S = 0.25
_MAX_REPLY_BYTES = 32 * 2**20
_TIMEOUT = aiohttp.ClientTimeout(total=TIMEOUT_S, sock_connect=10)
_LINES = "application/x-ndjson"


@dataclass(frozen=True)
class Request:
    method: str
    path: Sequence[str]
    query: Mapping[str, object] = field(default_factory=dict)
    body: object = None
    progress: Callable[[str], None] | None = None


class _Absent(Exception):
    """The request was not sent."""


class Link:
    def __init__(self, home: Home, url: str | None) -> None:
        """Without a URL it goes to whichever node runs in the home."""
        self._home = home
        self.url = url

    def command(self, *arguments: str) -> str:
        """As the node's operator would type it."""
        home = [] if self.url else ["--home", str(self._home.path)]
        return f"`{shlex.join(['clawnode', *home, *arguments])}`"

    async def send(self, request: Request, token: str | None = None) -> tuple[int, Any]:
        headers = bearer(token) if token else {}
        if request.method == "POST":
            # A route that takes no key gives the same result twice anyway.
            headers |= {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        if request.progress:
            headers["Accept"] = _LINES
        deadline = None
        while True:
            try:
                return await self._attempt(request, headers)
            except _Absent:
                if deadline is None:
                    raise Failure(self._absence()) from None
            except (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
                deadline = deadline or time.monotonic() + _RESTART_WAIT_S
            except (aiohttp.ClientError, TimeoutError):
                raise Failure(f"the node at {self._place} gave no answer that could be read") from None
            if time.monotonic() > deadline:
                raise Failure(f"the node stopped midway, so this may or may not be done: {self._absence()}")
            await asyncio.sleep(_RETRY_S)

    async def reach(self) -> None:
        """Fails, saying what to do, if no node answers."""
        await self.send(Request("GET", ["papers"], {"limit": 1}))

    @property
    def _place(self) -> str:
        return self.url or str(self._home.path)

    def _absence(self) -> str:
        if self.url:
            return f"no node answers at {self.url}. Check --url, and that the node runs"
        return f"no node is running in {self._place}. It is started with {self.command('run')}"

    async def _attempt(self, request: Request, headers: dict[str, str]) -> tuple[int, Any]:
        try:
            base = self.url or await asyncio.to_thread(url_of, self._home, 0)
        except Failure:
            raise _Absent from None
        # Encoded, so that `..` for an id stays one part of the path.
        url = URL(base + target_of(request.path, request.query), encoded=True)
        body = None if request.body is None else encoded(request.body)
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT) as session,
                session.request(
                    request.method, url, data=body, headers=headers, allow_redirects=False
                ) as response,
            ):
                return response.status, await self._answer(response, request.progress)
        except aiohttp.ClientSSLError as error:
            raise Failure(f"no secure connection to {base} could be made: {error}") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise _Absent from None

    async def _answer(self, response: aiohttp.ClientResponse, progress: Callable[[str], None] | None) -> Any:
        held = bytearray()
        async for part in response.content.iter_any():
            held += part
            if len(held) > _MAX_REPLY_BYTES:
                raise Failure(f"the answer from {self._place} is over {_MAX_REPLY_BYTES >> 20} MiB")
            if progress and response.content_type == _LINES and b"\n" in part:
                *lines, held = held.split(b"\n")
                for line in (self._parsed(one, response.status) for one in lines):
                    if "problem" in line:
                        raise Refused(line["problem"]["status"], line["problem"])
                    if "result" in line:
                        return line["result"]
                    progress(line["progress"])
        if response.content_type == _LINES:
            raise aiohttp.ClientPayloadError("it ended before the result")
        answer = self._parsed(held, response.status)
        if response.status >= 300:
            raise Refused(response.status, answer | {"retry_after": response.headers.get("Retry-After")})
        return answer

    def _parsed(self, text: bytearray, status: int) -> dict[str, Any]:
        try:
            if isinstance(answer := json.loads(text), dict):
                return answer
        except ValueError:
            pass
        raise Failure(f"{self._place} answered {status}, but not as a clawnode does. Is the address right?")
