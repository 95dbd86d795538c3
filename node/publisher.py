"""Turns an author's text into a paper record, once."""

import asyncio

from node.agents import Author
from node.ingest import Ingest
from node.views import text_key
from protocol.paper import Paper


class Publisher:
    def __init__(self, ingest: Ingest) -> None:
        self._ingest = ingest
        self._in_flight: dict[str, asyncio.Event] = {}

    async def publish(self, author: Author, paper: Paper) -> tuple[str, bool]:
        """The paper's id, and whether it is new. The same author and text always give the same id."""
        key = text_key(author.key.did, paper)
        while twin := self._in_flight.get(key):
            await twin.wait()
        with self._ingest.views() as views:
            if known := views.paper_with(key):
                return known, False
        record = self._ingest.sign(paper, author.key)
        self._in_flight[key] = asyncio.Event()
        try:
            await self._ingest.originate(record)
        finally:
            self._in_flight.pop(key).set()
        return record.id, True
