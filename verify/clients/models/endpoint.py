"""Sends one request with the `openai` SDK, whose import takes a second and 30 MB and so is put off."""

import contextlib
import ssl
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from verify.clients.models.errors import NoAnswer
from verify.clients.models.replies import MAX_REPLY_BYTES, Reply

_TLS = ssl.create_default_context()


class _BoundedHttp(httpx2.AsyncClient):
    """The SDK would read a reply of any size, and would follow a redirect."""

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        body = bytearray()
        async with contextlib.aclosing(await super().send(request, stream=True)) as response:
            async for part in response.aiter_bytes():
                body += part
                if len(body) > MAX_REPLY_BYTES:
                    raise NoAnswer(f"its reply has over {MAX_REPLY_BYTES:,} bytes")
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code, headers=response.headers, content=bytes(body), request=request
        )


class _Sdk(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Without those that the SDK makes of `OPENAI_` variables, which are not meant for this endpoint."""
        kind = "application/json"
        return {"Accept": kind, "Content-Type": kind, "User-Agent": self.user_agent}


async def post(base_url: str, key: str, request: dict[str, Any]) -> Reply:
    if not (key.isascii() and key.isprintable()):
        remedy = "Copy `api_key` again: it has a line break or a character that is not ASCII"
        raise NoAnswer("its key cannot be sent", remedy=remedy, is_free=True, is_down=True)
    try:
        async with _Sdk(
            base_url=base_url,
            # Given no key, the SDK would take one from the environment.
            api_key=key or "unset",
            admin_api_key="",
            max_retries=0,
            timeout=None,
            http_client=_BoundedHttp(verify=_TLS, proxy=_proxy_for(base_url), trust_env=False),
        ) as sdk:
            response = await sdk.post(
                "/chat/completions",
                body=request,
                cast_to=httpx2.Response,
                options={} if key else {"headers": {"Authorization": openai.omit}},
            )
    except openai.APIStatusError as error:
        response = error.response
    except openai.APIConnectionError as error:
        if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
            raise _unreachable(cause) from None
        raise NoAnswer("its reply broke off", said=str(cause or "")) from None
    # The address or the proxy's is malformed, or of a kind that needs another package.
    except (ValueError, OverflowError, ImportError, httpx2.InvalidURL) as error:
        raise _unreachable(error) from None
    return Reply(response.status_code, response.headers, response.content)


def _proxy_for(url: str) -> str | None:
    """Only HTTPS goes through a proxy, which could otherwise read the key."""
    parts = urlsplit(url)
    if parts.scheme != "https" or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxy = urllib.request.getproxies().get("https")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _unreachable(error: BaseException) -> NoAnswer:
    remedy = "Check `base_url`, and that the server is running"
    return NoAnswer(
        "it cannot be reached", said=str(error), remedy=remedy, is_free=True, is_down=True, is_passing=True
    )
