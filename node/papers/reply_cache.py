"""Keeps the JSON of papers' reports in the memory tier. One is served only while its inputs are unchanged."""

from node.reviews.reports import Reports
from protocol.record import Record
from storage.inputs import Inputs
from storage.local import Local
from storage.memory import MemoryCache, Reply, reply_key


class ReplyCache:
    def __init__(self, reports: Reports, memory: MemoryCache, local: Local) -> None:
        self._reports = reports
        self._memory = memory
        self._local = local

    def get(self, paper: str) -> bytes | None:
        if not isinstance(kept := self._memory.get(key := reply_key(paper)), Reply):
            return None
        if kept.inputs.are_unchanged():
            return kept.raw
        self._memory.drop(key)
        return None

    async def make(self, paper: Record) -> bytes:
        report = await self._reports.paper(paper, inputs := Inputs(self._local))
        body = report.__pydantic_serializer__.to_json(report)
        # A block drops the record, and may have come while the report was made.
        if inputs.is_complete and paper.id in self._memory:
            # The parsed record is four times as large as the reply, which seldom has to be made again.
            self._memory.drop(paper.id)
            self._memory.put(reply_key(paper.id), Reply(body, inputs))
        return body
