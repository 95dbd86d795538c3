"""The HTTP client that all sources share, and its requests and replies."""

import json
import ssl
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import aiohttp
from yarl import URL

from verify.clients.sources.errors import QueryRefused, Unavailable
from verify.clients.streams import read_bounded

REDIRECTS = (301, 302, 303, 307, 308)
MAX_REPLY_BYTES = 4 * 2**20
INVALID_SETTINGS = "its url, its api_key or sources.contact cannot be sent as it is set"
_MAX_CONNECT_S = 3.0
# A reply that keeps trickling has this many time-outs in all.
_WHOLE_REPLY_TIMEOUTS = 3
_USER_AGENT = "clawnode/0.1 (checks the references of research papers)"


@dataclass(frozen=True)
class SourceRequest:
    # Below the source's base URL, and percent-encoded.
    path: str = ""
    query: Mapping[str, str | int] = field(default_factory=dict)
    # To be posted as JSON.
    body: object = None
    # A service may count some kinds of request apart.
    pool: str = ""


@dataclass(frozen=True)
class ApiCredentials:
    """Added to a request as it leaves, so that nothing that is kept or shown has them."""

    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class SourceReply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self, status: int = 200) -> Any:
        return json.loads(self.content(status))

    def xml(self, root: str, status: int = 200) -> ElementTree.Element:
        # The parser fetches no DTD, and bounds the growth of entities.
        element = ElementTree.fromstring(self.content(status))
        if element.tag != root:
            raise ValueError("another document")
        return element

    def content(self, status: int = 200) -> bytes:
        if self.status != status:
            raise ValueError("another status")
        return self.body


class Unreachable(Unavailable):
    """No connection was made."""


class HttpClient:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._session: aiohttp.ClientSession | None = None

    async def send(
        self, url: URL, body: object, credentials: ApiCredentials, max_bytes: int = MAX_REPLY_BYTES
    ) -> SourceReply:
        """Follows no redirect. The library's errors quote the URL, with its key, so none is passed on.

        With `max_bytes` 0, the reply's body is not read.
        """
        has_proxy = url.scheme == "https" and not urllib.request.proxy_bypass(url.host or "")
        try:
            async with self._open_session().request(
                "GET" if body is None else "POST",
                url.update_query(credentials.query) if credentials.query else url,
                json=body,
                headers=credentials.headers,
                allow_redirects=False,
                proxy=urllib.request.getproxies().get("https") if has_proxy else None,
            ) as response:
                received = await read_bounded(response.content, max_bytes, QueryRefused) if max_bytes else b""
                return SourceReply(response.status, response.headers, received)
        except aiohttp.ClientConnectorError as error:
            is_tls = isinstance(error, aiohttp.ClientSSLError)
            cause = "its TLS certificate cannot be verified" if is_tls else "it cannot be reached"
            # This one names the host and the port, and nothing of the request.
            raise Unreachable(cause, is_silent=True, detail=str(error)) from None
        except aiohttp.ConnectionTimeoutError:
            raise Unreachable("it cannot be reached", is_silent=True) from None
        except TimeoutError:
            raise Unavailable("it does not answer in time", is_silent=True) from None
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable("its reply broke off", detail=type(error).__name__) from None
        except ValueError:
            raise QueryRefused(INVALID_SETTINGS) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            # In the daemon, aiohttp's own context has no certificates.
            tls = ssl.create_default_context()
            tls.set_alpn_protocols(["http/1.1"])
            self._session = aiohttp.ClientSession(
                # The request queues limit the connections.
                connector=aiohttp.TCPConnector(limit=0, ssl=tls),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": _USER_AGENT},
                timeout=aiohttp.ClientTimeout(
                    total=_WHOLE_REPLY_TIMEOUTS * self._timeout_s,
                    connect=min(_MAX_CONNECT_S, self._timeout_s),
                    sock_read=self._timeout_s,
                ),
            )
            # It would repeat a GET on a dropped connection at once, ignoring the rate limit.
            self._session._retry_connection = False
        return self._session
