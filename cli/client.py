"""Talks to the daemon that runs in a home, for a command that asks one thing at a time.

It blocks, and uses the standard library: importing aiohttp would take longer than most commands do.
`cli/link` is the client for programs that run an event loop.
"""

import contextlib
import http.client
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from cli.output import Failure
from node.home import Home, InUse

# Longer than the wait for a full queue of proposals.
TIMEOUT_S = 3600
# A command may follow `clawnode run &` at once.
START_WAIT_S = 3.0
_PAGE_ITEMS = 500
# aiohttp refuses a longer one itself, and not with a problem document.
_MAX_TARGET_BYTES = 8190


class Refused(Failure):
    """The node answered with a problem document."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(problem.get("detail", f"the node answered {status}"))
        self.status = status
        self.problem = problem


def _absent(home: Home) -> Failure:
    return Failure(f"no node is running in {home.path}. Start one with `clawnode --home {home.path} run`")


def url_of(home: Home, wait_s: float) -> str:
    deadline = time.monotonic() + wait_s
    while True:
        with contextlib.suppress(FileNotFoundError):
            return str(json.loads(home.daemon.read_text(encoding="utf-8"))["http"])
        if time.monotonic() >= deadline:
            raise _absent(home)
        time.sleep(0.05)


def encoded(body: object) -> bytes:
    return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def target_of(path: Sequence[str], query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    parts = (quote(part, safe="", errors="replace") for part in path)
    target = f"/v1/{'/'.join(parts)}?{urlencode(given, errors='replace')}"
    if len(target) > _MAX_TARGET_BYTES:
        raise Failure(
            f"that is too long to ask: it makes an address of {len(target):,} bytes, "
            f"and the limit is {_MAX_TARGET_BYTES:,}"
        )
    return target


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {quote(token.strip(), safe='+/=', errors='replace')}"}


class Client:
    def __init__(self, home: Home, *, url: str | None = None, token: str | None = None) -> None:
        """Without a token it acts as the operator."""
        self._home = home
        self._token = token
        self.url = url or url_of(home, START_WAIT_S)

    def get(self, *path: str, **query: object) -> Any:
        with self._send("GET", path, query, None, {}) as response:
            return json.loads(response.read())

    def items(self, *path: str, is_own: bool = False, **query: object) -> Iterator[dict[str, Any]]:
        """Every item of a list, a page at a time. A list of one's own things needs the token."""
        page: dict[str, Any] = {"next": ""}
        while page["next"] is not None:
            page = (self.ask if is_own else self.get)(*path, **query, limit=_PAGE_ITEMS, cursor=page["next"])
            yield from page["items"]

    def post(self, *path: str, body: object, **query: object) -> tuple[int, Any]:
        headers = self._authorization() | {"Content-Type": "application/json"}
        with self._send("POST", path, query, encoded(body), headers) as response:
            return response.status, json.loads(response.read())

    def upload(self, *path: str, fields: dict[str, tuple[str, bytes]]) -> tuple[int, Any]:
        """Posts a form of files, each with its name."""
        boundary = secrets.token_hex(16)
        parts = []
        for field, (name, content) in fields.items():
            name = re.sub(r"[^\w .-]", "_", name, flags=re.ASCII)
            head = (
                f'--{boundary}\r\nContent-Disposition: form-data; name="{field}"; filename="{name}"\r\n\r\n'
            )
            parts += [head.encode(), content, b"\r\n"]
        headers = self._authorization() | {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        with self._send(
            "POST", path, {}, b"".join([*parts, f"--{boundary}--\r\n".encode()]), headers
        ) as response:
            return response.status, json.loads(response.read())

    def delete(self, *path: str) -> None:
        with self._send("DELETE", path, {}, None, self._authorization()):
            pass

    def ask(self, *path: str, **query: object) -> Any:
        """A read that spends a quota or is private, and so needs the token."""
        with self._send("GET", path, query, None, self._authorization()) as response:
            return json.loads(response.read())

    def follow(self, *path: str, body: object, progress: Callable[[str], None], **query: object) -> Any:
        """Posts, and passes on what the node is doing until it has the result."""
        headers = self._authorization() | {
            "Content-Type": "application/json",
            "Accept": "application/x-ndjson",
        }
        with self._send("POST", path, query, encoded(body), headers) as response:
            for line in map(json.loads, response):
                if "problem" in line:
                    raise Refused(line["problem"]["status"], line["problem"])
                if "result" in line:
                    return line["result"]
                progress(line["progress"])
        raise Failure(f"the node at {self.url} stopped before it had the result")

    def download(self, *path: str, **query: object) -> Iterator[bytes]:
        with self._send("GET", path, query, None, self._authorization()) as response:
            while part := response.read(2**20):
                yield part

    @property
    def token(self) -> str:
        return self._token or self._home.operator_token.read_text(encoding="utf-8")

    def _authorization(self) -> dict[str, str]:
        return bearer(self.token)

    @contextlib.contextmanager
    def _send(
        self,
        method: str,
        path: tuple[str, ...],
        query: dict[str, object],
        body: bytes | None,
        headers: dict[str, str],
    ) -> Iterator[http.client.HTTPResponse]:
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=TIMEOUT_S)
        try:
            connection.request(method, target_of(path, query), body, headers)
            response = connection.getresponse()
            if response.status >= 400:
                raise Refused(response.status, json.loads(response.read()))
            yield response
        except ConnectionRefusedError:
            raise _absent(self._home) from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Failure(f"the node at {self.url} did not answer: {error}") from None
        finally:
            connection.close()


@contextlib.contextmanager
def running_or_not(home: Home, *, may_change: bool = False) -> Iterator[Client]:
    """A client of the home's daemon or, if there is none, of the home itself for the time being."""
    with contextlib.ExitStack() as stack:
        url = None
        if not home.path.is_dir():
            raise _absent(home)
        with contextlib.suppress(InUse):
            stack.enter_context(home.locked())
            from node.upkeep import attended

            url = stack.enter_context(attended(home, may_change=may_change))
        yield Client(home, url=url)
