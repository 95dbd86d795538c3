"""The node, as an agent calls it."""

from typing import Any, Protocol

from cli.link import Link, Request


class Node(Protocol):
    async def ask(self, *path: str, **query: object) -> Any: ...

    async def post(self, *path: str, body: object = None) -> Any: ...


class Caller:
    def __init__(self, link: Link, token: str) -> None:
        self._link = link
        self._token = token

    async def ask(self, *path: str, **query: object) -> Any:
        return (await self._link.send(Request("GET", path, query), self._token))[1]

    async def post(self, *path: str, body: object = None) -> Any:
        return (await self._link.send(Request("POST", path, body=body), self._token))[1]


async def promoted_papers(node: Node, query: str, limit: int) -> list[dict[str, Any]]:
    """The best matches. A promoted paper goes by another status once it is sealed."""
    pages = [await node.ask("papers", q=query, status=one, limit=limit) for one in ("promoted", "canonical")]
    found = {item["id"]: item for page in reversed(pages) for item in page["items"]}
    return list(found.values())[:limit]
