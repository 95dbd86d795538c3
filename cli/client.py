"""Talks to the daemon that runs in a home."""

import http.client
import json
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from cli.output import Failure
from node.home import Home

# Longer than a gate run that uses its whole budget.
_TIMEOUT_S = 1800


class Refused(Failure):
    """The node answered with a problem document."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(problem.get("detail", f"the node answered {status}"))
        self.status = status
        self.problem = problem


class Client:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._absent = Failure(
            f"no node is running in {home.path}. Start one with `clawnode --home {home.path} run`"
        )
        try:
            self.url: str = json.loads(home.daemon.read_text(encoding="utf-8"))["http"]
        except FileNotFoundError:
            raise self._absent from None

    def get(self, *path: str, **query: object) -> Any:
        return self._send("GET", path, query, None, {})[1]

    def post(self, *path: str, body: object, **query: object) -> tuple[int, Any]:
        token = self._home.operator_token.read_text(encoding="utf-8").strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        return self._send(
            "POST", path, query, json.dumps(body, ensure_ascii=False).encode(errors="replace"), headers
        )

    def _send(
        self,
        method: str,
        path: tuple[str, ...],
        query: dict[str, object],
        body: bytes | None,
        headers: dict[str, str],
    ) -> tuple[int, Any]:
        target = "/v1/" + "/".join(quote(part, safe="", errors="replace") for part in path)
        target += "?" + urlencode({name: value for name, value in query.items() if value is not None})
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=_TIMEOUT_S)
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            answer = json.loads(response.read())
        except ConnectionRefusedError:
            raise self._absent from None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise Failure(f"the node at {self.url} did not answer: {error}") from None
        finally:
            connection.close()
        if response.status >= 400:
            raise Refused(response.status, answer)
        return response.status, answer
